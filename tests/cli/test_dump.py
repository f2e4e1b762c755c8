"""--vmcore, on small dumps that are made here and then damaged."""
import gzip

import dumps
import harness
from dumps import CORE_KALLSYMS, KALLSYMS, LIST, MODULES, NAME, TEXT, Kernel, flatten, words

IN_CORE = f"{TEXT + 0x104:#x}"


def in_module(name):
    return f"{MODULES[name] + 4:#x}"


class DumpTest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.kernel = Kernel()
        dumps.skip_without_libraries(self)

    def run_on(self, dump, command, *arguments, **options):
        return self.ksym(command, "--vmcore", self.file("vmcore", dump), *arguments, **options)

    def modules(self, dump, *arguments):
        done = self.run_on(dump, "modules", *arguments, status=None)
        return [line.split()[0] for line in done.stdout.splitlines()[1:]], done.stderr

    def assert_unknown(self, dump, name, saying):
        """An address of that module gets no name and the cause, and is not said to be nobody's."""
        done = self.run_on(dump, "lookup", in_module(name), status=1)
        self.assertIn("?? (the file found is unusable)", done.stdout)
        self.assertIn(saying, done.stderr)


class Whole(DumpTest):
    def test_every_format_gives_the_same_names(self):
        kernel, start = self.kernel, dumps.BPF_PROGRAM[0]
        formats = {"elf": kernel.elf(), "five levels": Kernel(levels=5).elf(), "kcore": kernel.elf(virtual=True),
                   "kdump": kernel.kdump(), "unpacked": kernel.kdump(compress=False),
                   "flattened elf": flatten(kernel.elf()), "flattened kdump": flatten(kernel.kdump()),
                   "small records": flatten(kernel.kdump(), 7)}
        for name, dump in formats.items():
            with self.subTest(name):
                done = self.run_on(dump, "lookup", IN_CORE, in_module("third"), f"{start + 1:#x}")
                self.assertEqual(done.stdout.splitlines(), [
                    f"{IN_CORE} vfs_read+0x4/0x80", f"{in_module('third')} third_open+0x4/0x40 [third]",
                    f"{start + 1:#x} {dumps.BPF_PROGRAM[2]}+0x1/0x80"])

    def test_modules(self):
        self.kernel.put(self.kernel.structs["second"], b"\1")
        self.kernel.put(self.kernel.structs["third"], b"\3")
        rows = [line.split()[:5] for line in self.run_on(self.kernel.elf(), "modules").stdout.splitlines()[1:]]
        self.assertEqual(rows, [[name, f"{MODULES[name]:#x}", str(dumps.MODULE_SIZE), state,
                                 dumps.module_build_id(name).hex()]
                                for name, state in (("first", "Live"), ("second", "Loading"))])
        self.assertRegex(self.run_on(self.kernel.elf(), "modules", "--json", "first").stdout, r'"taints": ?"OE"')

    def test_modules_before_linux_4_5(self):
        dump = Kernel(is_old=True).elf()
        self.assertRegex(self.run_on(dump, "modules").stdout, rf"third +{MODULES['third']:#x} +{dumps.MODULE_SIZE} ")
        self.assertIn("third_open+0x4/0x40 [third]", self.run_on(dump, "lookup", in_module("third")).stdout)

    def test_the_release_wherever_an_older_kernel_keeps_it(self):
        del self.kernel.info["OFFSET(uts_namespace.name)"]
        for offset in 4, 48:
            self.kernel.info["SYMBOL(init_uts_ns)"] = f"{self.kernel.add(bytes(offset) + self.kernel.memory[:260]):x}"
            self.assertIn("vfs_read+0x4", self.run_on(self.kernel.elf(), "lookup", IN_CORE).stdout)

    def test_a_name_that_an_older_kernel_cut(self):
        table = self.kernel.structs["second"] + CORE_KALLSYMS
        self.kernel.put(table + 16, words(self.kernel.add((b"\0" + b"x" * 127).ljust(200, b"\0") + b"after\0")))
        self.kernel.put(self.kernel.word(table) + 48, bytes([200]))
        self.assertIn(" after+0x4", self.run_on(self.kernel.elf(), "lookup", hex(MODULES["second"] + 0x44)).stdout)

    def test_only_an_exported_symbol_is_global(self):
        listed = self.run_on(self.kernel.elf(), "symbols", "--module", "first").stdout
        self.assertEqual([line.split()[1:3] for line in listed.splitlines()],
                         [["T", "first_open"], ["t", "first_close"]])

    def test_types_of_the_core_and_of_a_module(self):
        self.assertIn("sect_attrs", self.run_on(self.kernel.kdump(), "type", "module").stdout)
        self.assertIn("count", self.run_on(self.kernel.kdump(), "type", "first:first_state").stdout)

    def test_an_address_of_nothing_is_a_plain_miss(self):
        done = self.run_on(self.kernel.elf(), "lookup", "0xffffffffc0900000", status=1)
        self.assertNotIn("unusable", done.stdout)

    def test_the_running_kernel_has_no_part(self):
        opened = self.opened("lookup", "--vmcore", self.file("vmcore", self.kernel.elf()), in_module("first"))
        self.assertEqual([path for path in opened if path.startswith(("/proc/kallsyms", "/proc/modules",
                                                                      "/sys/module", "/sys/kernel/"))], [])

    def test_a_root_gives_no_boot(self):
        root = self.root({"proc/kallsyms": f"{TEXT:x} T _stext\n{TEXT + 0x100:x} T other\n{TEXT + 0x200:x} T _etext\n"})
        self.assertIn("vfs_read+0x4", self.run_on(self.kernel.elf(), "lookup", "--root", root, IN_CORE).stdout)

    def test_a_kallsyms_without_variables(self):
        dump = Kernel(has_variables=False).elf()
        self.assertIn("vfs_read+0x4", self.run_on(dump, "lookup", IN_CORE).stdout)
        self.assert_unknown(dump, "first", "has no variables")
        self.assertIn("may be in a module", self.run_on(dump, "why", "first_open", status=1).stdout)
        system_map = self.file("System.map", self.kernel.system_map())
        self.assertEqual(self.modules(dump, "--kallsyms", system_map)[0], list(MODULES))

    def test_an_older_dump_needs_a_file(self):
        kernel = Kernel(has_kallsyms=False)
        self.assertIn("--vmlinux", self.run_on(kernel.elf(), "lookup", IN_CORE, status=1).stderr)
        system_map = self.file("System.map", kernel.system_map())
        self.assertEqual(self.modules(kernel.elf(), "--kallsyms", system_map)[0], list(MODULES))
        kernel.symbols[4] = (kernel.symbols[4][0] + 8, *kernel.symbols[4][1:])
        names, errors = self.modules(kernel.elf(), "--kallsyms", self.file("System.map", kernel.system_map()))
        self.assertEqual(names, [])
        self.assertIn("cannot be listed", errors)


class Damaged(DumpTest):
    def test_a_filtered_module(self):
        filtered = [self.kernel.structs["second"]]
        for dump in self.kernel.elf(filtered), self.kernel.kdump(filtered), flatten(self.kernel.kdump(filtered)):
            names, errors = self.modules(dump)
            self.assertEqual(names, ["first", "third"])
            self.assertIn("filtered out", errors)
            self.assert_unknown(dump, "second", "filtered out")
            message = self.run_on(dump, "modules", "second", status=2).stderr
            self.assertIn("filtered out", message)
            self.assertNotIn("no module 'second' is loaded", message)

    def test_a_dump_that_was_cut_short(self):
        for whole in self.kernel.elf(), self.kernel.kdump(compress=False):
            dump = whole[:-2 * dumps.PAGE + 40]
            self.assertIn("vfs_read+0x4", self.run_on(dump, "lookup", IN_CORE).stdout)
            self.assertEqual(self.modules(dump)[0], ["first", "second"])
            self.assert_unknown(dump, "third", "cut short")

    def test_no_cut_gives_a_wrong_name(self):
        for whole in self.kernel.elf(), self.kernel.kdump(), flatten(self.kernel.kdump()):
            for size in range(20, len(whole) - 16, len(whole) // 7):
                done = self.run_on(whole[:size], "lookup", in_module("third"), status=None)
                if done.returncode:
                    self.assertIn("cut short", done.stderr, size)
                else:
                    self.assertIn("third_open+0x4/0x40", done.stdout)

    def test_one_bad_link_loses_nothing(self):
        links = {name: address + LIST for name, address in self.kernel.structs.items()}
        head = self.kernel.address("modules")
        for offset, value in (0, links["first"]), (0, links["second"]), (0, 0xdead000000000100), (8, 0), (0, head):
            with self.subTest(offset=offset, value=value):
                kernel = Kernel()
                kernel.put(links["second"] + offset, words(value))
                self.assertEqual(self.modules(kernel.elf()), (list(MODULES), ""))

    def test_one_bad_link_in_the_head_loses_nothing(self):
        head = self.kernel.address("modules")
        for offset, value in (0, head), (8, head), (8, 0):
            with self.subTest(offset=offset, value=value):
                kernel = Kernel()
                kernel.put(head + offset, words(value))
                self.assertEqual(self.modules(kernel.elf()), (list(MODULES), ""))

    def test_a_list_that_ends_early_and_is_broken(self):
        self.kernel.put(self.kernel.structs["first"] + LIST, words(self.kernel.address("modules")))
        self.kernel.put(self.kernel.structs["third"] + LIST + 8, words(0))
        self.assertEqual(self.modules(self.kernel.elf())[0], ["first", "third"])
        self.assert_unknown(self.kernel.elf(), "second", "some modules are missing")

    def test_an_overwritten_symbol_leaves_its_code_to_no_other(self):
        table = self.kernel.structs["second"] + CORE_KALLSYMS
        symbols, strings = self.kernel.word(table), self.kernel.word(table + 16)
        for address, data in (symbols + 48, bytes(24)), (symbols + 48, b"\3"), (strings + 5, bytes(4)):
            with self.subTest(address=address, data=data):
                kernel = Kernel()
                kernel.put(address, data)
                done = self.run_on(kernel.elf(), "lookup", hex(MODULES["second"] + 0x44), status=1)
                self.assertIn("their table is corrupted", done.stderr)

    def test_a_corrupted_size_brings_no_memory_into_a_snapshot(self):
        end = self.kernel.add(b"a secret") + 8
        self.kernel.put(self.kernel.split + 8, words(end - self.kernel.word(self.kernel.split)))
        self.run_on(self.kernel.elf(), "snapshot", "-o", self.tmp / "saved.tar")
        saved = (self.tmp / "saved.tar").read_bytes()
        self.assertEqual((b"first_state" in saved, b"a secret" in saved), (True, False))

    def test_a_list_that_is_broken_both_ways(self):
        link = self.kernel.structs["second"] + LIST
        self.kernel.put(link, words(link, link))
        self.assertEqual(self.modules(self.kernel.elf())[0], ["first", "third"])
        self.assert_unknown(self.kernel.elf(), "second", "corrupted")

    def test_a_corrupted_name(self):
        self.kernel.put(self.kernel.structs["second"] + NAME, b"\x1b[2J")
        self.assertEqual(self.modules(self.kernel.elf())[0], ["first", "third"])
        self.assert_unknown(self.kernel.elf(), "second", "corrupted")

    def test_an_absurd_count_of_symbols(self):
        self.kernel.put(self.kernel.word(self.kernel.structs["second"] + KALLSYMS) + 8, words(2**32 - 1))
        self.assert_unknown(self.kernel.elf(), "second", "corrupted")
        self.assertIn("first_open", self.run_on(self.kernel.elf(), "lookup", in_module("first")).stdout)

    def test_corrupted_kallsyms(self):
        for table, data in ("num_syms", words(2**31)), ("offsets", b"\x40\1"), ("relative_base", words(TEXT + 16)):
            with self.subTest(table):
                kernel = Kernel()
                kernel.put(int(kernel.info[f"SYMBOL(kallsyms_{table})"], 16), data)
                self.assertIn("corrupted", self.run_on(kernel.elf(), "lookup", IN_CORE, status=1).stderr)


class NoNoteInTheFile(DumpTest):
    def test_the_kernels_own_note_is_found(self):
        for levels in 4, 5:
            kernel = Kernel(levels)
            kernel.keep_note()
            kernel.lose_note()
            for dump in kernel.elf(), kernel.kdump(), flatten(kernel.kdump()):
                self.assertEqual(self.modules(dump), (list(MODULES), ""))

    def test_a_note_of_an_earlier_boot_is_passed_over(self):
        for stale in {"has_size": False, "BUILD-ID": "ab" * 20}, {"SYMBOL(_stext)": f"{TEXT + 2**21:x}"}:
            for has_own in False, True:
                with self.subTest(stale, has_own=has_own):
                    kernel = Kernel()
                    if has_own:
                        kernel.keep_note()
                    kernel.keep_note(**stale)
                    kernel.lose_note()
                    done = self.run_on(kernel.elf(), "doctor", status=None)
                    self.assertIn(dumps.BUILD_ID.hex() if has_own else "has no VMCOREINFO", done.stdout + done.stderr)
                    self.assertEqual(self.modules(kernel.elf())[0], list(MODULES) * has_own)

    def test_registers_that_lead_nowhere(self):
        self.kernel.keep_note()
        for cr3 in 0, 3 * dumps.PAGE, 2**64 - 1:
            self.kernel.lose_note(cr3)
            self.assertIn("has no VMCOREINFO", self.run_on(self.kernel.elf(), "lookup", IN_CORE, status=2).stderr)

    def test_a_dump_that_was_cut_in_its_notes(self):
        dump = self.kernel.elf()
        self.assertIn("cut short", self.run_on(dump[:dump.index(b"BUILD-ID")], "lookup", IN_CORE, status=2).stderr)


class Refused(DumpTest):
    def test_no_vmcoreinfo(self):
        self.kernel.info.clear()
        self.refuses("lookup", "--vmcore", self.file("vmcore", self.kernel.elf()), IN_CORE,
                     saying=["has no VMCOREINFO", "-device vmcoreinfo"])

    def test_memory_of_another_boot(self):
        self.kernel.info["OSRELEASE"] = "1.2.3"
        self.refuses("lookup", "--vmcore", self.file("vmcore", self.kernel.elf()), IN_CORE, saying="does not hold")

    def test_a_part_of_a_split_dump(self):
        part = bytearray(self.kernel.kdump())
        part[dumps.PAGE + 12] = 1
        self.refuses("lookup", "--vmcore", self.file("part", bytes(part)), IN_CORE, saying="makedumpfile --reassemble")

    def test_other_files(self):
        for content, words_said in (b"text\n", "is not a crash dump"), (gzip.compress(b"KDUMP   "), "unpacked first"):
            self.refuses("lookup", "--vmcore", self.file("vmcore", content), IN_CORE, saying=["vmcore", words_said])

    def test_options_that_contradict_it(self):
        path = self.file("vmcore", self.kernel.elf())
        self.refuses("lookup", "--vmcore", path, "--release", "1.2.3", IN_CORE, saying=dumps.RELEASE)
        self.refuses("lookup", "--vmcore", path, "--kaslr-offset", "0x200000", IN_CORE, saying="another boot")
        other = self.file("kallsyms", f"{TEXT + 2**21:x} T _stext\n{TEXT + 2**21 + 0x200:x} T _etext\n")
        self.refuses("lookup", "--vmcore", path, "--kallsyms", other, IN_CORE, saying="another boot")

    def test_a_dump_in_the_place_of_another_file(self):
        for dump in self.kernel.elf(), self.kernel.kdump():
            for option in "--root", "--kallsyms", "--vmlinux":
                self.refuses("lookup", option, self.file("vmcore", dump), IN_CORE, saying="--vmcore")
            self.refuses("report", "-i", self.file("vmcore", dump), saying="--vmcore")
