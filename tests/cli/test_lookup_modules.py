"""Modules: finding their files, placing their sections, and loading no more than is needed."""
import gzip
import lzma
import subprocess

import harness
import machine
from machine import PLACES, Machine, build_id
from synthetic import UNDEFINED, note

OPEN = "demo_open+0x4/0x80 [demo]"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


def signed(data):
    return data + b"\x30" * 300 + bytes([0, 0, 2, 0, 0, 0, 0, 0]) + (300).to_bytes(4, "big") + \
        b"~Module signature appended~\n"


class Finding(machine.TestCase):
    def setUp(self):
        super().setUp()
        self.text, self.ko = self.m.load("demo")[".text"], bytes(self.m.new_module("demo"))
        self.tree = f"lib/modules/{self.m.release}"

    def only(self, files):
        return *self.source("kallsyms", "ko", files=files), "--no-cache"

    def rebuilt(self):
        other = self.m.new_module("demo", seed="rebuilt")
        other.symbol("wrong", ".text", 2)
        return other

    def test_compressed_and_signed(self):
        for suffix, pack in ("", bytes), (".gz", gzip.compress), (".xz", lzma.compress), (".zst", zstd), ("", zstd):
            for content in self.ko, signed(self.ko):
                with self.subTest(suffix=suffix, pack=pack):
                    self.check(self.only({f"{self.tree}/kernel/demo.ko{suffix}": pack(content)}), {self.text + 4: OPEN})

    def test_where_each_distribution_keeps_them(self):
        identity = build_id("demo").hex()
        for path in ("{}/updates/dkms/demo.ko", "{}/extra/a/b/demo.ko", "usr/{}/kernel/demo.ko",
                     "usr/lib/debug/{}/kernel/demo.ko", "usr/lib/debug/{}/kernel/demo.ko.debug",
                     "usr/lib/debug/usr/{}/kernel/demo.ko.debug",
                     f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"):
            with self.subTest(path):
                self.check(self.only({path.format(self.tree): self.ko}), {self.text + 4: OPEN})

    def test_a_debug_file_serves_a_stripped_module(self):
        stripped, debug = self.m.new_module("demo"), self.tmp / "demo.ko.debug"
        stripped.symbols.clear()
        harness.shell("objcopy", "--only-keep-debug", self.file("demo.ko", self.ko), debug)
        files = {f"{self.tree}/kernel/demo.ko": stripped}
        self.check(self.only(files), {self.text + 4: "?? (stripped|no symbols)"})
        self.check(self.only(files | {f"usr/lib/debug/{self.tree}/kernel/demo.ko.debug": debug}), {self.text + 4: OPEN})

    def test_dashes_in_a_files_name(self):
        text = self.m.load("a_b_c")[".text"]
        self.check(self.only({f"{self.tree}/kernel/a-b_c.ko": self.m.new_module("a_b_c")}),
                   {text: "a_b_c_open+0x0/0x80 [a_b_c]"})

    def test_a_weak_updates_link_into_another_release(self):
        source = self.only({"lib/modules/6.0.0/extra/demo.ko": self.ko, f"{self.tree}/weak-updates/other": ""})
        (source[1] / self.tree / "weak-updates/demo.ko").symlink_to("/lib/modules/6.0.0/extra/demo.ko")
        (source[1] / self.tree / "weak-updates/loop").symlink_to("..")
        self.check(source, {self.text + 4: OPEN})

    def test_with_depmods_index_and_with_a_stale_one(self):
        source = self.only({f"{self.tree}/kernel/demo.ko": self.ko})
        harness.shell("/sbin/depmod", "-b", source[1], self.m.release)
        self.check(source, {self.text + 4: OPEN})
        harness.write_files(source[1] / self.tree, {"kernel/demo.ko": None, "extra/demo.ko": self.ko})
        self.check(source, {self.text + 4: OPEN})

    def test_a_build_tree(self):
        self.file("tree/drivers/demo.ko", self.ko)
        self.check((*self.only({}), "--modules", self.root(), "--modules", self.tmp / "tree"), {self.text + 4: OPEN})

    def test_the_build_id_chooses_among_several(self):
        for right, wrong in ("kernel", "updates"), ("updates", "kernel"):
            self.check(self.only({f"{self.tree}/{right}/demo.ko": self.ko,
                                  f"{self.tree}/{wrong}/demo.ko": self.rebuilt()}), {self.text + 4: OPEN})

    def test_a_rebuilt_module_is_refused_with_both_build_ids(self):
        done = self.ksym("lookup", "--json", *self.only({f"{self.tree}/kernel/demo.ko": self.rebuilt()}),
                         hex(self.text + 4), status=1)
        self.assertIn('"symbol":null', done.stdout)
        self.assertIn('"module":"demo"', done.stdout)
        for seed in "demo", "rebuilt":
            self.assertIn(build_id(seed).hex(), done.stderr)

    def test_kallsyms_answers_for_a_rebuilt_module(self):
        self.check(self.source(files={self.m.module_path("demo"): self.rebuilt()}), {self.text + 4: OPEN})

    def test_a_build_id_in_the_second_note(self):
        elf = self.m.new_module("demo")
        elf.sections[".note.gnu.build-id"].data = note(b"x" * 20, owner=b"Linux") + note(build_id("demo"))
        self.check(self.only({self.m.module_path("demo"): elf}), {self.text + 4: OPEN})

    def test_a_bad_module_costs_no_other_its_symbols(self):
        good = self.m.load("good")[".text"]
        for content in None, b"", self.ko[:200], "text", lzma.compress(self.ko)[:-40], self.m.vmlinux:
            source = *self.source("kallsyms", files={self.m.module_path("demo"): content}), "--no-cache"
            self.check(source, {self.text + 4: "??", good: "good_open+0x0/0x80 [good]"})
            self.assertEqual(self.json("lookup", *source, hex(self.text), status=1)["module"], "demo")

    def test_a_bad_line_or_section_costs_nothing_else(self):
        files = {"proc/modules": "nonsense\n\n" + self.m.files()["proc/modules"].replace("\n", " (OE+)\r\n"),
                 "sys/module/demo/sections/.data": "nonsense\n"}
        self.check(self.source("kallsyms", files=files), {self.text + 4: OPEN})

    def test_a_module_that_is_not_loaded_answers_by_section(self):
        source = self.source(files={self.m.module_path("idle"): self.m.new_module("idle")})
        answer = self.json("lookup", *source, "idle:idle_read+4")
        self.assertEqual([answer[key] for key in ("address", "link_time", "symbol", "offset", "module")],
                         [".text+0x84", True, "idle_read", 4, "idle"])


class Laziness(machine.TestCase):
    def files_opened(self, source, *queries):
        return {path.rpartition("/")[2] for path in self.opened("lookup", *source, "--no-cache", *queries)
                if ".ko" in path or "vmlinux" in path}

    def test_a_core_lookup_opens_no_module(self):
        self.m.load("demo")
        address = hex(self.m.text + 0x1104)
        self.assertEqual(self.files_opened(self.source("vmlinux"), address), set())
        self.assertEqual(self.files_opened((*self.source("kallsyms"), "--kaslr-offset", hex(machine.SLIDE)), address),
                         {f"vmlinux-{self.m.release}"})

    def test_a_module_lookup_opens_no_other_module(self):
        addresses = [self.m.load(name)[".text"] for name in ("one", "two", "three")]
        self.assertEqual(self.files_opened(self.source("kallsyms", "vmlinux"), hex(addresses[1])), {"two.ko"})


class Placing(machine.TestCase):
    def sources(self):
        """From sysfs and files; from kallsyms alone; from files and kallsyms; from all."""
        return [self.source(*without) for without in (["kallsyms"], ["sections", "ko"], ["sections"], [])]

    def check_all(self, wanted):
        for i, source in enumerate(self.sources()):
            with self.subTest(source=i):
                self.check(source, wanted)

    def test_on_every_architecture(self):
        for arch in PLACES:
            with self.subTest(arch):
                self.m = Machine(arch)
                at = self.m.load("demo", self.m.new_module("demo", seed=arch))
                for source in self.sources()[:2]:
                    self.check((*source, "--no-cache"), {at[".text"] + 4: OPEN, at[".text"] + (1 << 24): "??"})

    def test_a_function_and_a_variable_both_at_offset_zero(self):
        at = self.m.load("demo")
        for source in self.sources():
            found = self.json_lines("lookup", *source, hex(at[".text"]), hex(at[".data"]))
            self.assertEqual([answer["symbol"] for answer in found], ["demo_open", "demo_count"])

    def test_base_plus_size_is_no_range(self):
        one = self.m.load("one", sections={".text": 0x10000, ".data": 0x13000}, size=0x5000)
        two = self.m.load("two", sections={".text": 0x11000, ".data": 0x8000}, size=0x5000)
        queries = one[".text"], two[".text"], one[".data"], two[".data"]
        for source in self.sources():
            self.assertEqual([answer["symbol"] for answer in self.json_lines("lookup", *source, *map(hex, queries))],
                             ["one_open", "two_open", "one_count", "two_count"])

    def test_the_last_function_ends_with_its_page_and_a_gap_has_no_name(self):
        text = self.m.load("demo")[".text"]
        self.check_all({text + 0xfff: "demo_read+0xf7f/0xf80 [demo]", text + 0x1000: "??", text - 1: "??",
                        text + (1 << 29): "??"})

    def test_each_section_has_its_own_address_whatever_the_file_says(self):
        elf = self.m.new_module("demo")
        elf.section(".text.unlikely", 0x20)
        elf.symbol("demo_open.cold", ".text.unlikely", 0, 0x20, binding="local")
        elf.section(".data..percpu", 0x100)
        elf.symbol("demo_percpu", ".data..percpu", 0, 8, binding="local")
        elf.symbol("printk", UNDEFINED)
        elf.relocatable = True
        for i, section in enumerate(elf.sections.values()):
            section.address = 0x1230 * i
        at = self.m.load("demo", elf, {".text": 0x10000, ".text.unlikely": 0x10110, ".data": 0x18000})
        self.check_all({at[".text"] + 4: OPEN, at[".text"] + 0x84: "demo_read+0x4/0x90 [demo]",
                        at[".text.unlikely"] + 4: "demo_open.cold+0x4/0xef0 [demo]", 4: "??"})

    def test_sections_that_kallsyms_does_not_list_follow_its_anchors(self):
        elf = self.m.new_module("demo")
        at = self.m.load("demo", elf)
        source = self.source("sections")
        self.check(source, {at[".data"] + 0x20: ".data+0x20 [demo]"})

    def test_the_loaders_rule_places_text_from_the_base_alone(self):
        for release in "6.1.0", "6.12.0":
            self.m = Machine(release=release)
            elf = self.m.new_module("demo", seed=release)
            elf.section(".init.text", 0x500)
            elf.section(".exit.text", 0x10, align=64)
            elf.symbol("demo_exit", ".exit.text", 0, 0x10, binding="local")
            text = self.m.load("demo", elf)[".text"]
            self.check(self.source("kallsyms", "sections"),
                       {text + 4: OPEN, text + 0x144: "demo_exit+0x4/0xec0 [demo]"})

    def test_the_base_does_not_place_data_from_6_4_on(self):
        text = self.m.load("demo")[".text"]
        self.check(self.source("kallsyms", "sections"), {text + 0x1000: "??"})

    def test_the_base_places_nothing_where_the_loader_adds_stubs_first(self):
        self.m = Machine("s390x", "6.1.0")
        text = self.m.load("demo")[".text"]
        self.check(self.source("kallsyms", "sections"), {text + 0x84: "??"})

    def with_init(self):
        elf = self.m.new_module("early")
        elf.section(".init.text", 0x100)
        elf.symbol("early_init", ".init.text", 0, 0x100, binding="local")
        return self.m.load("early", elf, {".text": 0x40000, ".data": 0x48000, ".init.text": 0x20000})[".init.text"]

    def test_live_code_wins_over_freed_init_code(self):
        freed = self.with_init()
        self.assertEqual(self.m.load("demo")[".text"], freed)
        self.check_all({freed + 4: OPEN})

    def test_freed_init_code_is_labelled(self):
        freed = self.with_init()
        for source in self.source("kallsyms"), self.source():
            self.check(source, {freed + 4: "?? init"})

    def test_a_plt_is_not_given_to_the_function_before_it(self):
        self.m = Machine("arm64")
        elf = self.m.new_module("demo")
        elf.section(".plt", 1, flags="a")
        at = self.m.load("demo", elf, {".text": 0x10000, ".plt": 0x10140, ".data": 0x18000})
        for source in self.source("kallsyms"), self.source("ko"), self.source():
            self.check(source, {at[".plt"] + 0x1c: ".plt+0x1c [demo]"})

    def test_the_first_alias_in_the_file_wins_and_labels_never_do(self):
        self.m = Machine("arm64")
        elf = self.m.new_module("demo")
        elf.symbols.insert(0, ("$x", ".text", 0, 0, 0, 0))
        for name in "$d", ".L3":
            elf.symbol(name, ".text", 2, kind="notype", binding="local")
        elf.symbol("a_global_alias", ".text", 0)
        elf.symbol(".klp.sym.vmlinux.printk,0", UNDEFINED)
        self.check_all({self.m.load("demo", elf)[".text"] + 4: OPEN})
