"""The files that `ksym report` writes, and the records of its own that it reads. tests/kernels runs pprof and perf."""
import gzip
import os

import perfdata
from perfdata import Event, Recording, padded

BASE = 0xffffffffc4000000  # No module of the capture is there.


class Files(perfdata.TestCase):
    def test_pprof_replaces_only_a_profile(self):
        recording, path = perfdata.small(self.lab), self.tmp / "out/kernel.pb.gz"
        path.parent.mkdir()
        for module, absent in ("xfs", b"vfs_read"), ("vmlinux", b"xlog_cil_commit"):
            self.text(recording, "--pprof", path, "-d", module)
            self.assertNotIn(absent, gzip.decompress(path.read_bytes()))
        self.assertIn(b"vfs_read", gzip.decompress(path.read_bytes()))
        piped = self.ksym(*self.arguments(recording, "--pprof", "-", "-d", "vmlinux"), stdin=b"").stdout
        self.assertEqual(piped, path.read_bytes())
        for other in b"\nnotes", recording.file(), gzip.compress(recording.file()), gzip.compress(b"\nnotes"):
            path.write_bytes(other)
            self.refuses(*self.arguments(recording, "--pprof", path), saying=[path, "--force"])
            self.assertEqual(path.read_bytes(), other)
        self.text(recording, "--pprof", path, "--force")
        self.assertIn(b"vfs_read", gzip.decompress(path.read_bytes()))
        self.assertEqual(os.listdir(path.parent), [path.name])

    def test_not_even_force_lets_pprof_replace_the_recording(self):
        recording = perfdata.small(self.lab)
        self.refuses(*self.arguments(recording, "-f", "--pprof", f"{self.tmp}/./perf.data"), saying="is the recording")
        self.assertEqual((self.tmp / "perf.data").read_bytes(), recording.file())

    def test_nor_any_output_another_input(self):
        recording = perfdata.small(self.lab)
        base = self.file("base.data", recording.file())
        self.refuses("report", "-afo", base, "--diff", base, saying="is the recording")
        for option in "--vmcore", "--vmlinux", "--kallsyms", "--root":
            for command in ("report", "-i", "x", "--pprof"), ("snapshot", "-o"):
                self.refuses(*command, f"{self.tmp}/./base.data", "--force", option, base,
                             saying=f"is read for {option}")
        self.assertEqual(base.read_bytes(), recording.file())

    def test_a_graph_is_replaced_only_by_a_whole_one(self):
        recording, old = perfdata.small(self.lab), self.file("out/old.svg", "<svg/>")
        old.chmod(0o640)
        link = old.with_name("link.svg")
        link.symlink_to(old.name)
        limited = "sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh"
        self.refuses(*self.arguments(recording, "--no-cache", "--flamegraph", link), under=limited, saying="too large")
        self.assertEqual(old.read_text(), "<svg/>")
        self.text(recording, "--flamegraph", link)
        self.assertEqual(old.read_text(), self.text(recording, "--flamegraph", "/dev/stdout"))
        self.assertEqual((old.stat().st_mode & 0o777, link.is_symlink(), len(os.listdir(old.parent))), (0o640, True, 2))

    def test_each_says_what_it_lacks(self):
        recording = perfdata.small(self.lab)
        recording.sample(BASE, times=3)
        recording.change(2, recording.pack("QQ", 100, 7))
        recording.change(5, recording.pack("QQQ", 0, 100, 100))
        for options in ("--folded",), ("--flamegraph", "-"), ("--pprof", self.tmp / "out.pb.gz"):
            self.assertRegex(self.ksym(*self.arguments(recording, *options)).stderr,
                             "unresolved: 3 of 13 kernel samples\n.*7 samples were lost\n.*paused sampling 1 time,")
        self.assertIn("13 samples; 3 unresolved; 7 lost; throttled", self.text(recording, "--flamegraph", "-"))
        self.assertRegex(gzip.decompress((self.tmp / "out.pb.gz").read_bytes()),
                         rb"(?s)Unresolved samples: 3.*7 samples were lost.*throttled")
        self.assertIn("\nThrottled: ", self.text(recording))
        self.assertEqual(self.report(recording)["throttled"], 1)

    def test_a_graph_does_not_replace_other_markup(self):
        page = self.file("index.html", "<!DOCTYPE html>\n<p>Notes</p>\n")
        self.refuses(*self.arguments(perfdata.small(self.lab), "--flamegraph", page), saying="no SVG")

    def test_a_failed_write_is_an_error(self):
        with open("/dev/full", "wb") as full:
            self.refuses(*self.arguments(perfdata.small(self.lab), "--pprof", "-"), stdout=full, saying="No space")

    def test_refusals(self):
        out = self.tmp / "out"
        for options, saying in [(("-i", "x", "-o", out), "live samples"), (("-ao", "-"), "takes a file"),
                                (("-ao", out, "--pprof", out), "of its own"), (("-ao", self.tmp), "not a regular"),
                                (("-ao", out, "--flamegraph", f"{self.tmp}/./out"), "of its own"),
                                (("-afo", out, "--pprof", f"{self.tmp}/./out"), "of its own"),
                                (("-ao", out / "data"), "No such file"),
                                (("-a", "--pprof", "-", "--json"), "to itself"),
                                (("-a", "--pprof", out, "--percent-limit", "1"), "does not go with"),
                                (("-ae", "sched*"), "'sched*:*'"),
                                (("-a", "--pprof", out, "--diff", "x"), "does not go with")]:
            self.refuses("report", *options, saying=saying)
        self.assertFalse(out.exists())


class Reading(perfdata.TestCase):
    def test_a_glob_chooses_events(self):
        names = "sched:sched_switch", "sched:sched_wakeup", "irq:softirq_entry"
        recording = Recording(self.lab, *map(Event, names))
        for glob, wanted in ("sched:*", names[:2]), ("*:s?ftirq*", names[2:]):
            self.assertEqual(tuple(event["name"] for event in self.report(recording, "-e", glob)["events"]), wanted)

    def test_many_events_without_samples_share_a_line(self):
        recording = Recording(self.lab, *(Event(f"sched:{name}") for name in "abcd"))
        self.assertEqual(self.text(recording), "None of the 4 events has samples\n")
        recording.sample("vfs_read", event=2)
        self.assertRegex(self.text(recording), r"(?s)\Asched:c: .*vfs_read\n\n3 more events have no samples\n\Z")

    def test_tasks_outside_a_pid_namespace_have_no_command(self):
        recording = Recording(self.lab)
        recording.sample("vfs_read", pid=0, time=1)
        self.assertEqual(self.counts(recording, "-s", "comm", by="comm"), {"swapper": 1})
        recording.round()
        recording.comm(0, "cc1", time=2)
        recording.sample("vfs_read", pid=0, time=3)
        self.assertEqual(self.counts(recording, "-s", "comm", by="comm"), {":0": 2})
        self.assertIn("pid namespace", self.ksym(*self.arguments(recording, "-s", "comm")).stderr)

    def test_no_idle_says_that_it_needs_symbols(self):
        recording = Recording(self.lab)
        recording.sample("do_idle", pid=0)
        self.assertNotIn("--no-idle", self.ksym(*self.arguments(recording, "--no-idle")).stderr)
        recording.release = "6.12.0-not-installed"
        path = self.file("perf.data", recording.file())
        self.assertIn("--no-idle left out nothing", self.ksym("report", path, "--no-idle").stderr)

    def test_too_many_changes_of_modules(self):
        recording = Recording(self.lab, maps=False)
        for time in range(1, 20000):
            recording.change(17, recording.pack("QIHH", BASE, 4096, 0, 1) + padded("[gone]"), time=time)
        self.refuses(*self.arguments(recording), saying="too many loads and unloads")

    def test_modules_that_come_and_go(self):
        rows = map(str.split, (self.lab.root / "proc/modules").read_text().splitlines())
        modules = {row[0]: (int(row[5], 16), int(row[1])) for row in rows}
        recording = Recording(self.lab, maps=False)
        text = self.lab.address("_text")
        recording.map("[kernel.kallsyms]_text", text, 1 << 24, text)
        recording.map("[xfs]", *modules["xfs"])
        recording.round()

        def load(name, time):
            recording.change(10, recording.pack("iIQQQ32x", -1, 0, BASE, modules[name][1], 0) + padded(f"[{name}]"),
                             perfdata.KERNEL, time=time)

        def unload(name, base, time):
            recording.change(17, recording.pack("QIHH", base, modules[name][1], 0, 1) + padded(f"[{name}]"), time=time)

        def moved(name, module):
            return self.lab.address(name, module) + 4 - modules[module][0] + BASE

        recording.sample("xfs:xlog_cil_commit", time=10)
        recording.sample(moved("lab_spin", "lab_mod"), times=2, time=10)
        recording.sample(moved("lab_spin", "lab_mod"), times=4, time=30)
        recording.sample(moved("xlog_cil_commit", "xfs"), times=8, time=50)
        load("lab_mod", 20)
        unload("lab_mod", BASE, 40)
        unload("xfs", modules["xfs"][0], 40)
        load("xfs", 40)
        self.assertEqual(self.counts(recording), {"xlog_cil_commit": 9, "lab_spin": 4, None: 2})
