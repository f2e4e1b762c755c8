"""The views of `ksym report`, on a recording small enough to add up by hand."""
import re
from xml.etree import ElementTree

import harness
import perfdata
from perfdata import HOSTILE, SECOND, Event, Recording, hostile, small, tally

SVG = "{http://www.w3.org/2000/svg}"


class Views(perfdata.TestCase):
    def setUp(self):
        self.small = small(self.lab)

    def table(self, *options):
        return [line.split() for line in self.text(self.small, *options).partition("\n\n")[2].splitlines()]


class Ranking(Views):
    def test_rows_are_ranked_by_their_share_of_the_kernels_period(self):
        self.assertEqual(self.table("--show-total-period", "-n", "--stdio", "--no-children"), [
            ["Overhead", "Samples", "Period", "Module", "Symbol"],
            ["50.00%", "2", "500", "vmlinux", "vfs_write"],
            ["30.00%", "4", "300", "vmlinux", "vfs_read"],
            ["20.00%", "4", "200", "xfs", "xlog_cil_commit"]])

    def test_sort_keys(self):
        self.assertEqual(self.table("--sort", "cpu,comm", "-s", "pid, dso"), [
            ["Overhead", "Samples", "CPU", "Command", "PID", "Module"],
            ["50.00%", "2", "1", "helper", "10", "vmlinux"], ["27.00%", "3", "1", "tar", "20", "vmlinux"],
            ["20.00%", "4", "0", "cp", "10", "xfs"], ["3.00%", "1", "2", "tar", "20", "vmlinux"]])
        self.assertEqual(self.counts(self.small, "--sort", "pid", by="pid"), {10: 6, 20: 4})

    def test_filters(self):
        for options, wanted in [
                ("-d xfs", {"xlog_cil_commit": 4}), ("-d [xfs],absent.ko", {"xlog_cil_commit": 4}),
                ("-d [kernel.kallsyms] -S *read", {"vfs_read": 4}),
                ("-c cp,tar -C 0-1", {"xlog_cil_commit": 4, "vfs_read": 3}),
                ("--pid 10", {"xlog_cil_commit": 4, "vfs_write": 2}), ("--tid 11", {"vfs_write": 2}),
                ("--time 1.5,3", {"vfs_write": 2, "vfs_read": 3}),
                ("--percent-limit 30", {"vfs_write": 2, "vfs_read": 4}),
                ("--time ,1.999999999 --time 4,", {"xlog_cil_commit": 4, "vfs_read": 1}), ("-S absent", {})]:
            with self.subTest(options):
                self.assertEqual(self.counts(self.small, *options.split()), wanted)

    def test_time_as_a_share_of_the_recording(self):
        data = self.small.file(more_features={21: self.small.pack("QQ", SECOND, 5 * SECOND)})
        self.assertEqual(self.counts(data, "--time", "25%/2"), {"vfs_write": 2})
        self.assertEqual(self.counts(data, "--time", "50%-100%"), {"vfs_read": 4})
        self.refuses(*self.arguments(self.small, "--time", "25%/2"), saying="in seconds")

    def test_an_empty_result_is_explained(self):
        timed = self.small.file(more_features={21: self.small.pack("QQ", SECOND, 5 * SECOND)})
        for data, options, saying in [(timed, "--time 0,0.5", "from 1.000000 to 5.000000"),
                                      (self.small, "--time 0,0.5", "within --time"),
                                      (self.small, "--folded -S ksys_read", "with --children"),
                                      (self.small, "--flamegraph - -c absent", "no sample matches")]:
            self.assertIn(saying, self.ksym(*self.arguments(data, *options.split())).stderr)

    def test_percentages_under_a_filter(self):
        self.assertEqual(self.table("-d", "xfs")[1][0], "20.00%")
        self.assertEqual(self.table("-d", "xfs", "--percentage", "relative")[1][0], "100.00%")

    def test_summary(self):
        self.assertEqual(self.table("--summary")[1:], [["80.00%", "6", "vmlinux", "vfs_write,", "vfs_read"],
                                                       ["20.00%", "4", "xfs", "xlog_cil_commit"]])
        self.assertEqual(tally(self.report(self.small)["events"][0]["modules"], "object"), {"vmlinux": 6, "xfs": 4})

    def test_choosing_an_event(self):
        recording = small(self.lab, Event("cycles:k"), Event("sched:sched_switch"))
        recording.sample("schedule", event=1)
        self.assertEqual(self.counts(recording, "-e", "sched:sched_switch"), {"schedule": 1})
        self.assertEqual([event["name"] for event in self.report(recording, "-e", "cycles")["events"]], ["cycles:k"])
        self.assertIn("--event", self.ksym(*self.arguments(recording, "--folded")).stderr)
        self.refuses(*self.arguments(recording, "-e", "absent"), saying="sched:sched_switch")

    def test_bad_usage(self):
        for options, saying in [("--sort size", "cannot sort by 'size'"), ("--time 5", "--time takes"),
                                ("--time 2,1", "--time takes"), ("-C 3-1", "--cpu takes"), ("-a", "--all-cpus"),
                                ("--folded --json", "does not go with"), ("make", "after '--'"),
                                ("--folded --percent-limit 1", "does not go with"),
                                ("-- true", "not both"), ("--percentage half", "absolute or relative")]:
            self.refuses(*self.arguments(self.small, *options.split()), saying=saying)
        self.refuses("report", "-i", "-", "--diff", "-", saying="only one")
        self.refuses(*self.arguments(small(self.lab, Event(fields="ip tid")), "-s", "cpu"), saying="--sample-cpu")


class Stacks(Views):
    def inclusive(self, *options, by="symbol"):
        rows = self.report(self.small, "--children", *options)["events"][0]["rows"]
        return {row[by]: (row["samples"], row["children"]["samples"]) for row in rows}

    def test_children_count_recursion_once(self):
        self.assertEqual(self.inclusive(), {"vfs_write": (2, 6), "ksys_write": (0, 6), "vfs_read": (4, 4),
                                            "ksys_read": (0, 3), "xlog_cil_commit": (4, 4), "kernel_read": (0, 1)})
        self.assertEqual(self.inclusive("-s", "module", by="object"), {"vmlinux": (6, 10), "xfs": (4, 4)})
        self.assertEqual(self.table("--children")[1], ["70.00%", "50.00%", "2", "vmlinux", "vfs_write"])

    def test_a_filter_with_children_looks_at_the_whole_stack(self):
        self.assertEqual(self.inclusive("-S", "ksys_write"), {"ksys_write": (0, 6)})
        self.assertEqual(self.text(self.small, "--folded", "--children", "-S", "ksys_read"), "ksys_read;vfs_read 3\n")

    def test_callers(self):
        self.assertEqual(self.table("--callers", "-S", "vfs_read,xlog*")[1:], [
            ["30.00%", "4", "vmlinux", "vfs_read"], ["27.00%", "<-", "ksys_read"], ["3.00%", "<-", "kernel_read"], [],
            ["20.00%", "4", "xfs", "xlog_cil_commit"], ["20.00%", "<-", "vfs_write"], ["<-", "ksys_write"], []])

        def tree(node):
            return {(caller["symbol"], caller["samples"]): tree(caller) for caller in node["callers"]}
        rows = self.report(self.small, "--callers", "--children", "--percent-limit", "5")["events"][0]["rows"]
        self.assertEqual({row["symbol"]: tree(row) for row in rows if row["symbol"].startswith("vfs")}, {
            "vfs_read": {("ksys_read", 3): {}},
            "vfs_write": {("vfs_write", 2): {("vfs_write", 2): {("ksys_write", 2): {}}}, ("ksys_write", 4): {}}})

    def test_folded(self):
        self.assertEqual(sorted(self.text(self.small, "--folded", "-s", "comm", "--max-stack", "2").splitlines()), [
            "cp;vfs_write;xlog_cil_commit 4", "helper;vfs_write;vfs_write 2", "tar;kernel_read;vfs_read 1",
            "tar;ksys_read;vfs_read 3"])

    def test_the_deepest_stack_that_a_record_holds(self):
        recording = Recording(self.lab)
        recording.sample("vfs_read", ["vfs_write"] * 8170)
        self.assertEqual(self.text(recording, "--folded"), "vfs_write;" * 8170 + "vfs_read 1\n")
        for view in ["--callers"], ["--callers", "--json"], ["--flamegraph", "-"]:
            self.assertGreaterEqual(self.text(recording, *view).count("vfs_write"), 8170)

    def test_a_recording_without_stacks_says_so(self):
        done = self.ksym(*self.arguments(self.lab.dir / "perf/flat.data", "--children"))
        self.assertIn("perf record -g", done.stderr)


class FlameGraph(Views):
    def frames(self, recording, *options):
        self.ksym(*self.arguments(recording, "--flamegraph", self.tmp / "graph.svg", *options))
        self.svg = ElementTree.parse(self.tmp / "graph.svg")
        return list(self.svg.find(f"{SVG}svg"))

    def test_geometry_and_colours(self):
        frames = self.frames(self.small)
        floor = int(frames[0].get("y"))
        self.assertEqual([(frame[2].text, (floor - int(frame.get("y"))) // int(frame.get("height")),
                           float(frame.get("x")[:-1]), float(frame.get("width")[:-1])) for frame in frames], [
            ("all", 0, 0, 100), ("ksys_write", 1, 0, 70), ("vfs_write", 2, 0, 70), ("vfs_write", 3, 0, 50),
            ("vfs_write", 4, 0, 50), ("xlog_cil_commit", 3, 50, 20), ("ksys_read", 1, 70, 27), ("vfs_read", 2, 70, 27),
            ("kernel_read", 1, 97, 3), ("vfs_read", 2, 97, 3)])
        hues = {frame[2].text: int(re.match(r"hsl\((\d+)", frame[1].get("fill"))[1]) for frame in frames[1:]}
        self.assertGreater(hues.pop("xlog_cil_commit") - max(hues.values()), 60)

    def test_it_needs_no_other_file(self):
        self.assertNotRegex(self.text(self.small, "--flamegraph", "-"), r"href|src=|url\(|@import")

    def test_it_never_replaces_a_recording(self):
        arguments = self.arguments(self.small)
        self.refuses(*arguments, "--flamegraph", self.tmp / "perf.data", saying="no SVG")
        self.assertEqual((self.tmp / "perf.data").read_bytes(), self.small.file())
        self.refuses(*arguments, "--flamegraph", self.tmp / "absent/graph.svg", saying="No such file")
        self.refuses(*arguments, "--flamegraph", "/dev/full", saying="No space")

    def test_hostile_names_stay_text(self):
        frames = self.frames(hostile(self.lab), "--sort", "comm")
        self.assertEqual(len(list(self.svg.iter(f"{SVG}script"))), 1)
        self.assertEqual([frame[2].text.startswith("</title><script>") for frame in frames], [False, True, False, True])
        for view in [], ["--callers"], ["--folded"], ["--diff", self.tmp / "perf.data"]:
            text = self.text(hostile(self.lab), "--sort", "comm,sym", *view)
            self.assertIn("\\x1b[2J", text)
            self.assertNotIn("\x1b", text)
        self.assertEqual(self.text(hostile(self.lab), "--sort", "comm", "--folded").count(";"), 2)
        (comm,) = self.counts(hostile(self.lab), "--sort", "comm", by="comm")
        self.assertEqual(comm[:-1], HOSTILE[:-1])


class Diff(Views):
    def test_functions_pair_across_boots(self):
        slide, base = 1 << 26, Recording(self.lab, Event("cpu-clock:k"), maps=False)
        base.maps(slide)
        base.sample(self.lab.address("vfs_read") + slide, times=3)
        base.sample(self.lab.address("schedule") + slide)
        path = self.file("base.data", base.file())
        self.assertEqual(self.table("--diff", path)[1:], [
            ["+50.00%", "-", "50.00%", "0", "2", "vmlinux", "vfs_write"],
            ["-45.00%", "75.00%", "30.00%", "3", "4", "vmlinux", "vfs_read"],
            ["-25.00%", "25.00%", "-", "1", "0", "vmlinux", "schedule"],
            ["+20.00%", "-", "20.00%", "0", "4", "xfs", "xlog_cil_commit"]])
        rows = self.report(self.small, "--diff", path, "--percent-limit", "60")["events"][0]["rows"]
        self.assertEqual([(row["symbol"], row["samples"], row["base"]["samples"], row["change"]) for row in rows],
                         [("vfs_read", 4, 3, -45)])

    def test_a_recording_does_not_differ_from_itself(self):
        path = harness.capture("x86_64-6.12").dir / "perf/callgraph.data"
        rows = self.report(path, "--diff", path, "--children")["events"][0]["rows"]
        self.assertEqual({row["change"] for row in rows}, {0})

    def test_nested_functions_of_one_name_count_once(self):
        recording, jit = Recording(self.lab), 0xffffffffc0100000
        for start in jit, jit + 64:
            recording.ksymbol("bpf_prog_twin", start, 64, time=0)
        recording.sample(jit + 8, [jit + 72, jit + 0x1008, jit + 0x2008], time=1)
        rows = self.report(recording, "--children", "--diff", self.tmp / "perf.data")["events"][0]["rows"]
        self.assertCountEqual([(row["symbol"], row["percent"], row["base"]["percent"]) for row in rows],
                              [("bpf_prog_twin", 100, 100), (None, 100, 100)])

    def test_events_must_match(self):
        path = self.file("base.data", small(self.lab, Event("cycles")).file())
        self.refuses(*self.arguments(self.small, "--diff", path), saying="no event cpu-clock")
