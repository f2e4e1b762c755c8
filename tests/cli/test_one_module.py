"""One module: modules --info, --using and --gdb; a .ko in place of a kernel; a module that is stuck."""
import gzip
import lzma
import re
import struct

import harness
import machine
import toy
from synthetic import Elf

X86 = harness.capture("x86_64-6.12")
INSTALLED = f"lib/modules/{X86.release}/updates/lab-mod.ko"
LAB_MOD = X86.root / INSTALLED
MARKER = b"~Module signature appended~\n"


def undefined(path):
    return {line.split()[0] for line in harness.shell("nm", "-uP", path).splitlines()}


class Info(harness.TestCase):
    def test_fields_are_modinfos(self):
        theirs = harness.shell("/sbin/modinfo", LAB_MOD)
        for name in LAB_MOD, "lab-mod", "lab_mod":
            ours = self.ksym("modules", "--root", X86.root, "--info", name).stdout
            self.assertEqual([line.rstrip() for line in ours.partition("signature:")[0].splitlines()],
                             [line.rstrip() for line in theirs.splitlines()])

    def test_imports_are_the_undefined_symbols(self):
        for content in lzma.compress(LAB_MOD.read_bytes()), gzip.compress(LAB_MOD.read_bytes()):
            info = self.json("modules", "--root", X86.root, "--info", self.file("any.ko", content))
            self.assertEqual((info["name"], info["signature"]), ("lab_mod", None))
            self.assertEqual({each["symbol"] for each in info["imports"]}, undefined(LAB_MOD) | {"module_layout"})

    def test_built_in(self):
        tree = f"lib/modules/{X86.release}"
        root = self.root({f"{tree}/modules.builtin": "kernel/fs/quiet.ko\nkernel/fs/a-b.ko\n",
                          f"{tree}/modules.builtin.modinfo": "a_b.license=GPL\0a_bc.author=other\0a_b.parmtype=n:int\0"
                          "a_b.parm=n:one\ntwo: \033[1m\0a_b.parmtype=m:bool\0"}, base=X86.root)
        info = self.json("modules", "--root", root, "--info", "a-b")
        self.assertEqual((info["builtin"], info["fields"]), (True, [{"key": "license", "value": "GPL"}]))
        self.assertEqual([list(each.values()) for each in info["parameters"]],
                         [["m", "bool", None], ["n", "int", "one\ntwo: \033[1m"]])
        self.assertNotIn("\033", self.ksym("modules", "--root", root, "--info", "a-b").stdout)
        self.assertTrue(self.json("modules", "--root", root, "--info", "quiet")["builtin"])

    def test_an_alias_stands_for_its_modules(self):
        tree = f"lib/modules/{X86.release}"
        root = self.root({f"{tree}/other.ko": LAB_MOD.read_bytes().replace(b"name=lab_mod", b"name=other\0\0"),
                          f"{tree}/modules.alias": "# Aliases\nalias fs-lab lab_mod\nalias devname:net/lab lab_mod\n"
                          "alias pci:v*d0[1-3]* other\nalias pci:v8086d* lab_mod\nalias other lab_mod\n",
                          f"{tree}/modules.symbols": "alias symbol:other_get other\n",
                          f"{tree}/modules.builtin.modinfo": "ext4.alias=fs-ext4\0"}, base=X86.root)
        for alias, names in (("fs-lab", ["lab_mod"]), ("fs_lab", ["lab_mod"]), ("devname:net/lab", ["lab_mod"]),
                             ("pci:v8086d02", ["lab_mod", "other"]), ("pci:v8086d04", ["lab_mod"]),
                             ("other", ["other"]), ("symbol:other_get", ["other"]), ("fs-ext4", ["ext4"])):
            self.assertEqual([info["name"] for info in self.json_lines("modules", "--root", root, "--info", alias)],
                             names)

    def test_a_field_cannot_pose_as_the_signer(self):
        forged = LAB_MOD.read_bytes().replace(b"description=ksym", b"signer=Some Body")
        path = self.file("forged.ko", forged + b"junk" + struct.pack(">2xB5xI", 2, 4) + MARKER)
        self.assertEqual(self.json("modules", "--info", path)["signature"], {})
        self.assertIn("cannot read it", self.ksym("modules", "--info", path).stdout)

    def test_what_is_refused(self):
        source = "modules", "--root", X86.root
        self.refuses(*source, "--info", saying="needs a module")
        self.refuses(*source, "--info", "--gdb", "xfs", saying="do not go with")
        self.refuses(*source, "--using", "a", "b", saying="one symbol")
        self.refuses(*source, "--info", "xfz", saying="did you mean 'xfs'")
        self.refuses(*source, "--info", "xfs", saying="no .ko file for 'xfs'")
        self.refuses(*source, "--info", self.file("text.ko", "text\n" * 99), saying="text.ko: is not an ELF")


class Using(harness.TestCase):
    def test_importers_and_unreadable_files(self):
        root = self.root({f"lib/modules/{X86.release}/cut.ko": LAB_MOD.read_bytes()[:99]}, base=X86.root)
        for symbol in sorted(undefined(LAB_MOD))[:2]:  # The second is from the cache.
            self.assertEqual(self.json("modules", "--root", root, "--using", symbol),
                             {"name": "lab_mod", "path": str(root / INSTALLED)})
        self.assertRegex(self.ksym("modules", "--root", root, "--using", "lab_oops", status=1).stderr,
                         r"could not read 1 module, such as .*cut.ko\n.*searched 1 installed module, and none")


class Gdb(machine.TestCase):
    def gdb(self, files, *more, **options):
        return self.json("modules", "--root", self.root(files, base=X86.root), "--gdb", *more, **options)

    def test_addresses_are_sysfss(self):
        words = self.ksym("modules", "--root", X86.root, "--gdb", "lab-mod").stdout.split()
        self.assertEqual(words[:2], ["add-symbol-file", str(LAB_MOD)])
        for name, address in (".text", words[2]), *zip(words[4::3], words[5::3]):
            self.assertEqual(address, (X86.root / "sys/module/lab_mod/sections" / name).read_text().strip())
        self.assertIn(".bss", words)
        self.assertNotIn(".symtab", words)

    def test_a_module_that_is_loading_keeps_its_init_code(self):
        elf = self.m.new_module("demo")
        elf.section(".init.text", 0x100)
        self.m.load("demo", elf, {".text": 0x40000, ".data": 0x48000, ".init.text": 0x20000})
        root = self.source()[1]
        self.assertNotIn(".init.text", self.ksym("modules", "--root", root, "--gdb").stdout)
        root = self.root({"proc/modules": (root / "proc/modules").read_text().replace("Live", "Loading")}, base=root)
        self.assertIn(" -s .init.text 0x", self.ksym("modules", "--root", root, "--gdb").stdout)

    def test_what_gdb_cannot_load(self):
        packed = {INSTALLED: None, INSTALLED + ".xz": lzma.compress(LAB_MOD.read_bytes())}
        hidden = {f"proc/{name}": X86.dir / "unprivileged" / name for name in ("kallsyms", "modules")}
        odd = self.file("a\nshell b/lab-mod.ko", LAB_MOD).parent
        for code, files, more in (("compressed", packed, ()), ("no-file", {INSTALLED: None}, ()),
                                  ("no-address", {**hidden, "sys/module/lab_mod/sections": None}, ()),
                                  ("unquotable", {}, ("--modules", odd))):
            load = self.gdb(files, *more, "lab_mod", status=1)
            self.assertEqual((load["reason_code"], load["command"]), (code, None))
        self.assertEqual(self.gdb({}, LAB_MOD, status=1)["reason_code"], "not-loaded")
        unpacked = self.file("plain/lab-mod.ko", LAB_MOD)
        self.assertEqual(self.gdb(packed, "--modules", unpacked.parent, "lab_mod")["path"], str(unpacked))


class AsFaddr2line(harness.TestCase):
    def test_a_file_needs_no_kernel(self):
        module = toy.build().module
        path = self.file("a b:c/toy.ko", module.path)
        for mark in toy.MODULE_MARKS:
            place = "{0.name}+{0.offset:#x}".format(module.spot(mark))
            for words in (("-k", path, place), ("-k", path, f"{place} [toy]"), (f"{path}:{place}",),
                          (f"toy.ko:{place}",), ("--root", X86.root, "-k", path, place)):
                answer = self.json("lookup", "-l", *words, cwd=path.parent)
                self.assertEqual(toy.frames_in(answer), toy.frames_of(mark, module=True))

    def test_a_number_is_an_offset_into_text(self):
        module = toy.build().module
        answer = self.json("lookup", "-l", "-k", module.path, hex(module.address(16)))
        self.assertEqual(toy.frames_in(answer), toy.frames_of(16))
        for address in "0x5000", "0xffffffffc0000010":
            self.assertIsNone(self.json("lookup", "-k", module.path, address, status=1)["symbol"])

    def test_why_takes_a_number_in_the_same_way(self):
        module = toy.build().module
        for offset, cause, status in (module.address(16), "resolved", 0), (0x5000, "gap", 1):
            answer = self.json("why", "--root", X86.root, f"{module.path}:{offset:#x}", status=status)
            self.assertEqual(answer["cause"], cause)

    def test_nothing_lies_past_the_end_of_a_section(self):
        elf = Elf()
        elf.modinfo(name="short")
        elf.section(".text", 0x51)
        elf.symbol("first", ".text", 0, 0x40)
        elf.symbol("last", ".text", 0x40, 0x11)
        path = self.file("short.ko", elf)
        for query in "0x50", "first+0x50", "last+0x10":
            answer = self.json("lookup", "-k", path, query)
            self.assertEqual((answer["symbol"], answer["offset"]), ("last", 0x10))
        for query in "0x51", "0x800", "first+0x51", "last+0x11", "last+0x500":
            self.assertIsNone(self.json("lookup", "-k", path, query, status=1)["symbol"])

    def test_a_file_that_does_not_exist(self):
        for query in "./absent.ko:probe", "./absent.ko:f", "./absent.ko:0x10", "./absent.ko:main.c:8":
            done = self.ksym("lookup", "--root", X86.root, query, status=1, cwd=self.tmp)
            self.assertIn("?? (the file does not exist)", done.stdout)
            self.assertIn("./absent.ko: No such file", done.stderr)
            done = self.ksym("why", "--root", X86.root, query, status=1, cwd=self.tmp)
            self.assertRegex(done.stdout, r"(?s)^\S.*the\sfile\sdoes\snot\sexist.*Check the path")
        for query in "absent.ko:probe", "absent.ko:f":
            answer = self.json("lookup", "--root", X86.root, query, status=1, cwd=self.tmp)
            self.assertEqual(answer["reason_code"], "no-such-module")

    def test_no_other_file_answers_in_its_place(self):
        self.ksym("lookup", "--root", X86.root, "-k", LAB_MOD, "vfs_write", status=1)
        for content, cause in (None, "No such file"), ("text\n" * 99, "not an ELF"):
            done = self.ksym("lookup", "--root", X86.root, f"{self.file('lab-mod.ko', content)}:lab_oops", status=1)
            self.assertIn(cause, done.stderr)
        self.refuses("why", "-k", LAB_MOD, "lab_oops", saying="not a kernel")


class Clones(harness.TestCase):
    def test_a_bare_name_finds_the_compilers_copies(self):
        names = "_stext poll.isra.0 poll.isra.0.cold poll.constprop.1 poll_more.isra.0 both both.part.0 end.cold _etext"
        source = "--kallsyms", self.file("System.map", "".join(
            f"{0xffffffff81000000 + 64 * at:x} t {name}\n" for at, name in enumerate(names.split())))
        self.assertEqual([answer["symbol"] for answer in self.json_lines("lookup", *source, "poll", "both")],
                         ["poll.isra.0", "poll.constprop.1", "both"])
        for query in "poll+0x4/0x40", "end", "pol":
            self.ksym("lookup", *source, query, status=1)


class Stuck(harness.TestCase):
    def test_an_init_that_never_returned(self):
        modules = re.sub(r"(lab_mod .*) Live", r"\1 Loading", (X86.root / "proc/modules").read_text())
        for taints, status in ("12416\n", "fault"), (None, "warning"):
            root = self.root({"proc/modules": modules, "proc/sys/kernel/tainted": taints}, base=X86.root)
            why = self.json("why", "--root", root, "lab_mod", status=None)
            self.assertEqual((why["cause"], why["status"]), ("module-stuck", status))
            facts = self.json("doctor", "--root", root, status=None)["evidence"]
            self.assertEqual([(fact["module"], fact["status"]) for fact in facts if fact["topic"] == "state"],
                             [("lab_mod", status)])
