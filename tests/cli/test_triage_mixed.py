"""`ksym triage` on real reports whose lines are mixed, doubled, reversed or cut off."""
import itertools

from cli.test_triage import TestCase, symbols
from reporting import lab_log, messages, part, task, trace

END = "---[ end trace 0000000000000000 ]---\n"
NULL = "BUG: kernel NULL pointer dereference, address: "


def oops(address, pid, function, writes=False):
    return (f"{NULL}{address:016x}\n#PF: supervisor {'write' if writes else 'read'} access in kernel mode\n"
            f"Oops: 000{2 * writes} [#1] SMP\n{task(pid)}RIP: 0010:{function}+0x{pid}/0x80\n"
            f"RAX: {pid:016x} RBX: {pid:016x}\n{trace(function + '_caller', function + '_thread')}{END}")


def mix(first, second, start, run=1):
    """`second` begins after `start` lines of `first`, and then they take turns of `run` lines."""
    first, second = first.splitlines(True), second.splitlines(True)
    lines = first[:start]
    for i in range(0, len(first) + len(second), run):
        lines += second[i:i + run] + first[start + i:start + i + run]
    return "".join(lines)


def facts(entry):
    """Pairs of a name and a value: all that the entry claims."""
    found = {("pid", entry["pid"]), ("address", entry["fault"]["address"]), ("access", entry["fault"]["access"]),
             *enumerate(symbols(entry)), *((each["name"], each["value"]) for each in entry["registers"])}
    return {(name, value) for name, value in found if value is not None}


class Mixed(TestCase):
    def test_the_first_keeps_its_start_and_the_second_its_header(self):
        log = mix(oops(0x18, 7, "f"), oops(0x48, 8, "g", writes=True), 7)
        self.assertEqual([(entry["fault"]["address"], entry["fault"]["access"], entry["pid"], symbols(entry),
                           entry["mixed"]) for entry in self.entries(log)],
                         [("0x18", "read", 7, ["f"], True), ("0x48", None, None, [], True)])
        self.assertEqual(self.text(log).count("Reports were mixed here."), 2)

    def borrows_nothing(self, first, second, starts):
        truths = [facts(self.entry(log)) for log in (first, second)]
        for start, run in itertools.product(starts, (1, 4)):
            with self.subTest(start=start, run=run):
                for entry in self.entries(mix(first, second, start, run), "--all"):
                    self.assertTrue(any(facts(entry) <= truth for truth in truths), facts(entry))
                    self.assertTrue(entry["mixed"] or facts(entry) in truths, facts(entry))

    def test_wherever_the_second_begins(self):
        for address in 0x18, 0x48:
            self.borrows_nothing(oops(0x18, 7, "f"), oops(address, 8, "g", writes=True), range(2, 9))

    def test_real_oopses(self):
        log = "\n".join(messages(lab_log("x86_64-5.10"))) + "\n"
        self.borrows_nothing(part(log, NULL + "0000000000000018"), part(log, "kernel BUG at"), range(1, 24, 3))

    def test_the_registers_after_an_oops_are_not_the_next_reports(self):
        again = "RIP: 0010:f+0x7/0x80\nRAX: 0000000000000007\n"
        for later in oops(0x48, 8, "g"), "UBSAN: shift-out-of-bounds in x.c:1:2\n" + task(8) + trace("g"):
            header, _, rest = later.partition(task(8))
            entry = self.entries(oops(0x18, 7, "f") + header + again + task(8) + rest, "--all")[1]
            self.assertEqual((symbols(entry), entry["registers"], entry["mixed"]), ([], [], True))

    def test_a_protection_fault_is_not_the_oops_of_a_page_fault(self):
        log = f"{NULL}0000000000000018\ngeneral protection fault: 0000 [#1] SMP\n" + task(8) + trace("g")
        self.assertEqual([(entry["kind"], entry["pid"]) for entry in self.entries(log)],
                         [("null-dereference", None), ("general-protection", 8)])

    def test_a_report_that_was_only_cut_short_spoils_nothing(self):
        for size in range(2, 10):
            log = "".join(oops(0x18, 7, "f").splitlines(True)[:size]) + oops(0x48, 8, "g")
            last = self.entries(log, "--all")[-1]
            self.assertEqual((last["pid"], symbols(last)), (8, ["g", "g_caller", "g_thread"]))

    def test_no_clean_log_is_called_mixed(self):
        for name in "x86_64-5.10", "x86_64-7.3", "arm64", "s390x":
            for log in lab_log(name), "\n".join(messages(lab_log(name))):
                self.assertEqual([entry["title"] for entry in self.entries(log, "--all") if entry["mixed"]], [])


class Damaged(TestCase):
    def test_every_line_twice(self):
        def essence(lines):
            return [(entry["title"], entry["count"], facts(entry)) for entry in self.entries("\n".join(lines))]

        for lines in lab_log("x86_64-5.10").splitlines(), messages(lab_log("arm64")):
            self.assertEqual(essence(line for line in lines for _ in range(2)), essence(lines))

    def test_newest_first(self):
        for lines in messages(lab_log("x86_64-5.10")), messages(lab_log("arm64")), lab_log("riscv64").splitlines():
            (self.tmp / "log").write_text("\n".join(reversed(lines)))
            self.refuses("triage", self.tmp / "log", saying="newest line first")

    def test_from_the_oops_line_on(self):
        entry = self.entry(part(part(lab_log("x86_64-5.10"), NULL + "0000000000000018"), "Oops: "))
        self.assertEqual((entry["kind"], entry["fault"]["address"], symbols(entry)[0]),
                         ("null-dereference", "0x18", "mishap_null"))

    def test_without_any_header(self):
        for start, end in ("RIP: ", "RAX"), ("Call Trace:", "end trace"):
            done = self.ksym("triage", "--root", self.root(), stdin=part(oops(0x18, 7, "f"), start, end))
            self.assertEqual(done.stdout, "")
            self.assertIn("the stack at line 1 of the input has no header", done.stderr)
