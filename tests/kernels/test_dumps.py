"""From a real crash dump, ksym must give what that boot's /proc, sysfs and console did."""
import json
import os
import re
import tarfile

import harness
from kernels import dump_lab
from kernels.dump_files import CompressedDump
from kernels.dump_lab import crash


class AnyDump:
    """The tests of one crash. `files` is what ksym needs for symbols, beside the dump."""
    files = ()

    @property
    def source(self):
        return "--vmcore", self.crash.elf, *self.files

    def test_log(self):
        self.assert_log(self.crash.elf)

    def test_symbols(self):
        self.assert_symbols(*self.source)

    def test_modules(self):
        self.assert_modules(*self.source)

    def test_an_unloaded_module_is_gone(self):
        self.assertEqual(self.json("lookup", *self.source, "dummy_xmit", status=1)["symbol"], None)

    def test_the_tracers_call_is_in_the_code(self):
        """The boot image has a call to a stub there, or none, and the kernel has made that a NOP in vfs_write()."""
        def calls(name):
            (function,) = self.json_lines("annotate", *self.source, name, status=(0, 1))
            if "Capstone 4 cannot disassemble riscv64" in function.get("no_code", ""):
                self.skipTest(function["no_code"])
            return [item for item in function["instructions"]
                    if item["offset"] <= 12 and re.fullmatch("call[lq]?|bl|brcl|jg|jgnop|brasl", item["mnemonic"])
                    and not item["bytes"].startswith("c004")]  # That is a NOP on s390x.

        self.assertEqual((len(calls("vfs_read")), len(calls("vfs_write"))), (1, 0))

    def test_snapshot(self):
        snapshot = self.tmp / "snapshot.tar.gz"
        self.ksym("snapshot", *self.source, "--files", "none", "-o", snapshot)
        self.assert_symbols("--root", snapshot)
        self.assert_modules("--root", snapshot)
        self.assert_log("--root", snapshot)
        self.assertLess(snapshot.stat().st_size, 8 << 20)
        with tarfile.open(snapshot) as archive:
            self.assertEqual([member.name for member in archive
                              if member.isfile() and self.crash.secret in archive.extractfile(member).read()], [])


class NeedsVmlinux:
    @property
    def files(self):
        return "--vmlinux", self.crash.capture.vmlinux


class LacksVariables(NeedsVmlinux):
    """Without CONFIG_KALLSYMS_ALL, only a vmlinux says where the list of modules is."""

    def assert_symbols(self, *source):
        """The vmlinux adds the core's variables."""
        got, wanted = ({symbol for symbol in symbols if symbol.module not in dump_lab.GENERATED}
                       for symbols in (self.listed(*source), self.crash.symbols))
        self.assertEqual(list(wanted - got)[:5], [])
        self.assertEqual([symbol for symbol in got - wanted if symbol.module][:5], [])

    def test_alone_it_gives_the_core_and_asks_for_the_vmlinux(self):
        done = self.ksym("symbols", "--vmcore", self.crash.elf, status=1)
        self.assertEqual(set(harness.parse_kallsyms(done.stdout)) ^
                         {symbol for symbol in self.crash.symbols if not symbol.module}, set())
        self.assertIn("--vmlinux", done.stderr)


class OopsInModule(AnyDump):
    """Those of a crash in lab-crash."""

    @property
    def debug_files(self):
        return "--root", self.crash.capture.debug_root, "--modules", self.crash.modules

    def fault(self, function):
        entries = self.json_lines("triage", "--modules", self.crash.modules, *self.files, self.crash.elf, status=1)
        (entry,) = (entry for entry in entries if f"in {function} " in entry["title"])
        return entry["fault"]

    def test_lookups(self):
        self.assert_lookups(*self.source)

    def test_bpf_programs_and_trampolines(self):
        generated = {symbol for symbol in self.crash.symbols if symbol.module in dump_lab.GENERATED}
        self.assertTrue(any(symbol.name.endswith("_lab_spin") for symbol in generated))
        for symbol in generated:
            answer = self.json("lookup", *self.source, hex(symbol.address + 4))
            self.assertEqual((answer["symbol"], answer["offset"], answer["module"]), (symbol.name, 4, symbol.module))

    def test_debug_files_add_lines(self):
        addresses = [hex(self.crash.address(*name) + 8) for name in (["vfs_write"], ["loop_add", "loop"])]
        answers = self.json_lines("lookup", "-l", "--vmcore", self.crash.elf, *self.debug_files, *addresses)
        self.assertEqual([answer["frames"][-1]["file"].rpartition("/")[2] for answer in answers],
                         ["read_write.c", "loop.c"])
        source = (harness.LAB / "guest/lab-crash.c").read_text()
        line = source[:source.index("->tx->tail")].count("\n") + 1
        self.assertRegex(self.ksym("decode", *self.debug_files, self.crash.elf).stdout,
                         rf"(RIP|pc ): .*lab_read_tail\+.*lab-crash.c:{line}\b")

    def test_the_values_along_the_chain(self):
        fault = self.fault("lab_read_tail")
        self.assertEqual((fault["pointer"], fault["member"]), ("dev->port->queue->tx", "tail"))
        self.assertEqual({link["expression"]: link["value"] for link in fault["chain"]},
                         self.crash.chain("tail") | {"dev->port->queue->tx": "0x0"})


class X86(OopsInModule, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = dump_lab.usual_crash()

    def test_the_lab_made_what_was_meant(self):
        self.assertEqual(self.crash.vmcoreinfo["NUMBER(pgtable_l5_enabled)"], "0")
        self.assertIn(self.crash.secret, self.crash.converted("-E -d 31").read_bytes())

    def test_forms_of_makedumpfile(self):
        for options in "-E -d 31", "-c -d 31", "-l -d 31", "-z -d 31", "-l -d 0", "-F -z -d 1", "-F -E -d 31":
            with self.subTest(options):
                self.assert_whole("--vmcore", self.crash.converted(options))

    def test_snappy(self):
        packed = CompressedDump(self.crash.converted("-c -d 31")).with_snappy()
        self.assert_whole("--vmcore", self.file("snappy", packed))

    def test_no_other_file_is_needed(self):
        opened = self.opened("lookup", *self.source, hex(self.crash.address("lab_read_tail", "lab_crash")))
        self.assertEqual([path for path in opened if path.startswith(("/proc/k", "/proc/modules", "/sys/module"))], [])

    def test_another_kernels_vmlinux_is_refused(self):
        other = harness.capture("x86_64-5.10").vmlinux
        self.refuses("lookup", *self.source, "-k", other, "vfs_write", saying=other)

    def test_doctor_names_the_kernel(self):
        self.assertIn(self.crash.capture.release, self.ksym("doctor", self.crash.elf, status=(0, 1)).stdout)


class NewestX86(OopsInModule, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = crash("kdump", "x86_64-7.3", 512, "survive=1")

    def test_the_lab_made_five_levels(self):
        self.assertEqual(self.crash.vmcoreinfo["NUMBER(pgtable_l5_enabled)"], "1")

    def test_filtered(self):
        self.assert_whole("--vmcore", self.crash.converted("-z -d 23"))

    def test_filtered_by_a_makedumpfile_that_takes_slabs_for_user_data(self):
        """1.7.8 does, as it knows no page.compound_info. The sections of some modules are in those."""
        source = "--vmcore", self.crash.converted("-z -d 31")
        self.assert_symbols(*source)
        self.assert_log(*source)
        done = self.ksym("modules", "--sections", "--json", *source)
        modules = [module for module in map(json.loads, done.stdout.splitlines()) if module["kind"] == "module"]
        lost = [module["name"] for module in modules if not module["build_id"]]
        self.assertEqual("filtered out" in done.stderr, bool(lost))
        for module, wanted in zip(modules, self.crash.loaded, strict=True):
            self.assertEqual({key: module[key] for key in wanted},
                             wanted | ({"build_id": None} if module["name"] in lost else {}))

    def test_an_earlier_oops_gets_no_value_that_was_stored_after_it(self):
        fault = self.fault("lab_read_head")
        self.assertEqual(fault["pointer"], "dev->port->queue->rx")
        truth = self.crash.chain("head") | {"dev->port->queue->rx": "0x0"}
        self.assertLessEqual({(link["expression"], link["value"]) for link in fault["chain"] if link["value"]},
                             truth.items())


class OldestX86(NeedsVmlinux, OopsInModule, dump_lab.TestCase):
    """VMCOREINFO does not yet say where kallsyms is."""

    @classmethod
    def setUpClass(cls):
        cls.crash = crash("kdump", "x86_64-5.10", 512, "no5lvl")

    def assert_symbols(self, *source):
        """A vmlinux has other letters for per-cpu variables, and ksym leaves out the strings of its exports."""
        got, wanted = ({symbol._replace(type=None) for symbol in symbols
                        if symbol.module not in dump_lab.GENERATED and not symbol.name.startswith("__kstrtab")}
                       for symbols in (self.listed(*source), self.crash.symbols))
        # scripts/kallsyms.c lists neither its own tables nor absolute symbols.
        unlisted = re.compile(r"kallsyms_\w+|" + "|".join(
            line.split()[2] for line in harness.shell("nm", self.crash.capture.vmlinux).splitlines() if " A " in line))
        self.assertEqual([symbol for symbol in got - wanted if not unlisted.fullmatch(symbol.name)][:5], [])
        self.assertEqual(list(wanted - got)[:5], [])

    def test_filtered(self):
        self.assert_log(self.crash.converted("-l -d 31"))

    def test_alone_it_asks_for_the_vmlinux(self):
        done = self.ksym("lookup", "--vmcore", self.crash.elf, hex(self.crash.address("vfs_write")), status=(1, 2))
        self.assertNotIn("vfs_write", done.stdout)
        self.assertRegex(done.stdout + done.stderr, "vmlinux|-dbg")


class FromQemu:
    def test_flattened(self):
        self.assert_whole("--vmcore", self.crash.dir / "qemu.flat", *self.files)


class X86FromQemu(OopsInModule, FromQemu, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = crash("qemu", "x86_64-6.12", 1024)

    def test_without_the_note_that_the_guest_gave_to_qemu(self):
        dump = self.tmp / "bare"
        harness.shell("cp", "--sparse=always", "--no-preserve=mode", self.crash.elf, dump)
        with open(dump, "r+b") as file:
            file.seek(file.read(1 << 16).index(b"VMCOREINFO\0"))
            file.write(b"NOTHINGNEW")
        self.assert_whole("--vmcore", dump)

    def cost(self, *arguments):
        """How many bytes a run reads, and its peak memory, which includes the pages that it has mapped and touched."""
        report = self.tmp / "cost"
        script = '/usr/bin/time -qf "peak: %M" -o "$0" "$@"; status=$?; cat /proc/$$/io >>"$0"; exit $status'
        self.ksym(*arguments, "--no-cache", under=("sh", "-c", script, report), status=(0, 1))
        fields = dict(line.split(": ") for line in report.read_text().splitlines())
        return int(fields["rchar"]), int(fields["peak"]) << 10

    def test_ten_times_the_memory_costs_no_more(self):
        large = crash("qemu", "x86_64-6.12", 10240)
        self.assertGreater(large.elf.stat().st_size, 10 << 30)
        forms = {"ELF": lambda each: each.elf, "compressed": lambda each: each.converted("-R"),
                 "flattened": lambda each: each.dir / "qemu.flat"}
        for form, path in forms.items():
            for command in ["symbols"], ["decode"], ["triage"], ["snapshot", "-o", "-"]:
                with self.subTest(form, command=command):
                    (read, peak), (more_read, larger_peak) = (self.cost(*command, "--vmcore", path(each))
                                                              for each in (self.crash, large))
                    self.assertLess(max(peak, larger_peak), 128 << 20)
                    self.assertLess(more_read + larger_peak, read + peak + (16 << 20))
        self.crash = large
        for path in forms.values():
            self.assert_whole("--vmcore", path(large))


class Arm64(OopsInModule, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = crash("kdump", "arm64-6.12")


class Arm64FromQemu(AnyDump, FromQemu, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = crash("qemu", "arm64-6.12")


class S390x(LacksVariables, AnyDump, FromQemu, dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = crash("qemu", "s390x-6.1")


def load_tests(loader, tests, _):
    """Adds those of the kernels in $KSYM_DUMP_KERNELS."""
    for kernel in os.environ.get("KSYM_DUMP_KERNELS", "").split():
        has_variables = any(symbol.name == "init_task" for symbol in harness.capture(kernel).symbols)

        class Other(*([] if has_variables else [LacksVariables]), AnyDump, FromQemu, dump_lab.TestCase):
            KERNEL = kernel

            @classmethod
            def setUpClass(cls):
                cls.crash = crash("qemu", cls.KERNEL, 1024 if cls.KERNEL.startswith("ppc") else 512)

        Other.__qualname__ = kernel
        tests.addTests(loader.loadTestsFromTestCase(Other))
    return tests
