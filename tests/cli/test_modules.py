"""ksym modules: the list, sections, dumps and files that are not loaded."""
import lzma
import re

import harness
import machine
from machine import Machine, build_id

X86 = harness.capture("x86_64-6.12")
SOURCE = "--root", X86.root
LAB_MOD = X86.root / f"lib/modules/{X86.release}/updates/lab-mod.ko"


def ranges(text):
    """{name: (start, end)} from lines of "start-end name"."""
    return {name: (int(start, 16), int(end, 16)) for start, end, name in re.findall(r"(\w+)-(\w+) (\S+)$", text, re.M)}


class Listing(machine.TestCase):
    def test_it_says_what_proc_modules_and_sysfs_say(self):
        for capture in X86, harness.capture("s390x-6.1"), harness.capture("i386-6.1"):
            wanted = []
            for name, size, _, _, state, address, *_ in map(str.split, (capture.root / "proc/modules").open()):
                identity = (capture.root / f"sys/module/{name}/notes/.note.gnu.build-id").read_bytes()[16:].hex()
                wanted.append([name, int(address, 16), int(size), state, identity])
            listed = self.json_lines("modules", "--root", capture.root)
            self.assertEqual([[m["name"], int(m["address"], 16), m["size"], m["state"], m["build_id"]] for m in listed],
                             wanted)
            rows = map(str.split, self.ksym("modules", "--root", capture.root).stdout.splitlines()[1:])
            self.assertEqual([[row[0], int(row[1], 16), int(row[2]), *row[3:5]] for row in rows], wanted)

    def test_named_modules_only(self):
        self.assertEqual([module["name"] for module in self.json_lines("modules", *SOURCE, "xfs", "lab-mod")],
                         ["xfs", "lab_mod"])
        self.refuses("modules", *SOURCE, "no_such_module", saying="no_such_module")

    def test_each_shows_its_file_and_how_well_it_resolves(self):
        for name in "good", "missing", "rebuilt", "cut":
            self.m.load(name)
        source = self.source("kallsyms", files={
            self.m.module_path("missing"): None, self.m.module_path("rebuilt"): self.m.new_module("rebuilt", "again"),
            self.m.module_path("cut"): bytes(self.m.new_module("cut"))[:300]})
        listed = self.json_lines("modules", *source)
        self.assertEqual([module["reason_code"] for module in listed], [None, "no-file", "mismatch", "bad-file"])
        self.assertEqual((listed[0]["path"], listed[0]["resolves"]),
                         (str(source[1] / self.m.module_path("good")), "all"))

    def test_how_each_was_placed(self):
        self.m.load("demo")
        for without, how in (["kallsyms"], "sysfs"), (["sections"], "anchors"), (["kallsyms", "sections"], "layout"):
            self.assertIn(how, self.json("modules", *self.source(*without), "demo")["placed_by"])

    def test_hidden_addresses_are_not_shown_as_zeros(self):
        root = self.root({f"proc/{name}": X86.dir / "unprivileged" / name for name in ("kallsyms", "modules")})
        done = self.ksym("modules", "--root", root)
        self.assertRegex(done.stdout, r"(?m)^xfs .*hidden")
        self.assertNotIn("0x00000000", done.stdout)
        self.assertRegex(done.stderr, "root|sudo")

    def test_a_kernel_without_modules(self):
        self.assertEqual(self.json_lines("modules", *self.source(files={"proc/modules": None})), [])


class Sections(machine.TestCase):
    def test_addresses_are_sysfss_and_sizes_the_files(self):
        sizes = dict(re.findall(r"\] (\S+) +\w+ +\w{16} \w+ (\w+)", harness.shell("readelf", "-SW", LAB_MOD)))
        wanted = {}
        for file in (X86.root / "sys/module/lab_mod/sections").iterdir():
            if file.name not in (".symtab", ".strtab"):
                start = int(file.read_text(), 16)
                wanted[file.name] = start, start + int(sizes[file.name], 16)
        self.assertEqual(ranges(self.ksym("modules", *SOURCE, "--sections", "lab_mod").stdout), wanted)
        self.assertEqual({section["name"]: (int(section["start"], 16), int(section["end"], 16))
                          for section in self.json("modules", *SOURCE, "--sections", "lab_mod")["sections"]}, wanted)


class Dump(machine.TestCase):
    def test_each_map_has_its_build_id_then_functions_then_variables(self):
        at = self.m.load("demo")
        text = self.ksym("modules", *self.source(), "--dump").stdout
        order = (self.m.build_id.hex(), "functions:", " second\n", "variables:", " jiffies\n",
                 build_id("demo").hex(), "functions:", " demo_open\n", "variables:", " demo_count\n")
        self.assertRegex(text, "(?s)" + ".*".join(order))
        found = ranges(text)
        self.assertEqual(found["second"], (self.m.text + 0x1100, self.m.text + 0x1180))
        self.assertEqual(found["demo_open"], (at[".text"], at[".text"] + 0x80))
        self.assertEqual(found["demo_count"], (at[".data"], at[".data"] + 4))

    def test_a_real_module_is_where_kallsyms_has_it(self):
        without_kallsyms = self.root({"proc/kallsyms": None}, base=X86.root)
        found = ranges(self.ksym("modules", "--root", without_kallsyms, "--dump", "lab_mod").stdout)
        wanted = {symbol.name: symbol.address for symbol in X86.symbols
                  if symbol.module == "lab_mod" and not symbol.name.startswith((".L", "__start_", "__stop_"))}
        self.assertEqual({name: start for name, (start, _) in found.items()}, wanted)


class Files(machine.TestCase):
    def test_a_file_that_is_not_loaded_shows_offsets(self):
        wanted = {row[2]: int(row[0], 16) for row in map(str.split, harness.shell("nm", LAB_MOD).splitlines())
                  if row[1] in "tb"}
        found = ranges(self.ksym("modules", "--dump", LAB_MOD).stdout)
        self.assertEqual({name: found[name][0] for name in wanted}, wanted)

    def test_compressed_and_of_another_architecture(self):
        path = self.file("demo.ko.xz", lzma.compress(bytes(Machine("armeb").new_module("demo"))))
        text = self.ksym("modules", "--dump", "--sections", path).stdout
        self.assertIn(build_id("demo").hex(), text)
        self.assertEqual([ranges(text)[name] for name in (".text", "demo_open")], [(0, 0x110), (0, 0x80)])

    def test_bad_files_get_a_clear_error(self):
        whole = LAB_MOD.read_bytes()
        for cause, content in (("empty", b""), ("truncated", whole[:40]), ("truncated", whole[:len(whole) // 2]),
                               ("truncated", lzma.compress(whole)[:-99]), ("not an ELF", "text\n" * 99),
                               ("dictionary past the limit", b"\x5d\0\0\0\x60" + bytes(20)),
                               ("not a .*module", self.m.vmlinux), ("No such file", None)):
            with self.subTest(cause):
                path = self.file("input.ko", content)
                self.assertRegex(self.refuses("modules", path, saying=path), cause)
