"""`ksym report -o`: the file against the live report, and against what three versions of perf read in it."""
import json
import os
import platform
import re
import signal
import subprocess
import time
import unittest
from collections import Counter

import harness
from kernels.sampling import BRIEF, BUSY, descriptors, wait_until
from perfdata import tally

IN_TRACEFS = "unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"


def lab_perf(name):
    """The command that runs the perf of a lab kernel's suite, with that suite's libraries."""
    root = harness.capture(name).perf_root
    folders = [root / folder / "x86_64-linux-gnu" for folder in ("lib", "usr/lib")]
    return (next(folders[0].glob("ld-linux-x86-64.so.2")), "--library-path", ":".join(map(str, folders)),
            max(root.glob("usr/bin/perf*"), key=lambda path: path.stat().st_size))


def perf_rows(text):
    """From `perf report -n --show-total-period -t '\\t'`: {(event, key, ...): (samples, period)} in the kernel."""
    rows = {}
    for event, table in re.findall(r"(?s)# Samples: [^\n]* of event '(.*?)'\n(.*?)(?=# Samples: |\Z)", text):
        for line in table.splitlines():
            fields = [field.strip() for field in line.split("\t")]
            if not line.startswith("#") and fields[-1].startswith("[k] "):
                key = event, *fields[3:-1], fields[-1][4:]
                rows[key] = tuple(int(new) + old for new, old in zip(fields[1:3], rows.get(key, (0, 0))))
    return rows


def in_order(report):
    """Rows of equal weight may come in any order."""
    for event in report["events"]:
        event["rows"].sort(key=lambda row: json.dumps(row, sort_keys=True))
    return report


@unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
class Saved(harness.TestCase):
    @property
    def path(self):
        return self.tmp / "saved/perf.data"

    def setUp(self):
        self.path.parent.mkdir()

    def assert_replays(self, view, *how, **options):
        live = self.json("report", "-fo", self.path, *view, *how, **options)
        self.assertTrue(any(event["rows"] for event in live["events"]))
        self.assertEqual(in_order(self.json("report", self.path, *view)), in_order(live))
        return live

    def assert_perf_agrees(self, perf, report):
        """By address, since perf has its own choice among aliases."""
        aliases = {}
        for symbol in harness.parse_kallsyms(harness.shell("cat", "/proc/kallsyms")):
            aliases.setdefault(symbol.name, symbol.address)
        text = harness.shell(*perf, "report", "-i", self.path, "--stdio", "-n", "--show-total-period", "-t", "\t",
                             "--no-children", "-g", "none", "-s", "comm,sym", "--kallsyms", "/proc/kallsyms",
                             env=self.environment())
        wanted, got = Counter(), Counter()
        for (event, comm, name), (samples, period) in perf_rows(text).items():
            wanted.update({(event, comm, aliases[name], "samples"): samples,
                           (event, comm, aliases[name], "period"): period})
        for event in report["events"]:
            for row in event["rows"]:
                got.update({(event["name"], row["comm"], aliases[row["symbol"]], field): row[field]
                            for field in ("samples", "period")})
        self.assertEqual(got, wanted)

    def sleeper(self):
        process = subprocess.Popen(["sh", "-c", "while :; do sleep 0.05; done"])
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process.pid

    def test_every_mode_reads_back_the_same(self):
        view, pid = ("--children", "-s", "comm,pid,tid,cpu,sym"), self.sleeper()
        for how in (("--", *BRIEF), ("-a", "--duration", 0.6), ("-p", pid, "--duration", 0.6),
                    ("-a", "-C", 0, "--count", 300000, "-e", "cpu-clock:k,page-faults", "--", *BRIEF)):
            with self.subTest(how):
                self.assert_replays(view, *how)
        for how in ("--", "sleep", 0.3), ("-a", "--duration", 0.6), ("-p", pid, "--duration", 0.6):
            with self.subTest(how):
                self.assert_replays(("--off-cpu", *view), *how)

    def test_it_holds_what_the_live_view_did_not_need(self):
        self.ksym("report", "-o", self.path, "--", *BRIEF)
        self.assertRegex(self.ksym("report", self.path, "--folded", "-s", "comm").stdout, r"(?m)^dd;.*;vfs_read;")
        self.assertEqual(self.ksym("report", self.path).stderr, "")

    def test_perf_reads_it(self):
        perfs = [["perf"]]
        if platform.machine() == "x86_64":
            perfs += map(lab_perf, ("x86_64-5.10", "x86_64-7.3"))
        for events in "cpu-clock", "cpu-clock:k,sched:sched_process_*,syscalls:sys_enter_read,sched:sched_switch":
            report = self.assert_replays(("-s", "comm,sym"), "-e", events, "--", "sh", "-c", f"{' '.join(BRIEF)}; :",
                                         under=IN_TRACEFS)
            for perf in perfs:
                with self.subTest(perf=perf[-1], events=events):
                    self.assert_perf_agrees(perf, report)
                    harness.shell(*perf, "report", "-i", self.path, "--stdio", env=self.environment())
                    script = harness.shell(*perf, "script", "-i", self.path, "-G", env=self.environment())
                    self.assertEqual(len(script.splitlines()),
                                     sum(event["samples"] + event["user_samples"] for event in report["events"]))
        self.assertEqual(harness.shell("perf", "buildid-list", "-i", self.path, "-k").split(),
                         harness.shell("perf", "buildid-list", "-k").split())

    def test_a_tracepoint_that_counts_nanoseconds_has_a_sample_for_each_hit(self):
        report = self.assert_replays((), "-e", "sched:sched_stat_runtime", "--", *BRIEF, under=IN_TRACEFS)
        runtimes = re.findall(r" runtime=(\d+)", harness.shell("perf", "script", "-i", self.path, "-G", "-F", "trace"))
        (event,) = report["events"]
        self.assertEqual((event["samples"], event["period"]), (len(runtimes), sum(map(int, runtimes))))

    def test_a_short_stack_does_not_change_where_a_task_waits(self):
        (event,) = self.assert_replays(("--off-cpu", "--max-stack", 2), "--", "sleep", 0.1)["events"]
        self.assertIn("hrtimer_nanosleep", tally(event["rows"]))

    def test_tasks_outside_a_pid_namespace_have_no_command(self):
        self.sleeper()
        (event,) = self.assert_replays(("-s", "comm,pid"), "-a", "--duration", 0.3,
                                       under=("unshare", "--pid", "--fork", "--mount-proc"))["events"]
        self.assertEqual([row["comm"] for row in event["rows"] if row["pid"] == 0], [":0"])

    def test_perf_reads_the_switches_of_blocked_time(self):
        self.ksym("report", "--off-cpu", "-o", self.path, "--", "sleep", 0.2)
        self.assertRegex(harness.shell("perf", "script", "-i", self.path, "--show-switch-events"),
                         r"(?s)do_nanosleep.*SWITCH OUT.*SWITCH IN")

    def test_it_is_private_and_replaces_nothing_unasked(self):
        self.assertIn("addresses", self.ksym("report", "-o", self.path, "--", "true", umask=0).stderr)
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o600)
        before = self.path.read_bytes()
        self.refuses("report", "-o", self.path, "--", "touch", self.tmp / "ran", saying="--force")
        self.refuses("report", "-fo", self.path, "--", "./absent", saying="cannot run")
        self.assertEqual((self.path.read_bytes(), os.listdir(self.path.parent)), (before, ["perf.data"]))
        self.assertFalse((self.tmp / "ran").exists())

    def test_a_name_that_is_taken_meanwhile_costs_neither_file(self):
        script = f"echo mine >{self.path}; {' '.join(BRIEF)}"
        message = self.refuses("report", "-o", self.path, "--", "sh", "-c", script, saying="exists already")
        self.assertEqual(self.path.read_text(), "mine\n")
        self.assertIn("vfs_read", self.ksym("report", "--folded", re.search(r" is in (.*)", message)[1]).stdout)

    def test_signals(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
            with subprocess.Popen([harness.KSYM, "report", "--json", "-ao", self.path], stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL, env=self.environment(),
                                  preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
                wait_until(lambda: "perf_event" in descriptors(process))
                time.sleep(0.3)
                self.assertFalse(self.path.exists())
                process.send_signal(number)
                live = process.communicate(timeout=60)[0]
            if number != signal.SIGKILL:
                self.assertEqual(in_order(self.json("report", self.path)), in_order(json.loads(live)))
                self.path.unlink()
            self.assertEqual(os.listdir(self.path.parent), [])

    def test_a_full_disk_keeps_what_fitted(self):
        kept = self.tmp / "kept.data"
        small = "unshare", "-m", "sh", "-c", ('mount -t tmpfs -o size=200k none "$0"; "$@"; status=$?; '
                                              f'cp {self.path} {kept}; exit $status'), self.path.parent
        done = self.ksym("report", "--json", "-o", self.path, "-e", "cpu-clock:k", "--count", 50000, "--", *BUSY,
                         "count=200", under=small, status=2)
        self.assertIn("No space left", done.stderr)
        live, saved = json.loads(done.stdout), self.json("report", kept)
        count = saved["events"][0]["samples"]
        self.assertTrue(count + saved["lost"] >= live["events"][0]["samples"] > count > 300)
        self.assertIn(f"all but the last {live['events'][0]['samples'] - count} samples", done.stderr)
        self.assertEqual(len(harness.shell("perf", "script", "-i", kept, "-G", "-F", "ip").split()), count)
        self.assertFalse(saved["interrupted"])

    def test_samples_that_are_lost_at_the_very_end_are_counted(self):
        """ksym goes on only once the command is gone, so no record tells of the loss."""
        command = f"kill -STOP $PPID; exec {' '.join(BUSY)} count=300"
        with subprocess.Popen([harness.KSYM, "report", "--json", "-o", self.path, "-e", "cpu-clock:k",
                               "--count", "20000", "--", "sh", "-c", command],
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              env=self.environment()) as process:
            self.addCleanup(process.kill)
            wait_until(lambda: "Z" in subprocess.getoutput(f"ps -o stat= --ppid {process.pid}"))
            process.send_signal(signal.SIGCONT)
            live = json.loads(process.communicate(timeout=60)[0])
        self.assertGreater(live["lost"], 0)
        self.assertEqual(self.json("report", self.path)["lost"], live["lost"])
        self.assertRegex(harness.shell("perf", "report", "-i", self.path, "--stdio", env=self.environment()),
                         f"Total Lost Samples: {live['lost']}\n")

    def test_a_glob_of_tracepoints(self):
        wanted = harness.shell(*IN_TRACEFS, "perf", "list", "--raw-dump", "tracepoint").split()
        report = self.json("report", "-o", self.path, "-e", "sched:sched_process_*,sched:*_process_fork",
                           "--", "sh", "-c", "(:); (:); :", under=IN_TRACEFS)
        self.assertEqual([event["name"] for event in report["events"]],
                         sorted(name for name in wanted if name.startswith("sched:sched_process_")))
        self.assertEqual(tally(self.json("report", self.path, "-e", "*:*_fork")["events"], "name"),
                         {"sched:sched_process_fork": 2})
        self.refuses("report", "-ae", "sched:absent*", saying="no tracepoint sched:absent*", under=IN_TRACEFS)
        self.assertIn("sched:sched_switch", self.ksym("report", "--list-events", under=IN_TRACEFS).stdout.split())
