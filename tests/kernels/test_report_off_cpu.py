"""`ksym report --off-cpu` on a program that measures its own sleeps: live, and through perf. Needs root."""
import json
import os
import platform
import re
import shlex
import subprocess
import unittest
from pathlib import Path

import harness
from guest import Guest

MILLISECOND = 10**6
REPORT = "report --off-cpu --json --children -c sleeper -s sym"
SWITCHES = "record -e sched:sched_switch -g"
RECORDERS = f"{SWITCHES} -a", f"{SWITCHES} --switch-events", "sched record -g"


class Sleeper:
    """`run_line` runs a line of shell that has ksym, perf and sleeper, and returns its output."""

    def build(self):
        harness.shell("cc", "-D_GNU_SOURCE", "-static", "-o", self.tmp / "sleeper", Path(__file__).parent / "sleeper.c")
        return self.tmp / "sleeper"

    def check(self, line):
        """The line leaves the sleeper's output in the file `slept`, and prints the report."""
        (event,) = json.loads(self.run_line(line))["events"]
        measured = map(int, self.run_line("cat slept").split())
        for pattern, count, asked, took in zip(("hrtimer_nanosleep", "core_sys_select"), (3, 1), (600, 300), measured):
            (row,) = (row["children"] for row in event["rows"] if row["symbol"] == pattern)
            self.assertEqual(row["samples"], count)
            self.assertGreater(row["period"], 0.7 * asked * MILLISECOND)
            self.assertLess(row["period"], 1.01 * took)
        own = [row["symbol"] for row in event["rows"] if row["samples"]]
        self.assertIn("hrtimer_nanosleep", own)
        self.assertEqual([name for name in own if re.search("yield|task_dead|^_*schedule$|sched_switch", name)], [])

    def check_live(self, *options):
        for option in options:
            with self.subTest(option):
                self.check(f"ksym {REPORT} {option} -- sh -c 'exec sleeper >slept'")

    def check_recorders(self, *recorders):
        for recorder in recorders:
            with self.subTest(recorder):
                self.check(f"perf {recorder} -m 8M -o perf.data -- sh -c 'exec sleeper >slept' && ksym {REPORT}")

    def check_stacks_match(self):
        lines = self.run_line(f"perf {SWITCHES} --switch-events -o perf.data -- sleep 0.1 && "
                              "ksym report --off-cpu --folded --diff perf.data -- sleep 0.1")
        self.assertRegex(lines, r"(?m);hrtimer_nanosleep;\S+ [1-9]\d* [1-9]\d*$")

    def check_last_losses(self):
        """ksym is stopped while the shells fill its buffer. The last sleep then has no record, nor has the loss."""
        talk = "i=0; while [ $i -lt 3000 ]; do echo >&3; read x <&4; i=$((i + 1)); done"
        command = (f"kill -STOP $PPID; (while read x; do echo; done <a >b) & exec 3>a 4<b; {talk}; "
                   "exec 3>&-; wait; sleep 1; echo >over")
        report = json.loads(self.run_line(
            f"rm -f a b over; mkfifo a b; taskset 1 ksym report --off-cpu --json -- sh -c '{command}' & "
            "pid=$!; until [ -e over ]; do sleep 0.1; done; sleep 0.5; kill -CONT $pid; wait $pid"))
        self.assertGreater(report["lost"], 0)
        self.assertEqual(report["events"][0]["unfinished_sleeps"], 0)

    def check_refusal(self, recorder, saying):
        self.assertIn(saying, self.run_line(f"perf {recorder} -o perf.data -- sleep 0.1 && ! ksym {REPORT} 2>&1"))


@unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
class Here(Sleeper, harness.TestCase):
    def setUp(self):
        self.build()
        (self.tmp / "ksym").symlink_to(harness.KSYM)

    def run_line(self, line):
        done = subprocess.run(["unshare", "-m", "sh", "-c", f"mount -t tracefs none /sys/kernel/tracing; {line}"],
                              cwd=self.tmp, capture_output=True, text=True, timeout=120,
                              env=self.environment(PATH=f"{self.tmp}:{os.environ['PATH']}", HOME=str(self.tmp)))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_live(self):
        self.check_live("", "-a")

    def test_recordings(self):
        self.check_recorders(*RECORDERS, f"{SWITCHES} -a --switch-events", f"{SWITCHES} -a --threads",
                             "record -e context-switches -c 1 -g --switch-events")

    def test_what_ksym_saved(self):
        for how in "--off-cpu", "-e sched:sched_switch", "-a -e 'sched:sched_sw*'":
            with self.subTest(how):
                self.check(f"ksym report {how} -fo perf.data -- sh -c 'exec sleeper >slept' >&2 && ksym {REPORT}")

    def test_stacks_match_those_of_perfs_tracepoint(self):
        self.check_stacks_match()

    def test_records_that_are_lost_at_the_end_add_no_time(self):
        self.check_last_losses()

    def test_a_pipe(self):
        self.check(f"perf {SWITCHES} -a -m 8M -o - -- sh -c 'exec sleeper >slept' | ksym {REPORT} -i -")

    def test_in_a_pid_namespace(self):
        for line in (f"ksym {REPORT} -a -- sh -c 'exec sleeper >slept'",
                     f"perf {SWITCHES} -a -m 8M -o perf.data -- sh -c 'exec sleeper >slept' && ksym {REPORT}"):
            self.check(f"unshare --pid --fork --mount-proc sh -c {shlex.quote(line)}")

    def test_a_process_that_is_still_blocked_counts_where_the_kernel_says_it_waits(self):
        """The shell blocks on a pipe, and its child lets it move on to a second one once ksym is there."""
        report, wchan = self.run_line(
            "mkfifo go; sh -c 'read line <go; exec sleep 100' & pid=$!; "
            "ksym report --off-cpu --json -p $pid -- sh -c \"echo >go; "
            "until grep -q nanosleep /proc/$pid/wchan; do sleep 0.05; done; sleep 0.5\"; "
            "cat /proc/$pid/wchan; kill $pid").splitlines()
        (event,) = json.loads(report)["events"]
        self.assertEqual(event["unfinished_sleeps"], 1)
        (row,) = (row for row in event["rows"] if row["symbol"] == wchan)
        self.assertGreater(row["period"], 490 * MILLISECOND)

    def test_recordings_that_miss_wake_ups_are_refused(self):
        self.check_refusal(SWITCHES, "add --switch-events")
        self.check_refusal("record -e context-switches --switch-events", "-c 1")
        if os.cpu_count() > 1:
            self.check_refusal(f"{SWITCHES} -C 0", "without -C")


@unittest.skipUnless(platform.machine() == "x86_64", "the guest runs this machine's programs")
class InGuest(Sleeper, harness.TestCase):
    def run_line(self, line):
        return self.guest.run(f"cd /tmp; {line}").stdout

    @staticmethod
    def perf_files(root):
        """The suite's perf, with its own libraries in a folder apart."""
        program = max(root.glob("usr/bin/perf*"), key=lambda path: path.stat().st_size)
        loader = next(root.glob("**/x86_64-linux-gnu/ld-linux-x86-64.so.2")).resolve()
        folders = ":".join(f"{root}/{prefix}lib/x86_64-linux-gnu" for prefix in ("", "usr/"))
        needed = re.findall(r"(\S+) => (\S+)", harness.shell(loader, "--library-path", folders, "--list", program))
        return {f"perf/{Path(name).name}": Path(path).resolve() for name, path in needed} | {
            "perf/loader": loader, "perf/perf": program,
            "usr/bin/perf": '#!/bin/sh\nexec /perf/loader --library-path /perf /perf/perf "$@"\n'}

    def check_kernel(self, name):
        capture = harness.capture(name)
        with Guest(capture, self.perf_files(capture.perf_root) | {"usr/bin/sleeper": self.build()}) as self.guest:
            self.check_live("-a")
            self.check_recorders(*RECORDERS)
            self.check_stacks_match()
            self.check_last_losses()
            self.check_refusal(SWITCHES, "add --switch-events")

    def test_the_oldest_kernel_and_perf(self):
        self.check_kernel("x86_64-5.10")

    def test_the_newest_kernel_and_perf(self):
        self.check_kernel("x86_64-7.3")
