"""`ksym report --no-idle`, and `--diff` of whole stacks."""
import re
from xml.etree import ElementTree

import harness
import perfdata
from perfdata import Recording, hostile, small, tally

SVG = "{http://www.w3.org/2000/svg}"
LOOP = "do_idle", "cpu_startup_entry"


class NoIdle(perfdata.TestCase):
    def setUp(self):
        self.recording = Recording(self.lab)
        self.recording.sample("pv_native_safe_halt", ["default_idle", *LOOP], pid=0, times=10)
        self.recording.sample("ktime_get", LOOP, pid=0, times=2)
        self.recording.sample("net_rx_action", ["asm_common_interrupt", "pv_native_safe_halt", *LOOP], pid=0)
        self.recording.sample("tcp_v4_rcv", ["handle_softirqs", *LOOP], pid=0)
        # A task that waits for a spinlock, and one that is outside the recorder's pid namespace.
        self.recording.sample("pv_native_safe_halt", ["vfs_write"], pid=7)
        self.recording.sample("vfs_read", ["ksys_read"], pid=0)

    def test_only_the_loop_itself_is_left_out(self):
        (event,) = self.report(self.recording, "--no-idle")["events"]
        self.assertEqual(tally(event["rows"], field="percent"),
                         dict(net_rx_action=25, tcp_v4_rcv=25, pv_native_safe_halt=25, vfs_read=25))
        self.assertEqual((event["samples"], event["period"], event["idle_samples"]), (4, 4000, 12))

    def test_every_view_leaves_it_out(self):
        self.assertRegex(self.text(self.recording, "--no-idle"), r"(?s)^cpu-clock: 4 kernel samples.*\nIdle: 12 more")
        for view in ["--summary"], ["--folded"], ["--children"], ["--flamegraph", "-"]:
            self.assertNotRegex(self.text(self.recording, "--no-idle", *view), "ktime_get|default_idle")

    def test_idle_samples_without_a_name_are_not_among_the_unresolved(self):
        self.recording.sample(0xffffffffc4000000, LOOP, pid=0, times=9)
        self.assertEqual(self.report(self.recording, "--no-idle")["events"][0]["unresolved"], {})
        self.assertIn("4 kernel samples, 0 of them unresolved", self.text(self.recording, "--no-idle"))

    def test_max_stack_still_holds(self):
        self.assertNotIn(";", self.text(self.recording, "--no-idle", "--folded", "--max-stack", 1))

    def test_real_recordings_with_and_without_stacks(self):
        for name, halt in [("x86_64-6.1", "native_safe_halt"), ("x86_64-7.3", "pv_native_safe_halt"),
                           ("arm64-6.12", "default_idle_call"), ("ppc64el-6.12", "plpar_hcall_norets_notrace")]:
            capture = harness.capture(name)
            for file in "flat.data", "callgraph.data":
                whole, busy = (tally(self.json("report", "-i", capture.dir / "perf" / file, "--root", capture.root,
                                               "-s", "pid,sym", *option)["events"][0]["rows"], ("pid", "symbol"))
                               for option in ([], ["--no-idle"]))
                self.assertEqual((name, (0, halt) in whole, (0, halt) in busy), (name, True, False))
                self.assertEqual({pid for pid, _ in whole.keys() - busy.keys()}, {0})


class DiffOfStacks(perfdata.TestCase):
    def setUp(self):
        base = Recording(self.lab)
        base.sample("vfs_read", ["ksys_read"], times=3)
        base.sample("vfs_open", ["path_openat"])
        self.diff = "--diff", self.file("base.data", base.file())

    def test_folded_has_a_count_for_each_side(self):
        self.assertEqual(sorted(self.text(small(self.lab), *self.diff, "--folded").splitlines()), [
            "kernel_read;vfs_read 0 1", "ksys_read;vfs_read 3 3", "ksys_write;vfs_write;vfs_write;vfs_write 0 2",
            "ksys_write;vfs_write;xlog_cil_commit 0 4", "path_openat;vfs_open 1 0"])
        self.assertIn("ksys_read;vfs_read 3000 270\n",
                      self.text(small(self.lab), *self.diff, "--folded", "--show-total-period"))

    def test_losses_before_are_told_of(self):
        base = small(self.lab)
        base.change(2, base.pack("QQ", 100, 5))
        arguments = self.arguments(small(self.lab), "--diff", self.file("base.data", base.file()), "--folded")
        self.assertIn("base.data: 5 samples were lost", self.ksym(*arguments).stderr)

    def test_a_flame_graph_shows_what_came_and_what_went(self):
        frames = ElementTree.fromstring(self.text(small(self.lab), *self.diff, "--flamegraph", "-")).find(f"{SVG}svg")
        seen = {frame[2].text: (float(frame.get("width")[:-1]), *map(int, re.findall(r"\d+", frame[1].get("fill"))))
                for frame in frames}
        self.assertEqual([seen[name][:2] for name in ("ksys_write", "ksys_read", "path_openat")],
                         [(35, 0), (51, 215), (12.5, 215)])
        self.assertLess(seen["ksys_read"][3], seen["path_openat"][3])
        self.assertIn("ksys_read [vmlinux]\n-48.00%: 3 samples (75.00%) before, 3 samples (27.00%) after",
                      [frame[0].text for frame in frames])

    def test_hostile_names_of_the_base_stay_text(self):
        diff = "--diff", self.file("base.data", hostile(self.lab).file()), "--sort", "comm"
        later = Recording(self.lab, hostile(self.lab).events[0])
        self.assertEqual(self.text(later, *diff, "--folded").count(";"), 2)
        svg = ElementTree.fromstring(self.text(later, *diff, "--flamegraph", "-"))
        self.assertEqual(len(list(svg.iter(f"{SVG}script"))), 1)
