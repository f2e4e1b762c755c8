"""`ksym report --pprof`, as pprof reads it."""
import datetime
import gzip
import os
import re
import time
import unittest
from collections import Counter
from pathlib import Path

import harness
import perfdata
from kernels import pprof
from kernels.sampling import BRIEF
from perfdata import SECOND, Event, Recording, tally


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Pprof(perfdata.TestCase):
    def export(self, recording, *options, name="profile"):
        path = self.tmp / f"{name}.pb.gz"
        self.assertEqual(self.text(recording, "--pprof", path, *options), "")
        return path

    def test_the_counts_of_each_lab_recording(self):
        """The lab holds ksym's table to perf's for every function; here perf speaks for those without aliases."""
        path = self.tmp / "profile.pb.gz"
        for capture in map(harness.capture, harness.RECORDED):
            source = "-i", capture.dir / "perf/callgraph.data", "--root", capture.root
            self.ksym("report", *source, "--pprof", path)
            rows = [row | {"name": row["symbol"] or f"[{row['module'] or 'unknown'}]"}
                    for row in self.json("report", *source)["events"][0]["rows"]]
            perfs, sharers = Counter(), Counter(symbol.address for symbol in capture.symbols)
            for count, name in re.findall(r"(?m)^ *[\d.]+% +(\d+) .*\[k\] (\S+)",
                                          (capture.dir / "perf/callgraph.report").read_text()):
                perfs[name] += int(count)
            plain = perfs.keys() - {symbol.name for symbol in capture.symbols if sharers[symbol.address] > 1}
            plain = {name for name in plain if re.fullmatch(r"[a-z_][\w.]*", name) and not name.startswith("_R")}
            with self.subTest(capture.name):
                got = pprof.top("-noinlines", path)
                self.assertEqual(got, tally(rows, "name"))
                self.assertEqual(pprof.top("-noinlines", path, value="cpu"), tally(rows, "name", "period"))
                self.assertGreater(len(plain), 20)
                self.assertEqual({name: got[name] for name in plain}, {name: perfs[name] for name in plain})

    def test_types_and_callers(self):
        path = self.export(perfdata.small(self.lab, Event("cpu_core/cycles/P", type=0)))
        self.assertRegex(pprof.run("-raw", path), r"PeriodType: cycles count\nPeriod: 100\n(.*\n)*"
                                                  r"samples/count cycles/count\n")
        self.assertEqual(pprof.top(path, column="cum"), dict(
            xlog_cil_commit=4, vfs_write=6, ksys_write=6, vfs_read=4, ksys_read=3, kernel_read=1))

    def test_filters_and_labels(self):
        recording = perfdata.small(self.lab)
        for options, wanted in [("-d xfs", dict(xlog_cil_commit=4)), ("-c tar", dict(vfs_read=4)),
                                ("-S ksys_write --children", dict(xlog_cil_commit=4, vfs_write=2)),
                                ("-C 1 --time 2.5,", dict(vfs_read=3))]:
            self.assertEqual(pprof.top(self.export(recording, *options.split())), wanted)
        self.assertEqual(pprof.top(self.export(recording, "--max-stack", 1), column="cum"),
                         dict(xlog_cil_commit=4, vfs_write=2, vfs_read=4))
        path = self.export(recording, "-s", "comm,pid,tid,cpu")
        for label, count in ("comm=helper", 2), ("pid=^10$", 6), ("tid=^10$", 4), ("cpu=^0$", 4):
            self.assertEqual(sum(pprof.top(f"-tagfocus={label}", path).values()), count)

    def test_misses_and_doubts_stay_marked(self):
        recording = Recording(self.lab)
        recording.sample("vfs_read")
        recording.sample(0xffffa00012345678, ["vfs_write"], times=2)
        recording.add(17, recording.pack("QIHH", 0xffffffffc0100000, 64, 1, 1 << 15) + perfdata.padded("guessed") +
                      bytes(32))
        recording.sample("vfs_write", [0xffffffffc0100008], times=4, time=1)
        recording.build_ids = {"[kernel.kallsyms]": self.build_id()}
        path = self.export(recording)
        self.assertEqual(pprof.top("-tagfocus=unresolved=.", path), {"[unknown]": 2})
        self.assertEqual(pprof.top("-tagfocus=unverified=size", path), {"vfs_write": 4})
        self.assertIn("Unverified: guessed (its size is not known)", pprof.run("-comments", path))

    def build_id(self):
        return bytes.fromhex(re.search(r"Build ID: (\w+)", harness.shell("readelf", "-n", self.lab.vmlinux))[1])

    def test_lines_inlined_frames_and_mappings(self):
        chains = {int(address, 16): chain.split() for address, line, chain in self.lab.rows("lines.tsv")[::9]
                  if line == "-" and chain}
        recording = Recording(self.lab)
        for address in chains:
            recording.sample(address)
        path = self.export(recording, "--root", self.lab.debug_root)
        locations, mappings = pprof.run("-raw", path).partition("\nLocations\n")[2].split("\nMappings\n")
        got = {tuple(Path(place).name for place in re.findall(r"(\S+:\d+)(?::\d+)? s=", location))
               for location in re.split(r"(?m)^ *\d+: 0x0 ", locations)[1:]}
        self.assertEqual(got, set(map(tuple, chains.values())))
        self.assertIn(f"1: 0x0/0x0/0x0 [kernel.kallsyms] {self.build_id().hex()} [FN][FL][LN][IN]", mappings)
        self.assertRegex(mappings, r"0x0/0x0/0x0 \[xfs\] \w{40} \[FN\]\[FL\]")

    def test_another_kaslr_offset_gives_the_same_bytes(self):
        def export(slide):
            recording = Recording(self.lab, maps=False)
            recording.maps(slide, self.build_id())
            recording.sample(self.lab.address("vfs_write") + 0x28e + slide,
                             [self.lab.address("ksys_write") + 9 + slide])
            recording.sample(0xffffa00012345678 + slide)
            return self.export(recording, "--root", self.lab.debug_root, name=slide)

        first, second = export(0), export(6 << 21)
        self.assertEqual(first.read_bytes(), second.read_bytes())
        self.assertEqual(pprof.top(first, second), {"new_sync_write": 2, "[unknown]": 2})
        self.assertNotIn(varint(0xffffa00012345678)[:5], gzip.decompress(first.read_bytes()))

    def test_the_time_of_a_recording(self):
        recording = perfdata.small(self.lab)
        data = recording.file(more_features={21: recording.pack("QQ", SECOND, 5 * SECOND),
                                             29: recording.pack("IIQQ", 1, 1, 10**9 * SECOND, 3 * SECOND)})
        for options, start, length in ((), 10**9 - 2, 4), (("--time", "2,4.5"), 10**9 - 1, 2.5):
            self.assertEqual(self.times(self.export(data, *options)), (start, length))

    @staticmethod
    def times(path):
        start, zone = re.search(r"Time: (\S+ [\d:]+)\S* (\S+)", pprof.run("-raw", path)).groups()
        start = datetime.datetime.strptime(start + zone, "%Y-%m-%d %H:%M:%S%z").timestamp()
        number, unit = re.search(r"Duration: ([\d.]+)(m?s)", pprof.run("-top", path)).groups()
        return start, float(number) / (1000 if unit == "ms" else 1)

    def test_hostile_names(self):
        self.assertNotIn("\x1b", pprof.run("-raw", self.export(perfdata.hostile(self.lab), "-s", "comm")))

    @unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
    def test_live_and_saved(self):
        live, later, saved, before = self.tmp / "live.pb.gz", self.tmp / "later.pb.gz", self.tmp / "data", time.time()
        (event,) = self.json("report", "--pprof", live, "-o", saved, "-e", "cpu-clock", "--", *BRIEF)["events"]
        self.ksym("report", "--pprof", later, saved)
        for path in live, later:
            start, length = self.times(path)
            self.assertTrue(before - 1 <= start <= start + length <= time.time() and length > 0)
            self.assertEqual(sum(pprof.top(path, value="cpu").values()), event["period"])
        self.assertEqual(pprof.top("-lines", live), pprof.top("-lines", later))

    @unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
    def test_blocked_time(self):
        path = self.tmp / "blocked.pb.gz"
        before = time.monotonic()
        (event,) = self.json("report", "--off-cpu", "--pprof", path, "--", "sleep", 0.5)["events"]
        self.assertEqual(pprof.top("-noinlines", path, value="off-cpu"), tally(event["rows"], field="period"))
        self.assertIn("samples/count off-cpu/nanoseconds", pprof.run("-raw", path))
        asleep = sum(pprof.top("-focus=nanosleep", path, value="off-cpu").values()) / SECOND
        self.assertTrue(0.4 < asleep < time.monotonic() - before, asleep)
