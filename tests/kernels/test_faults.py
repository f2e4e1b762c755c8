"""triage, on what real kernels print when the module tests/lab/guest/lab-faults goes wrong in known ways."""
import re
import tempfile
from pathlib import Path

import harness
from kernels import fault_lab, fault_score
from kernels.fault_labels import FAULTS, IN_CORE


class Scoring(harness.TestCase):
    def test_verdicts(self):
        truth = fault_score.Truth(FAULTS["igrab"], {0x80}, 0, ["i_lock"])
        right = dict(address="0x80", access="write", pointer="inode", pointer_value="0x0", struct="inode",
                     member="i_lock")
        helper = dict(pointer="lock", pointer_value="0x80", struct="qspinlock", member="val")
        for verdict, changes in {
            "right": [{}, {"pointer": "dev->inode"}],
            "missed": [{"pointer": None}, {"struct": None}, {"member": None}, {"member": "i_lock.rlock"}, helper],
            "wrong": [{"address": "0x88"}, {"access": "execute"}, {"pointer": "dev"}, {"pointer_value": "0x80"},
                      {"struct": "file"}, {"member": "i_count"}, {"pointer": None, "member": "i_locked"},
                      helper | {"pointer_value": "0x88"}],
        }.items():
            for change in changes:
                self.assertEqual(fault_score.verdict(truth, right | change), verdict, change)


class Boot:
    """The tests of one kernel, which boots once."""

    KERNEL = None

    @classmethod
    def setUpClass(cls):
        cls.capture = harness.capture(cls.KERNEL)
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="ksym-faults-")))
        cls.debug_files = "--root", cls.capture.debug_root, "--modules", cls.folder
        fault_lab.build(cls.capture, cls.folder)
        fault_lab.boot(cls.capture, cls.folder)

    def triage(self, log, *options):
        return self.json_lines("triage", *options, self.folder / log, status=1, timeout=600)

    def score(self, *options):
        truths = fault_score.establish(FAULTS, (self.folder / "faults.log").read_text(), self.folder / "lab-faults.ko")
        return fault_score.score(truths, self.triage("faults.log", "--all", *options))

    def test_faults_with_debug_files(self):
        score = self.score(*self.debug_files)
        self.assertFalse(score["wrong"], "\n".join(["", *score["wrong"]]))
        self.assertGreaterEqual(len(score["right"]), 0.95 * len(FAULTS), "\n".join(["", *score["missed"]]))

    def test_no_fault_is_wrong_without_debug_files(self):
        score = self.score("--root", self.capture.image_root)
        self.assertFalse(score["wrong"], "\n".join(["", *score["wrong"]]))

    def score_edited(self, edit):
        log = (self.folder / "faults.log").read_text()
        (self.folder / "edited.log").write_text(edit(log))
        truths = fault_score.establish(FAULTS, log, self.folder / "lab-faults.ko")
        return fault_score.score(truths, self.triage("edited.log", "--all", *self.debug_files))

    def test_the_file_stands_in_for_the_code_line(self):
        score = self.score_edited(lambda log: re.sub(r".*Code: .*\n", "", log))
        self.assertFalse(score["wrong"], "\n".join(["", *score["wrong"]]))
        self.assertGreaterEqual(len(score["right"]), 0.9 * len(FAULTS), "\n".join(["", *score["missed"]]))

    def test_no_pointer_is_named_if_the_registers_do_not_lead_to_the_address(self):
        register = r"\b(R[A-D]X: |R[SD]I: |RBP: |R\d\d: |x\d+ ?: )([0-9a-f]{16})"
        log = re.sub(register, lambda found: f"{found[1]}{int(found[2], 16) ^ 0x100000:016x}",
                     (self.folder / "faults.log").read_text())
        (self.folder / "edited.log").write_text(log)
        entries = self.triage("edited.log", "--all", *self.debug_files)
        self.assertGreaterEqual(len(entries), len(FAULTS))
        self.assertEqual([entry["comm"] for entry in entries if entry["fault"]["pointer"]], [])

    def test_a_file_that_the_log_contradicts_names_nothing(self):
        log = (self.folder / "faults.log").read_text()
        (self.folder / "edited.log").write_text(re.sub(r"(/0x[0-9a-f]+)( \[lab_faults)", r"\g<1>0\2", log))
        entries = self.triage("edited.log", "--all", "--force", *self.debug_files)
        pointers = {entry["comm"]: entry["fault"]["pointer"] for entry in entries}
        self.assertEqual({pointers[name] for name in FAULTS if name not in IN_CORE}, {None})

    def test_a_file_with_other_instructions_names_nothing(self):
        """As after a rebuild in which `chain` loads the member next to q->tx."""
        log = (self.folder / "faults.log").read_text()
        load = re.compile(r"Code: .* ([0-9a-f]+) [<(]").search(log, log.index("Comm: chain "))
        other = f"{int(load[1], 16) ^ (0x8 if len(load[1]) == 2 else 0x400):0{len(load[1])}x}"
        (self.folder / "edited.log").write_text(log[:load.start(1)] + other + log[load.end(1):])
        done = self.ksym("triage", *self.debug_files, self.folder / "edited.log", status=1, timeout=600)
        self.assertIn("the code of lab_tx_tail is not that of the 'Code:' line", done.stderr)
        self.assertNotIn("q->tx", done.stdout)

    def test_the_kernels_patches_refute_no_file(self):
        done = self.ksym("triage", *self.debug_files, self.folder / "console.log", status=1, timeout=600)
        self.assertNotIn("another build", done.stderr)

    def test_two_indexes_are_not_taken_for_one(self):
        (function,) = self.json_lines("annotate", "--data-type", *self.debug_files, "uart_set_gain")
        self.assertEqual([item["memory"][0]["member"] for item in function["instructions"]
                          if item.get("memory") and item["memory"][0]["type"] == "struct uart_line"],
                         ["channels[].gain[]"])

    def test_a_member_of_an_error_is_not_called_null(self):
        """Without the module, only down_read()'s own pointer is known, which is ERR_PTR(-ENODEV) + 0xc0."""
        entries = self.triage("faults.log", "--all", "--root", self.capture.debug_root)
        (fault,) = (entry["fault"] for entry in entries if entry["comm"] == "down_read")
        self.assertEqual((fault["pointer"], fault["meaning"]), ("sem", None))

    def test_a_wild_jump_has_its_caller_in_its_signature(self):
        (entry,) = (entry for entry in self.triage("faults.log", "--root", self.root()) if entry["comm"] == "call_wild")
        self.assertRegex(entry["signature"], "^page-fault:(lab_finish|run_call_wild)")

    def test_btf_names_what_the_arguments_lead_to(self):
        stripped = self.root()
        harness.shell("objcopy", "--strip-debug", self.folder / "lab-faults.ko", stripped / "lab-faults.ko")
        score = self.score("--root", self.capture.image_root, "--modules", stripped)
        self.assertFalse(score["wrong"], "\n".join(["", *score["wrong"]]))
        self.assertLessEqual({"ihold", "d_path", "vfs_llseek"}, {line.split(":")[0] for line in score["right"]})

    def test_what_the_pointers_mean(self):
        faults = {entry["comm"]: entry["fault"] for entry in self.triage("faults.log", "--all", *self.debug_files)}
        for name, expected in {
            "chain": ("NULL", None, None),
            "across_a_call": ("NULL", None, "q->tx"),
            "returned_error": ("ERR_PTR(-EINVAL)", None, "lab_create_ring()"),
            "freed": ("POISON_FREE", None, None),
            "list_poison": ("LIST_POISON1", "node", None),
            "container": ("NULL", "reset_work", None),
            "overwritten": (None, None, None),
        }.items():
            self.assertEqual(tuple(map(faults[name].get, ("meaning", "container_of", "origin"))), expected, name)
        self.assertRegex(faults["freed"]["address"], "^0x(6b){7}[0-9a-f]{2}$")
        self.assertIn({"name": "position", "function": "lab_admin_rewind", "value": "0x1"},
                      faults["chain_end"]["variables"])

    def test_each_fault_is_an_entry_of_its_own(self):
        log, entries = (self.folder / "console.log").read_text(), self.triage("console.log", *self.debug_files)
        for name in FAULTS:
            with self.subTest(name):
                (entry,) = (entry for entry in entries if entry["comm"] == name)
                self.assertIn(entry["kind"], ("null-dereference", "page-fault", "general-protection"))
                self.assertEqual(entry["count"], 1)
                self.assertIn(f"PID: {entry['pid']} Comm: {name} ", log)

    def test_half_of_the_faults_are_in_the_kernel(self):
        """Not all of IN_CORE need be: arm64 inlines a spin lock into the driver."""
        log = (self.folder / "faults.log").read_text()
        places = dict(re.findall(r"Comm: (\S+) (?s:.*?)(?:RIP: 0010:|pc : )(.*)", log[log.index("Comm: chain "):]))
        self.assertGreaterEqual(sum("[lab_faults]" not in places[name] for name in IN_CORE), len(FAULTS) / 2)

    def test_other_reports(self):
        log = (self.folder / "console.log").read_text()
        for options in self.debug_files, ("--root", self.root()):
            entries = self.triage("console.log", *options)
            for name, report in fault_lab.reports_of(self.capture).items():
                with self.subTest(name, options=options):
                    (entry,) = (entry for entry in entries if entry["comm"] == name or entry["kind"] == name)
                    self.assertEqual((entry["kind"], entry["count"]), (report.kind, report.count))
                    self.assertIn(report.words, entry["title"])
                    if report.function:
                        self.assertIn(f"in {report.function} [lab_faults]", entry["title"])
                        self.assertRegex(log, rf"PID: {entry['pid']} Comm: {name} |task {name}:{entry['pid']} blocked")

    def test_nothing_else_is_reported(self):
        """But a busy host can stall any task, and on arm64 a BUG() makes the idle task warn."""
        expected = {*FAULTS, *fault_lab.reports_of(self.capture), "swapper/0"}
        self.assertEqual([entry["title"] for entry in self.triage("console.log", *self.debug_files)
                          if entry["comm"] not in expected and entry["kind"] not in ("panic", "soft-lockup")], [])


class X86(Boot, harness.TestCase):
    KERNEL = "x86_64-6.12"


class Arm64(Boot, harness.TestCase):
    KERNEL = "arm64-6.12"


class OldestX86(Boot, harness.TestCase):
    KERNEL = "x86_64-5.10"


class NewestX86(Boot, harness.TestCase):
    KERNEL = "x86_64-7.3"
