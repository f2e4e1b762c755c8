"""`ksym why` and `ksym doctor` on the lab's packages, against depmod, Module.symvers and binutils."""
import json
import lzma
import os
import re
import subprocess

import explanations
import harness
from explanations import Explanation, roots


def module_files(lab):
    return sorted(lab.image_root.glob("lib/modules/*/kernel/**/*.ko*"))


def symvers(lab):
    return lab.headers_root / f"usr/src/linux-headers-{lab.release}/Module.symvers"


class Modules(explanations.TestCase):
    def check(self, files, *options, status):
        found = [Explanation(answer) for answer in self.json_lines("why", *options, *files, status=status)]
        self.assertEqual(len(found), len(files))
        return found

    def assert_all_fit(self, files, *options):
        self.assertGreater(len(files), 100)
        unfit = [answer for answer in self.check(files, *options, status=None) if answer["status"] != "ok"]
        self.assertEqual(unfit[:1], [])

    def test_no_fault_in_any_module_of_the_x86_64_kernels(self):
        for lab in map(harness.capture, ("x86_64-6.1", "x86_64-6.12")):
            self.assert_all_fit(module_files(lab), *roots(lab.image_root, lab.headers_root))

    def test_the_other_architectures_own_tables(self):
        for lab in map(harness.capture, ("arm64-6.12", "i386-6.1")):
            self.assert_all_fit(module_files(lab)[::10], *roots(lab.image_root))

    def test_dependencies_are_those_that_modpost_wrote(self):
        lab = harness.capture("x86_64-6.1")
        files = module_files(lab)
        lines = subprocess.check_output(["/sbin/modinfo", "-F", "depends", *files], text=True).splitlines()
        for line, answer in zip(lines, self.check(files, *roots(lab.image_root), status=0), strict=True):
            self.assertEqual({fact["module"] for fact in answer.facts("needs")},
                             set(line.replace("-", "_").split(",")) - {""}, answer["query"])

    def test_6_1_modules_against_6_12_as_depmod_sees_them(self):
        old, new = harness.capture("x86_64-6.1"), harness.capture("x86_64-6.12")
        tree = f"lib/modules/{new.release}"
        root = self.root({f"boot/{new.boot_image.name}": new.boot_image, f"{tree}/modules.order": "",
                          f"{tree}/kernel": old.image_root / f"lib/modules/{old.release}/kernel"})
        core = "".join(line for line in symvers(new).read_text().splitlines(True) if "\tvmlinux\t" in line)

        # depmod lets a module's export replace the kernel's. The loader refuses such a module, as ksym must.
        in_core = {line.split()[1] for line in core.splitlines()}
        listing = subprocess.check_output(["nm", "-A", *root.glob("lib/**/*.ko")], text=True)
        doubles = sorted({path for path, name in re.findall(r"^(.*):\w+ r __ksymtab_(\w+)$", listing, re.M)
                          if name in in_core})
        self.assertTrue(doubles)
        for path, answer in zip(doubles, self.check(doubles, "--root", root, status=1)):
            self.assertTrue(answer.facts("duplicate"), path)
            os.unlink(path)

        log = subprocess.run(["/sbin/depmod", "-b", root, "-e", "-E", symvers(new), new.release], check=True,
                             text=True, capture_output=True).stderr
        topics = {"needs unknown symbol": "unknown-symbol", "disagrees about version of symbol": "version"}
        wanted = {(os.path.basename(path), topics[words], symbol)
                  for path, words, symbol in re.findall(rf"WARNING: (\S+) ({'|'.join(topics)}) (\S+)", log)}
        self.assertGreater(len(wanted), 10000)

        # ksym reads first the boot image, and then the lines of Module.symvers that depmod takes.
        for changes in {}, {"boot": None, f"{tree}/build/Module.symvers": core}:
            harness.write_files(root, changes)
            found = self.check(sorted(root.glob("lib/**/*.ko")), "--root", root, status=1)
            got = {(os.path.basename(answer["query"]), topic, symbol)
                   for answer in found for topic in topics.values() for symbol in answer.symbols(topic)}
            self.assertEqual((sorted(wanted - got)[:5], sorted(got - wanted)[:5]), ([], []))

    def test_this_machines_own_tree_through_libkmod(self):
        """Only the binary index, which only libkmod reads, knows the exporter. The tree is mounted out of sight."""
        lab = harness.capture("x86_64-6.1")
        if subprocess.run(["unshare", "--mount", "true"]).returncode:
            self.skipTest("needs a mount namespace")
        tree = f"modules/{lab.release}"
        files = {f"{tree}/{path.name}": path for path in (lab.image_root / "lib" / tree).glob("modules.*")}
        helper = f"{tree}/kernel/lib/libcrc32c.ko"
        layer = self.root(files | {f"{tree}/modules.symbols": "# None\n", helper: lab.image_root / "lib" / helper})
        script = 'mount -t overlay -o "lowerdir=$0:/lib" overlay /lib && exec "$@"'
        done = subprocess.run(["unshare", "--mount", "sh", "-c", script, layer, harness.KSYM, "why", "--json",
                               "--no-cache", "--release", lab.release, "--vmlinux", lab.boot_image,
                               lab.image_root / "lib" / tree / "kernel/fs/xfs/xfs.ko"], text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done)
        self.assertEqual(Explanation(json.loads(done.stdout)).fact("needs")["path"], f"/lib/{helper}")

    def test_the_exports_of_a_module_without_its_unneeded_symbols(self):
        for name, exporter, importer in (("x86_64-5.10", "nf_conntrack", "nf_nat"), ("i386-6.1", "drm", "ttm"),
                                         ("x86_64-7.3", "nf_conntrack", "nf_nat")):
            lab = harness.capture(name)
            stock = {path.name.partition(".")[0]: path for path in module_files(lab)}
            content = stock[exporter].read_bytes()
            stripped = self.file(f"{name}.ko", lzma.decompress(content) if stock[exporter].suffix == ".xz" else content)
            harness.shell("strip", "--strip-unneeded", stripped)
            self.assertNotIn(" __ksymtab_", harness.shell("nm", stripped))
            found = self.check([stock[importer], stripped], *roots(lab.image_root), status=0)[0]
            self.assertIn(str(stripped), [fact["path"] for fact in found.facts("needs")])
            self.assertEqual(found["cause"], "needs-modules")

    def test_the_next_kernel(self):
        old, new = harness.capture("x86_64-6.1"), harness.capture("x86_64-6.12")
        ko, options = old.root / explanations.lab_mod(old), roots(old.root, old.image_root, new.image_root)
        self.why(ko, *options, cause="fits", status=0)
        found = self.why(ko, *options, "--release", new.release, cause="struct-module")
        self.assertIn("module_layout", found.symbols("version"))

    def test_a_real_module_under_another_licence_and_without_its_namespaces(self):
        lab = harness.capture("x86_64-6.1")
        rows = [line.split("\t") for line in symvers(lab).read_text().splitlines()]
        path = next(path for path in module_files(lab) if b"import_ns=" in path.read_bytes())
        needs = set(subprocess.check_output(["nm", "-uj", path], text=True).split())
        changed = path.read_bytes().replace(b"license=", b"licence=").replace(b"import_ns=", b"export_ns=")
        changed = changed.removesuffix(b"~Module signature appended~\n")
        found = self.why(self.file(path.name, changed), *roots(lab.image_root), cause="gpl-only")
        self.assertEqual(set(found.symbols("gpl-only")), {row[1] for row in rows if row[3].endswith("GPL")} & needs)
        self.assertEqual(set(found.symbols("namespace")), {row[1] for row in rows if row[4]} & needs)


class Names(explanations.TestCase):
    def setUp(self):
        self.lab = harness.capture("x86_64-6.12")
        self.options = roots(self.lab.root, self.lab.image_root)

    def test_inlined_into_the_core(self):
        found = self.why("new_sync_write", *self.options, "--root", self.lab.debug_root, cause="inlined")
        self.assertEqual({(fact["symbol"], fact["file"]) for fact in found.facts("inlined")},
                         {("vfs_write", "fs/read_write.c")})

    def test_a_static_function_of_a_module_that_is_not_loaded(self):
        self.assertEqual(self.why("virtnet_poll", *self.options, cause="not-loaded").commands,
                         ["sudo modprobe virtio_net"])

    def test_a_modules_init_function(self):
        self.why("init_xfs_fs", *self.options, cause="freed-init")

    def test_an_exports_crc(self):
        crc = re.search(r"(\w+)\tvfs_fsync\t", symvers(self.lab).read_text())[1]
        for more in (), ("--root", self.lab.debug_root):
            found = self.why("vfs_fsync", *self.options, *more, cause="present", status=0)
            self.assertEqual(int(found.fact("export")["crc"], 16), int(crc, 16))

    def test_the_file_offset_in_vmlinux(self):
        address = self.lab.address("vfs_write")
        linked = address - self.lab.address("_stext") + 0xffffffff81000000
        listing = subprocess.check_output(["objdump", "-dF", f"--start-address={linked:#x}",
                                           f"--stop-address={linked + 1:#x}", self.lab.vmlinux], text=True)
        found = self.why(address, *self.options, "--root", self.lab.debug_root, cause="resolved", status=0)
        self.assertEqual(found.facts("arithmetic")[1]["file_offset"], re.search(r"File Offset: (\w+)", listing)[1])


class Newest(explanations.TestCase):
    def setUp(self):
        self.lab = harness.capture("x86_64-7.3")
        self.options = roots(self.lab.root, self.lab.debug_root)

    def test_an_inlined_rust_function(self):
        # As llvm-symbolizer has it for core::fmt::write+0x10f.
        for name in "core::fmt::getcount", "fmt::getcount", "getcount":
            self.assertIn("into core::fmt::write", self.why(name, *self.options, cause="inlined")["verdict"])

    def test_the_last_name_of_a_rust_path(self):
        found = self.why("call_printk", *self.options, cause="misspelled")
        self.assertEqual(found.symbols("nearest"), ["kernel::print::call_printk"])

        # CStr's has a symbol, and core's is inlined.
        self.assertTrue(self.why("make_ascii_uppercase", *self.options, cause="misspelled").facts("inlined"))

    def test_the_debug_package_has_every_module(self):
        found = self.why("quite_unlike_any_name", *self.options, cause="no-such-name")
        self.assertEqual(found.facts("unchecked"), [])
        self.assertIn("a module's inlined function", found["verdict"])

    def test_a_snapshot_has_only_the_loaded_modules(self):
        loaded = {line.split()[0] for line in (self.lab.root / "proc/modules").read_text().splitlines()}
        listed = (self.lab.installed_root / f"lib/modules/{self.lab.release}/modules.dep").read_text()
        absent = {name.replace("-", "_") for name in re.findall(r"([^/]+)\.ko\S*:", listed)} - loaded
        for root, wanted in ((self.lab.debug_root, "modules that are not loaded"),
                             (self.lab.installed_root, f"{len(absent)} modules in modules.dep")):
            snapshot = self.tmp / f"{root.name}.tar"
            self.ksym("snapshot", *roots(self.lab.root, root), "-o", snapshot)
            found = self.why("zram_add", "--root", snapshot, cause="no-such-name")
            self.assertIn(wanted, found.facts("unchecked")[0]["text"])
        for query in "nft_ct", "nft_ct.ko", "nft_ct:nft_ct_get_eval":
            self.assertIn("modules.dep lists the module nft_ct",
                          self.why(query, "--root", snapshot, cause="no-such-module")["verdict"])


class Doctor(explanations.TestCase):
    def test_with_and_without_the_debug_package(self):
        for lab in map(harness.capture, ("x86_64-6.1", "x86_64-6.12", "arm64-6.12")):
            options = roots(lab.root, lab.image_root)
            self.assertEqual(self.doctor(*options, cause="no-dwarf").commands,
                             [f"sudo apt install linux-image-{lab.release}-dbg"])
            self.doctor(*options, "--root", lab.debug_root, cause="healthy")

    def test_a_recording_and_the_packages_alone(self):
        lab = harness.capture("x86_64-6.12")
        options = "-i", lab.dir / "perf/flat.data", *roots(lab.image_root, lab.debug_root)
        self.assertEqual(self.doctor(*options, cause="no-file", status=1).fact("module", "fault")["module"], "lab_mod")
        found = self.doctor(*options, "--modules", lab.root / "lib", cause="healthy")
        self.assertEqual((found["status"], found.fact("unverified")["doubt"]), ("warning", "no build-id"))
