"""`ksym why FILE.ko`: each of the loader's refusals. The rules are those of kernel/module/{main,version}.c."""
import gzip
import lzma
import struct
import subprocess

import explanations
import harness
from synthetic import ABSOLUTE, UNDEFINED, Elf

RELEASE = "6.12.0-9-generic"
FLAGS = " SMP mod_unload modversions "
TREE = f"lib/modules/{RELEASE}"
LAYOUT = {"module_layout": 0x1a}
# Name: CRC, whether it is GPL-only, namespace.
CORE = {"module_layout": (0x1a, False, ""), "printk": (0x11, False, ""), "kobject_add": (0x22, True, ""),
        "dma_buf_get": (0x33, True, "DMA_BUF"), "kvm_only": (0x44, True, "module:kvm,kvm-*")}


def add_exports(elf, exports, address=0):
    """Sections and symbols as modpost writes them, but for the entries' own bytes."""
    strings = b"".join(namespace.encode() + b"\0" for _, _, namespace in exports.values())
    crcs = b"".join(elf.pack("I", crc) for crc, _, _ in exports.values())
    contents = {"__ksymtab": 12 * len(exports), "__ksymtab_gpl": 12 * len(exports), "__kcrctab": crcs,
                "__ksymtab_strings": strings}
    for i, (section, content) in enumerate(contents.items()):
        elf.section(section, content, address and address + 0x1000 * i)
    at = 0
    for i, (name, (_, gpl, namespace)) in enumerate(exports.items()):
        elf.symbol(f"__ksymtab_{name}", "__ksymtab_gpl" if gpl else "__ksymtab", 12 * i, binding="local")
        elf.symbol(f"__crc_{name}", "__kcrctab", 4 * i, binding="local")
        elf.symbol(f"__kstrtabns_{name}", "__ksymtab_strings", at, binding="local")
        at += len(namespace) + 1


def module(imports=(), *modinfo, name="demo", exports=None, arch="x86_64", weak=(), **fields):
    """`imports` maps names to CRCs, or to None for an import that has none."""
    elf, imports = Elf(arch, build_id=name.encode().ljust(20)), dict(imports)
    elf.section(".text", 0x40)
    elf.symbol(f"{name}_probe", ".text", size=0x40)
    elf.modinfo(*modinfo, **dict(name=name, license="GPL", vermagic=RELEASE + FLAGS) | fields)
    for symbol in imports.keys() - LAYOUT.keys():
        elf.symbol(symbol, UNDEFINED, binding="weak" if symbol in weak else "global")
    elf.section("__versions", b"".join((elf.pack("W", crc) + symbol.encode()).ljust(64, b"\0")
                                       for symbol, crc in (LAYOUT | imports).items() if crc is not None))
    if exports:
        add_exports(elf, exports)
    return elf


def vmlinux(arch="x86_64", exports=CORE):
    base = 0xc1000000 if arch == "i386" else 0xffffffff81000000
    elf = Elf(arch, build_id=b"k" * 20)
    elf.section(".text", 0x100, base)
    for offset, name in (0, "_text"), (0, "_stext"), (0x10, "secret"), (0x100, "_etext"):
        elf.symbol(name, ".text", offset)
    banner = f"Linux version {RELEASE} (user@host) (gcc) #1 SMP\n\0".encode()
    elf.section(".rodata", banner + f"{RELEASE}{FLAGS}\0".encode(), base + 0x1000)
    elf.symbol("linux_banner", ".rodata", size=len(banner))
    add_exports(elf, exports, base + 0x2000)
    return elf


def symvers(exports=CORE, owner="vmlinux"):
    return "".join(f"0x{crc:08x}\t{name}\t{owner}\tEXPORT_SYMBOL{'_GPL' * gpl}\t{namespace}\n"
                   for name, (crc, gpl, namespace) in exports.items())


HELPER = {"help_me": (0x55, False, "")}


class Checks(explanations.TestCase):
    def system(self, files=(), arch="x86_64"):
        return self.root({f"boot/vmlinux-{RELEASE}": vmlinux(arch),
                          f"{TREE}/kernel/helper.ko.xz": lzma.compress(bytes(module(name="helper", exports=HELPER,
                                                                                    arch=arch, intree="Y"))),
                          f"{TREE}/modules.symbols": "alias symbol:help_me helper\n",
                          f"{TREE}/modules.dep": "kernel/helper.ko.xz:\n", f"{TREE}/modules.order": "",
                          "etc/os-release": "ID=ubuntu"} | dict(files))

    def check(self, ko, *options, root=None, **expected):
        return self.why(self.file("demo.ko", ko), "--root", root or self.system(), "--release", RELEASE, *options,
                        **expected)


class Faults(Checks):
    def test_a_module_that_fits_on_each_word_size_and_byte_order(self):
        for arch in "x86_64", "i386", "s390x":
            root = self.system(arch=arch)
            self.check(module({"printk": 0x11, "kobject_add": 0x22}, arch=arch), root=root, cause="fits", status=0)
            self.check(module({"printk": 0x12}, arch=arch), root=root, cause="version")

    def test_unknown_symbols(self):
        found = self.check(module({"printk": 0x11, "gone": 1, "secret": 2}), cause="unknown-symbol")
        self.assertEqual([fact["text"] for fact in found.facts("unknown-symbol")],
                         ["gone is exported by nothing", "secret is in the kernel, but is not exported"])

    def test_weak_imports_and_the_loaders_own_symbols_may_be_missing(self):
        ko = module({"gone": None, "_GLOBAL_OFFSET_TABLE_": None}, weak=["gone"])
        self.assertEqual(self.check(ko, cause="fits", status=0).symbols("weak"), ["gone"])

    def test_crcs_of_the_kernel_a_module_and_struct_module(self):
        found = self.check(module({"printk": 0x99, "help_me": 0x98, "module_layout": 0x97}), cause="version")
        self.assertEqual([(f["symbol"], f["module"], f["crc"], f["exported_crc"]) for f in found.facts("version")],
                         [("module_layout", "vmlinux", "0x97", "0x1a"), ("help_me", "helper", "0x98", "0x55"),
                          ("printk", "vmlinux", "0x99", "0x11")])
        self.assertEqual(found.commands, [f"sudo apt install linux-headers-{RELEASE}",
                                          f'make -C /{TREE}/build M="$PWD" clean modules'])

    def test_an_import_without_a_crc(self):
        found = self.check(module({"printk": None}), cause="warnings", status=0)
        self.assertEqual(found.symbols("no-version"), ["printk"])

    def test_extended_and_ubuntu_version_tables(self):
        extended, ubuntu = module({"printk": None}), module({"printk": None})
        extended.section("__version_ext_crcs", struct.pack("<II", 0x1a, 0x99))
        extended.section("__version_ext_names", b"module_layout\0printk\0")
        ubuntu.section("__versions", struct.pack("<II16sII8sx", 24, 0x1a, b"module_layout", 16, 0x99, b"printk"))
        for ko in extended, ubuntu:
            self.assertEqual(self.check(ko, cause="version").fact("version")["crc"], "0x99")

    def test_licences(self):
        for licence in "GPL v2", "Dual MIT/GPL":
            self.check(module({"kobject_add": 0x22}, license=licence), cause="fits", status=0)
        for licence in "Proprietary", "MIT", "GPL v3":
            found = self.check(module({"kobject_add": 0x22, "printk": 0x11}, license=licence), cause="gpl-only")
            self.assertEqual(found.symbols("gpl-only"), ["kobject_add"])

    def test_modules_whose_licence_the_loader_does_not_believe(self):
        for name in "driverloader", "lve":
            self.assertNotIn("MODULE_LICENSE", self.check(module({"kobject_add": 0x22}, name=name),
                                                          cause="gpl-only").advice)

    def test_gpl_only_symbols_beside_a_proprietary_modules(self):
        root = self.system({f"{TREE}/kernel/helper.ko.xz": module(name="helper", exports=HELPER, license="Own")})
        self.check(module({"help_me": 0x55, "kobject_add": 0x22}), root=root, cause="proprietary")
        self.check(module({"help_me": 0x55, "printk": 0x11}), root=root, cause="needs-modules", status=0)

    def test_namespaces(self):
        found = self.check(module({"dma_buf_get": 0x33}, "import_ns=DMA"), cause="namespace")
        self.assertIn("MODULE_IMPORT_NS(DMA_BUF);", found.advice)
        self.check(module({"dma_buf_get": 0x33}, "import_ns=USB", "import_ns=DMA_BUF"), cause="fits", status=0)
        lenient = self.system({f"boot/config-{RELEASE}": "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS=y\n"})
        self.check(module({"dma_buf_get": 0x33}), root=lenient, cause="warnings", status=0)

    def test_symbols_kept_for_named_modules(self):
        self.check(module({"kvm_only": 0x44}), cause="namespace")
        for name in "kvm", "kvm_intel":
            self.check(module({"kvm_only": 0x44}, name=name), cause="fits", status=0)
        for name in "kv", "kvmgt":
            self.check(module({"kvm_only": 0x44}, name=name), cause="namespace")
        lenient = self.system({f"boot/config-{RELEASE}": "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS=y\n"})
        self.check(module({"kvm_only": 0x44}), root=lenient, cause="warnings", status=0)

    def with_helper_loaded(self, taints=""):
        return self.system({"proc/modules": f"helper 4096 0 - Live 0xffffffffc0000000{taints}\n",
                            "proc/sys/kernel/osrelease": RELEASE})

    def test_exporting_what_a_loaded_module_exports(self):
        self.check(module(exports=HELPER), cause="fits", status=0)
        self.check(module(exports=HELPER), root=self.with_helper_loaded(), cause="duplicate")
        found = self.check(module(exports=HELPER, name="helper"), root=self.with_helper_loaded(),
                           cause="already-loaded")
        self.assertEqual((found.facts("duplicate"), found.commands), ([], ["sudo rmmod helper"]))

    def test_a_gpl_module_that_inherited_the_proprietary_taint(self):
        imports, root = {"help_me": 0x55, "kobject_add": 0x22}, self.with_helper_loaded(" (PO)")
        self.check(module(imports), root=root, cause="proprietary")
        self.check(module(imports, weak=["help_me"]), root=root, cause="warnings", status=0)

    def test_no_version_magic_where_loading_can_be_forced(self):
        ko = bytes(module()).replace(b"vermagic=", b"vermagix=")
        self.check(ko, cause="vermagic")
        self.check(ko, root=self.system({f"boot/config-{RELEASE}": "CONFIG_MODULE_FORCE_LOAD=y\n"}),
                   cause="warnings", status=0)

    def test_exporting_what_the_kernel_exports(self):
        self.assertEqual(self.check(module(exports={"printk": CORE["printk"]}), cause="duplicate").symbols("duplicate"),
                         ["printk"])

    def test_vermagic(self):
        found = self.check(module(vermagic=f"{RELEASE} SMP preempt mod_unload modversions "), cause="vermagic")
        self.assertEqual(found.fact("vermagic")["kernel_vermagic"], RELEASE + FLAGS)

    def test_another_release_needs_crcs(self):
        ko = module({"printk": 0x11}, vermagic="6.12.0-8-generic" + FLAGS)
        self.check(ko, cause="fits", status=0)
        del ko.sections["__versions"]
        self.check(ko, cause="vermagic")
        ko.section("__version_ext_crcs", struct.pack("<II", 0x1a, 0x11))
        ko.section("__version_ext_names", b"module_layout\0printk\0")
        self.check(ko, cause="vermagic")

    def test_an_unsigned_module_where_signatures_are_enforced(self):
        booted = {"proc/modules": "", "proc/sys/kernel/osrelease": RELEASE}
        enforce, lockdown = "sys/module/module/parameters/sig_enforce", "sys/kernel/security/lockdown"
        for files in [{f"boot/config-{RELEASE}": "CONFIG_MODULE_SIG_FORCE=y\n"}, booted | {enforce: "Y\n"},
                      {f"boot/config-{RELEASE}": "CONFIG_SECURITY_LOCKDOWN_LSM_EARLY=y\n"
                                                 "CONFIG_LOCK_DOWN_KERNEL_FORCE_INTEGRITY=y\n"},
                      booted | {enforce: "N\n", lockdown: "none [integrity] confidentiality\n"}]:
            self.check(module(), root=self.system(files), cause="unsigned")
        lenient = booted | {enforce: "N\n", lockdown: "[none] integrity confidentiality\n"}
        self.check(module(), root=self.system(lenient), cause="fits", status=0)

    def test_architecture(self):
        found = self.check(module({"gone": 1}, arch="s390x"), cause="architecture")
        self.assertIn("s390x", found.fact("architecture")["text"])
        self.assertFalse(found.facts("unknown-symbol"))


class Exporters(Checks):
    def test_a_module_to_load_first(self):
        found = self.check(module({"help_me": 0x55}), cause="needs-modules", status=0)
        self.assertEqual(found.commands, ["sudo modprobe helper"])

    def test_the_kernels_exports_are_cached_until_its_file_changes(self):
        root, ko = self.system(), module({"printk": 0x99, "dma_buf_get": 0x33}, license="Own")
        first, again = (self.check(ko, root=root, cause="version") for _ in range(2))
        self.assertEqual([again.symbols(topic) for topic in ("version", "gpl-only", "namespace")],
                         [["printk"], ["dma_buf_get"], ["dma_buf_get"]])
        self.assertEqual(first["verdict"], again["verdict"])
        harness.write_files(root, {f"boot/vmlinux-{RELEASE}": vmlinux(exports=CORE | {"printk": (0x99, False, "")})})
        self.check(ko, root=root, cause="gpl-only")

    def test_a_module_that_is_loaded_already(self):
        root = self.system({"proc/modules": "helper 4096 0 - Live 0xffffffffc0000000\n",
                            "proc/sys/kernel/osrelease": RELEASE})
        found = self.check(module({"help_me": 0x55}), root=root, cause="fits", status=0)
        self.assertEqual(found.fact("needs")["state"], "loaded")

    def test_a_module_that_depmod_has_not_seen(self):
        friend = module(name="friend", exports={"favour": (0x66, False, "")})
        self.check(module({"favour": 0x66}), cause="unknown-symbol")
        path = self.file("my modules/friend.ko", friend)
        found = self.check(module({"favour": 0x66}), "--modules", path.parent, cause="needs-modules", status=0)
        self.assertEqual(found.commands, [f"sudo insmod '{path}'"])
        self.check(module({"favour": 0x67}), root=self.system({f"{TREE}/extra/friend.ko": friend}), cause="version")

    def test_crcs_as_absolute_symbols_and_licences_as_flags(self):
        friend = module(name="friend")
        friend.section("__ksymtab", 12)
        friend.section("__kflagstab", b"\1")
        friend.symbol("__ksymtab_favour", "__ksymtab")
        friend.symbol("__flags_favour", "__kflagstab")
        friend.symbol("__crc_favour", ABSOLUTE, 0x66)
        root = self.system({f"{TREE}/extra/friend.ko": friend})
        self.check(module({"favour": 0x67}), root=root, cause="version")
        self.check(module({"favour": 0x66}, license="Own"), root=root, cause="gpl-only")

    def test_a_module_that_is_listed_but_not_installed(self):
        root = self.system({f"{TREE}/build/Module.symvers": symvers() + symvers({"far": (1, False, "")}, "fs/far-off")})
        self.assertEqual(self.check(module({"far": 1}), root=root, cause="missing-module")
                         .fact("missing-module")["module"], "far_off")
        self.check(module({"far": 1}, weak=["far"]), root=root, cause="fits", status=0)

    def test_the_kernels_own_table_outranks_stale_headers(self):
        root = self.system({f"{TREE}/build/Module.symvers": symvers(CORE | {"printk": (0x99, False, "")})})
        self.assertTrue(self.check(module({"printk": 0x99}), root=root, cause="version").facts("stale-headers"))

    def test_module_symvers_alone_in_each_form(self):
        text = symvers()
        old = "".join("\t".join(line.split("\t")[i] for i in (0, 1, 4, 2, 3)) + "\n" for line in text.splitlines())
        ko = module({"printk": 0x99, "dma_buf_get": 0x33, "gone": 1}, license="Own")
        for path, content in [(f"usr/src/kernels/{RELEASE}/Module.symvers", text),
                              (f"boot/symvers-{RELEASE}.gz", gzip.compress(text.encode())),
                              (f"{TREE}/build/Module.symvers", old),
                              (f"{TREE}/build/Module.symvers",
                               "\ufeff\r\n" + text.replace("\t", "  ").replace("\n", "\r\n").replace("0x", "0X"))]:
            found = self.check(ko, root=self.root({path: content, f"{TREE}/modules.order": ""}), cause="unknown-symbol")
            self.assertEqual([found.symbols(topic) for topic in ("unknown-symbol", "version", "gpl-only", "namespace")],
                             [["gone"], ["printk"], ["dma_buf_get"], ["dma_buf_get"]])

    def test_more_symvers_from_the_command_line(self):
        more = self.file("more.symvers", symvers({"favour": (0x66, False, "")}, "/src/friend"))
        self.check(module({"favour": 0x66}), "--symvers", more, cause="needs-modules", status=0)
        self.check(module({"favour": 0x67}), "--symvers", more, cause="version")

    def test_with_no_exports_known_nothing_is_called_unknown(self):
        root = self.root({f"{TREE}/modules.order": "", "etc/os-release": "ID=ubuntu"})
        found = self.check(module({"printk": 0x11}), root=root, cause="unchecked")
        self.assertIn("printk", found.symbols("unchecked"))
        self.assertIn(f"sudo apt install linux-headers-{RELEASE}", found.commands)


class RealModule(explanations.TestCase):
    def test_kallsyms_shows_names_and_licences_but_no_crcs(self):
        capture = harness.capture("x86_64-6.12")
        ko = capture.root / explanations.lab_mod(capture)
        wanted = subprocess.check_output(["/sbin/modprobe", "--dump-modversions", ko], text=True).splitlines()
        for query in ko, "lab-mod", "lab_mod.ko":
            found = self.why(query, "--root", capture.root, cause="warnings", status=0)
            self.assertEqual(found.fact("imports", "ok")["symbols"], len(wanted))
            self.assertIn("CRCs", found.fact("unchecked")["text"])

        taken = module({"vfs_fsync": None, "kobject_uevent": None, "xfs_no_such": None}, license="Own")
        found = self.why(self.file("demo.ko", taken), "--root", capture.root, cause="gpl-only")
        self.assertEqual(found.symbols("gpl-only"), ["kobject_uevent"])
        self.assertFalse(found.facts("unknown-symbol"))

    def test_another_architectures_kernel(self):
        capture = harness.capture("x86_64-6.12")
        self.why(capture.root / explanations.lab_mod(capture), "--root", harness.capture("arm64-6.12").root,
                 cause="architecture")


class Presentation(Checks):
    def test_long_lists_are_cut_unless_all_is_asked_for(self):
        path = self.file("demo.ko", module({f"gone_{i:02}": 1 for i in range(30)}))
        arguments = "why", path, "--root", self.system(), "--release", RELEASE
        text = self.ksym(*arguments, status=1).stdout
        self.assertTrue(text.startswith(f"demo will not load into {RELEASE}: 30 symbols that nothing exports.\n"))
        self.assertLess(text.index("\nEvidence\n"), text.index("\nFix\n"))
        self.assertIn("and 24 more", text)
        self.assertEqual(self.ksym(*arguments, "--all", status=1).stdout.count("gone_"), 30)

    def test_names_stay_text(self):
        path = self.file("demo.ko", module({"\x1b[2Jgone\n": 1}, license="\x1b]0;x\x07"))
        text = self.ksym("why", path, "--root", self.system(), "--release", RELEASE, status=1).stdout
        self.assertIn("\\x1b[2Jgone\\x0a", text)
        self.assertNotIn("\x1b", text)

    def test_files_of_no_use(self):
        options, whole = ("--root", self.system(), "--release", RELEASE), bytes(module())
        for content, cause in (b"", "empty"), (whole[:200], "truncated"), (vmlinux(), "not a kernel module"):
            self.refuses("why", self.file("bad.ko", content), *options, saying=["bad.ko", cause])
        self.refuses("why", self.tmp / "none.ko", *options, saying=["none.ko", "No such file"])
        self.refuses("why", self.file("demo.ko", whole), *options, "--symvers", self.file("junk", "\nhello\n"),
                     saying=["junk", "line 2"])
