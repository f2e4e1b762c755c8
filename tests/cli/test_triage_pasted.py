"""`ksym triage` on real logs as they reach people: prefixed, wrapped, cut or mixed."""
import re
import textwrap

from cli.test_triage import TestCase, registers, symbols
from reporting import lab_log, lab_logs, part

TIME = r"(?m)^\[[ \d.]+\] "


class Pasted(TestCase):
    maxDiff = None

    def essence(self, log):
        return [(entry["title"], entry["signature"], entry["pid"], entry["fault"], entry["taints"], registers(entry),
                 symbols(entry)) for entry in self.entries(log)]

    def test_prefixes(self):
        log = lab_log("arm64")
        wanted = self.essence(log)
        for prefix in ("[  +0,000012] ", "[    5,966391] ", "10:00:00.123 ", "2027-01-02 10:00:00 ", "# ", " * ",
                       "// ", "01-02 10:00:00.123     0     0 W         : ", "Jan  2 10:00:00 10.0.0.5 "):
            self.assertEqual(self.essence(re.sub(TIME, prefix, log)), wanted, prefix)

    def test_what_hides_a_report_is_named(self):
        warning = re.sub(TIME, "vm1 | ", part(lab_log("arm64"), "WARNING:"))
        done = self.ksym("triage", "--root", self.root(), stdin=warning, status=2)
        self.assertIn("has an unknown prefix", done.stderr)
        done = self.ksym("triage", "--root", self.root(), stdin="\nCall Trace:\n f+0x1/0x20\n")
        self.assertIn("the stack at line 2 of the input has no header", done.stderr)

    def test_wrapped_by_mail(self):
        for name in lab_logs():
            for width in 72, 78:
                lines = (piece for line in lab_log(name).splitlines()
                         for piece in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False))
                with self.subTest(name=name, width=width):
                    self.assertEqual(self.essence("".join(f"> {line}\n" for line in lines)),
                                     self.essence(lab_log(name)))

    def test_a_cut_address_is_unknown(self):
        arm64 = "Unable to handle kernel paging request at virtual address {}\npstate: 0\npc : f+0x1/0x20\n"
        x86 = "general protection fault, probably for non-canonical address {}\n"
        for log, kind in ((arm64.format("0000000"), "page-fault"), (arm64.format("00000000"), "page-fault"),
                          (x86.format("0xdead0000000000f>"), "general-protection"),
                          (x86.format("0xdead00000"), "general-protection")):
            entry = self.entry(log)
            self.assertEqual((entry["kind"], entry["fault"]["address"]), (kind, None), log)

    def test_a_fault_in_the_middle_of_another_oops(self):
        header = "Unable to handle kernel NULL pointer dereference at virtual address {:016x}\n"
        oops = "Internal error: Oops: 0000000096000004 [#{0}] SMP\nCPU: {0} PID: {0} Comm: sh Not tainted 6.12.0 #1\n"
        rest = "pc : {0}+0x4/0x20\nCall trace:\n {0}+0x4/0x20\n---[ end trace 0000000000000000 ]---\n"
        log = (header.format(8) + oops.format(1) + header.format(16) + rest.format("first") + oops.format(2) +
               rest.format("second"))
        self.assertEqual([(int(entry["fault"]["address"], 16), entry["pid"], symbols(entry))
                          for entry in self.entries(log)], [(8, 1, []), (16, 2, ["second"])])
