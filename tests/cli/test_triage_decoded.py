"""`ksym triage` on logs that have been through a decoder, as most that are sent by mail have."""
import re

import decoding
import reporting
from cli.test_triage import TestCase, symbols
from reporting import lab_log, lab_logs

LAST_FRAME = r"(?m)([\w.]+)\+(0x[0-9a-f]+)/0x[0-9a-f]+((?: \[\w+\])?(?: \(P\))?) *\r?$"
LISTING = ("All code\n========\n   0:\t0f 0b\tud2\n\nCode starting with the faulting instruction\n" + "=" * 43 +
           "\n   0:\t0f 0b\tud2\n")


def as_by_the_script(log):
    """What scripts/decode_stacktrace.sh does to each line, with the offset for a line's number."""
    log = re.sub(LAST_FRAME, lambda m: f"{m[1]} (x.h:3 (discriminator 1) x.c:{int(m[2], 16)}){m[3]}", log)
    return re.sub(r"(?m)^.* Code: .*\n", lambda m: m[0] + LISTING, re.sub(r"\[<\w+>\] ", "", log))


def as_by_syzbot(log):
    return re.sub(r"(?m)^(.*?)([\w.]+\+0x[0-9a-f]+/0x[0-9a-f]+)(.*)\n",
                  r"\1inner x.h:3 [inline]\3\n\1\2 x.c:12\3\n", log)


class Decoded(TestCase):
    def essence(self, log):
        return [(entry["title"], entry["signature"], entry["count"], entry["pid"], entry["fault"]["address"],
                 entry["message"], entry["registers"], symbols(entry)) for entry in self.entries(log)]

    def test_real_logs_give_the_same_entries(self):
        self.maxDiff = None
        for name in lab_logs():
            expected = self.essence(lab_log(name))
            for decode in as_by_the_script, as_by_syzbot:
                with self.subTest(name=name, decode=decode.__name__):
                    self.assertEqual(self.essence(decode(lab_log(name))), expected)

    def test_a_listing_does_not_hide_the_code(self):
        log = ("BUG: kernel NULL pointer dereference, address: 0000000000000018\nOops: 0002 [#1] SMP\n"
               "RIP: 0010:f+0x1/0x20\nCode: 90 <89> 48 18\nRAX: 0000000000000000\n")
        decoded = self.ksym("decode", "--root", self.root(), stdin=log).stdout
        for text in log.replace("RAX", LISTING + "RAX"), decoded:
            self.assertIn("It wrote 4 bytes at 0x18", self.text(text))

    def test_the_script(self):
        (frame,) = self.entry(reporting.PUBLIC["robot"])["frames"]
        self.assertEqual((frame["symbol"], frame["offset"], frame["return_address"], frame["log_position"]),
                         ("__list_del_entry_valid", None, False, "lib/list_debug.c:59 (discriminator 3)"))
        self.assertIn("Stack      __list_del_entry_valid lib/list_debug.c:59", self.text(reporting.PUBLIC["robot"]))

    def test_a_module_without_its_brackets(self):
        # As the script of Linux 6.12 wrote it.
        entry = self.entry("BUG: kernel NULL pointer dereference, address: 0000000000000018\n"
                           "RIP: 0010:lab_tx_tail (in-driver.c:12) lab_faults\nCall Trace:\n"
                           "scenario_thread (main.c:65) lab_faults\nkthread (kernel/kthread.c:389) \n")
        self.assertEqual([frame["module"] for frame in entry["frames"]], ["lab_faults", "lab_faults", None])

    def test_a_stall_is_where_the_interrupt_came(self):
        log = ("rcu: INFO: rcu_sched self-detected stall on CPU\nrcu: \t0-....: (9 ticks this GP)\n" +
               reporting.task() + reporting.trace("rcu_dump_cpu_stacks", "el1h_64_irq", "culprit", "caller"))
        self.assertEqual(symbols(self.entry(as_by_the_script(log))), ["culprit", "caller"])

    def test_two_lines_of_one_function_are_two_entries(self):
        log = reporting.PUBLIC["robot"]
        entries = self.entries(log + log.replace("discriminator 3", "discriminator 4") + log)
        self.assertEqual([entry["count"] for entry in entries], [2, 1])

    def test_syzbot(self):
        log = reporting.PUBLIC["syzbot"]
        for text in log, log.replace("lruvec mm/vmscan.c:5049 [inline],", "lruvec\nmm/vmscan.c:5049 [inline],"):
            entry = self.entry(text)
            self.assertEqual((entry["title"], entry["count"], entry["pid"], entry["frames"][0]["log_position"]),
                             ("WARNING in shrink_lruvec", 1, 391, "mm/vmscan.c:5818"))


class WithFiles(decoding.TestCase):
    def triage(self, log):
        (entry,) = self.json_lines("triage", "--root", self.build.root, stdin=log, status=1)
        return entry

    def kasan(self):
        return f"{decoding.BANNER}BUG: KASAN: use-after-free in {self.frame}\nCall Trace:\n {self.frame}\n"

    def test_what_decode_wrote(self):
        decoded = self.ksym("decode", "--root", self.build.root, stdin=self.kasan()).stdout
        self.assertIn("[inline]", decoded)
        self.assertEqual([frame["frames"] for frame in self.triage(decoded)["frames"]],
                         [frame["frames"] for frame in self.triage(self.kasan())["frames"]])

    def test_a_frame_without_its_offset_is_not_looked_up(self):
        log = as_by_the_script(self.kasan()) + f" ? {self.frame}\n"
        self.assertEqual([frame["frames"] for frame in self.triage(log)["frames"]], [[]])
