"""`ksym diff`, on generated kernels. tests/kernels/test_diff.py has the real ones."""
import lzma
import tarfile

import btf
import harness
import images
from cli.test_type import has_libbpf
from cli.test_why_module import CORE, FLAGS, RELEASE, TREE, module, symvers, vmlinux

NEXT = "6.14.0-1-generic"


def plain(*names):
    return {name: (1, False, "") for name in names}


def kernel(core=CORE, indexed=True, **modules):
    """The files of an installed kernel, given its own exports and each module's."""
    files = {f"boot/vmlinux-{RELEASE}": vmlinux(exports=core), f"{TREE}/modules.order": "", f"{TREE}/kernel/empty": ""}
    for name, exports in modules.items():
        files[f"{TREE}/kernel/{name}.ko.xz"] = lzma.compress(bytes(module(name=name, exports=exports, intree="Y")))
    if indexed:
        files[f"{TREE}/modules.dep"] = "".join(f"kernel/{name}.ko.xz:\n" for name in modules)
        files[f"{TREE}/modules.symbols"] = "# Aliases for symbols\n" + "".join(
            f"alias symbol:{symbol} {name}\n" for name, exports in modules.items() for symbol in exports)
    return files


class DiffCase(harness.TestCase):
    def side(self, side):
        return self.root(side) if isinstance(side, dict) else side

    def check(self, old, new, wanted, *options, saying=None, status=0):
        """`wanted` has lines of "CHANGE SYMBOL [NEW_SYMBOL]". They must come with an empty cache and a full one."""
        arguments = "diff", self.side(old), self.side(new), *options
        for _ in range(2):
            rows = self.json_lines(*arguments, status=status)
            self.assertCountEqual([f"{row['change']} {row['symbol']} {row.get('new_symbol', '')}".strip()
                                   for row in rows], wanted)
        text = self.ksym(*arguments, status=status)
        self.assertIn(saying or "", text.stdout + text.stderr)
        return rows


class Changes(DiffCase):
    def test_each_kind(self):
        old = kernel(CORE | plain("gone", "vmalloc", "leaves", "freed", "checked", "fenced"), a=plain("joins", "stays"))
        changed = {"freed": (1, True, ""), "checked": (2, False, ""), "fenced": (1, False, "NS")}
        new = kernel(CORE | plain("vmalloc_noprof", "joins") | changed, a=plain("stays"), b=plain("leaves", "fresh"))
        rows = self.check(old, new, ["removed gone", "renamed vmalloc vmalloc_noprof", "moved leaves", "moved joins",
                                     "licence freed", "crc checked", "namespace fenced", "added fresh"],
                          saying="1 removed, 1 renamed, 1 licence, 1 namespace, 2 moved, 1 added, 1 crc")
        self.assertIn({"symbol": "leaves", "change": "moved", "module": "b",
                       "old": {"module": None, "crc": "0x1", "gpl_only": False, "namespace": None},
                       "new": {"module": "b", "crc": "0x1", "gpl_only": False, "namespace": None}}, rows)

    def test_none(self):
        self.check(kernel(a=plain("x")), kernel(a=plain("x")), [], saying="No changes")

    def test_a_rename_needs_evidence(self):
        for old, new, wanted in (
                ("__create", "create", ["renamed __create create"]),
                ("grab __grab", "grab_noprof __grab_noprof", ["renamed grab grab_noprof",
                                                              "renamed __grab __grab_noprof"]),
                ("grab_noprof", "grab", ["renamed grab_noprof grab"]),
                ("free_skb __free_skb", "__free_skb", ["removed free_skb"]),
                ("grab __grab", "grab_noprof", ["renamed grab grab_noprof", "removed __grab"]),
                ("grab grab_noprof", "grab_noprof", ["removed grab"]),
                ("_two __two", "two", ["removed _two", "removed __two", "added two"]),
                ("two", "_two __two", ["removed two", "added _two", "added __two"]),
                ("get_page", "get_pages", ["removed get_page", "added get_pages"])):
            with self.subTest(old=old, new=new):
                self.check(kernel(CORE | plain(*old.split())), kernel(CORE | plain(*new.split())), wanted)

    def test_a_name_stays_text(self):
        new = kernel(CORE | {"a\x1b[2J": (1, False, "n\t\n")})
        text = self.ksym("diff", self.root(kernel()), self.root(new)).stdout
        self.assertRegex(text, r"added +a\\x1b\[2J +vmlinux +in the namespace n\\x09\\x0a\n")


class Sides(DiffCase):
    OLD, NEW = kernel(a=plain("x", "y")), kernel(CORE | plain("z"), a=plain("x"))
    WANTED = ["removed y", "added z"]

    def test_two_releases_of_one_root_and_their_folders(self):
        later = {path.replace(RELEASE, NEXT): content for path, content in self.NEW.items()}
        image = f"boot/vmlinux-{NEXT}"
        root = self.root(self.OLD | later | {image: bytes(later[image]).replace(RELEASE.encode(), NEXT.encode())})
        self.check(RELEASE, NEXT, self.WANTED, "--root", root)
        self.check(root / TREE, root / f"lib/modules/{NEXT}", self.WANTED)
        self.check(root / f"boot/vmlinux-{RELEASE}", NEXT, self.WANTED, "--root", root)
        self.refuses("diff", RELEASE, "6.99", "--root", root, saying=["6.99", NEXT])
        self.refuses("diff", root, root, saying=[root, "several kernels"])

    def test_an_archive(self):
        with tarfile.open(self.tmp / "old.tar.gz", "w:gz") as archive:
            archive.add(self.root(self.OLD), ".")
        self.check(self.tmp / "old.tar.gz", self.NEW, self.WANTED)

    def test_a_build_tree(self):
        tree = {"vmlinux": vmlinux(), "Makefile": "", "modules.order": "",
                "drivers/a.ko": module(name="a", exports=plain("x", "y"))}
        self.check(tree, self.NEW, self.WANTED)

    def test_module_symvers_as_windows_saves_it(self):
        text = symvers() + symvers(plain("x", "y"), "drivers/a")
        self.check(self.file("Module.symvers", text.replace("\n", "\r\n")), self.NEW, self.WANTED)

    def test_modules(self):
        old = self.file("a.ko.old", module(name="a", exports=plain("x", "y")))
        self.check(old, self.file("a.ko", module(name="a", exports=plain("x", "w"))), ["removed y", "added w"])
        self.check(old, self.NEW, ["removed y"])

    def test_bad_ones(self):
        good = self.root(self.OLD)
        self.refuses("diff", good, saying="give two")
        self.refuses("diff", good, good, "--vmlinux", good, saying="--vmlinux")
        self.refuses("diff", good, "newer", saying="newer: is neither a file nor a release")
        for path, cause in ((self.tmp / "absent.ko", "No such file"), (self.file("text", "text"), "neither an ELF"),
                            (self.file("cut.ko", bytes(module())[:200]), "truncated"), (self.root(), "holds no kernel"),
                            (self.file("Module.symvers", "text"), "line 1")):
            self.refuses("diff", path, good, saying=[path, cause])
        self.refuses("diff", good, good, "--for", good / f"boot/vmlinux-{RELEASE}", saying="is a kernel, not a module")


class Reading(DiffCase):
    def test_only_exporters_are_unpacked_and_only_once(self):
        root = self.root(kernel(a=plain("x"), b={}))
        for wanted in {"a.ko.xz"}, set():
            opened = self.opened("diff", root, root)
            self.assertEqual({path.rpartition("/")[2] for path in opened if ".ko" in path}, wanted)

    def test_modules_that_depmod_has_not_seen(self):
        later = {f"{TREE}/updates/late.ko": module(name="late", exports=plain("y"))}
        self.check(kernel(indexed=False, a=plain("x")), kernel(a=plain("x")) | later, ["added y"])

    def test_a_replaced_module_is_read_again(self):
        old, new = self.root(kernel(a=plain("x"))), self.root(kernel(a=plain("x")))
        self.check(old, new, [])
        harness.write_files(new, {f"{TREE}/kernel/a.ko.xz": module(name="a", exports={"x": (2, False, "")})})
        self.check(old, new, ["crc x"])

    def test_a_raw_image_with_no_symbols_for_its_exports(self):
        for arch, relative, has_crcs in ("s390x", False, True), ("arm64", True, True), ("arm64", True, False):
            with self.subTest(arch=arch, has_crcs=has_crcs):
                image = ImageWithExports(arch, relative, has_crcs)
                changed = image.exports | {"sprintf": (9, True, "")}
                self.check(self.file("Image", image.image()), self.file("Module.symvers", symvers(changed)),
                           ["licence sprintf"] + ["crc sprintf"] * has_crcs)


class ImageWithExports(images.Kernel):
    """As include/asm-generic/vmlinux.lds.h has them: both arrays, their CRCs, and the names."""

    def __init__(self, arch, relative, has_crcs):
        super().__init__(arch, images.LAYOUTS["5.10"])
        self.relative, self.has_crcs = relative, has_crcs
        self.symbols[10] = self.symbols[10][0], "T", "sprintf"
        self.exports = {name: (100 + i, i % 2 == 1, "NS" * (i % 7 == 0))
                        for i, (_, _, name) in enumerate(self.symbols[:200]) if i > 2}

    def _tables(self, memory):
        super()._tables(memory)
        names = sorted(self.exports, key=lambda name: (self.exports[name][1], name))
        addresses = {name: address for address, _, name in self.symbols}
        at = self.link + len(memory) + len(names) * ((12 if self.relative else 3 * self.word) + 4 * self.has_crcs)
        strings = b""
        for name in names:
            for target in addresses[name], at + len(strings), at + len(strings) + len(name) + 1:
                memory += (self.elf.pack("i", target - self.link - len(memory)) if self.relative else
                           self.elf.pack("W", target))
            strings += f"{name}\0{self.exports[name][2]}\0".encode()
        memory += b"".join(self.elf.pack("I", self.exports[name][0]) for name in names) * self.has_crcs + strings


class WhatCannotBeShown(DiffCase):
    def test_crcs(self):
        zeros = symvers({name: (0, *rest) for name, (_, *rest) in CORE.items()})
        self.check(kernel(), self.file("Module.symvers", zeros), [], saying="Module.symvers: it has no CRCs")

    def test_modules_beside_a_bare_vmlinux(self):
        bare = self.file("vmlinux", vmlinux(exports=CORE | plain("x")))
        self.check(kernel(a=plain("x", "y")), bare, ["moved x"], saying="1 export of modules")
        self.check(kernel(CORE | plain("x", "z")), bare, ["removed z"], saying="may be in one")

    def test_a_damaged_module(self):
        old = kernel(a={"x": (5, True, "NS")})
        for indexed in True, False:
            new = kernel(indexed=indexed, a=plain("x")) | {f"{TREE}/kernel/a.ko.xz": b"junk"}
            self.check(old, new, [], saying="a.ko.xz: is not an ELF file")

    def test_a_module_that_only_the_index_has(self):
        new = kernel(a=plain("x")) | {f"{TREE}/kernel/a.ko.xz": None}
        self.check(kernel(a={"x": (5, True, "NS")}), new, [], saying="only the names of 1 export")
        new = self.root(new)
        (new / TREE / "kernel/a.ko.xz").symlink_to("nowhere")
        self.check(kernel(a={"x": (5, True, "NS")}), new, [], saying="only the names of 1 export")

    def test_the_core(self):
        new = kernel(a=plain("y")) | {f"boot/vmlinux-{RELEASE}": None}
        self.check(kernel(a=plain("x")), new, ["removed x", "added y"], saying="core kernel's exports")
        self.refuses("diff", self.file("vmlinux", vmlinux()), self.root(new), saying="cannot compare")

    def test_headers_stand_in_for_files_but_do_not_outrank_them(self):
        headers = {f"{TREE}/build/Module.symvers": symvers() + symvers({"x": (2, False, "")}, "fs/a")}
        self.check(kernel(a=plain("x")), headers, ["crc x"])
        self.check(kernel(a=plain("x")), kernel(a=plain("x")) | headers, [])


class For(DiffCase):
    def judge(self, new, ko, wanted, status):
        """Asserts that `why` agrees."""
        new, path = self.root(new), self.file("demo.ko", ko)
        self.ksym("why", "--root", new, path, status=status)
        return self.check(kernel(CORE | plain("x", "other")), new, wanted, "--for", path, status=status)

    def test_what_stops_it(self):
        for export, wanted in (({}, "removed x"), (plain("x_noprof"), "renamed x x_noprof"),
                               ({"x": (2, False, "")}, "crc x"), ({"x": (1, True, "")}, "licence x"),
                               ({"x": (1, False, "NS")}, "namespace x")):
            with self.subTest(wanted):
                ko = module({"x": 1}, license="Proprietary")
                (row,) = self.judge(kernel(CORE | export), ko, [wanted], 1)
                self.assertEqual(row["used_by"], ["demo"])
                self.check(self.file("old.symvers", symvers(CORE | plain("x"))),
                           self.file("new.symvers", symvers(CORE | export)), [wanted], "--for", self.tmp / "demo.ko",
                           status=1)

    def test_what_does_not(self):
        self.judge(kernel(CORE | plain("x")), module({"x": 1}), [], 0)
        self.judge(kernel(a=plain("x")), module({"x": 1}), ["moved x"], 0)
        self.judge(kernel(), module({"x": 1}, weak=["x"]), ["removed x"], 0)
        self.judge(kernel(CORE | {"x": (1, True, "NS")}), module({"x": 1}, "import_ns=NS"),
                   ["licence x", "namespace x"], 0)

    def test_a_cause_that_is_no_export(self):
        self.judge(kernel(), module(vermagic=RELEASE + FLAGS.replace("SMP ", "")), [], 1)

    def test_several_modules(self):
        options = [word for name in "xy" for word in ("--for", self.file(f"{name}.ko", module({name: 1}, name=name)))]
        self.check(kernel(CORE | plain("x", "y", "z")), kernel(a=plain("x")), ["moved x", "removed y"], *options,
                   status=1, saying="y will not load")

    def test_modules_that_need_each_other_are_judged_together(self):
        root, user = self.root(kernel()), self.file("user.ko", module({"x": 1}, name="user"))
        self.check(root, root, [], "--for", user, status=1)
        self.check(root, root, [], "--for", user, "--for", self.file("a.ko", module(name="a", exports=plain("x"))))

    def test_what_cannot_be_told_does_not(self):
        bare = self.file("vmlinux", vmlinux())
        self.check(bare, bare, [], "--for", self.file("demo.ko", module({"elsewhere": 1})), saying="Cannot tell")


class Types(DiffCase):
    def build(self, name, declaration, types=""):
        """A module that exports f(), with DWARF."""
        source = f"""
            const char info[] __attribute__((section(".modinfo"))) = "name=a\\0vermagic={RELEASE}{FLAGS}";
            const int __ksymtab_f __attribute__((section("__ksymtab"))) = 0;
            {types}
            {declaration} {{ for (;;); }}
        """
        harness.shell("gcc", "-g", "-c", "-xc", "-", "-o", self.tmp / name, input=source)
        return self.tmp / name

    def test_prototypes(self):
        old = self.build("old.ko", "int f(char *text, unsigned long size)")
        for declaration, differs in (("int f(char *const other, const unsigned long name)", False),
                                     ("long f(char *text, unsigned long size)", True),
                                     ("int f(const char *text, unsigned long size)", True),
                                     ("int f(char *text, long size)", True),
                                     ("int f(unsigned long size, char *text)", True),
                                     ("int f(char *text, unsigned long size, ...)", True)):
            with self.subTest(declaration):
                self.check(old, self.build("new.ko", declaration), ["prototype f"] * differs)
        self.check(old, self.build("new.ko", "void f(void)"), ["prototype f"], saying="+ void f(void)\n")

    def test_a_prototype_that_pahole_may_have_made_up_says_so(self):
        if not has_libbpf():
            self.skipTest("ksym was built without libbpf")
        sides = []
        for count in 0, 1:
            types, elf = btf.kernel(), vmlinux(exports=plain("memcpy"))
            types.add(btf.FUNC, "memcpy", types.prototype(0, *[("size", types.long)] * count))
            elf.section(".BTF", bytes(types), flags="")
            sides.append(self.file(f"vmlinux{count}", elf))
        self.check(*sides, ["prototype memcpy"], saying="- void memcpy(void) /* or any function in assembly */\n")

    def test_how_clang_spells_a_number_is_no_change(self):
        old = self.build("old.ko", "void f(unsigned long size)")
        respelled = old.read_bytes().replace(b"long unsigned int", b"unsigned long\0\0\0\0")
        self.assertNotEqual(respelled, old.read_bytes())
        self.check(old, self.file("new.ko", respelled), [])

    def layouts(self, old, new):
        sides = (self.build(name, "void f(struct outer *p)", text) for name, text in (("a.ko", old), ("b.ko", new)))
        rows = self.json_lines("diff", *sides, "--for", self.file("demo.ko", module({"f": None})))
        return [layout for row in rows for layout in row["layouts"]]

    def test_a_struct_that_is_passed(self):
        (layout,) = self.layouts("struct outer { int same, gone, moves; short grows; };",
                                 "struct outer { int same, moves, grows, flag : 3; char last; };")
        self.assertEqual((layout["name"], layout["old_size"], layout["new_size"]), ("struct outer", 16, 16))
        self.assertEqual({member["name"]: (member["old"], member["new"]) for member in layout["members"]}, {
            "gone": ({"type": "int", "offset": 4}, None),
            "moves": ({"type": "int", "offset": 8}, {"type": "int", "offset": 4}),
            "grows": ({"type": "short int", "offset": 12}, {"type": "int", "offset": 8}),
            "flag": (None, {"type": "int", "offset": 12, "bit": 0, "bits": 3}),
            "last": (None, {"type": "char", "offset": 13})})

    def test_a_struct_inside_it_counts_but_not_one_that_it_points_to(self):
        types = "typedef struct {{ int {0}; }} inner_t; struct far {{ int {0}; }};"
        types += "struct outer {{ inner_t inner[2]; struct far *far; }};"
        self.assertEqual([layout["name"] for layout in self.layouts(types.format("a, b"), types.format("b, a"))],
                         ["inner_t"])


class Sizes(DiffCase):
    def build(self, name, **sizes):
        elf = module(name=name)
        elf.section(".data", 0x40)
        for symbol, size in sizes.items():
            elf.symbol(symbol, ".data" if "var" in symbol else ".text", size=size, binding="local")
        return elf

    def sizes(self, old, new):
        return [(row["module"], row["symbol"], row["kind"], row["change"], row["old_size"], row["new_size"],
                 row["delta"]) for row in self.json_lines("diff", "--sizes", self.side(old), self.side(new))]

    def test_two_modules(self):
        old = self.file("old.ko", self.build("a", grows=4, gone=3, same=7, var=8, **{"f.isra.0": 5, "f.isra.1": 6}))
        new = self.file("new.ko", self.build("a", grows=14, fresh=1, same=7, var=4, __mod_x=9, **{"f.isra.12": 11}))
        self.assertEqual(self.sizes(old, new), [
            ("a", "grows", "function", "grew", 4, 14, 10), ("a", "fresh", "function", "added", 0, 1, 1),
            ("a", "gone", "function", "removed", 3, 0, -3), ("a", "var", "variable", "shrank", 8, 4, -4)])
        self.assertIn("Total: 97 -> 101 bytes, +4 (+4.12%)", self.ksym("diff", "--sizes", old, new).stdout)

    def test_two_kernels_with_their_modules(self):
        core = vmlinux()
        core.symbol("fresh", ".text", 0x20, size=3)
        old = kernel() | {f"{TREE}/kernel/a.ko": self.build("a", f=4), f"{TREE}/kernel/b.ko": self.build("b")}
        new = kernel() | {f"{TREE}/kernel/a.ko": self.build("a", f=6), f"boot/vmlinux-{RELEASE}": core}
        self.assertEqual(self.sizes(old, new), [
            (None, "fresh", "function", "added", 0, 3, 3), ("a", "f", "function", "grew", 4, 6, 2),
            ("b", "b_probe", "function", "removed", 64, 0, -64)])

    def test_a_module_whose_file_is_missing_was_not_removed(self):
        old, new = self.root(kernel(a={})), self.root(kernel(a={}) | {f"{TREE}/kernel/a.ko.xz": None})
        for _ in "no file", "a link to none":
            self.check(old, new, [], "--sizes", saying="no file to compare for 1 module")
            (new / TREE / "kernel/a.ko.xz").unlink(missing_ok=True)
            (new / TREE / "kernel/a.ko.xz").symlink_to("nowhere")

    def test_a_boot_image_has_none(self):
        image = self.file("Image", images.Kernel("arm64", images.LAYOUTS["5.10"]).image())
        self.refuses("diff", "--sizes", image, self.file("vmlinux", vmlinux()), saying=[image, "debug package"])
