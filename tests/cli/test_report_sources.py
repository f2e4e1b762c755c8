"""`ksym report` with symbols that may not be the recorded kernel's: each name is right, marked or missing."""
import types

import machine
from machine import SLIDE, Machine, build_id
from perfdata import Recording, padded, tally

PROGRAM = "bpf_prog_0123456789abcdef_new"


class TestCase(machine.TestCase):
    def recording(self, size=0x2000):
        """Its kernel's map runs from _text to _etext. With a size of None, it has no map."""
        recording = Recording(types.SimpleNamespace(release=self.m.release, name="x86_64-toy"), maps=False)
        if size is not None:
            recording.map("[kernel.kallsyms]_text", size and self.m.text, size, size and self.m.text)
        return recording

    def input(self, recording):
        return "-i", self.file("perf.data", recording.file())

    def outcome(self, recording, *options):
        """The samples of each function, and the reason why each unverified object is."""
        report = self.json("report", *self.input(recording), *options)
        self.assertEqual(len(report["unverified"]), len(report["doubts"]))
        return tally(report["events"][0]["rows"]), dict(zip(report["unverified"], report["doubts"]))


class Marks(TestCase):
    def assert_marked(self, arguments, mark):
        for options, in_output in (([], True), (["--children"], True), (["--flamegraph", "-"], True),
                                   (["--folded"], False)):
            with self.subTest(options):
                done = self.ksym("report", *arguments, *options)
                self.assertIn(f"unverified: {mark}\n", done.stderr)
                self.assertEqual(f"Unverified: {mark}" in done.stdout, in_output)

    def test_a_list_of_addresses_and_a_system_map(self):
        source = self.source("kallsyms", "vmlinux", files={f"boot/System.map-{self.m.release}": self.m.kallsyms(0)})
        arguments = "-i", self.file("list", f"{self.m.text + 0x1104:x}\n"), *source, "--kaslr-offset", hex(SLIDE)
        self.assert_marked(arguments, "vmlinux (no build-id)")
        report = self.json("report", *arguments, "--diff", arguments[1])
        self.assertEqual((report["unverified"], report["base"]["unverified"]), (["vmlinux"], ["vmlinux"]))
        self.assertIn(" (unverified: no build-id)\n", self.ksym("annotate", *arguments, "second").stdout)

    def test_a_program_whose_size_is_not_known(self):
        start = self.m.module_area + 0x100000
        arguments = ("-i", self.file("list", f"{start:x}\n{start + 0x40:x}\n"),
                     "--kallsyms", self.file("kallsyms", self.m.kallsyms() + f"{start:x} t {PROGRAM}\t[bpf]\n"))
        self.assert_marked(arguments, f"{PROGRAM} (its size is not known)")

    def test_a_build_id_that_matches_leaves_no_mark(self):
        recording = self.recording()
        recording.build_ids["[kernel.kallsyms]"] = self.m.build_id
        recording.sample(self.m.text + 0x1104)
        done = self.ksym("report", *self.input(recording), *self.source())
        self.assertEqual((done.stdout.split()[-1], "nverified" in done.stdout, done.stderr), ("second", False, ""))


class ModulesThatChange(TestCase):
    def unload(self, recording, name, base, time):
        recording.change(17, recording.pack("QIHH", base, 0x2000, 0, 1) + padded(f"[{name}]"), time=time)

    def test_a_root_that_lists_a_module_does_not_undo_its_unloading(self):
        recording, base = self.recording(), self.m.load("one")[".text"]
        recording.map("[one]", base, 0x2000, build_id=build_id("one"))
        recording.build_ids["[kernel.kallsyms]"] = self.m.build_id
        recording.round()
        recording.sample(base + 0x84, time=10)
        self.unload(recording, "one", base, time=20)
        recording.sample(base + 0x84, time=30, times=2)
        self.assertEqual(self.outcome(recording, *self.source()), ({"one_read": 1, None: 2}, {}))

    def test_a_module_comes_back_as_another_build(self):
        recording, base = self.recording(), self.m.load("one", self.m.new_module("one", "rebuilt"))[".text"]
        recording.map("[one]", base, 0x2000)
        recording.build_ids = {"[kernel.kallsyms]": self.m.build_id, "[one]": build_id("one")}
        recording.round()
        recording.sample(base + 0x84, time=10)
        self.unload(recording, "one", base, time=20)
        recording.map("[one]", base, 0x2000, build_id=build_id("rebuilt"), time=30)
        recording.sample(base + 0x84, time=40, times=2)
        self.assertEqual(self.outcome(recording, *self.source()), ({None: 1, "one_read": 2}, {}))


class GivenKallsyms(TestCase):
    def with_kallsyms(self, text, size=0x2000):
        recording = self.recording(size)
        recording.build_ids["[kernel.kallsyms]"] = self.m.build_id
        recording.sample(self.m.text + 0x1104)
        return self.outcome(recording, "--kallsyms", self.file("kallsyms", text))

    def test_of_another_architecture(self):
        self.assertEqual(self.with_kallsyms(Machine("arm64").kallsyms()), ({None: 1}, {}))

    def test_of_another_boot_whose_kernel_has_another_size(self):
        self.assertEqual(self.with_kallsyms(self.m.kallsyms(2 * SLIDE), size=0x2800), ({None: 1}, {}))

    def test_of_another_boot_whose_kernel_has_the_same_size(self):
        self.assertEqual(self.with_kallsyms(self.m.kallsyms(2 * SLIDE)), ({"second": 1}, {"vmlinux": "no build-id"}))

    def test_for_a_recorder_that_saw_no_addresses(self):
        for size in None, 0:
            self.assertEqual(self.with_kallsyms(self.m.kallsyms(), size),
                             ({"second": 1}, {"vmlinux": "the addresses may be another boot's"}))

    def test_a_late_build_id_does_not_vouch_for_the_addresses(self):
        recording = self.recording(None)
        recording.sample(self.m.text + 0x1104)
        recording.add(67, recording.pack("i20sB3x", -1, self.m.build_id, 20) + b"[kernel.kallsyms]".ljust(24, b"\0"),
                      1 | 1 << 15)
        report = self.json("report", "-i", "-", *self.source("kallsyms"),
                           "--kallsyms", self.file("kallsyms", self.m.kallsyms()), stdin=recording.pipe())
        self.assertEqual(report["doubts"], ["the addresses may be another boot's"])


class Modules(TestCase):
    def test_a_program_takes_a_modules_place_whatever_was_looked_up_before(self):
        base = self.m.load("demo")[".text"]
        for misses in {}, {None: 1}:
            recording = self.recording()
            recording.map("/x/demo.ko", base, 0x2000)
            if misses:
                recording.sample(0xffffffffd0000000, time=1)
                recording.round()
                recording.round()
            recording.ksymbol(PROGRAM, base + 0x80, 64, time=10)
            recording.sample(base + 0x84, time=20, times=5)
            self.assertEqual(self.outcome(recording, *self.source())[0], {PROGRAM: 5} | misses)

    def test_a_recorder_that_gave_the_second_module_the_first_ones_build_id(self):
        recording = self.recording()
        bases = {name: self.m.load(name)[".text"] for name in ("one", "two")}
        for name, base in bases.items():
            recording.map(f"/x/{name}.ko", base, 0x2000, build_id=build_id("one"))
        for base in bases.values():
            recording.sample(base + 0x84)
        installed = {path: file for path, file in self.m.files().items() if not path.startswith(("proc/", "sys/"))}
        self.assertEqual(self.outcome(recording, "--root", self.root(installed)),
                         ({"one_read": 1, "two_read": 1}, {"one": "no build-id", "two": "no build-id"}))
