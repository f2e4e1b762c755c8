"""`top` on this machine's kernel, driven through tmux. test_guest.py has what needs modules or /proc/kcore."""
import functools
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import unittest
from pathlib import Path

import harness
from kernels import bpf_programs
from screen import Screen

ROW = r"^ *([\d.]+)% +(\d+)  (\S+) +(\S+)$"

# Runs each BPF program that is sent to it, and says when it has.
RUNNER = """
import os, socket, bpf_programs
channel = socket.socket(fileno=0)
while True:
    (program,) = socket.recv_fds(channel, 1, 1)[1]
    bpf_programs.run(program, 500_000)
    os.close(program)
    channel.send(b".")
"""


@unittest.skipUnless(os.geteuid() == 0, "sampling every CPU needs root")
class Sampling(harness.TestCase):
    def setUp(self):
        """A process that spends its time in the kernel, making random bytes."""
        self.load = subprocess.Popen(["dd", "if=/dev/urandom", "of=/dev/null", "bs=4k"])
        self.addCleanup(self.load.wait)
        self.addCleanup(self.load.kill)
        self.top = "top", "-p", self.load.pid, "-e", "cpu-clock", "-d", 0.1


class Printing(Sampling):
    def test_a_pipe_gets_a_table_for_each_refresh(self):
        text = self.ksym(*self.top, "-n", 3, "-E", 2).stdout
        self.assertEqual(len(re.findall(r"^cpu-clock: \d+ samples/s, \d+% in the kernel, 0 lost", text, re.M)), 3)
        self.assertEqual(len(re.findall(ROW, text, re.M)), 6)
        self.assertIn("chacha", text)

    def test_no_idle_keeps_the_work(self):
        text = self.ksym(*self.top, "--no-idle", "-n", 3).stdout
        self.assertRegex(text, "(?s)without idle.*chacha")

    def counts_after_the_load_stops(self, *options):
        """The counts of three refreshes in a row that had no new samples."""
        command = map(str, [harness.KSYM, *self.top, "--json", "-n", 200, *options])
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment()) as top:
            refreshes = map(json.loads, top.stdout)
            next(refresh for refresh in refreshes if refresh["samples"] > 50)
            self.load.send_signal(signal.SIGSTOP)
            next(refresh for refresh in refreshes if not refresh["rate"])
            counts = [next(refreshes)["samples"] for _ in range(3)]
            top.terminate()
        return counts

    def test_counts_decay_by_seven_eighths(self):
        first, second, third = self.counts_after_the_load_stops()
        self.assertAlmostEqual(second / first, 7 / 8, delta=0.02)
        self.assertAlmostEqual(third / second, 7 / 8, delta=0.02)

    def test_zero_mode_forgets_at_once(self):
        self.assertEqual(self.counts_after_the_load_stops("--zero"), [0, 0, 0])

    def test_chosen_cpus(self):
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(self.load.pid, cpus[:1])
        self.assertGreater(self.json(*self.top, "-n", 1, "-d", 0.5, "-C", cpus[0])["samples"], 0)
        for cpu in cpus[1:2]:
            self.assertEqual(self.json(*self.top, "-n", 1, "-C", cpu)["samples"], 0)

    def test_it_ends_with_its_process(self):
        with subprocess.Popen(["sleep", "1"]) as brief:
            self.assertIn("ENDED", self.ksym("top", "-p", brief.pid, "-d", 100).stdout)

    def test_it_ends_with_its_pipe(self):
        self.assertIn("samples/s", self.ksym(*self.top, under=["sh", "-c", '"$@" | head -1', "sh"]).stdout)

    def test_the_files_of_another_kernel_are_refused(self):
        self.refuses(*self.top, "--root", harness.capture("x86_64-6.12").root, saying="running kernel")


@unittest.skipUnless(os.geteuid() == 0, "loading BPF programs needs root")
class Programs(harness.TestCase):
    def start(self, *command, **options):
        process = subprocess.Popen(map(str, command), stdout=subprocess.PIPE, env=self.environment(), **options)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_memory_does_not_grow_as_bpf_programs_come_and_go(self):
        def kib_after(count):
            """What top has allocated once it has shown this many programs."""
            while len(shown) < count:
                shown.update(row["symbol"] for row in next(refreshes)["rows"] if row["module"] == "bpf")
            return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{top.pid}/status").read_text())[1])

        churn = self.start(sys.executable, bpf_programs.__file__)
        top = self.start(harness.KSYM, "top", "-p", churn.pid, "-e", "cpu-clock", "-d", 0.1, "-z", "-E", 0, "--json")
        refreshes, shown = map(json.loads, top.stdout), set()
        early, middle, late = map(kib_after, (2000, 12_000, 22_000))
        # To keep even one record of a program takes 170 bytes. The core's search table is built once, in either half.
        self.assertLess(min(middle - early, late - middle), 750)
        self.assertLess(late - early, 3000)

    def test_programs_that_another_process_loads_on_another_cpu(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        runner = self.start(sys.executable, "-Bc", RUNNER, stdin=theirs, cwd=Path(__file__).parent)
        cpus = os.sched_getaffinity(0)
        top = self.start(harness.KSYM, "top", "-p", runner.pid, "-C", min(cpus), "-e", "cpu-clock", "-d", 0.1, "-z",
                         "--json")
        os.sched_setaffinity(runner.pid, [min(cpus)])
        os.sched_setaffinity(0, [max(cpus)])
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        refreshes = map(json.loads, top.stdout)
        next(refreshes)
        for name in "one", "two", "three":
            program = bpf_programs.load(name)
            socket.send_fds(ours, [b"."], [program])
            ours.recv(1)
            shown, rows = set(), []
            while not shown or rows:
                rows = next(refreshes)["rows"]
                shown.update(row["symbol"] for row in rows if row["object"] != "vmlinux")
            self.assertEqual({str(symbol).rpartition("_")[2] for symbol in shown}, {name})
            os.close(program)

    def test_a_program_whose_size_is_not_known_is_marked(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("sampling needs CAP_SYS_ADMIN here")
        script = "import bpf_programs as b; p = b.load('old'); print(flush=True)\nwhile True: b.run(p, 10_000)"
        runner = self.start(sys.executable, "-Bc", script, cwd=Path(__file__).parent)
        runner.stdout.readline()
        # Only with CAP_SYS_ADMIN does the kernel tell the sizes of programs that are already loaded.
        top, under = ("top", "-p", runner.pid, "-n", 1, "-d", 0.5), ["setpriv", "--bounding-set", "-sys_admin"]
        done = self.ksym(*top, under=under)
        self.assertRegex(done.stdout, r"\nUnverified: bpf_prog_\w+_old \(its size is not known\)\n")
        self.assertRegex(done.stderr, r"unverified: bpf_prog_\w+_old \(its size is not known\)\n")
        self.assertEqual(self.json(*top, under=under)["doubts"], ["its size is not known"])
        self.assertEqual(self.json(*top)["unverified"], [])


class OnScreen(Sampling):
    def start(self, *options, name="tmux", **variables):
        command = shlex.join(map(str, ["env", *(f"{key}={value}" for key, value in variables.items()),
                                       harness.KSYM, *self.top, *options]))
        script = ("trap : INT; ulimit -c 0; stty -g; echo started; "
                  f"sh -c 'echo $$ >{self.tmp}/pid; exec \"$@\"' sh {command}; "
                  "echo status $?; stty -g; echo done; exec sleep 600")
        run = functools.partial(subprocess.check_output, shell=True, text=True, env=self.environment(SHELL="/bin/sh"))
        screen = Screen(run, self.tmp / name, script, width=130)
        self.addCleanup(screen.close)
        return screen

    def test_the_keys(self):
        screen = self.start("-e", "context-switches")
        screen.shows(r"cpu-clock \(1 of 2\): [1-9]\d* samples/s, \d+% in the kernel, 0 lost; counts decay")
        screen.until(lambda: len(re.findall(ROW, screen.text(), re.M)) > 3)

        screen.press("p")
        screen.shows("PAUSED")
        frozen = screen.text()
        rows = frozen.splitlines()[3:]
        for key, row in ("Down", 1), ("j", 2), ("Up", 1), ("Home", 0):
            screen.press(key)
            screen.until(lambda: screen.selected() == rows[row])
        self.assertEqual(screen.text(), frozen)
        screen.press("p")
        screen.until(lambda: "PAUSED" not in screen.text() and screen.text().splitlines()[3:] != rows)

        screen.press("/", "CHACHAx", "BSpace", "Enter")
        screen.shows("^Filter: CHACHA$")
        names = [row[3] for row in re.findall(ROW, screen.text(), re.M)]
        self.assertEqual([name for name in names if "chacha" in name], names or None)

        screen.press("c")
        screen.shows(r"^Callers of \w*chacha.*\n.*\n 100.00%  \w*chacha.*\n *[\d.]+%    \w+")
        screen.shows(r"^Callers of .*, cut short \(...\) by --max-stack 4\n(.*\n)+ *[\d.]+% {8}\w+ \.\.\.$")
        screen.press("Enter")
        screen.shows(r"chacha.*\. (Code from|No code)(.*\n)+ +cpu-clock .*Offset")
        hottest = screen.until(lambda: re.search(r"% +(\+0x\w+)", screen.selected()))[1]
        screen.press("n")
        screen.until(lambda: re.search(rf"% +(?!\{hottest}\b)\+0x", screen.selected()))

        screen.press("Left", "m")
        screen.shows(r"Module\n *[\d.]+% +\d+  vmlinux$")
        screen.press("Enter")
        screen.shows(r"^Filter: \[vmlinux\]\n.*Symbol")
        screen.press("Escape")
        screen.until(lambda: "Filter" not in screen.text())

        for key, effect in (("e", r"^context-switches \(2 of 2\)"), ("Tab", r"^cpu-clock"), ("z", "counts reset"),
                            ("?", "^q +quit"), ("?", "Module +Symbol"), ("q", "^status 0")):
            screen.press(key)
            screen.shows(effect)

    def test_a_narrow_screen_shows_all_of_the_codes_origin(self):
        def origin():
            found = re.search(r"(?s)\n(\S*chacha.*?)\n +cpu-clock ", screen.text())
            return found and "".join(found[1].split())

        screen = self.start("--filter", "chacha")
        screen.shows(ROW)
        screen.press("p", "Enter")
        screen.tmux("resize-window", "-x", 400, "-y", 40)
        screen.shows(r"(Code from|No code).*\n +cpu-clock ")
        whole = screen.until(origin)
        screen.tmux("resize-window", "-x", 30, "-y", 40)
        screen.until(lambda: origin() == whole and max(map(len, screen.text().splitlines())) <= 30)

    def test_resizing(self):
        screen = self.start()
        screen.shows(ROW)
        screen.press("p")
        for width, height in (20, 3), (1, 1), (150, 60), (60, 8):
            screen.tmux("resize-window", "-x", width, "-y", height)
            screen.press("End")
        screen.until(lambda: screen.text().splitlines()[-1].startswith("Enter annotate"))
        self.assertEqual(len(re.findall(r"^ *[\d.]+% ", screen.text(), re.M)), 4)

    def test_every_exit_restores_the_terminal(self):
        for way in "q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT:
            with self.subTest(way):
                screen = self.start(name=f"tmux-{way}")
                screen.shows(ROW)
                self.assertEqual(screen.state("alternate_on"), "1")
                if isinstance(way, str):
                    screen.press(way)
                else:
                    os.kill(int((self.tmp / "pid").read_text()), way)
                before, after = screen.shows(r"(?s)\A(\S+)\nstarted\n.*status \d+\n(\S+)\ndone").groups()
                self.assertEqual(after, before)
                self.assertEqual([screen.state(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")],
                                 ["0", "1", "0"])

    def test_a_terminal_that_cannot_be_drawn_on(self):
        for name in "dumb", "no-such-terminal":
            self.start(name=name, TERM=name).shows(r"use --stdio\nstatus 2")
