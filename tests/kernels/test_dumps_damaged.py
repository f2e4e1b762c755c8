"""From a real dump that is damaged, ksym must give what can be had, name what is missing, and give no wrong name."""
import functools
import os

import harness
from kernels import dump_lab
from kernels.dump_files import PAGE, CompressedDump, ElfDump

LIST = 8  # The offset of `list` in struct module.


class Damaged(dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = dump_lab.usual_crash()
        cls.elf = ElfDump(cls.crash.elf, cls.crash.vmcoreinfo)
        cls.names = [module["name"] for module in cls.crash.loaded]

    def copy(self, path):
        harness.shell("cp", "--sparse=always", path, self.tmp / "damaged")
        return self.tmp / "damaged"

    def patched(self, changes):
        """The ELF dump with {offset: bytes}."""
        with open(self.copy(self.crash.elf), "r+b") as file:
            for offset, data in changes.items():
                os.pwrite(file.fileno(), data, offset)
        return self.tmp / "damaged"

    def with_word(self, address, value):
        return self.patched(dict.fromkeys(self.elf.offsets(address), value.to_bytes(8, "little")))

    def without_page(self, address):
        whole = CompressedDump(self.crash.converted("-l -d 31"))
        return self.file("damaged", whole.without(self.elf.physical(address)))

    def link(self, module):
        return self.crash.sections(module)[".gnu.linkonce.this_module"] + LIST

    @functools.cached_property
    def owners(self):
        return {address: answer.partition(" [")[2][:-1] or None for address, answer in self.crash.oracle.items()}

    def judge(self, dump, saying):
        """Asserts that no answer is false, and that what is missing has `saying` as its cause.

        Returns the modules in which every address got its name, with None for the core, and whether the log is whole.
        """
        def run(command, **options):
            done = self.ksym(command, "--vmcore", dump, status=None, **options)
            return done.stdout.splitlines(), done.stdout + done.stderr

        lines, said = run("lookup", stdin="\n".join(self.crash.oracle))
        answers = dict(line.split(" ", 1) for line in lines if " ?? " not in line)
        self.assertEqual([pair for pair in answers.items() if pair not in self.crash.oracle.items()][:3], [])
        missed = {owner for address, owner in self.owners.items() if address not in answers}
        if missed:
            self.assertRegex(said, saying)

        lines, said = run("symbols")
        listed, wanted = set(harness.parse_kallsyms("\n".join(lines))), set(self.crash.symbols)
        self.assertEqual(list(listed - wanted)[:3], [])
        if any(symbol.module not in dump_lab.GENERATED for symbol in wanted - listed):
            self.assertRegex(said[-5000:], saying)

        modules = [module for module in self.json_lines("modules", "--vmcore", dump, status=None)
                   if module["kind"] == "module"]
        places = [(module["name"], module["address"], module["size"]) for module in modules]
        self.assertEqual(len(places), len(set(places)))
        self.assertLessEqual(set(places), {(each["name"], each["address"], each["size"]) for each in self.crash.loaded})
        if len(places) < len(self.names):
            self.assertRegex(run("modules")[1], saying)

        lines, said = run("decode")
        log = [line for line in lines if not dump_lab.DISASSEMBLY.match(line)]
        remaining = iter(self.crash.console)
        self.assertEqual([line for line in log if line not in remaining][:3], [])
        is_whole = log == self.whole_log
        if not is_whole:
            self.assertRegex(said[-5000:], saying)
        return set(self.owners.values()) - missed, is_whole

    @functools.cached_property
    def whole_log(self):
        self.assert_log(self.crash.elf)
        return self.log_of(self.crash.elf)

    def owners_among(self, modules):
        return {None, *modules} & set(self.owners.values())

    def test_cut_short(self):
        for path in self.crash.elf, *map(self.crash.converted, ("-l -d 31", "-F -z -d 1")):
            dump, size = self.copy(path), path.stat().st_size
            for length in size - 1, size * 99 // 100, size * 9 // 10, size // 2, size // 8, 1 << 20, 5000, 100:
                with self.subTest(path.name, length=length):
                    os.truncate(dump, length)
                    self.judge(dump, "cut short|truncated")

    def test_the_kernels_image_is_enough_for_its_symbols_and_log(self):
        """It comes first in /proc/vmcore, and the modules' memory much later."""
        _, size, offset = self.elf.loads[0]
        dump = self.copy(self.crash.elf)
        os.truncate(dump, offset + size)
        named, has_log = self.judge(dump, "cut short|truncated")
        self.assertEqual((None in named, has_log), (True, True))

    def test_no_vmcoreinfo(self):
        """As when QEMU has no vmcoreinfo device. The note gets another name."""
        with open(self.crash.elf, "rb") as file:
            note = file.read(1 << 16).index(b"VMCOREINFO\0")
        self.judge(self.patched({note: b"NOTHINGNEW"}), "VMCOREINFO")

    def test_a_page_of_kallsyms_is_filtered_out(self):
        for table in "kallsyms_names", "kallsyms_offsets":
            with self.subTest(table):
                dump = self.without_page(int(self.crash.vmcoreinfo[f"SYMBOL({table})"], 16) + 20 * PAGE)
                self.assertTrue(self.judge(dump, "filtered")[1])

    def test_a_page_of_the_log_is_filtered_out(self):
        dump = self.without_page(self.crash.address("__log_buf") + 3 * PAGE)
        self.assertEqual(self.judge(dump, "filtered"), (self.owners_among(self.names), False))
        self.assertGreater(len(self.log_of(dump, status=None)), 0.9 * len(self.whole_log))

    def test_a_page_of_btf_is_filtered_out(self):
        named, has_log = self.judge(self.without_page(self.crash.address("__start_BTF")), "filtered")
        self.assertEqual((None in named, has_log), (True, True))

    def test_a_struct_module_is_filtered_out(self):
        named, _ = self.judge(self.without_page(self.link(self.names[10])), "filtered")
        self.assertGreaterEqual(named, self.owners_among(self.names[:10]))

    def test_a_page_of_code_is_filtered_out(self):
        dump = self.without_page(self.crash.address("vfs_read"))
        done = self.ksym("annotate", "--vmcore", dump, "vfs_read", status=(1, 2))
        self.assertIn("filtered", done.stdout + done.stderr)

    def test_a_broken_list_of_modules(self):
        for damage, value in {
            "NULL": 0, "poison": 0xdead000000000100, "unmapped": 0xffffffffd0000008,
            "itself": self.link(self.names[10]), "a circle": self.link(self.names[3]),
            "another struct": self.crash.address("init_task"), "another list": self.crash.address("super_blocks"),
            "off by a word": self.link(self.names[11]) + 8,
        }.items():
            with self.subTest(damage):
                named, has_log = self.judge(self.with_word(self.link(self.names[10]), value), "list")
                self.assertGreaterEqual(named, self.owners_among(self.names[:11]))
                self.assertTrue(has_log)

    def test_a_list_that_skips_modules(self):
        self.judge(self.with_word(self.link(self.names[10]), self.link(self.names[20])), "list")

    def test_a_broken_head_of_the_list(self):
        named, _ = self.judge(self.with_word(self.crash.address("modules"), 0x6b6b6b6b6b6b6b6b), "list")
        self.assertIn(None, named)
