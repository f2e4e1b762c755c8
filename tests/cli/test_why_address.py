"""`ksym why ADDRESS`, on the lab's captures."""
import re
import struct
import subprocess

import explanations
import harness
from explanations import hidden, lab_mod, loaded_build_id, rebuilt_lab_mod
from synthetic import Elf

LINKED_TEXT = 0xffffffff81000000


class Lab(explanations.TestCase):
    def setUp(self):
        self.lab = harness.capture("x86_64-6.12")
        self.spin = self.lab.address("lab_spin", "lab_mod")
        self.tree = f"lib/modules/{self.lab.release}"

    def at(self, address, changes=None, *options, **expected):
        return self.why(address, *self.changed(self.lab, changes), *options, **expected)


class Places(Lab):
    def test_the_core_and_its_kaslr_offset(self):
        offset = int(re.search(rb"Kernel Offset: (\w+)", (self.lab.dir / "console.log").read_bytes())[1], 16)
        address = self.lab.address("vfs_write") + 8
        found = self.at(address, cause="resolved", status=0)
        self.assertEqual((found.fact("location")["symbol"], found.fact("location")["offset"]), ("vfs_write", 8))
        self.assertEqual(found.fact("arithmetic")["link_address"], hex(address - offset))
        self.assertEqual([(fact["source"], fact["outcome"]) for fact in found.facts("source")],
                         [("vmlinux", "no-file"), ("kallsyms", "resolved")])

    def test_a_modules_section_and_file_offset(self):
        ko = self.lab.root / lab_mod(self.lab)
        sections = subprocess.check_output(["readelf", "-SW", ko], text=True)
        symbols = subprocess.check_output(["readelf", "-sW", ko], text=True)
        start = int(re.search(r"\] \.text +PROGBITS +\w+ (\w+)", sections)[1], 16)
        value = int(re.search(r": (\w+) .* lab_spin$", symbols, re.M)[1], 16)
        found = self.at(self.spin + 4, cause="resolved", status=0)
        in_section, in_file = found.facts("arithmetic")
        self.assertEqual((in_section["section"], in_section["section_offset"]), (".text", hex(value + 4)))
        self.assertEqual(in_file["file_offset"], hex(start + value + 4))
        self.assertTrue(found.facts("agreement", "ok"))

    def test_a_name_and_offset_is_an_address(self):
        self.assertEqual(self.at("vfs_write+0x28/0x450", cause="resolved", status=0)["kind"], "address")

    def test_a_bpf_program(self):
        program = next(symbol for symbol in self.lab.symbols if symbol.module == "bpf")
        self.assertIn("a BPF program", self.at(program.address, cause="resolved", status=0)["verdict"])
        self.at(program.address + 1, cause="unverified", status=0)

    def test_the_cores_init_code(self):
        self.at(self.lab.address("start_kernel") + 1, cause="freed-init", status=0)

    def test_a_modules_freed_init_code(self):
        address = 0xffffffffc7000000
        found = self.at(address + 4, {"sys/module/xfs/sections/.init.text": f"{address:#x}\n"}, cause="freed-init")
        self.assertEqual((found.fact("location")["module"], found.fact("location")["section"]), ("xfs", ".init.text"))

    def test_a_gap_among_the_modules(self):
        self.at(0xffffffffd0000000, cause="gap")

    def test_a_link_address(self):
        linked = self.lab.address("vfs_write") - self.lab.address("_stext") + LINKED_TEXT
        self.assertIn("vfs_write+0x0/", self.at(linked, cause="link-address")["verdict"])

    def test_an_address_from_another_boot_lists_the_right_function(self):
        found = self.at(self.lab.address("vfs_write") + 8 - 0x10200000, cause="other-boot")
        self.assertIn(("vfs_write", 8), [(fact["symbol"], fact["offset"]) for fact in found.facts("candidate")])

    def test_data_without_kallsyms_all(self):
        lab = harness.capture("i386-6.1")
        found = self.why(lab.address("_etext") + 0x10000, "--root", lab.root, cause="no-data-symbols")
        self.assertIn("CONFIG_KALLSYMS_ALL", found["verdict"])
        self.assertEqual(found.commands, [f"sudo apt install linux-image-{lab.release}-dbg"])
        data = (lab.root / "sys/module/xfs/sections/.data").read_text().strip()
        self.why(data, "--root", lab.root, cause="no-data-symbols", status=0)


class Pointers(Lab):
    def test_values_that_are_no_addresses(self):
        for value, cause, words in [
            (0, "null", "NULL"), (0x20, "null", "NULL plus 32"), (0x7ffdc8749c98, "user-space", "user space"),
            (2**64 - 12, "error-code", "ENOMEM"), (2**32 - 22, "error-code", "EINVAL"),
            (2**64 - 517, "error-code", "EPROBE_DEFER"), (0xdead000000000108, "poison", "LIST_POISON1 + 0x8"),
            (0xdead000000000122, "poison", "LIST_POISON2"), (0x6b6b6b6b6b6b6b73, "poison", "POISON_FREE + 0x8"),
            (0xdead000000000128, "poison", "LIST_POISON1 + 0x28"), (0xdead00000000012a, "poison", "LIST_POISON2 + 0x8"),
            (0xdead000000000801, "poison", "NET_PTR_POISON"), (2**64 - 529, "error-code", "EIOCBQUEUED"),
            (0xdead00000000eb9f, "poison", "BPF_PTR_POISON"), (0xdead0000000000f5, "poison", "VFS_PTR_POISON"),
            (0xdead00000000d390, "poison", "STACK_DEPOT_POISON"), (0xdead000000000040, "poison", "PP_SIGNATURE"),
            (0xdead000000001099, "poison", "IO_URING_PTR_POISON + 0x8"), (0xdead000000000500, "poison", "WW_CTX"),
            (0xdead000000000101, "poison", "LIST_POISON1 + 0x1"), (0xa7a7a7a7a7a7a7a7, "poison", "POOL_POISON_FREED"),
            (0xfbd59c0000000020, "special-area", "shadow of 0xdead000000000100-"),
            (2**64 - 524, "error-code", "ENOTSUPP"), (2**64 - 134, "error-code", "EFTYPE"),
            (0x0067666564636261, "user-space", "five-level paging"),
            (0x4141414141414141, "invalid", "no address"), (0xdffffc0000000004, "special-area", "KASAN"),
            (self.lab.address("runqueues") + 8, "per-cpu", "runqueues + 0x8"),
        ]:
            with self.subTest(hex(value)):
                self.assertIn(words, self.at(value, cause=cause)["verdict"])

    def test_32_bits_may_be_a_hash_or_half_a_pointer(self):
        found = self.at(self.lab.address("vfs_write") & 0xffffffff, cause="user-space")
        self.assertIn("%p", found["verdict"])
        self.assertEqual(found.symbols("candidate"), ["vfs_write"])
        self.assertNotIn("%p", self.at(0x7ffdc8749c98, cause="user-space")["verdict"])

    def test_the_fixed_layout_without_kaslr(self):
        options = self.changed(self.lab, {"proc/cmdline": "nokaslr\n"})
        for address, cause in [(0xffff888100000000, "direct-map"), (0xffffc90000a3fe58, "vmalloc"),
                               (0xffffea0004000000, "struct-page"), (0xff11000100000000, "direct-map"),
                               (0xffa0000000003e58, "vmalloc"), (0xfffffe0000001000, "special-area")]:
            self.why(address, *options, cause=cause)

    def test_kasan_fixes_the_layout_and_adds_its_shadow(self):
        config = {f"boot/config-{self.lab.release}": "CONFIG_RANDOMIZE_MEMORY=y\nCONFIG_KASAN=y\n"}
        self.assertIn("KASAN", self.at(0xffffed1020000000, config, cause="special-area")["verdict"])
        self.at(0xffffc90000a3fe58, config, cause="vmalloc")

    def test_values_that_depend_on_the_architecture(self):
        for name, value, cause, words in [("s390x-6.1", 0x6b6b6b6b6b6b6ba5, "poison", "POISON_END"),
                                          ("i386-6.1", 0x100, "poison", "coincidence"),
                                          ("arm64-6.12", 0xf3ff000004000000, "direct-map", "direct map"),
                                          ("arm64-6.12", 0xb400ffff8fd27520, "user-space", "user space"),
                                          ("arm64-6.12", 0x5bc1800080249bac, "invalid", "signature"),
                                          ("arm64-6.12", 0xdfff800000000004, "special-area", "shadow of 0x20-0x27"),
                                          ("ppc64el-6.12", 0x5deadbeef0000122, "poison", "LIST_POISON2"),
                                          ("i386-6.1", 0x40, "null", "NULL plus 64")]:
            self.assertIn(words, self.why(value, "--root", harness.capture(name).root, cause=cause)["verdict"])

    def test_areas_that_depend_on_the_machine(self):
        config = f"boot/config-{self.lab.release}"
        for changes in {"proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu lm\n"}, {config: "CONFIG_PGTABLE_LEVELS=4\n"}:
            self.at(0x0000800000000000, changes, cause="invalid")
        self.at(0x0000800000000000, {"proc/cpuinfo": "processor\t: 0\nflags\t\t: la57 lm\n"}, cause="user-space")
        found = self.at(0xffffed1000800000, {config: "CONFIG_KASAN=y\n"}, cause="special-area")
        self.assertIn("shadow of 0xffff888004000000-", found["verdict"])
        ppc64 = harness.capture("ppc64el-6.12")
        small_pages = self.file(f"root/boot/config-{ppc64.release}", "CONFIG_PPC_4K_PAGES=y\n").parents[1]
        self.why(0xc0003d0000123000, "--root", small_pages, "--root", ppc64.root, cause="vmalloc")

    def registers(self):
        """The stack and the per-cpu base in the capture's oops."""
        log = (self.lab.dir / "console.log").read_text(errors="replace")
        return (int(re.search(pattern, log)[1], 16) for pattern in (r"RSP: 0018:(\w+)", r" GS:(ff\w+)"))

    def test_with_kaslr_only_what_is_certain(self):
        stack, per_cpu = self.registers()
        self.assertIn("vmalloc", self.at(stack, cause="allocated")["verdict"])
        self.assertIn("direct map", self.at(per_cpu, cause="allocated")["verdict"])
        config = {f"boot/config-{self.lab.release}": "CONFIG_RANDOMIZE_MEMORY=y\nCONFIG_ZONE_DEVICE=y\n"}
        self.at(per_cpu, config, cause="direct-map")

    def test_kcore_settles_it(self):
        stack, per_cpu = self.registers()
        segments = [(per_cpu - 2**20, 0x1000, 2**31), (stack - 2**20, 2**64 - 1, 12800 << 40)]
        kcore = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
        kcore += b"".join(struct.pack("<II6Q", 1, 7, 0, start, physical, size, size, 4096)
                          for start, physical, size in segments)
        self.at(stack, {"proc/kcore": kcore}, cause="vmalloc")
        self.at(per_cpu, {"proc/kcore": kcore}, cause="direct-map")

    def test_other_architectures(self):
        for name, value, cause in [
            ("arm64-6.12", 0xffff000004000000, "direct-map"), ("arm64-6.12", 0xffff800080003e00, "vmalloc"),
            ("arm64-6.12", 0xffffd3a0e5c0, "user-space"), ("i386-6.1", 0xbffe43f0, "user-space"),
            ("i386-6.1", 0xfffffff4, "error-code"), ("i386-6.1", 0x6b6b6b6b, "poison"), ("i386-6.1", 0x122, "poison"),
            ("i386-6.1", 0xc1234000, "allocated"), ("ppc64el-6.12", 0xc000000040000000, "direct-map"),
            ("s390x-6.1", 0x380000abd98, "unmapped"), ("s390x-6.1", 0x10, "null"), ("i386-6.1", 1 << 32, "invalid"),
        ]:
            with self.subTest(f"{name} {value:#x}"):
                self.why(value, "--root", harness.capture(name).root, cause=cause)


class Hidden(Lab):
    def test_each_setting(self):
        address = self.lab.address("vfs_write")
        for changes, cause, commands in [
            (hidden(self.lab), "perf-event-paranoid", ["sudo sysctl kernel.perf_event_paranoid=1"]),
            (hidden(self.lab, kptr_restrict=1), "kptr-restrict", []),
            (hidden(self.lab, kptr_restrict=2), "kptr-restrict", ["sudo sysctl kernel.kptr_restrict=1"]),
            (hidden(self.lab) | {".dockerenv": ""}, "container", ["sudo ksym snapshot -o kernel.tar.gz"]),
        ]:
            self.assertEqual(self.at(address, changes, cause=cause).commands, commands)

    def test_a_saved_copy(self):
        self.why(self.spin, "--kallsyms", self.lab.dir / "unprivileged/kallsyms", cause="hidden")

    def test_a_poison_needs_no_addresses(self):
        self.at(0xdead000000000100, hidden(self.lab), cause="poison")


class Files(Lab):
    def vmlinux(self, *names, build_id=b"v" * 20):
        elf = Elf(build_id=build_id)
        elf.section(".text", 0x800000, LINKED_TEXT, kind=8)
        for offset, name in (0, "_text"), (0, "_stext"), *names, (0x800000, "_etext"):
            elf.symbol(name, ".text", offset)
        return self.file("vmlinux", elf)

    def test_an_unknown_kaslr_offset(self):
        vmlinux, address = self.vmlinux((0x100, "work")), LINKED_TEXT + 0x2ee00108
        self.assertIn("--kaslr-offset", self.why(address, "-k", vmlinux, cause="no-offset").advice)
        self.why(LINKED_TEXT + 0x108, "-k", vmlinux, cause="link-time", status=0)
        self.why(address, "-k", vmlinux, "--kaslr-offset", "2ee00000", cause="resolved", status=0)

    def test_no_offset_would_name_an_address_outside_the_kernels_area(self):
        vmlinux = self.vmlinux((0x100, "work"))
        self.why(self.spin, "-k", vmlinux, cause="unplaced")
        self.why(self.spin, "-k", vmlinux, "--kaslr-offset", "2ee00000", cause="unplaced")
        self.why(0xfffffe0000001000, "-k", vmlinux, cause="special-area")
        self.at(0xfffffe0000001000, hidden(self.lab), cause="special-area")

    def test_a_vmlinux_of_another_build_shows_both_ids_and_both_names(self):
        found = self.at(self.lab.address("vfs_write"), None, "-k", self.vmlinux((0x100, "work")), cause="mismatch",
                        status=0)
        refused = found.fact("source", "warning")
        self.assertEqual(refused["build_id"], (b"v" * 20).hex())
        self.assertIn(bytes.fromhex(refused["wanted_build_id"]), (self.lab.root / "sys/kernel/notes").read_bytes())
        for key in "build_id", "wanted_build_id":
            self.assertIn(refused[key], refused["text"])
        self.assertEqual([fact["symbol"] for fact in found.facts("opinion")], ["vfs_write", "work"])

    def test_kallsyms_and_the_file_disagree(self):
        kallsyms = (self.lab.root / "proc/kallsyms").read_text().replace(" lab_spin\t", " lab_twirl\t")
        found = self.at(self.spin, {"proc/kallsyms": kallsyms}, cause="sources-disagree")
        self.assertEqual({fact["source"]: fact["symbol"] for fact in found.facts("opinion")},
                         {"module file": "lab_spin", "kallsyms": "lab_twirl"})

    def test_a_rebuilt_module(self):
        changes = {lab_mod(self.lab): rebuilt_lab_mod(self.lab)}
        self.at(self.spin, changes, cause="module-rebuilt", status=0)
        refused = self.at(self.spin, changes | {"proc/kallsyms": None}, cause="module-rebuilt").facts("source")[0]
        self.assertEqual((refused["build_id"], refused["wanted_build_id"]),
                         ("42" * 20, loaded_build_id(self.lab, "lab_mod").hex()))

    def test_modules_that_were_upgraded_or_deleted(self):
        address, other = self.lab.address("xlog_cil_commit", "xfs"), self.lab.root / lab_mod(self.lab)
        for changes, cause in [({f"{self.tree}/kernel/fs/xfs.ko": other}, "module-upgraded"),
                               ({f"{self.tree}/kernel/other.ko": other}, "module-deleted"),
                               ({"lib/modules/6.13.0/kernel/xfs.ko": other}, "kernel-upgraded")]:
            self.at(address, changes, cause=cause, status=0)
            self.at(address, changes | {"proc/kallsyms": None}, cause=cause)
        self.at(address, {"proc/kallsyms": None}, cause="no-file")

    def test_missing_stripped_and_damaged_files(self):
        whole = (self.lab.root / lab_mod(self.lab)).read_bytes()
        stripped = self.file("stripped.ko", whole)
        subprocess.run(["strip", "--strip-all", stripped], check=True)
        for content, cause in (None, "no-file"), (stripped, "stripped"), (whole[:5000], "bad-file"):
            found = self.at(self.spin, {lab_mod(self.lab): content, "proc/kallsyms": None}, cause=cause)
            self.assertEqual(found.commands, [], "no package holds an out-of-tree module")


class Pointing(Lab):
    def test_other_commands_point_here_once_with_the_same_reason(self):
        root = self.root({lab_mod(self.lab): None, "proc/kallsyms": None}, base=self.lab.root)
        addresses = [hex(self.spin + offset) for offset in range(5)]
        self.assertEqual(self.ksym("lookup", "--root", root, *addresses, status=1).stderr.count("ksym why"), 1)
        self.assertEqual(self.json("lookup", "--root", root, addresses[0], status=1)["reason_code"],
                         self.why(addresses[0], "--root", root, cause="no-file").facts("source")[0]["outcome"])
        log = self.file("log", " vfs_write+0x1/0x450\n" * 40 + " no_such+0x1/0x10\n nor_this+0x1/0x10\n")
        for command in [("report", "-i", self.lab.dir / "perf/flat.data"), ("symbols", "no_such_name"),
                        ("annotate", "no_such_name"), ("decode", log)]:
            with self.subTest(command[0]):
                folder = root if command[0] == "report" else self.lab.root
                self.assertEqual(self.ksym(*command, "--root", folder, status=None).stderr.count("ksym why"), 1)

    def test_an_address_of_a_recordings_boot(self):
        self.why(self.spin, "-i", self.lab.dir / "perf/flat.data", "--root", self.root(), cause="no-file")

    def test_several_queries_give_a_line_each_and_the_worst_status(self):
        found = self.json_lines("why", "--root", self.lab.root, hex(self.spin), "0x10", status=1)
        self.assertEqual([answer["cause"] for answer in found], ["resolved", "null"])

    def test_bad_usage(self):
        self.refuses("why", saying="address")
        self.refuses("why", "--root", self.lab.root, "two words", saying="two words")
