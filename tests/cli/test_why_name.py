"""`ksym why NAME`, on the lab's captures."""
import lzma
import shlex

import explanations
import harness
from explanations import hidden, lab_mod
from synthetic import Elf


class Names(explanations.TestCase):
    def setUp(self):
        self.lab = harness.capture("x86_64-6.12")

    def name(self, name, changes=None, **expected):
        return self.why(name, *self.changed(self.lab, changes), **expected)

    def test_present_and_whether_exported(self):
        # As fs/read_write.c, fs/sync.c, lib/kobject_uevent.c, lib/libcrc32c.c, net/netfilter and fs/xfs have them.
        for name, export in [("vfs_write", "none"), ("vfs_fsync", "any"), ("kobject_uevent", "gpl"), ("crc32c", "any"),
                             ("nf_ct_delete", "gpl"), ("xlog_cil_commit", "none")]:
            self.assertEqual(self.name(name, cause="present", status=0).fact("export")["export"], export, name)
        self.assertEqual(self.name("vfs_write", cause="present", status=0).fact("symbol")["address"],
                         hex(self.lab.address("vfs_write")))

    def test_probes_are_not_guessed_without_the_kernels_files(self):
        fact = self.name("vfs_write", cause="present", status=0).fact("probe")
        self.assertEqual([fact[key] for key in ("ftrace", "kprobe", "fentry", "kprobe_reason")],
                         [None, None, None, "no-file"])

    def test_init_code_takes_no_probe_and_a_variable_is_not_asked(self):
        fact = self.name("start_kernel", cause="freed-init").fact("probe")
        self.assertEqual([repr(fact[key]) for key in ("ftrace", "kprobe", "fentry")], ["False"] * 3)
        self.assertEqual(self.name("init_task", cause="present", status=0).facts("probe"), [])

    def test_exports_are_not_guessed(self):
        found = self.why("vfs_fsync", "--root", harness.capture("i386-6.1").root, cause="present", status=0)
        self.assertEqual((len(found.facts("export")), len(found.facts("unchecked"))), (0, 1))

    def test_renamed_by_the_compiler(self):
        names = {symbol.name for symbol in self.lab.symbols}
        for suffix in ".isra.0", ".constprop.0", ".part.0":
            stem = min(name.removesuffix(suffix) for name in names if name.endswith(suffix) and name[0] != "_" and
                       name.count(".") == 2 and name.removesuffix(suffix) not in names)
            self.assertIn(stem + suffix, self.name(stem, cause="renamed").symbols("renamed"))

    def test_the_copy_to_probe_is_not_its_cold_part(self):
        kallsyms = (self.lab.root / "proc/kallsyms").read_text()
        (_, early), (_, late) = sorted((self.lab.address(name), name) for name in ("vfs_read", "vfs_write"))
        kallsyms = kallsyms.replace(f" {early}\n", " frob.isra.0.cold\n").replace(f" {late}\n", " frob.isra.0\n")
        (command,) = self.name("frob", {"proc/kallsyms": kallsyms}, cause="renamed").commands
        self.assertEqual(command.split()[-1], "frob.isra.0")

    def test_renamed_by_link_time_optimisation_or_in_another_build(self):
        kallsyms = (self.lab.root / "proc/kallsyms").read_text().replace(" vfs_write\n", " vfs_write.llvm.1234\n")
        (command,) = self.name("vfs_write", {"proc/kallsyms": kallsyms}, cause="renamed").commands
        self.assertIn(f"{self.lab.address('vfs_write'):x}", self.ksym(*shlex.split(command)[1:]).stdout)
        self.assertIn("vfs_write", self.name("vfs_write.isra.0", cause="renamed").symbols("renamed"))

    def test_inlined_everywhere(self):
        source = (harness.LAB / "guest/lab-mod.c").read_text().splitlines()
        call = self.name("item_value", cause="inlined").fact("inlined")
        self.assertEqual((call["symbol"], call["module"]), ("lab_oops", "lab_mod"))
        self.assertIn("+= item_value(", source[call["line"] - 1])

    def test_in_a_module_that_is_not_loaded(self):
        ko = Elf(build_id=b"w" * 20)
        ko.section(".text", 0x20)
        ko.symbol("frobnicate", ".text", size=0x20, binding="local")
        ko.modinfo(name="wid_get", vermagic=f"{self.lab.release} SMP ")
        path = f"lib/modules/{self.lab.release}/kernel/wid-get.ko.xz"
        root = self.root({path: lzma.compress(bytes(ko))})
        options = explanations.roots(self.lab.root, root)
        for query in "frobnicate", "frobnicate", "wid_get:frobnicate":  # The second is from the cache.
            self.assertEqual(self.why(query, *options, cause="not-loaded").commands, ["sudo modprobe wid_get"])
        self.why("frobnicat", *options, cause="misspelled")

        harness.write_files(root, {path: lzma.compress(bytes(ko).replace(b"frobnicate", b"discombobu"))})
        self.why("frobnicate", *options, cause="no-such-name")

    def test_init_code(self):
        self.name("start_kernel", cause="freed-init")

    def test_per_cpu_variables_are_not_freed_with_the_init_sections(self):
        for name in "x86_64-6.12", "arm64-6.12":
            self.why("runqueues", "--root", harness.capture(name).root, cause="present", status=0)

    def test_a_near_miss(self):
        for typed, meant in ("vfs_wirte", "vfs_write"), ("VFS_WRITE", "vfs_write"), ("lab_spinn", "lab_spin"):
            self.assertEqual(self.name(typed, cause="misspelled").fact("nearest")["symbol"], meant)

    def test_names_that_macros_decorate(self):
        for typed, meant in ("sys_write", "__x64_sys_write"), ("vmalloc", "vmalloc_noprof"):
            self.assertEqual(self.name(typed, cause="misspelled").fact("nearest")["symbol"], meant)

    def test_a_short_name_is_no_misspelling_of_one_two_edits_away(self):
        for name in "kmalloc", "PAGE_SIZE":
            self.name(name, cause="no-such-name")

    def test_no_such_name_says_what_was_not_checked(self):
        modules, inlined = self.name("quite_unlike_any_name", cause="no-such-name").facts("unchecked")
        self.assertIn("not loaded", modules["text"])
        self.assertIn("inlined", inlined["text"])

    def test_a_variable_without_kallsyms_all(self):
        self.why("init_uts_ns", "--root", harness.capture("i386-6.1").root, cause="no-data-symbols")

    def test_hidden(self):
        self.assertIn("core kernel", self.name("vfs_write", hidden(self.lab), cause="perf-event-paranoid")["verdict"])

    def test_a_hidden_name_in_a_module(self):
        found = self.name("xlog_cil_commit", hidden(self.lab), cause="perf-event-paranoid")
        self.assertIn("module xfs", found["verdict"])

    def test_a_miss_in_one_module_says_so(self):
        self.assertIn("vfs_write in the module xfs", self.name("xfs:vfs_write", cause="no-such-name")["verdict"])

    def test_hidden_addresses_still_allow_a_search(self):
        self.name("vfs_wirte", hidden(self.lab), cause="misspelled")

    def test_only_in_a_modules_new_build(self):
        ko = explanations.rebuilt_lab_mod(self.lab).replace(b"lab_spin\0", b"lab_turn\0")
        self.name("lab_turn", {lab_mod(self.lab): ko}, cause="module-rebuilt")

    def test_another_size(self):
        self.assertEqual(self.name("vfs_write+0x10/0x20", cause="other-size").fact("symbol")["size"], 0x450)

    def test_modules_by_name(self):
        builtin = {f"lib/modules/{self.lab.release}/modules.builtin": "kernel/fs/made-in.ko\n"}
        self.name("made_in", builtin, cause="built-in", status=0)
        self.name("xfs", cause="no-file")
        self.name("lab_mod", {lab_mod(self.lab): explanations.rebuilt_lab_mod(self.lab)}, cause="module-rebuilt")
        self.assertIn("lab_mod?", self.name("lab_mad.ko", cause="no-such-module")["verdict"])
        self.name("lab_mad:lab_spin", cause="no-such-module")
