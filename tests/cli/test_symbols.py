"""ksym symbols: kallsyms' own format, from any source, with filters."""
import fnmatch

import harness
import machine
from harness import parse_kallsyms

X86 = harness.capture("x86_64-6.12")
SOURCE = "--root", X86.root


class Symbols(machine.TestCase):
    def names(self, *arguments):
        return [symbol.name for symbol in parse_kallsyms(self.ksym("symbols", *arguments).stdout)]

    def test_the_core_comes_out_as_kallsyms_has_it(self):
        for capture in X86, harness.capture("i386-6.1"):
            wanted = [line for line in (capture.root / "proc/kallsyms").read_text().splitlines() if "\t" not in line]
            for _ in range(2):
                lines = self.ksym("symbols", "--root", capture.root, "--module", "vmlinux").stdout.splitlines()
                self.assertEqual(next((pair for pair in zip(lines, wanted) if pair[0] != pair[1]), None), None)
                self.assertEqual(len(lines), len(wanted))

    def test_globs_match_in_the_core_and_in_modules(self):
        globs = "vfs_?ead*", "*_file_open"
        wanted = [symbol for symbol in X86.symbols if any(fnmatch.fnmatchcase(symbol.name, glob) for glob in globs)]
        self.assertIn("xfs", {symbol.module for symbol in wanted})
        self.assertCountEqual(parse_kallsyms(self.ksym("symbols", *SOURCE, *globs).stdout), wanted)

    def test_a_listing_can_be_read_back(self):
        text = self.m.load("demo")[".text"]
        listing = self.ksym("symbols", *self.source("kallsyms"), "--kaslr-offset", hex(machine.SLIDE)).stdout
        self.assertEqual({(s.address, s.name, s.module) for s in parse_kallsyms(listing)},
                         {(s.address, s.name, s.module) for s in parse_kallsyms(self.m.kallsyms())})
        self.check(("--kallsyms", self.file("listing", listing)),
                   {self.m.text + 0x1004: "first+0x4/0x100", text + 4: "demo_open+0x4/0x80 [demo]"})

    def test_by_module_and_by_kind(self):
        for name in "one", "two", "three":
            self.m.load(name)
        source = self.source()
        self.assertEqual(self.names(*source, "-m", "two"), ["two_open", "two_read", "two_count"])
        self.assertEqual(self.names(*source, "-m", "one", "-m", "two", "--kind", "variables"),
                         ["one_count", "two_count"])
        self.assertEqual(self.names(*source, "--kind", "functions", "t*"),
                         ["third", "two_open", "two_read", "three_open", "three_read"])
        self.refuses("symbols", *source, "--kind", "other", saying=["functions", "variables"])

    def test_by_kind_where_data_is_executable(self):
        elf = self.m.vmlinux
        elf.section(".data", 0x1000, self.m.link + 0x3000, "awx")
        elf.symbol("_sdata", ".data", 0, kind="notype")
        elf.symbol("_edata", ".data", 0x100, kind="notype")
        elf.symbol("trampoline", ".data", 0x200, 8)  # arm64 has such code between _etext and _sinittext
        for without in "vmlinux", "kallsyms":
            for kind, wanted in ("variables", ["jiffies"]), ("functions", ["first", "trampoline"]):
                self.assertEqual(self.names(*self.source(without), "--kind", kind, "first", "jiffies", "trampoline"),
                                 wanted)

    def test_json(self):
        symbol = self.json("symbols", *SOURCE, "lab_spin")
        self.assertEqual([symbol[key] for key in ("address", "symbol", "type", "module")],
                         [hex(X86.address("lab_spin", "lab_mod")), "lab_spin", "t", "lab_mod"])

    def test_rust_names_match_as_they_are_shown(self):
        self.m.vmlinux.symbol("_RNvNtCs1234_6kernel5print11call_printk", ".text", 0x140)
        self.assertEqual(self.names(*self.source(), "kernel::print::*"), ["kernel::print::call_printk"])

    def test_no_match_is_exit_status_1(self):
        self.assertEqual(self.ksym("symbols", *SOURCE, "no_such_*", status=1).stdout, "")

    def test_hidden_addresses_are_explained(self):
        done = self.ksym("symbols", "--kallsyms", X86.dir / "unprivileged/kallsyms", "vfs_read", status=1)
        self.assertRegex(done.stderr, "hidden.*root")

    def test_a_bad_module_costs_no_other_its_symbols(self):
        for name in "bad", "good":
            self.m.load(name)
        source = self.source("kallsyms", files={self.m.module_path("bad"): "junk"})
        done = self.ksym("symbols", *source, "*_open", status=1)
        self.assertIn("good_open", done.stdout)
        self.assertIn("bad.ko", done.stderr)
