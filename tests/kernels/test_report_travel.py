"""Recordings that ksym saved in two boots of a lab kernel, while a module came and went, read there and here."""
import base64
import json
import platform
import re
import shutil
import unittest
from collections import Counter
from pathlib import Path

import harness
from guest import Guest, host_files
from kernels import pprof
from perfdata import tally

SPIN = "echo spin >/sys/module/lab_mod/parameters/action"
PERF_REPORT = "report --stdio -n --no-children -g none -s sym"


def spinning(report):
    """The samples in the module's loop, and in the BPF program."""
    return {name: count for name, count in tally(report["events"][0]["rows"]).items() if "lab_spin" in (name or "")}


def perf_spinning(text):
    counts = Counter()
    for count, name in re.findall(r"(?m)(\d+) +\[k\] (\w*lab_spin)", text):
        counts[name] += int(count)
    return counts


@unittest.skipUnless(platform.machine() == "x86_64", "the guest runs this machine's programs")
class Travel(harness.TestCase):
    @classmethod
    def record(cls, with_perf):
        """The module is there at first, then another takes its memory, then it is back elsewhere, then gone."""
        perf = Path(shutil.which("perf"))
        files = {cls.module: cls.lab.root / cls.module[1:], "bpf.pl": harness.LAB / "guest/bpf.pl",
                 f"lib/modules/{cls.lab.release}/modules.dep": "updates/lab-mod.ko:\n",
                 "dummy.ko.xz": next(cls.lab.image_root.glob("lib/modules/*/kernel/drivers/net/dummy.ko.xz"))}
        if with_perf:
            files |= {path: Path(path) for path in (*host_files([perf]), str(perf))}
        with Guest(cls.lab, files) as guest:
            def sample(*steps):
                script = "; sleep 1; ".join((*steps, "kill -USR1 $(pidof perl)", ":"))
                return json.loads(guest.run(f"ksym report --json -a -F 200 -fo /tmp/data -- sh -c '{script}'").stdout)

            guest.run(f"insmod {cls.module}; perl /bpf.pl >/dev/null 2>&1 & "
                      "until grep -q bpf_prog.*lab_spin /proc/kallsyms; do sleep 0.2; done")
            visit = f"insmod {cls.module}", SPIN, "rmmod lab_mod"
            boot = dict(live=sample(SPIN, "rmmod lab_mod", "insmod /dummy.ko.xz", *visit),
                        there=json.loads(guest.run("ksym report --json /tmp/data").stdout),
                        data=base64.b64decode(guest.run("gzip </tmp/data | base64").stdout))
            if with_perf:  # It names only one load of a module.
                boot |= dict(visit=sample(*visit), perf=guest.run(f"perf {PERF_REPORT} -i /tmp/data").stdout)
            else:  # ksym is stopped, and so finds another module in that memory at its next look.
                guest.run(f"rmmod dummy; insmod {cls.module}")
                cls.swap = (sample(SPIN, f"kill -STOP $PPID; {SPIN}; rmmod lab_mod; insmod /dummy.ko.xz; "
                                         "kill -CONT $PPID"),
                            json.loads(guest.run("ksym report --json /tmp/data").stdout))
            return boot

    @classmethod
    def setUpClass(cls):
        cls.lab = harness.capture("x86_64-6.12")
        cls.module = f"/lib/modules/{cls.lab.release}/updates/lab-mod.ko"
        cls.boots = [cls.record(with_perf) for with_perf in (True, False)]

    def source(self, number):
        return ("-i", self.file(f"{number}.data.gz", self.boots[number]["data"]), "--root", self.lab.debug_root,
                "--modules", (self.lab.root / self.module[1:]).parent)

    def test_the_counts_are_the_live_ones_in_that_boot_and_on_another_machine(self):
        for number, boot in enumerate(self.boots):
            self.assertEqual(len(spinning(boot["live"])), 2)
            here = self.json("report", *self.source(number))
            for report in boot["there"], here:
                self.assertEqual(spinning(report), spinning(boot["live"]))
                self.assertEqual(report["events"][0]["samples"], boot["live"]["events"][0]["samples"])
                self.assertEqual(report["unverified"], boot["live"]["unverified"])

    def test_samples_in_memory_that_changed_hands_are_marked_or_have_no_name(self):
        live, saved = self.swap
        self.assertEqual(dict(zip(live["unverified"], live["doubts"]))["lab_mod"],
                         "other code may have been there at the time")
        self.assertTrue(0 < spinning(saved)["lab_spin"] < spinning(live)["lab_spin"])
        self.assertGreaterEqual(tally(saved["events"][0]["rows"])[None],
                                spinning(live)["lab_spin"] - spinning(saved)["lab_spin"])
        self.assertNotIn("dummy", tally(saved["events"][0]["rows"], "module"))

    def test_perf_follows_the_module(self):
        self.assertEqual(perf_spinning(self.boots[0]["perf"]), spinning(self.boots[0]["visit"]))
        self.assertEqual(len(spinning(self.boots[0]["visit"])), 2)

    def test_pprof_adds_up_two_boots(self):
        paths, functions, lines = [], Counter(), Counter()
        for number in 0, 1:
            paths.append(self.tmp / f"{number}.pb.gz")
            self.ksym("report", *self.source(number), "--pprof", paths[-1])
            for row in self.json("report", *self.source(number), "-s", "sym,srcline")["events"][0]["rows"]:
                functions[row["symbol"] or f"[{row['module'] or 'unknown'}]"] += row["samples"]
                if row["file"]:
                    lines[f"{row['file']}:{row['line']}"] += row["samples"]
        self.assertEqual(pprof.top("-noinlines", *paths), functions)
        merged = Counter()
        for name, count in pprof.top("-lines", *paths).items():
            if " " in name:
                merged[name.split()[-1]] += count
        self.assertEqual({Path(place).name: count for place, count in merged.items() if "lab-mod" in place},
                         {Path(place).name: count for place, count in lines.items() if "lab-mod" in place})
        self.assertEqual(sorted(merged.values()), sorted(lines.values()))
        self.assertEqual(pprof.run("-raw", *paths).count("[lab_mod] "), 1)


@unittest.skipUnless(platform.machine() == "x86_64", "the guest runs this machine's programs")
class TwoListeners(harness.TestCase):
    def test_perf_finds_the_time_of_each_record_of_a_program(self):
        """One event samples, and one watches for generated code. Linux 6.1 makes the second's records too long."""
        with Guest(harness.capture("x86_64-6.1"), {"bpf.pl": harness.LAB / "guest/bpf.pl"}) as guest:
            guest.run("ksym report -a -F 200 -o /tmp/data -- sh -c 'timeout 5 perl /bpf.pl; sleep 1'")
            path = self.file("perf.data", base64.b64decode(guest.run("base64 /tmp/data").stdout))
        dump = harness.shell("perf", "report", "-D", "-i", path, env=self.environment())
        times = [int(line.split()[1]) for line in dump.splitlines() if "KSYMBOL" in line and "lab_spin" in line]
        self.assertEqual(len(times), 4)  # each event's load and unload
        self.assertGreater(min(times), 10**9)
