"""`ksym report` on the running kernel: live, and on what this machine's perf records. Needs root."""
import json
import os
import re
import signal
import subprocess
import unittest
from collections import Counter
from pathlib import Path

import harness
from kernels.sampling import BRIEF, BUSY, descriptors, wait_until
from perfdata import tally


@unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
class Live(harness.TestCase):
    def busy(self):
        process = subprocess.Popen(BUSY)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def assert_reading(self, event, pid=None):
        rows = [row for row in event["rows"] if row["comm"] == "dd" and pid in (None, row.get("pid"))]
        (read,) = (row["children"]["samples"] for row in rows if row["symbol"] == "vfs_read")
        self.assertGreater(read, max(10, 0.7 * sum(row["samples"] for row in rows)))

    def test_a_command_and_its_children(self):
        done = self.ksym("report", "--json", "--children", "-s", "comm,sym", "--", "sh", "-c",
                         f"echo noise; {' '.join(BRIEF)}; exit 3")
        (event,) = json.loads(done.stdout)["events"]
        self.assert_reading(event)
        self.assertEqual({row["comm"] for row in event["rows"]} - {"sh"}, {"dd"})
        has_cycles = "not supported" not in harness.shell("perf", "stat", "--log-fd=1", "-e", "cycles", "true")
        self.assertEqual(event["name"], "cycles" if has_cycles else "cpu-clock")
        self.assertRegex(done.stderr, "(?s)noise.*status 3")

    def test_the_whole_system_for_a_while(self):
        pid = self.busy().pid
        (event,) = self.json("report", "-a", "--duration", "1", "--children", "-s", "comm,pid,sym")["events"]
        self.assert_reading(event, pid)

    def test_attaching_to_one_process(self):
        pid, _ = self.busy().pid, self.busy()
        (event,) = self.json("report", "-p", pid, "--duration", "1", "--children", "-s", "comm,pid,sym")["events"]
        self.assert_reading(event, pid)
        self.assertEqual(set(tally(event["rows"], "pid")), {pid})

    def test_it_ends_with_the_process(self):
        with subprocess.Popen(["sleep", "2"]) as process:
            self.assertIn("kernel samples", self.ksym("report", "-p", process.pid, timeout=30).stdout)

    def test_events_and_rates(self):
        events = self.json("report", "-e", "cpu-clock:k,page-faults", "--count", "500000", "--", *BRIEF)["events"]
        self.assertEqual([event["name"] for event in events], ["cpu-clock:k", "page-faults"])
        (event,) = self.json("report", "-e", "cpu-clock:k", "-F", "500", "--", *BRIEF)["events"]
        self.assertEqual((event["period"], event["user_samples"]), (event["samples"] * 2000000, 0))

    def test_a_tracepoint_counts_every_hit(self):
        in_tracefs = "unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"
        (event,) = self.json("report", "-e", "sched:sched_process_fork", "--", "sh", "-c", "(:); (:); (:); :",
                             under=in_tracefs)["events"]
        self.assertEqual(event["samples"], 3)

    def test_ctrl_c_still_prints_the_report(self):
        with subprocess.Popen([harness.KSYM, "report", "-a"], stdout=subprocess.PIPE, text=True,
                              env=self.environment()) as process:
            wait_until(lambda: "perf_event" in descriptors(process))
            process.send_signal(signal.SIGINT)
            self.assertIn("kernel samples", process.communicate(timeout=60)[0])
        self.assertEqual(process.returncode, 0)

    def other_kernel(self, name):
        """The environment in which perf_event_open() acts like that kernel's."""
        library = self.tmp / "other_kernel.so"
        harness.shell("gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                      Path(__file__).with_name("other_kernel.c"), "-ldl")
        return {"LD_PRELOAD": library, "OTHER_KERNEL": name}

    def test_a_kernel_that_lacks_newer_attributes(self):
        for version in 419, 404:
            (event,) = self.json("report", "-e", "cpu-clock", "--children", "--max-stack", "20", "-s", "comm,sym", "--",
                                 *BRIEF, env=self.other_kernel(version))["events"]
            self.assert_reading(event)

    @unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "needs two CPUs")
    def test_a_raw_event_on_two_kinds_of_core(self):
        pmus = self.root({"cpu_core/type": "4\n", "cpu_core/cpus": "0\n", "cpu_atom/type": "10\n",
                          "cpu_atom/cpus": "1\n", "software/type": "1\n"})
        hybrid = "unshare", "-m", "sh", "-c", 'mount --bind "$0" /sys/bus/event_source/devices; exec "$@"', pmus
        on_each = "; ".join(f"taskset -c {cpu} {' '.join(BRIEF)}" for cpu in (0, 1))
        (event,) = self.json("report", "-e", "r3c", "-C", "0,1", "-s", "cpu", "--", "sh", "-c", on_each,
                             under=hybrid, env=self.other_kernel("hybrid"))["events"]
        self.assertEqual((event["name"], set(tally(event["rows"], "cpu"))), ("r3c", {0, 1}))

    def test_refusals(self):
        for options, saying in [("-- ./absent", "cannot run ./absent: No such file"), ("-p 2147483647", "no process"),
                                ("-a -e cyles", "unknown event 'cyles'"), ("-a -C 99999", "not online"),
                                ("-a -F 100000000", "perf_event_max_sample_rate"),
                                (f"-a --root {harness.capture('x86_64-6.12').root}", "running kernel")]:
            self.refuses("report", *options.split(), saying=saying)

    def test_a_user_hears_what_is_needed(self):
        paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        if paranoia < 2:
            self.skipTest("this machine lets everyone sample the kernel")
        with open(harness.KSYM) as program:
            for options, setting in ("-a", "perf_event_paranoid=0"), ("-- true", "perf_event_paranoid=1"):
                done = subprocess.run(["ksym", "report", *options.split()], executable=f"/dev/fd/{program.fileno()}",
                                      pass_fds=[program.fileno()], user=65534, capture_output=True, text=True)
                self.assertEqual(done.returncode, 2)
                self.assertRegex(done.stderr, f"{'CAP_PERFMON' if paranoia == 2 else 'CAP_SYS_ADMIN'}.*{setting}")


@unittest.skipIf(os.geteuid(), "sampling the kernel needs root")
class FromPerf(harness.TestCase):
    def test_each_form_agrees_with_perf_script(self):
        for i, options in enumerate([
                "-g", "-z -g", "--threads -a", "--threads -z -g", "--call-graph dwarf,512 -d --phys-data -W -I",
                "--buildid-mmap --sample-cpu", "--overwrite", "-c 200000 --no-timestamp",
                "-e {cpu-clock,task-clock}:S --no-inherit"]):
            path = self.tmp / f"{i}.data"
            event = [] if "-e" in options.split() else ["-e", "cpu-clock"]
            harness.shell("perf", "record", "-qN", "-o", path, *event, *options.split(), "--", *BUSY, "count=30")
            script = harness.shell("perf", "script", "-i", path, "-G", "-F", "comm,event,period,ip")
            wanted = Counter()
            for comm, period, name, address in re.findall(r"(?m)^ *(.*?) +(\d+) +(\S+): +(\w+)$", script):
                if int(address, 16) >> 63:
                    wanted[name, comm] += int(period)
            got = {(event["name"], row["comm"]): row["period"]
                   for event in self.json("report", "-i", path, "-s", "comm")["events"] for row in event["rows"]}
            with self.subTest(options):
                self.assertTrue(wanted)
                self.assertEqual(got, dict(wanted))
                self.assertNotIn("no-offset", self.json("report", "-i", path)["events"][0]["unresolved"])

    def test_counters_read_over_several_processes(self):
        """Periods add up to each thread's last counts. Before 6.12, perf lets no thread inherit a group."""
        if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [6, 12]:
            self.skipTest("this kernel lets no thread inherit a counter that samples read")
        path, threads = self.tmp / "perf.data", set()
        for events, count in ("cpu-clock:kS", 1), ("{cpu-clock,page-faults}:kS", 2):
            harness.shell("perf", "record", "-qN", "-o", path, "-e", events, "--", "sh", "-c",
                          f"{' '.join(BUSY)} count=10 & " * 3 + "wait")
            last = [{} for _ in range(count)]
            for tid, group in re.findall(r"RECORD_SAMPLE.*?/(\d+): .*\n((?:\.\.\..*\n)+)",
                                         harness.shell("perf", "script", "-D", "-i", path)):
                threads.add(tid)
                for counts, (id, value) in zip(last, re.findall(r"id (\w+), value (\w+)", group)):
                    counts[id, tid] = int(value, 16)
            self.assertEqual([event["period"] for event in self.json("report", "-i", path)["events"]],
                             [sum(counts.values()) for counts in last])
        self.assertGreater(len(threads), 2)

    def test_a_pipe_that_shares_its_file_with_stderr(self):
        paths = [self.tmp / name for name in ("perf.data", "clean.data")]
        with paths[0].open("wb") as both:
            subprocess.run(["perf", "record", "-N", "-e", "cpu-clock:k", "-F", "500", "-o", "-", "--", *BRIEF],
                           stdout=both, stderr=both, check=True)
        clean, lines = re.subn(rb"(\[ perf record: |Failed to open ).*\n", b"", paths[0].read_bytes())
        paths[1].write_bytes(clean)
        self.assertGreaterEqual(lines, 2)
        self.assertEqual(self.json("report", "-i", paths[0])["events"][0]["samples"],
                         len(harness.shell("perf", "script", "-i", paths[1], "-F", "ip").split()))

    def test_a_recorder_that_was_killed(self):
        path = self.tmp / "perf.data"
        with subprocess.Popen(["perf", "record", "-qN", "-e", "cpu-clock", "-m", "4", "-o", path, "--", *BUSY],
                              start_new_session=True) as recorder:
            try:
                wait_until(lambda: path.exists() and path.stat().st_size > 60000)
            finally:
                os.killpg(recorder.pid, signal.SIGKILL)
        report = self.json("report", "-i", path)
        (event,) = report["events"]
        self.assertEqual((report["interrupted"], event["name"]), (True, "cpu-clock"))
        self.assertGreater(sum(row["samples"] for row in event["rows"] if row["symbol"]), 500)
