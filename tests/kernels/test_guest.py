"""ksym inside a lab kernel, for what only a running kernel with modules can show."""
import json
import platform
import time
import unittest
from pathlib import Path

import harness
from guest import PATIENCE, Guest
from screen import Screen

SPIN = "echo spin >/sys/module/lab_mod/parameters/action"


@unittest.skipUnless(platform.machine() == "x86_64", "the guest runs this machine's programs")
class InGuest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        capture = harness.capture("x86_64-6.12")
        modules = Path("lib/modules", capture.release)
        cls.module, cls.other_module = f"/{modules}/updates/lab-mod.ko", f"/{modules}/kernel/drivers/net/dummy.ko.xz"
        cls.guest = cls.enterClassContext(Guest(capture, {
            cls.module: capture.root / cls.module[1:], cls.other_module: capture.image_root / cls.other_module[1:],
            f"boot/{capture.boot_image.name}": capture.boot_image,
            "bpf.pl": harness.LAB / "guest/bpf.pl", "src/lab-mod.c": harness.LAB / "guest/lab-mod.c"}))

    def setUp(self):
        self.shell(f"rmmod lab_mod dummy; insmod {self.module}; sysctl kernel.perf_event_paranoid=3")

    def shell(self, line, status=0):
        return self.guest.run(line, status).stdout

    def json(self, line):
        return json.loads(self.shell(f"ksym {line}"))

    def background(self, line):
        pid = int(self.shell(f"sh -c '{line}' >/dev/null 2>&1 & echo $!"))
        self.addCleanup(self.shell, f"kill {pid}; while grep -qs ') [RS]' /proc/{pid}/stat; do sleep 0.1; done", None)
        return pid

    def keep_spinning(self):
        self.background(f"while :; do {SPIN}; sleep 0.1; done")

    def wait_for(self, line):
        deadline = time.monotonic() + PATIENCE
        while not (found := self.shell(line, None)):
            self.assertLess(time.monotonic(), deadline, line)
            time.sleep(0.1)
        return found

    def address(self, name="lab_spin"):
        return int(self.shell(f"grep -w {name} /proc/kallsyms").split()[0], 16)

    def assert_spins(self, rows):
        self.assertIn(("lab_mod", "lab_spin"), [(row["module"], row["symbol"]) for row in rows[:3]])

    def screen(self, options=""):
        screen = Screen(self.shell, f"/tmp/{self.id()}", f"ksym top -d 0.3 -F 500 --source-dir /src {options}")
        self.addCleanup(screen.close)
        screen.shows(r" [1-9]\d* samples/s")
        return screen

    def test_lookup_and_modules(self):
        address = self.address()
        self.assertRegex(self.shell(f"ksym lookup -l {address + 1:#x}"),
                         r"lab_spin\+0x1/0x\w+ \[lab_mod\]\n.*lab-mod.c:36")
        self.assertRegex(self.shell("ksym modules --dump lab_mod"), rf"{address:x}-\w+ +(\w +)?lab_spin")

    def test_doctor(self):
        self.assertNotRegex(self.shell("ksym doctor", None), r"lab_mod.*(not found|missing|another build)")
        self.assertIn(self.module, self.shell("ksym doctor --json", None))

    def test_a_snapshot_outlives_the_module(self):
        address = self.address()
        self.shell("ksym snapshot -o /tmp/boot.tar.gz && rmmod lab_mod")
        self.assertRegex(self.shell(f"ksym lookup --root /tmp/boot.tar.gz {address:#x}"),
                         r"lab_spin\+0x0/\w+ \[lab_mod\]")
        self.shell(f"ksym lookup {address:#x}", status=1)

    def test_live_report(self):
        self.assert_spins(self.json(f"report --json -F 500 -- sh -c '{SPIN}'")["events"][0]["rows"])

    def test_live_report_of_a_module_that_is_loaded_later(self):
        self.shell("rmmod lab_mod")
        report = self.json(f"report --json -a -F 500 -- sh -c 'insmod {self.module}; {SPIN}; {SPIN}'")
        self.assert_spins(report["events"][0]["rows"])

    def test_top_in_a_pipe(self):
        self.keep_spinning()
        self.assert_spins(self.json("top --json -n 1 -d 1 -F 500")["rows"])

    def test_top_loads_no_table_without_samples(self):
        """Reading a file shows in its access time."""
        self.keep_spinning()
        self.shell(f"insmod {self.other_module}; touch -a -d 2001-01-01 {self.other_module}")
        before = self.shell(f"stat -c %X {self.other_module}")
        self.assertIn("lab_spin", self.shell("ksym top -n 1 -d 1 -F 500 --no-cache"))
        self.assertEqual(self.shell(f"stat -c %X {self.other_module}"), before)
        self.assertNotEqual(self.shell(f"cat {self.other_module} >/dev/null; stat -c %X {self.other_module}"), before)

    def test_top_follows_a_module_and_annotates_it_live(self):
        self.shell("rmmod lab_mod")
        screen = self.screen("--zero")
        self.shell(f"insmod {self.module}")
        self.keep_spinning()
        screen.shows(r"lab_mod +lab_spin$")

        screen.press("m")
        screen.shows(r"\d  lab_mod$")
        screen.press("m", "/", "lab_spin", "Enter", "z")
        screen.shows(r"Filter: lab_spin\n.*\n.*lab_mod +lab_spin$")
        screen.press("c")
        screen.shows(r"%  lab_spin \[lab_mod\]\n.*%    set_action \[lab_mod\]")
        screen.press("Enter")
        screen.shows(r"lab_spin \[lab_mod\]. Code from memory: /proc/kcore")
        screen.shows(r"lab-mod.c:40  total = total \* 3 \+ 1;")
        screen.shows(r"^ +\d+ +[\d.]+% +\+0x\w+  mov.*# (total|jiffies\w*)( \([\w ]+\))?$")
        first = screen.text().splitlines()[3:]
        screen.until(lambda: screen.text().splitlines()[3:] != first)

        # Another module takes the old one's memory, and the old one comes back elsewhere.
        old = self.address()
        screen.press("Left", "z")
        self.wait_for("rmmod lab_mod && echo gone")
        screen.until(lambda: "lab_mod" not in screen.text())
        self.shell(f"insmod {self.other_module}; insmod {self.module}")
        self.assertNotEqual(self.address(), old)
        screen.shows(r"lab_mod +lab_spin$")

    def test_top_follows_a_bpf_program_and_annotates_it(self):
        screen = self.screen("--zero --filter bpf_prog")
        perl = self.background("exec perl /bpf.pl")
        name = self.wait_for("grep -o 'bpf_prog.*lab_spin' /proc/kallsyms").strip()
        self.background(f"while sleep 1; do kill -USR1 {perl}; done")
        screen.press("z")
        screen.shows(rf"bpf +{name}$")
        screen.press("Enter")
        screen.shows(r"Code from memory(.*\n)+ +\d+ +[\d.]+% +\+0x\w+  imul")
        self.assertEqual(self.shell(f"ksym annotate {name} | grep -c imul").strip(), "2000")

    def test_memory_shows_what_the_kernel_patched(self):
        for name, origin in ("vfs_write", "boot image"), ("lab_spin", "module"):
            self.assertRegex(self.shell(f"ksym annotate {name}"), r"Code from memory: /proc/kcore\n(.*\n){2,5}.*nopl")
            self.assertRegex(self.shell(f"ksym annotate --unpatched {name}"),
                             rf"Code from {origin}: .*\n(.*\n){{2,5}}.*call. +__fentry__")

    def test_an_ordinary_user_is_told_why(self):
        def as_user(command, status):
            done = self.guest.run(f"su user -c 'ksym {command}'", status)
            self.assertNotIn(f"{address:x}", (done.stdout + done.stderr).replace(f"{address:#x}", ""))
            return done.stdout + done.stderr

        address = self.address()
        for command in f"lookup {address:#x}", f"why {address:#x}", "doctor":
            self.assertRegex(as_user(command, 1), r"(?s)hid.*(sudo|root)")
        self.assertRegex(as_user("lookup lab_spin", None), r"lab_spin\+0x0/\w+ \[lab_mod\]")
        self.assertRegex(as_user("modules", None), r"lab_mod")
        self.assertRegex(as_user("snapshot -o /tmp/user.tar.gz", 2), "hid")
        for command in "top -n 1", "report -a --duration 1":
            self.assertRegex(as_user(command, 2), "CAP_SYS_ADMIN.*perf_event_paranoid")
        self.assertIn("Code from module", as_user("annotate lab_mod:lab_spin", 0))

        # Allowed to sample, but not to see addresses.
        self.shell("sysctl kernel.perf_event_paranoid=0 kernel.kptr_restrict=1")
        self.addCleanup(self.shell, "sysctl kernel.kptr_restrict=0")
        self.assertRegex(as_user("top -n 1", 2), "kptr_restrict")
