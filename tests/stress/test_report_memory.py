"""A flat report fits in 64 MiB, however long the recording."""
import json

import harness
from perfdata import Recording
from stress import capped


class Flat(capped.TestCase):
    def test_a_recording_without_rounds(self):
        capture = harness.capture("x86_64-6.12")
        recording = Recording(capture)
        head = recording.pipe()
        recording.records.clear()
        recording.sample("vfs_write", ["ksys_write"], time=1, times=10_000)
        recording.comm(1, "cp")
        producer = f"(cat {self.file('head', head)}; for i in $(seq 300); do cat {self.tmp}/body; done)"
        self.file("body", b"".join(recording.records))
        done = self.capped("report", "--json", "--sort", "comm,symbol", "-i", "-", "--root", capture.root, memory=64,
                           before=self.piped(producer))
        (row,) = json.loads(done.stdout)["events"][0]["rows"]
        self.assertEqual((row["comm"], row["symbol"], row["samples"]), ("cp", "vfs_write", 3_000_000))
