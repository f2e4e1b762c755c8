"""The core kernel: kallsyms, System.map and vmlinux, KASLR, and which name wins."""
import gzip
import lzma
import random
from pathlib import Path

import harness
import machine
from machine import PLACES, SLIDE, Machine, build_id
from synthetic import ABSOLUTE, Elf

UNVERIFIED = " (unverified: no build-id)"
OFFSET = "--kaslr-offset", hex(SLIDE)


class Core(machine.TestCase):
    def from_vmlinux(self):
        return "--vmlinux", self.file("vmlinux", self.m.vmlinux), *OFFSET

    def from_kallsyms(self, text=None):
        return "--kallsyms", self.file("kallsyms", self.m.kallsyms() if text is None else text)

    def check_both(self, wanted):
        """`wanted` has offsets from _text."""
        for source in self.from_vmlinux(), self.from_kallsyms():
            with self.subTest(source[0]):
                self.check(source, {self.m.text + offset: answer for offset, answer in wanted.items()})


class Sources(Core):
    def test_each_source_answers_alone_on_every_architecture(self):
        for arch in PLACES:
            with self.subTest(arch):
                self.m = Machine(arch)
                self.m.vmlinux = self.m.new_vmlinux(build_id(arch))
                self.check_both({0x1000: "first+0x0/0x100", 0x117e: "second+0x7e/0x80", 0x3004: "jiffies+0x4/0x8",
                                 0x4004: "start_kernel+0x4/0x100", 0x5fff: "zeroed+0xfff/0x1000",
                                 0x100000: "??", -1: "??"})

    def test_a_compressed_vmlinux(self):
        for compress in gzip.compress, lzma.compress:
            vmlinux = self.file("vmlinux", compress(bytes(self.m.vmlinux)))
            self.check(("-k", vmlinux, *OFFSET, "--no-cache"), {self.m.text + 0x1104: "second+0x4/0x80"})

    def test_a_system_map_is_slid_and_ranked(self):
        by_name = sorted(self.m.kallsyms(slide=0).splitlines(True), key=lambda line: (line[:16], line[19:]))
        self.check((*self.from_kallsyms("".join(by_name)), *OFFSET), {self.m.text + 0x1004: "first+0x4/0x100"})

    def test_a_system_map_in_a_root(self):
        source = self.source("kallsyms", "vmlinux", files={f"boot/System.map-{self.m.release}": self.m.kallsyms(0)})
        self.check((*source, *OFFSET), {self.m.text + 0x1104: "second+0x4/0x80" + UNVERIFIED})

    def test_debians_placeholder_is_no_system_map(self):
        text = "ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n"
        self.refuses("lookup", *self.from_kallsyms(text), "0xffffffffffffffff", saying=self.tmp / "kallsyms")

    def test_kallsyms_as_people_save_it(self):
        text = self.m.load("demo")[".text"]
        clean = self.m.kallsyms()
        shuffled = random.Random(1).sample(clean.splitlines(True), clean.count("\n"))
        forms = {"crlf": clean.replace("\n", "\r\n"), "spaces": clean.replace("\t", "    "),
                 "tabs": clean.replace(" ", "\t"), "unsorted": "".join(shuffled), "no last newline": clean[:-1],
                 "blank lines": clean.replace("\n", "\n\n"), "byte order mark": "\ufeff" + clean,
                 "title": "$ sudo cat /proc/kallsyms\n" + clean, "indented": "  " + clean.replace("\n", " \n  "),
                 "upper case": "".join(line[:16].upper() + line[16:] for line in clean.splitlines(True))}
        for form, content in forms.items():
            with self.subTest(form):
                self.check(self.from_kallsyms(content), {
                    "_text": "_text+0x0", self.m.text + 0x1004: "first+0x4/0x100",
                    text + 4: "demo_open+0x4/0x80 [demo]"})

    def test_kallsyms_from_a_pipe(self):
        done = self.ksym("lookup", "--kallsyms", "/dev/stdin", hex(self.m.text + 0x1104), stdin=self.m.kallsyms())
        self.assertIn(" second+0x4/0x80", done.stdout)

    def test_a_vmlinux_combines_with_the_kernels_modules(self):
        text = self.m.load("demo")[".text"]
        functions = "".join(line for line in self.m.kallsyms().splitlines(True) if line[17] in "tT")
        source = *self.source("vmlinux", "ko", files={"proc/kallsyms": functions}), *self.from_vmlinux()[:2]
        self.check(source, {self.m.text + 0x3004: "jiffies+0x4/0x8", text + 4: "demo_open+0x4/0x80 [demo]"})

    def test_a_kallsyms_of_functions_does_not_name_data(self):
        functions = "".join(line for line in self.m.kallsyms().splitlines(True) if line[17] in "tT")
        self.check(self.from_kallsyms(functions), {self.m.text + 0x3004: "??", self.m.text + 0x5004: "??"})

    def test_when_one_source_fails_the_next_answers(self):
        wanted = {self.m.text + 0x1104: "second+0x4/0x80"}
        vmlinux = f"usr/lib/debug/boot/vmlinux-{self.m.release}"
        self.check((*self.source(files={vmlinux: bytes(self.m.vmlinux)[:500]}), "--no-cache"), wanted)
        self.check((*self.source(files={"proc/kallsyms": ""}), *OFFSET), wanted)


class Finding(Core):
    def check_found(self, files, *options):
        source = self.source("kallsyms", "vmlinux", files=files)
        self.check((*source, *OFFSET, "--no-cache", *options), {self.m.text + 0x1104: "second+0x4/0x80"})

    def test_where_each_distribution_keeps_it(self):
        identity = self.m.build_id.hex()
        for path in ("usr/lib/debug/boot/vmlinux-{}", "usr/lib/debug/lib/modules/{}/vmlinux",
                     "usr/lib/debug/boot/vmlinux-{}.debug", "usr/lib/debug/usr/lib/modules/{}/vmlinux.debug",
                     "usr/lib/modules/{}/build/vmlinux", "lib/modules/{}/build/vmlinux", "boot/vmlinux-{}",
                     f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"):
            with self.subTest(path):
                self.check_found({path.format(self.m.release): self.m.vmlinux})

    def other_build(self):
        other = self.m.new_vmlinux(build_id("other"))
        other.symbol("wrong", ".text", 0x102)
        return other

    def test_the_build_id_chooses_among_several(self):
        one, two = (path.format(self.m.release) for path in ("usr/lib/debug/boot/vmlinux-{}", "boot/vmlinux-{}"))
        self.check_found({one: self.other_build(), two: self.m.vmlinux})
        self.check_found({two: self.other_build(), one: self.m.vmlinux})

    def test_another_build_is_not_used(self):
        source = self.source("kallsyms", files={f"usr/lib/debug/boot/vmlinux-{self.m.release}": self.other_build()})
        done = self.ksym("lookup", *source, *OFFSET, hex(self.m.text + 0x1104), status=(1, 2))
        self.assertNotIn("wrong", done.stdout)
        for identity in self.m.build_id, build_id("other"):
            self.assertIn(identity.hex(), done.stderr)

    def test_another_build_is_refused_when_given(self):
        vmlinux = self.file("vmlinux", self.other_build())
        self.refuses("lookup", *self.source("vmlinux"), "-k", vmlinux, "second",
                     saying=[vmlinux, self.m.build_id.hex(), build_id("other").hex()])

    def test_release_chooses_among_installed_kernels(self):
        root = self.root({"usr/lib/debug/boot/vmlinux-6.12.0-test": self.m.vmlinux,
                          "usr/lib/debug/boot/vmlinux-6.1.0-old": Machine(release="6.1.0-old").new_vmlinux(b"1" * 20)})
        self.check(("--root", root, "--release", "6.12.0-test", *OFFSET), {self.m.text + 0x1104: "second+0x4/0x80"})
        self.refuses("lookup", "--root", root, "second", saying=["--release", "6.12.0-test", "6.1.0-old"])
        done = self.ksym("lookup", "--root", root, "--release", "5.0.0-none", "second", status=(1, 2))
        self.assertIn("5.0.0-none", done.stderr)

    def test_roots_merge_and_the_first_wins(self):
        renamed = self.root({"proc/kallsyms": self.m.kallsyms().replace("second", "renamed")})
        source, address = self.source("vmlinux"), self.m.text + 0x1104
        self.check(("--root", renamed, *source), {address: "renamed+0x4/0x80"})
        self.check((*source, "--root", renamed), {address: "second+0x4/0x80"})

    def test_links_stay_inside_the_root(self):
        outside = self.file("outside/vmlinux", self.m.vmlinux)
        for target in outside, "../" * 20 + str(outside):
            _, root = self.source("kallsyms", "vmlinux", files={"boot/other": ""})
            (root / f"boot/vmlinux-{self.m.release}").symlink_to(target)
            self.assertNotIn("second+", self.ksym("lookup", "--root", root, "second", status=(1, 2)).stdout)
            harness.write_files(root, {outside: self.m.vmlinux})
            self.check(("--root", root, *OFFSET, "--no-cache"), {self.m.text + 0x1104: "second+0x4/0x80"})


class Slide(Core):
    def test_without_an_offset_answers_are_marked_and_slid_addresses_miss(self):
        source = self.from_vmlinux()[:2]
        for answer in self.json_lines("lookup", *source, "second+4", hex(self.m.link + 0x1104)):
            self.assertEqual((answer["address"], answer["symbol"], answer["link_time"]),
                             (hex(self.m.link + 0x1104), "second", True))
        self.assertIn("link", self.ksym("lookup", *source, "second").stdout)
        self.check(source, {self.m.text + 0x1104: "?? offset"})

    def test_an_offset_of_zero_is_an_offset(self):
        (answer,) = self.json_lines("lookup", *self.from_vmlinux()[:2], "--kaslr-offset", "0", "second")
        self.assertFalse(answer.get("link_time"))

    def test_the_offset_is_hex_with_or_without_a_prefix(self):
        source = self.from_vmlinux()[:2]
        self.check((*source, "--kaslr-offset", f"{SLIDE:x}"), {self.m.text + 0x1104: "second+0x4/0x80"})
        self.refuses("lookup", *source, "--kaslr-offset", "soon", "second", saying=["--kaslr-offset", "soon"])

    def test_the_anchor_is_the_same_name_on_both_sides(self):
        for missing in " _text\n", " _stext\n":
            lines = (line for line in self.m.kallsyms().splitlines(True) if line[17] in "tT" and missing not in line)
            self.check((*self.source(files={"proc/kallsyms": "".join(lines)}), "--no-cache"),
                       {self.m.text + 0x3004: "jiffies+0x4/0x8"})

    def test_a_second_anchor_exposes_another_kernel(self):
        vmlinux = self.from_vmlinux()[:2]
        self.m.vmlinux.sections[".text"].address += 0x100
        self.m.vmlinux.sections[".init.text"].address += 0x200
        self.refuses("lookup", *self.from_kallsyms(), *vmlinux, hex(self.m.text + 0x1204), saying=vmlinux[1])

    def test_what_is_no_address_is_not_slid_and_covers_nothing(self):
        kallsyms = "0000000000000000 A __per_cpu_start\n0000000000000040 A cpu_number\n" + self.m.kallsyms()
        self.m.vmlinux.section(".data..percpu", 0x1000)
        self.m.vmlinux.symbol("cpu_number", ".data..percpu", 0x40, 4)
        self.m.vmlinux.symbol("text_size", ABSOLUTE, 0x2000)
        for source in self.from_vmlinux(), self.from_kallsyms(kallsyms):
            self.assertEqual(int(self.json("lookup", *source, "cpu_number")["address"], 16), 0x40)
            self.check(source, dict.fromkeys([0x400000, 0x7fff12345678, SLIDE + 0x40, SLIDE + 0x2000], "??")
                       | {self.m.text + 0x1104: "second+0x4/0x80"})

    def test_an_address_in_the_per_cpu_section_is_slid(self):
        self.m.vmlinux.section(".data..percpu", 0x1000)
        self.m.vmlinux.symbol("__per_cpu_end", ".data..percpu", 0x1000)
        self.m.vmlinux.symbol("__per_cpu_load", ".data..percpu", self.m.text - SLIDE + 0x1800)
        self.assertEqual([int(answer["address"], 16) for answer in self.json_lines(
            "lookup", *self.from_vmlinux(), "__per_cpu_end", "__per_cpu_load")], [0x1000, self.m.text + 0x1800])


class Names(Core):
    def test_aliases_rank_as_in_the_kernel(self):
        for offset, names in (0x200, ["__fewer", "_fewer"]), (0x210, ["__start_table", "___table"]):
            for name in names:
                self.m.vmlinux.symbol(name, ".text", offset)
        self.m.vmlinux.symbol("a_weak_one", ".text", 0x220, binding="weak")
        self.m.vmlinux.symbol("__strong", ".text", 0x220, binding="local")
        wanted = {0x1200: "_fewer+0x0/0x10", 0x1210: "___table+0x0/0x10", 0x1220: "__strong+0x0/0xde0"}
        self.check(self.from_vmlinux(), {self.m.text + offset: answer for offset, answer in wanted.items()})

    def test_every_alias_can_be_looked_up(self):
        self.m.vmlinux.symbol("__second", ".text", 0x100)
        for source in self.from_vmlinux(), self.from_kallsyms():
            self.assertEqual(self.json("lookup", *source, "__second")["address"], hex(self.m.text + 0x1100))

    def test_assembly_labels_reach_to_the_next_symbol(self):
        self.m.vmlinux.symbol("entry_point", ".text", 0x140, kind="notype", binding="local")
        self.check_both({0x113f: "second+0x3f/0x40", 0x117f: "entry_point+0x3f/0x40"})

    def test_mapping_symbols_and_local_labels_name_nothing(self):
        self.m = Machine("arm64")
        for i, name in enumerate(("$x", "$d", "$x.12", ".L42", "__kvm_nvhe_$d", "__kvm_nvhe_.L7", "__pi_$x")):
            self.m.vmlinux.symbol(name, ".text", 0x100 + 8 * i, kind="notype", binding="local")
        self.check(self.from_vmlinux(), {self.m.text + 0x1100 + i: f"second+{i:#x}/0x80" for i in range(0, 64, 8)})

    def test_prefixes_and_suffixes_are_symbols_of_their_own(self):
        names = "__pfx_third", "__cfi_third", "second.cold", "helper.llvm.123456789", "helper.isra.0"
        for i, name in enumerate(names):
            self.m.vmlinux.symbol(name, ".text", 0x130 + 0x10 * i, binding="local")
        self.check_both({0x1134 + 0x10 * i: f"{name}+0x4/0x10" for i, name in enumerate(names)})

    def test_the_thumb_bit_is_no_part_of_an_address(self):
        self.m = Machine("arm")
        self.m.vmlinux.symbol("thumb", ".text", 0x141, 0x20)
        self.check(self.from_vmlinux(), {self.m.text + 0x1140: "thumb+0x0/0x40",
                                         self.m.text + 0x113e: "second+0x3e/0x40"})

    def test_the_longest_name(self):
        name = "n" * 511
        self.m.vmlinux.symbol(name, ".text", 0x140)
        self.check_both({0x1144: f"{name}+0x4/0x40"})
        self.check(self.from_kallsyms(), {name: f"{name}+0x0/0x40"})

    def test_rust_names_are_demangled_and_found_either_way(self):
        mangled = "_RNvNtCs1234_6kernel5print11call_printk"
        self.m.vmlinux.symbol(mangled, ".text", 0x140)
        self.check_both({0x1144: "kernel::print::call_printk+0x4/0x40"})
        self.check(self.from_kallsyms(), dict.fromkeys([mangled + "+4", "kernel::print::call_printk+0x4/0x40"],
                                                       "kernel::print::call_printk+0x4/0x40"))

    def test_a_rust_name_with_an_empty_crate(self):
        self.m.vmlinux.symbol("_RNvCs1_0_4call", ".text", 0x140)
        self.check_both({0x1144: "::call+0x4/0x40"})

    def test_rust_paths_with_blanks_are_queries(self):
        # As llvm-cxxfilt spells them.
        paths = {"_RINvNtCs1_4core9panicking13assert_failedjjE": "core::panicking::assert_failed::<usize, usize>",
                 "_RNvYDNtCs1_4core3AnyNtCs1_4core4SendEL_NtCs1_4core5Debug3fmt":
                 "<dyn core::Any + core::Send as core::Debug>::fmt",
                 "_RINvCs1_4core4callFjEhjE": "core::call::<fn(usize) -> u8, usize>"}
        for i, mangled in enumerate(paths):
            self.m.vmlinux.symbol(mangled, ".text", 0x140 + 0x10 * i, 0x10)
        for mangled, path in paths.items():
            for query in path, f"{path}+0x4", f"vmlinux:{path}", f"RIP: 0010:{path}+0x4 (P)":
                self.assertEqual(self.json("lookup", *self.from_kallsyms(), query)["mangled"], mangled)

    def test_a_hostile_name_stays_text(self):
        name = 'a\x1b[2J"\\\x9b\nb'
        self.m.vmlinux.symbol(name, ".text", 0x140)
        address = hex(self.m.text + 0x1140)
        self.assertEqual(self.json("lookup", *self.from_vmlinux(), address)["symbol"], name)
        for command in ("lookup", address), ("symbols",), ("modules", "--dump"):
            self.assertNotRegex(self.ksym(*command, *self.from_vmlinux()).stdout, "[\x1b\x9b]|\nb")

    def test_a_variable_ends_at_its_size(self):
        self.check(self.from_vmlinux(), {self.m.text + 0x300b: "nr_threads+0x3/0xff8",
                                         self.m.text + 0x3100: ".data+0x100"})


class BadFiles(Core):
    def refuse_each(self, option, contents):
        for cause, content in contents:
            with self.subTest(cause):
                path = self.file("input", content)
                self.assertRegex(self.refuses("lookup", option, path, "second", saying=path), cause)

    def test_as_vmlinux(self):
        whole, stripped = bytes(self.m.vmlinux), self.m.new_vmlinux(build_id("stripped"))
        stripped.symbols.clear()
        self.refuse_each("--vmlinux", [
            ("empty", b""), ("truncated", whole[:30]), ("truncated", whole[:len(whole) // 2]),
            ("truncated", whole[:-1]), ("truncated", gzip.compress(whole)[:-30]), ("not|neither", "some text\n" * 99),
            ("kallsyms|not|neither", self.m.kallsyms()),
            ("stripped|no symbol", stripped), ("kernel", Path("/bin/true")), ("No such file", None)])

        # Only lookup takes a module there.
        module = self.file("input", self.m.new_module("demo"))
        self.refuses("symbols", "--vmlinux", module, saying=[module, "module"])

    def test_as_kallsyms(self):
        self.refuse_each("--kallsyms", [
            ("empty", b""), ("not a kallsyms", self.m.vmlinux), ("not|no ", "some text\n" * 99),
            ("not|no ", random.Random(1).randbytes(5000)), ("No such file", None)])

    def test_a_folder_for_a_file_and_nothing_for_a_folder(self):
        for option in "--vmlinux", "--kallsyms":
            self.assertRegex(self.refuses("lookup", option, self.tmp, "second", saying=self.tmp), "directory|folder")
        self.refuses("lookup", "--root", self.tmp / "none", "second", saying=[self.tmp / "none", "No such file"])
        self.refuses("lookup", *self.source(), "--modules", self.tmp / "none", "second", saying=self.tmp / "none")

    def test_a_root_that_holds_no_kernel(self):
        root = self.root()
        self.assertIn(str(root), self.ksym("lookup", "--root", root, "second", status=(1, 2)).stderr)

    def test_a_truncated_kallsyms_does_not_stretch_its_last_symbol(self):
        text = self.m.kallsyms()
        source = self.from_kallsyms(text[:text.index("third") + 3])
        done = self.ksym("lookup", *source, hex(self.m.text + 0x1f00), hex(self.m.text + 0x3004), status=(1, 2))
        self.assertNotIn("+0x", done.stdout)
        self.assertRegex(done.stdout + done.stderr, "truncated|cut short")

    def test_damage_anywhere_is_survived(self):
        small = Elf("s390x", build_id("small"))
        small.section(".text", 0x20, 0x100000)
        for name, offset in ("_stext", 0), ("second", 8), ("_etext", 0x20):
            small.symbol(name, ".text", offset)
        dice = random.Random(2)
        for _ in range(60):
            damaged = bytearray(bytes(small))
            for _ in range(4):
                damaged[dice.randrange(len(damaged))] = dice.choice((0, 1, 0x7f, 0xff))
            self.ksym("lookup", "-k", self.file("vmlinux", damaged), "--no-cache", "second", "0x100009", status=None)
