"""--sort srcline and --inline, against the source positions on which other tools agree."""
from collections import Counter
from pathlib import Path

import harness
import perfdata
from perfdata import Recording


class Lines(perfdata.TestCase):
    def setUp(self):
        self.positions = {int(address, 16): chain.split() for address, line, chain in self.lab.rows("lines.tsv")[::9]
                          if line == "-" and chain}
        self.recording = Recording(self.lab)
        for address in self.positions:
            self.recording.sample(address)

    def by_line(self, *options):
        (event,) = self.report(self.recording, "--root", self.lab.debug_root, "--sort", "srcline", *options)["events"]
        counts = Counter()
        for row in event["rows"]:
            counts[f"{Path(row['file']).name}:{row['line']}"] += row.get("children", row)["samples"]
        return counts

    def test_a_sample_goes_to_its_innermost_line(self):
        self.assertEqual(self.by_line(), Counter(chain[0] for chain in self.positions.values()))

    def test_inlined_calls_count_as_callers(self):
        self.assertEqual(self.by_line("--inline", "--children"),
                         Counter(line for chain in self.positions.values() for line in set(chain)))

    def test_inlined_functions_are_frames(self):
        # The return address of the call of a file's write_iter() in Linux 6.12.
        address, recording = self.lab.address("vfs_write") + 0x28f, Recording(self.lab)
        wanted = harness.shell("eu-addr2line", "-fie", self.lab.vmlinux, "vfs_write+0x28e").splitlines()[::2]
        self.assertEqual([line.split()[0] for line in wanted], ["new_sync_write", "vfs_write"])
        recording.sample("xfs:xlog_cil_commit", [address])
        recording.sample(address - 1)
        options = "--root", self.lab.debug_root, "--inline"
        self.assertEqual(sorted(self.text(recording, *options, "--folded").splitlines()),
                         ["vfs_write;new_sync_write_[i] 1", "vfs_write;new_sync_write_[i];xlog_cil_commit 1"])
        self.assertRegex(self.text(recording, *options), r"50.00% +1 +vmlinux +new_sync_write \(inlined\)")

    def test_without_debug_information_rows_are_functions(self):
        recording = Recording(self.lab)
        recording.sample("vfs_read")
        done = self.ksym(*self.arguments(recording, "--sort", "srcline"))
        self.assertRegex(done.stdout, "100.00% +1 +vfs_read")
        self.assertIn("debug", done.stderr)
