"""`ksym why FILE.ko...` on what the lab's kernels cannot be made to show: other configurations, and several files.

The rules are those of kernel/module/. tests/kernels/test_loader.py has real kernels judge the rest.
"""
import gzip
import lzma
import struct
import subprocess
from pathlib import Path

import harness
from cli.test_why_module import CORE, FLAGS, HELPER, RELEASE, TREE, Checks, module, symvers, vmlinux
from explanations import Explanation
from synthetic import note

THIS_MODULE = ".gnu.linkonce.this_module"
BOOTED = {"proc/modules": "", "proc/sys/kernel/osrelease": RELEASE}


def config(*options):
    return {f"boot/config-{RELEASE}": "".join(f"CONFIG_{option}=y\n" for option in ("MODULES", *options))}


def shaped(size=0x500, exit=0x4c0, **fields):
    elf = module(**fields)
    elf.section(THIS_MODULE, size, flags="aw")
    for symbol, offset in ("init_module", 0x138), ("cleanup_module", exit):
        elf.symbol(symbol, ".text")
        elf.relocation(THIS_MODULE, offset, symbol, 257 if elf.machine == 183 else 1)
    return elf


def exporting(name, *imports, crc=1, **fields):
    """Exports NAME_get, and imports that of the other modules."""
    return module({f"{other}_get": 1 for other in imports}, name=name, exports={f"{name}_get": (crc, False, "")},
                  **fields)


class Sections(Checks):
    def stock(self, sample, arch="x86_64"):
        return self.system({f"{TREE}/kernel/sample.ko": sample}, arch=arch)

    def test_struct_module_against_the_kernels_own_modules(self):
        root = self.stock(shaped(name="sample", intree="Y"))
        self.assertNotIn("struct module", str(self.check(shaped(), root=root, cause="fits", status=0)["evidence"]))
        fact = self.check(shaped(size=0x540), root=root, cause="struct-module").fact("struct-module")
        self.assertEqual((fact["size"], fact["kernel_size"]), (0x540, 0x500))
        fact = self.check(shaped(exit=0x4b0), root=root, cause="struct-module").fact("struct-module")
        self.assertEqual((fact["member"], fact["offset"], fact["kernel_offset"]), ("exit", 0x4b0, 0x4c0))
        self.check(module(), root=root, cause="elf")

    def test_a_fit_names_what_was_not_checked(self):
        found = self.check(shaped(), cause="fits", status=0)
        for words in "struct module", "configuration", "lockdown", "init function":
            self.assertIn(words, " ".join(fact["text"] for fact in found.facts("not-checked")))

    def test_the_first_cause_is_the_loaders(self):
        root = self.stock(shaped(name="sample", intree="Y"))
        faults = dict(imports={"gone": 1, "module_layout": 2}, vermagic=f"{RELEASE} other modversions ")
        self.check(shaped(size=0x540, **faults), root=root, cause="struct-module")
        self.check(shaped(exit=8, **faults), root=root, cause="version")
        self.check(shaped(exit=8, **faults | dict(imports={"gone": 1})), root=root, cause="vermagic")
        self.check(shaped(exit=8, imports={"gone": 1}), root=root, cause="unknown-symbol")

    def test_the_sections_that_arm64s_loader_fills(self):
        sample = shaped(name="sample", intree="Y", arch="arm64")
        for name in ".plt", ".init.plt":
            sample.section(name, 1, flags="awx")
        root = self.stock(sample, "arm64")
        self.check(sample, root=root, cause="fits", status=0)
        found = self.check(shaped(arch="arm64"), root=root, cause="elf")
        self.assertEqual([fact["section"] for fact in found.facts("elf")], [".plt", ".init.plt"])

    def test_relocation_types_of_each_architecture(self):
        for arch, known, unknown in (("x86_64", 2, 9), ("arm64", 283, 311), ("ppc64le", 10, 14), ("s390x", 19, 12),
                                     ("riscv64", 19, 43), ("loongarch64", 66, 100)):
            for kind, expected in (known, dict(cause="fits", status=0)), (unknown, dict(cause="relocation")):
                ko = module(arch=arch)
                ko.relocation(".text", 8, "demo_probe", kind)
                self.check(ko, root=self.system(arch=arch), **expected)

    def test_writable_code_where_that_is_optional(self):
        ko = module(arch="ppc64le")
        ko.section(".mixed", 8, flags="awx")
        self.check(ko, root=self.system(config("STRICT_MODULE_RWX"), "ppc64le"), cause="writable-code")
        self.check(ko, root=self.system(config(), "ppc64le"), cause="fits", status=0)
        self.check(ko, root=self.system(arch="ppc64le"), cause="warnings", status=0)

    def test_per_cpu_variables(self):
        for size, expected in (8192, dict(cause="fits", status=0)), (8193, dict(cause="per-cpu-size")):
            ko = module()
            ko.section(".data..percpu", size)
            found = self.check(ko, root=self.system(config("SMP")), **expected)
            self.assertEqual("leave room" in str(found["evidence"]), size == 8192)

    def test_two_lists_of_constructors(self):
        ko = module()
        ko.section(".ctors", 8)
        self.check(ko, root=self.system(config("CONSTRUCTORS")), cause="fits", status=0)
        ko.section(".init_array", 8)
        self.check(ko, root=self.system(config("CONSTRUCTORS")), cause="elf")
        self.check(ko, root=self.system(config()), cause="fits", status=0)

    def test_what_depends_on_the_load_is_named(self):
        for arch, has_far_branches in ("x86_64", False), ("arm64", True):
            ko = module(arch=arch)
            ko.section("__param", 40)
            found = self.check(ko, root=self.system(arch=arch), cause="fits", status=0)
            skipped = " ".join(fact["text"] for fact in found.facts("not-checked"))
            self.assertEqual(("parameters" in skipped, "branches" in skipped), (True, has_far_branches))

    def test_two_relocations_of_one_place(self):
        for second, expected in (12, dict(cause="fits", status=0)), (11, dict(cause="relocation")):
            ko = module()
            for offset in 8, second:
                ko.relocation(".text", offset, "demo_probe", 2)
            self.check(ko, **expected)


class Configuration(Checks):
    def test_a_kernel_without_modules(self):
        self.check(module(), root=self.system({f"boot/config-{RELEASE}": "# CONFIG_MODULES is not set\n"}),
                   cause="modules-disabled")

    def test_a_live_patch(self):
        for files in {}, config():
            self.check(module(livepatch="Y"), root=self.system(files), cause="livepatch")
        self.check(module(livepatch="Y"), root=self.system(config("LIVEPATCH")), cause="fits", status=0)

    def test_no_crcs_at_all(self):
        plain, exporter = module({"printk": 0x11}), exporting("demo")
        del plain.sections["__versions"]
        exporter.sections["__kcrctab"].flags = ""
        for ko, cause in (plain, "no-version"), (exporter, "export-table"):
            self.check(ko, root=self.system(config()), cause=cause)
            self.check(ko, root=self.system(config("MODULE_FORCE_LOAD")), cause="warnings", status=0)

    def test_a_kernel_without_crcs_does_not_look_for_module_layout(self):
        root = self.root({f"{TREE}/build/Module.symvers": symvers({"printk": (0, False, "")})})
        found = self.check(module({"printk": 0x11}), root=root, cause="warnings", status=0)
        self.assertEqual((found.facts("unknown-symbol"), found.facts("unchecked"), found.fact("imports")["text"]),
                         ([], [], "1 of 1 found"))

    def test_an_older_loader_does_not_read_extended_crcs(self):
        ko = module({"printk": 0x11})
        ko.section("__version_ext_crcs", struct.pack("<II", 0x1a, 0x99))
        ko.section("__version_ext_names", b"module_layout\0printk\0")
        self.check(ko, root=self.system(config()), cause="fits", status=0)
        self.check(ko, root=self.system(config("EXTENDED_MODVERSIONS")), cause="version")

    def test_renamed_exports(self):
        exports = CORE | {"vmalloc_noprof": (1, False, ""), "class_create": (2, False, "")}
        root = self.system({f"boot/vmlinux-{RELEASE}": vmlinux(exports=exports)})
        found = self.check(module({"vmalloc": 3, "__class_create": 4}, vermagic="6.1.0-1-generic" + FLAGS), root=root,
                           cause="unknown-symbol")
        self.assertEqual([(fact["symbol"], fact["new_symbol"]) for fact in found.facts("unknown-symbol")],
                         [("__class_create", "class_create"), ("vmalloc", "vmalloc_noprof")])
        self.assertNotIn("do without", found.advice)


class Boot(Checks):
    def test_the_blacklist(self):
        for line, status in (("ro module_blacklist=a,demo,b", 1), ('module-blacklist="demo"', 1),
                             ("module_blacklist=demo2,mo", 0), ("module_blacklist=demo module_blacklist=a", 0),
                             ("modprobe.blacklist=demo", 0), ("ro -- module_blacklist=demo", 0)):
            self.check(module(), root=self.system(BOOTED | {"proc/cmdline": line}), status=status,
                       cause="blacklisted" if status else "fits")
        self.check(module({"help_me": 0x55}), root=self.system(BOOTED | {"proc/cmdline": "module_blacklist=helper"}),
                   cause="dependency")

    def test_a_root_that_shows_only_part_of_what_enforces_signatures(self):
        files = BOOTED | config("MODULE_SIG")
        found = self.check(module(), root=self.system(files), cause="fits", status=0)
        self.assertIn("whether signatures are enforced", [fact["text"] for fact in found.facts("not-checked")])
        for more in {"sys/kernel/security/lockdown": "none [integrity]\n"}, config("MODULE_SIG", "MODULE_SIG_FORCE"):
            self.check(module(), root=self.system(files | more), cause="unsigned")

    def test_this_build_or_another_is_loaded(self):
        for build_id, expected in (b"demo", dict(cause="fits", status=0)), (b"old", dict(cause="already-loaded")):
            files = {"proc/modules": "demo 4096 0 - Live 0xffffffffc0000000\n",
                     "sys/module/demo/notes/.note.gnu.build-id": note(build_id.ljust(20))}
            self.check(module(), root=self.system(BOOTED | files), **expected)

    def test_a_module_whose_init_function_oopsed(self):
        files = BOOTED | {"proc/modules": "helper 4096 1 - Loading 0xffffffffc0000000\n"}
        found = self.check(module(name="helper"), root=self.system(files | {"proc/sys/kernel/tainted": "128\n"}),
                           cause="module-stuck")
        self.assertNotIn("sudo rmmod helper", found.commands)

    def test_a_name_that_is_built_in(self):
        files = BOOTED | {f"{TREE}/modules.builtin": "kernel/drivers/demo.ko\n"}
        self.check(module(), root=self.system(files | {"sys/module/demo/version": "1"}), cause="name-taken")
        self.check(module(), root=self.system(files), cause="warnings", status=0)


class Compression(Checks):
    def packed(self, content, files, name="my demo.ko.xz", **expected):
        return self.why(self.file(name, content), "--root", self.system(files), "--release", RELEASE, **expected)

    def test_the_printed_fix_repacks_the_file(self):
        files = config("MODULE_DECOMPRESS", "MODULE_COMPRESS_XZ")
        (command,) = self.packed(lzma.compress(bytes(module())), files, cause="compression").commands
        subprocess.run(command, shell=True, check=True)
        repacked = (self.tmp / "my demo.ko.xz").read_bytes()
        self.assertEqual(lzma.decompress(repacked), bytes(module()))
        self.packed(repacked, files, cause="fits", status=0)

    def test_who_unpacks(self):
        ko, kernel = lzma.compress(bytes(module())), config("MODULE_DECOMPRESS", "MODULE_COMPRESS_XZ")
        old, new = "+ZSTD +XZ -ZLIB +LIBCRYPTO", "+ZSTD +XZ -ZLIB +OPENSSL\0/sys/module/compression"
        self.packed(ko, kernel | {"usr/bin/kmod": new}, cause="compression")
        self.packed(ko, kernel | {"usr/bin/kmod": old}, cause="warnings", status=0)
        self.packed(ko, config("MODULE_DECOMPRESS", "MODULE_COMPRESS_ZSTD"), cause="fits", status=0)
        ko = gzip.compress(bytes(module()))
        self.packed(ko, kernel | {"usr/bin/kmod": new}, "demo.ko.gz", cause="compression")
        self.packed(ko, config("MODULE_DECOMPRESS", "MODULE_COMPRESS_GZIP") | {"usr/bin/kmod": new}, "demo.ko.gz",
                    cause="fits", status=0)

    def test_branch_filters(self):
        ko = lzma.compress(bytes(module()), check=lzma.CHECK_CRC32,
                           filters=[dict(id=lzma.FILTER_X86), dict(id=lzma.FILTER_LZMA2)])
        self.packed(ko, config("MODULE_DECOMPRESS", "MODULE_COMPRESS_XZ"), cause="compression")
        self.packed(ko, config("MODULE_DECOMPRESS", "MODULE_COMPRESS_XZ", "XZ_DEC_X86"), cause="fits", status=0)


class Signatures(Checks):
    def signed(self, name, options=("-noattr", "-nocerts")):
        """A new key's certificate, and a module signed with that; by default, as scripts/sign-file does it."""
        key, ko = self.tmp / f"{name}.pem", self.file("plain.ko", module())
        harness.shell("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-keyout",
                      key, "-out", key)
        certificate = subprocess.check_output(["openssl", "x509", "-in", key, "-outform", "DER"])
        message = subprocess.check_output(["openssl", "cms", "-sign", "-binary", *options, "-signer", key, "-in", ko,
                                           "-outform", "DER"])
        trailer = struct.pack(">2xB5xI", 2, len(message)) + b"~Module signature appended~\n"
        return certificate, ko.read_bytes() + message + trailer

    def test_whose_key_it_is(self):
        (built_in, stock), (enrolled, own) = self.signed("kernel"), self.signed("owner")
        kernel = vmlinux()
        kernel.section(".init.data", bytes(9) + built_in, 0xffffffff81010000)
        files = BOOTED | {f"boot/vmlinux-{RELEASE}": kernel}
        lenient = self.system(files)
        if self.check(stock, root=lenient, cause="fits", status=0).facts("signed") == []:
            self.assertNotIn(b"libcrypto.so", Path(harness.KSYM).read_bytes())
            self.skipTest("built without libcrypto")
        self.check(stock.replace(b"demo_probe", b"demo_prove"), root=lenient, cause="signature")
        self.check(own, root=lenient, cause="fits", status=0)

        files |= {"sys/module/module/parameters/sig_enforce": "Y\n"}
        self.check(stock, root=self.system(files), cause="fits", status=0)
        self.check(own, root=self.system(files), cause="warnings", status=0)
        files |= {"sys/firmware/efi/efivars/db-d719b2cb-3d3a-4596-a3bc-dad00e67656f": bytes(4)}
        self.check(own, root=self.system(files), cause="signature")
        files |= {"sys/firmware/efi/mok-variables/MokListRT": bytes(44) + enrolled}
        found = self.check(own, root=self.system(files), cause="fits", status=0)
        self.assertIn("trusts the firmware's keys", " ".join(fact["text"] for fact in found.facts("not-checked")))
        self.assertNotIn("keys for modules", str(self.check(stock, root=self.system(files), cause="fits", status=0)))

    def test_forms_that_the_kernel_refuses_whatever_the_key(self):
        if b"libcrypto.so" not in Path(harness.KSYM).read_bytes():
            self.skipTest("built without libcrypto")
        for options, words in (("-nocerts",), "signed attributes"), (("-nocerts", "-noattr", "-nodetach"), "detached"):
            found = self.check(self.signed("owner", options)[1], cause="signature")
            self.assertIn(words, found.fact("signature")["text"])

    def test_one_that_cannot_be_verified_where_signatures_are_enforced(self):
        ko = self.signed("owner", ["-noattr"])[1]
        self.check(ko, cause="fits", status=0)
        self.check(ko, root=self.system(BOOTED | {"sys/module/module/parameters/sig_enforce": "Y\n"}),
                   cause="warnings", status=0)


class Together(Checks):
    def judge(self, *modules, status, root=None):
        files = [self.file(f"{i}/{i}.ko", ko) for i, ko in enumerate(modules)]
        found = self.json_lines("why", "--root", root or self.system(), "--release", RELEASE, *files, status=status)
        return [Explanation(answer) for answer in found]

    def causes(self, *modules):
        return [answer["cause"] for answer in self.judge(*modules, status=1)]

    def test_the_order_to_load_them_in(self):
        bottom = module({"help_me": 0x55}, name="c", exports={"c_get": (1, False, "")})
        a, b, c = self.judge(exporting("a", "b", "c"), exporting("b", "c"), bottom, status=0)
        self.assertEqual({a["cause"], b["cause"], c["cause"]}, {"needs-modules"})
        self.assertEqual(a.fact("order")["modules"], "helper, c, b, a")
        self.assertEqual(a.commands, ["sudo modprobe helper", f"sudo insmod {self.tmp}/2/2.ko",
                                      f"sudo insmod {self.tmp}/1/1.ko"])

    def test_a_loop(self):
        a, _, _, d = found = self.judge(exporting("a", "b"), exporting("b", "c"), exporting("c", "a"),
                                        exporting("d", "b"), status=1)
        self.assertEqual({answer["cause"] for answer in found}, {"dependency-loop"})
        self.assertEqual(a.fact("dependency-loop")["text"], "a needs b, which needs c, which needs a")
        self.assertEqual(d.fact("dependency-loop")["text"], "b needs c, which needs a, which needs b")

    def test_an_optional_import_makes_no_loop(self):
        found = self.judge(exporting("a", "b"), exporting("b", "a", weak=["a_get"]), status=0)
        self.assertEqual([answer["cause"] for answer in found], ["needs-modules", "fits"])

    def test_a_fault_further_down(self):
        self.assertEqual(self.causes(exporting("a", "b"), exporting("b", "c"), exporting("c", "gone")),
                         ["dependency", "dependency", "unknown-symbol"])
        self.check(exporting("demo", "c"), root=self.system({f"{TREE}/extra/c.ko": exporting("c", "gone")}),
                   cause="dependency")

    def test_the_proprietary_taint_is_passed_on(self):
        a = module({"b_get": 1, "kobject_add": 0x22}, name="a", exports={"a_get": (1, False, "")})
        self.assertEqual(self.causes(exporting("top", "a"), a, exporting("b", "c"), exporting("c", license="Own")),
                         ["dependency", "proprietary", "needs-modules", "fits"])

    def test_two_that_export_the_same(self):
        self.assertEqual(self.causes(module(name="a", exports=HELPER), module(name="b", exports=HELPER)),
                         ["fits", "duplicate"])
        self.check(module({"help_me": 0x55}, exports={"help_me": (1, False, "")}), cause="duplicate")

    def test_a_given_file_stands_for_the_installed_one(self):
        newer = module(name="helper", exports={"help_me": (0x56, False, "")})
        self.judge(module({"help_me": 0x56}), newer, status=0)
        self.assertEqual(self.causes(module({"help_me": 0x55}), newer), ["version", "fits"])
        self.assertEqual(self.causes(module({"help_me": 0x55}), module(name="helper")), ["unknown-symbol", "fits"])

    def test_the_build_that_fits_is_used(self):
        def build(folder, crc, build_id):
            ko = bytes(exporting("friend", crc=crc)).replace(b"friend".ljust(20), build_id * 20)
            return "--modules", self.file(f"{folder}/friend.ko", ko).parent

        old, new, same = build("old", 2, b"o"), build("new", 1, b"n"), build("same", 1, b"s")
        for options in old + new, new + old, old + new + build("copy", 1, b"n"):
            found = self.check(exporting("demo", "friend"), *options, cause="needs-modules", status=0)
            self.assertNotEqual(found.fact("needs")["path"], f"{old[1]}/friend.ko")
        self.check(exporting("demo", "friend"), *old, *new, *same, cause="ambiguous", status=0)

    def test_a_rebuild_needs_the_exporters_list(self):
        folder = self.file("friend/sub/friend.ko", exporting("friend", crc=2)).parent.parent
        found = self.check(exporting("demo", "friend"), "--modules", folder, cause="version")
        self.assertIn("from the build of friend in KBUILD_EXTRA_SYMBOLS", found.advice)
        self.assertNotIn("make", " ".join(found.commands))
        listing = self.file("friend/Module.symvers", symvers({"friend_get": (2, False, "")}, "friend"))
        self.assertIn(f'make -C /{TREE}/build M="$PWD" KBUILD_EXTRA_SYMBOLS={listing} clean modules',
                      self.check(exporting("demo", "friend"), "--modules", folder, cause="version").commands)
        together = self.file("friend/demo.ko", exporting("demo", "friend"))
        self.assertIn(f'make -C /{TREE}/build M="$PWD" clean modules',
                      self.why(together, "--root", self.system(), "--release", RELEASE, "--modules", folder,
                               cause="version").commands)
