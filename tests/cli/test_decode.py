"""`ksym decode`: logs of a toy kernel whose source says what each frame must be, and the lab's real ones."""
import os
import pty
import random
import re
import signal
import subprocess

import decoding
import harness
import toy
from decoding import BANNER, OFFSET_LINE, SLIDE, header
from toy import PANIC_CALL, RELEASE, frames_in, frames_of


class Decoding(decoding.TestCase):
    def assert_marks(self, cases, before=BANNER, after=""):
        """Each case is some lines, and the mark of each frame in them."""
        log, wanted = before, []
        for text, *marks in cases:
            log += text.format(f=self.frame, a=f"{self.address:016x}") + "\n--\n"
            wanted += [(text, frames_of(mark)) for mark in marks]
        found = self.frames(log + after)
        self.assertEqual([(text, frames_in(frame)) for (text, _), frame in zip(wanted, found)], wanted)
        self.assertEqual(len(found), len(wanted))


class Forms(Decoding):
    def test_exact_pcs(self):
        self.assert_marks((text, 4) for text in (
            "RIP: 0010:{f}", "RIP: 0010:[<{a}>]  [<{a}>] {f}", "RIP  [<{a}>] {f}", "IP: [<{a}>] {f}", "EIP: {f}",
            "EIP is at {f}", "EIP: [<{a}>] {f} SS:ESP 0068:f5", "pc : {f}", " {f} (P)", "epc : {f}", "PC is at {f}",
            "NIP [{a}] {f}", "--- interrupt: 700 at {f}", "Krnl PSW : 0704c00180000000 {a} ({f})",
            "Last Breaking-Event-Address:\n [<{a}>] {f}", "WARNING: CPU: 0 PID: 1 at kernel/main.c:9 {f}",
            "WARNING: kernel/main.c:9 at {f}, CPU#0: sh/1", "NMI backtrace for cpu 1 skipped: idling at {f}",
            "unchecked MSR access error: RDMSR from 0x3f1 at rIP: 0x{a} ({f})", " __irq_svc from {f}",
            "mce: [Hardware Error]: RIP 10:<{a}> {{{f}}}", "BUG: KFENCE: use-after-free read in {f}",
            "RIP: e030:{f}", "  ERA: {a} {f}", "epc   : 8012345c {f}", "faulting IP is at {f}",
            "kernel BUG at {f} [verbose debug info unavailable]", "CFI failure at {f} (no target information)",
            "UBSAN: shift out of bounds at {f}", "watchdog: CPU 1 self-detected hard LOCKUP @ {f}",
            "Bad FPU state detected at {f}, reinitializing FPU registers.", "ftrace failed to modify \n[<{a}>] {f}",
            "Missing ENDBR: {f}", "kvm [1]: nVHE hyp panic at: [<{a}>] {f}!", "   VPE0.EPC : 8012345c {f}",
            "Jump label code mismatch at {f} [{a}]", "MCE: CPU0: NIP: [{a}] {f}", "rcu: #011RIP:#0110010:{f}",
            "jump_label: Fatal kernel bug, unexpected op at {f} [{a}]", "UV:    3   1234 cat      {f}",
            "  cat-7  [001] ..... 36.751576: probe: ({f}) size=3",
            "kvm generated an invalid instruction at {f}!"))

    def test_return_addresses(self):
        self.assert_marks((text, 2) for text in (
            " {f}", " ? {f}", " [<{a}>] {f}", " [<{a}>] ? {f}", "lr : {f}", " ra : {f}", "LR is at {f}", "LR [{a}] {f}",
            "[<c010a01c>] (panic) from [<{a}>] ({f})", " panic from {f}", "[c00000000d5a7a60] [{a}] {f} (unreliable)",
            "([<{a}>] {f})", "[<0>] {f}", "BUG: KASAN: use-after-free in {f}", " #0: (&lock){{+.+.}}, at: {f}",
            " {f} (T)", "BUG: KFENCE: invalid free in {f}", "--- interrupt: 700\n[c00000000d5a7a60] [{a}] {f}",
            "WARNING: suspicious RCU usage\n {f}"))

    def test_raw_addresses(self):
        self.assert_marks([(" [<{a}>]", 2), (" 0x{a}", 2), (" ? 0x{a}", 2), ("RIP: 0010:0x{a}", 4), ("pc : 0x{a}", 4),
                           ("RIP: 0010:[<{a}>]  [<{a}>]", 4),
                           (f"Function entered at [<{self.vmlinux.address(7) + SLIDE:x}>] from [<{{a}}>]", 7, 2),
                           (" panic from 0x{a}", 2), ("efi: read from 0x{a}",),
                           ("[c00000000d5a7a60] [{a}] 0x{a}", 2), ("RSI: {a} RDI: {a}",), ("[mem 0x{a}-0x{a}]",),
                           ("Code: Unable to access opcode bytes at 0x{a}.",), ("RIP: 0033:0x47b7a0",),
                           ("RIP: e033:0x47b7a0",), (" => 0x{a}", 2), ("epc: {a} ra : {a} sp : ffffffe000123450", 4, 2),
                           ("PANIC: early exception 0x0e IP 10:{a} error 0 cr2 0x20", 4)],
                          after=OFFSET_LINE)

    def test_the_pc_at_the_head_of_a_trace_stays_exact(self):
        self.assert_marks([("pc : {f}\nCall trace:\n {f}\n {f}", 4, 4, 2), ("RIP: 0010:{f}\n ? {f}", 4, 4)])

    def test_the_frame_after_an_exception_entry_is_exact(self):
        entry = " asm_sysvec_apic_timer_interrupt+0x1a/0x20\n"
        found = self.frames(f"{BANNER}{entry} {self.frame}\n {self.frame}\n")
        self.assertEqual(list(map(frames_in, found[1:])), [frames_of(4), frames_of(2)])
        found = self.frames(f"{BANNER}{entry}RIP: 0010:{self.vmlinux.frame(7)}\n {self.frame}\n")
        self.assertEqual(frames_in(found[2]), frames_of(2))

    def test_labels_that_mail_has_wrapped(self):
        self.assert_marks((text, 4) for text in (
            "> Jan 02 08:26:36 host kernel: RIP:\n> 0010:{f}", "[ 1.0] pc :\r\n{f}",
            "[ 1.0] WARNING: CPU: 0 PID: 1 at kernel/main.c:9\n{f}", "WARNING: CPU: 0 PID: 1 at\nkernel/main.c:9 {f}"))

    def test_modules_that_mail_has_wrapped(self):
        frame, build_id = self.module.frame(18, 1), self.module.build_id
        log = f"{BANNER}> {frame}\n> [toy]\n {frame}\r\n[toy {build_id}]\r\n {frame} [toy\n{build_id}]\n"
        self.assertEqual(list(map(frames_in, self.frames(log))), [frames_of(18)] * 3)
        once = self.decode(log).stdout
        done = self.decode(once)
        self.assertEqual((done.stdout, done.stderr), (once, ""))

    def test_headers_that_mail_has_wrapped(self):
        for wrapped in "\n> 5.10.0-other #1", " 5.10.0-other\n> #1":
            done = self.decode(f"> CPU: 0 PID: 1 Comm: sh Not tainted{wrapped}\n> {self.frame}\n")
            self.assertIn("no debug information for Linux 5.10.0-other", done.stderr)

    def test_bpftrace(self):
        line = f"    start_kernel+{self.vmlinux.spot(4).offset}"
        in_module = f"    toy_read+{self.module.spot(16).offset}"
        found = self.frames(f"@[\n{line}\n{line}\n{in_module}\n]: 3\ntotal a+1\n")
        self.assertEqual(list(map(frames_in, found)), [frames_of(4), frames_of(2), frames_of(2, module=True)])

    def test_a_frame_that_was_cut_in_its_offset(self):
        cut = self.frame.partition("/")[0]
        for before, count in ("Call Trace:\n <TASK>\n", 0), ("Call trace:\n\n", 0), (f" {self.frame}\n", 1):
            self.assertEqual(len(self.frames(f"{BANNER}{before} {cut}\n start_kernel+0\n")), count)

        # bcc prints just that.
        for before in "", "Call Trace:\n </TASK>\n":
            self.assertEqual(list(map(frames_in, self.frames(f"{BANNER}{before} {cut}\n"))), [frames_of(4)])

    def test_a_frame_that_was_cut_in_its_module(self):
        log = f"{BANNER} {self.module.frame(18, 1)} [to\n"
        self.assertEqual([(frame["module"], frame["symbol"]) for frame in self.frames(log)], [(None, None)])
        self.assertEqual(self.decode(log).stderr, "")

    def test_a_rust_path_is_not_its_last_name(self):
        for path in "core::", "<dyn a::B + a::C as a::D<u8>>::", "a::{closure#0}::":
            done = self.decode(f"{BANNER} {path}{self.frame}\n")
            self.assertEqual(done.stdout, f"{BANNER} {path}{self.frame}\n")
            self.assertIn(f"such as {path}{self.frame} (no such symbol", done.stderr)

    def test_prefixes(self):
        prefixes = ("[  114.775274] ", "[Sat Jan  2 08:26:36 2027] ", "[ 1.0][  T123] ", "<4>[ 1.000000] ",
                    "4,12,345,-;", "Jan 02 08:26:36 host kernel: ", "2027-01-02T08:26:36,123456+00:00 ", "> > [ 1.0] ",
                    "\t", "\ufeff", "[Jan 2 08:26] ", "\x1b[32m[ 1.0] \x1b[0m\x1b[1m", "[\xa0\xa01.0]\xa0",
                    "kern  :warn  : [ 1.0] ")
        for line, wanted in (("RIP: 0010:{f}", frames_of(4)), ("{f}", frames_of(2)),
                             ("bystander+0x0/{s:#x}", PANIC_CALL)):
            text = line.format(f=self.frame, s=self.vmlinux.spot(7).size)
            found = self.frames(BANNER + "".join(f"{prefix}{text} \r\n{prefix}{self.vmlinux.frame(8, 1)}\n"
                                                 for prefix in prefixes))
            self.assertEqual(dict(zip(prefixes, map(frames_in, found[::2]))), dict.fromkeys(prefixes, wanted))

    def test_colours_inside_a_name(self):
        colours = "\x1b[1m" * 2000
        log = f"{BANNER} toy{colours}{self.module.frame(16, 1)[3:]} [t{colours}oy]\n"
        self.assertEqual(list(map(frames_in, self.frames(log))), [frames_of(16)])

    def test_a_carriage_return_as_syslog_writes_it(self):
        log = f"{BANNER}{header()}pc : {self.frame}\n".replace("\n", "#015\n")
        self.assertEqual(list(map(frames_in, self.frames(log))), [frames_of(4)])

    def test_modules(self):
        frame, last = self.module.frame(16), f"toy_last+{self.module.spot(19).offset + 1:#x}/0xf10"
        found = self.frames(f"{BANNER} {frame} [toy]\n {frame} [toy {self.module.build_id}] (P)\n {last} [toy]\n")
        self.assertEqual(list(map(frames_in, found)), [frames_of(mark, module=True) for mark in (2, 16, 19)])
        self.assertEqual([(frame["log_line"], frame["module"]) for frame in found],
                         [(2, "toy"), (3, "toy"), (4, "toy")])
        self.assertEqual(found[2]["size"], 0xf10)


class Output(Decoding):
    def test_the_form_of_syzbot(self):
        self.assertEqual(self.decode(f"[ 1.5]  {self.frame}\r\n([<12345678>] {self.frame})").stdout,
                         "[ 1.5]  outer_helper include/linux/toy.h:15 [inline]\r\n"
                         f"[ 1.5]  {self.frame} kernel/main.c:8\r\n"
                         "([<12345678>] outer_helper include/linux/toy.h:15 [inline])\n"
                         f"([<12345678>] {self.frame} kernel/main.c:8)")

    def test_lines_that_end_in_carriage_returns(self):
        log = f"RIP: 0010:{self.frame}\n {self.frame}\n" * 3000
        self.assertEqual(self.decode(log.replace("\n", "\r")).stdout, self.decode(log).stdout.replace("\n", "\r"))

    def test_colours_stay_where_they_were(self):
        self.assertEqual(self.decode(f"\x1b[33mRIP\x1b[0m: 0010:\x1b[1m{self.frame}\x1b[0m\n").stdout,
                         f"\x1b[33mRIP\x1b[0m: 0010:\x1b[1m{self.frame} kernel/main.c:9\x1b[0m\n")

    def test_what_is_decoded_is_left_alone(self):
        log = (f"{BANNER} {self.frame}\n {self.module.frame(16)} [toy]\n [<{self.address:x}>]\n"
               f" bystander+0x0/{self.vmlinux.spot(7).size:#x}\n {self.vmlinux.frame(9, 1)}\nCode: 90 <0f> 0b\n"
               f"{OFFSET_LINE}")
        once = self.decode(log).stdout
        self.assertEqual(self.decode(once).stdout, once)
        others = (f" {self.module.frame(16)} drivers/toy_main.c:7 [toy]\n"
                  f" [<{self.address:x}>] start_kernel (main.c:8)\nCode: 90 <0f> 0b\nAll code\n")
        self.assertEqual(self.decode(others).stdout, others)

    def test_source(self):
        self.assertIn(">     9 |         MARK(4);\n", self.decode(f"RIP: 0010:{self.frame}", "--source").stdout)

    def test_junk_passes_through(self):
        dice = random.Random(4)
        pieces = [b"+0x", b"/0x", b"[<", b">]", b"Code: ", b"\x1b[", b"\n", b"\0", b"ffffffff", b" [", b"RIP: ",
                  b"\xc2"]
        junk = b"".join(dice.choice(pieces) + dice.randbytes(dice.randrange(3)) for _ in range(200_000))
        junk += b"x" * 300_000 + self.frame.encode() + b"\n" * 100_000
        self.assertEqual(self.decode(junk).stdout, junk)

    def test_a_log_longer_than_the_lookahead(self):
        body = (f" {self.frame}\n" + "filler\n" * 999) * 150
        found = self.frames(BANNER + body + f" 0x{self.address:x}\n" + OFFSET_LINE)
        self.assertEqual([(frame["log_line"], frames_in(frame)) for frame in found],
                         [(2 + 1000 * i, frames_of(2)) for i in range(151)])

    def test_lines_are_printed_as_they_arrive(self):
        process = self.start(stdout=subprocess.PIPE)
        for text, wanted in (BANNER, b"#1\n"), (f"pc : {self.frame}\nlogin: ", b" kernel/main.c:9\n"):
            process.stdin.write(text.encode())
            self.read_until(process.stdout.fileno(), wanted)

    def test_ctrl_c_still_says_what_was_missing(self):
        process = self.start(stdout=subprocess.PIPE)
        process.stdin.write(b" f+0x1/0x2 [gone]\n")
        self.read_until(process.stdout.fileno(), b"\n")
        process.send_signal(signal.SIGINT)
        self.read_until(process.stderr.fileno(), b"no debug information for module gone")
        self.assertEqual(process.wait(), -signal.SIGINT)

    def test_a_terminal_gets_colours_and_no_other_codes(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.start(stdout=terminal).stdin.write(b"\x1bc\x1b[31mred\x1b]0;title\x07\n")
        os.close(terminal)
        self.assertEqual(self.read_until(screen, b"\n"), b"\\x1bc\x1b[31mred\\x1b]0;title\\x07\r\n")

    def test_bad_input_is_explained(self):
        self.refuses("decode", "/no/log", saying="/no/log: No such file")
        self.refuses("decode", self.tmp, saying="no pstore records")
        self.assertIn("has no stack frames", self.decode("hello\n").stderr)
        self.assertIn("UTF-16", self.decode(f" {self.frame}\n".encode("utf-16")).stderr.decode())
        done = self.ksym("decode", "-k", "/no/vmlinux", stdin=f" {self.frame}\n", status=2)
        self.assertEqual((done.stdout, "/no/vmlinux" in done.stderr), (f" {self.frame}\n", True))


class Credit(Decoding):
    def test_a_call_that_ends_its_function(self):
        size, next_size = self.vmlinux.spot(6).size, self.vmlinux.spot(7).size
        log = f" never_returns+{size:#x}/{size:#x}\n bystander+0x0/{next_size:#x}\n"
        self.assertEqual([(frame["symbol"], frame["offset"], frames_in(frame)) for frame in self.frames(log)],
                         [("never_returns", size, PANIC_CALL)] * 2)
        self.assertIn(f"/{next_size:#x} (really never_returns+{size:#x}/{size:#x}) kernel/main.c:",
                      self.decode(log).stdout)

    def test_a_first_byte_that_is_no_return_address(self):
        start, planted = (f"{spot.name}+0x0/{spot.size:#x}" for spot in map(self.vmlinux.spot, (7, 8)))
        found = self.frames(f"calling  {start} @ 1\n ? {start}\npc : {start}\n {planted}\n")
        self.assertEqual([frame["symbol"] for frame in found], ["bystander"] * 3 + ["ret_from_fork"])

    def test_namesakes_are_told_apart_by_size_and_module(self):
        log = f" {self.vmlinux.frame(10, 1)}\n {self.vmlinux.frame(13, 1)}\n {self.module.frame(18, 1)} [toy]\n"
        self.assertEqual(list(map(frames_in, self.frames(log))), [frames_of(10), frames_of(13), frames_of(18)])

    def test_what_stays_ambiguous_is_listed(self):
        log = f" {self.vmlinux.frame(9, 1)}\n"
        self.assertEqual(self.decode(log).stdout, log[:-1] + " (ambiguous: fs/one.c:5 or fs/two.c:6)\n")
        (frame,) = self.frames(log)
        self.assertEqual((frame["address"], frames_in(frame)), (None, []))
        self.assertEqual(list(map(frames_in, frame["candidates"])), [frames_of(9), frames_of(12)])

    def addressed(self, *marks):
        return "".join(f" [<{self.vmlinux.address(mark) + 1 + SLIDE:016x}>] {self.vmlinux.frame(mark, 1)}\n"
                       for mark in marks)

    def test_frames_with_addresses_give_the_offset(self):
        found = self.frames(f"{BANNER} [<{self.address:x}>]\n{self.addressed(12, 9, 5, 7)}")
        self.assertEqual(list(map(frames_in, found)), list(map(frames_of, (2, 12, 9, 5, 7))))

    def test_raw_addresses_need_the_offset(self):
        log = f"{BANNER} [<{self.vmlinux.address(4):x}>]\n"
        done = self.decode(log)
        self.assertEqual(done.stdout, log)
        self.assertIn("--kaslr-offset", done.stderr)
        named = f">] {self.frame} kernel/main.c:8 (unverified)\n"
        self.assertIn(named, self.decode(log, "--kaslr-offset", "0").stdout)
        # An i386 kernel says this even when it has moved.
        is_i386 = "80386" in harness.shell("readelf", "--file-header", self.vmlinux.path)
        self.assertEqual(named in self.decode(log + "Kernel Offset: disabled\n").stdout, not is_i386)


class Builds(Decoding):
    def setUp(self):
        super().setUp()
        self.rebuilt = toy.build("-DREBUILT")
        self.bystander = f" {self.vmlinux.frame(7, 1)}\n"

    def test_one_wrong_size_stops_all_lines(self):
        log = f"{BANNER}{self.bystander} {self.frame}\n {self.module.frame(18, 1)} [toy]\n"
        done = self.decode(log, root=self.rebuilt.root)
        self.assertEqual(done.stdout, log)
        self.assertEqual(done.stderr.count("\n"), 1)
        self.assertIn(f"{self.rebuilt.vmlinux.path} is from another build than the log: start_kernel has size "
                      f"{self.vmlinux.spot(4).size:#x} in the log and {self.rebuilt.vmlinux.spot(4).size:#x}",
                      done.stderr)
        self.assertIn("run 'ksym why start_kernel+0/", done.stderr)
        self.assertEqual({frame["reason_code"] for frame in self.frames(log, root=self.rebuilt.root)}, {"mismatch"})

    def test_a_rebuilt_module_costs_only_its_own_lines(self):
        log = f"{BANNER} {self.module.frame(18, 1)} [toy]\n {self.rebuilt.module.frame(1, 1)} [toy]\n{self.bystander}"
        self.assertEqual(list(map(frames_in, self.frames(log))), [[], [], frames_of(7)])
        self.assertIn("toy.ko is from another build", self.decode(log).stderr)

    def test_build_ids_decide(self):
        log = header(build_id=self.rebuilt.vmlinux.build_id) + self.bystander
        done = self.decode(log)
        self.assertEqual(done.stdout, log)
        self.assertIn(self.vmlinux.build_id, done.stderr)
        log = f"{BANNER} {self.module.frame(18, 1)} [toy {self.rebuilt.module.build_id}]\n"
        self.assertEqual(self.decode(log).stdout, log)
        log = header(build_id=self.vmlinux.build_id) + " start_kernel+0x1/0x999\n" + self.bystander
        self.assertEqual(list(map(frames_in, self.frames(log))), [[], frames_of(7)])

    def test_a_given_vmlinux_of_another_release_is_refused(self):
        log = f"{header('5.10.0-other')} [<{self.address:x}>]\n{OFFSET_LINE}"
        done = self.ksym("decode", "-k", self.vmlinux.path, stdin=log)
        self.assertEqual(done.stdout, log)
        self.assertIn(f"is for Linux {RELEASE}, not 5.10.0-other", done.stderr)
        self.assertIn("main.c:8", self.ksym("decode", "-k", self.vmlinux.path, "--release", RELEASE, stdin=log).stdout)

    def test_a_damaged_line_is_no_evidence(self):
        cut = self.vmlinux.frame(13, 16)[:-1]
        log = f"{BANNER} strt_kernel+0x1/0x20\n bpf_prog_0123456789abcdef_f+0x1/0x20\n {cut}\n{self.bystander}"
        self.assertEqual(frames_in(self.frames(log)[-1]), frames_of(7))

    def test_a_size_that_was_cut_is_no_evidence(self):
        ends = "", ">", "=", "[ 1.0]"
        for cut in (self.vmlinux.frame(13, offset)[:-1] + end for offset in (1, 16) for end in ends):
            self.assertEqual(frames_in(self.frames(f"{BANNER} {cut}\n{self.bystander}")[-1]), frames_of(7), cut)

    def test_a_note_header_is_no_build_id(self):
        garbled = "1400000003000000474e5500" + self.vmlinux.build_id[:16]
        log = f"{header(build_id=garbled)}{self.bystander} {self.module.frame(18, 1)} [toy {garbled}]\n"
        self.assertEqual(list(map(frames_in, self.frames(log))), [frames_of(7), frames_of(18)])

    def test_each_boot_has_its_own_files_and_offset(self):
        raw = f" [<{self.address:x}>]\n"
        elsewhere = f" [<{self.address + SLIDE:x}>]\nKernel Offset: {2 * SLIDE:#x} from 0xffffffff81000000\n"
        log = (f"{BANNER}{raw}{OFFSET_LINE}{BANNER}{elsewhere}{BANNER}{raw}"
               f"{BANNER} {self.rebuilt.vmlinux.frame(4)}\n{self.bystander}"
               f"Linux version 5.10.0-other (toy) #1\n{self.bystander}"
               f"WARNING: CPU: 0 PID: 1 at x.c:1 {self.frame}\n{header()}{self.bystander}")
        self.assertEqual(list(map(frames_in, self.frames(log))),
                         [frames_of(2), frames_of(2), [], [], [], [], frames_of(4), frames_of(7)])

    def test_a_missing_module_is_named_once(self):
        done = self.decode(f"{BANNER} f+0x1/0x2 [gone]\n g+0x1/0x2 [lost]\n f+0x1/0x2 [gone]\n")
        self.assertRegex(done.stderr,
                         r"\Aksym: no debug information for module gone; .*--modules; "
                         r"other modules without lines: lost\n\Z")


class Code(Decoding):
    def listing(self, log):
        return [" ".join(line.split()) for line in self.decode(log).stdout.splitlines() if " | " in line]

    def test_x86_finds_where_instructions_start(self):
        self.assertEqual(self.listing("Code: 69 74 03 90 90 90 <0f> 0b e8 00"), [
            "-0x5 | 74 03 je +0x0", "-0x3 | 90 nop (3 times)", "> +0x0 | 0f 0b ud2 <-- faulting instruction"])

    def test_a_line_that_mail_has_wrapped(self):
        whole = self.listing("Code: 74 03 90 <0f> 0b c3\n")
        for log in "Code: 74 03\n90 <0f>\n0b c3\n", "Code: 74 03 90 <0f> 0b\r\nc3\r\nadd a line\r\n":
            self.assertEqual(self.listing(log), whole)
        self.assertIn("> +0x0 | 0f 0b ud2 <-- user space stopped here",
                      self.listing("RIP: 0033:0x47b7a0\nCode: 90 <0f>\n0b c3\n"))

    def test_a_line_does_not_go_on_past_a_damaged_word(self):
        self.assertEqual(self.listing("Code: 90 <0f> 0b 48=\n 89 c3\n"), self.listing("Code: 90 <0f> 0b\n"))

    def test_each_architecture(self):
        for log, fault in (("EIP: f+0x1/0x2\nCode: 40 <8b> 00", r"8b 00 movl \(%eax\), %eax"),
                           ("RIP: 0023:0xf7f00000\nCode: 40 <8b> 00", r"8b 00 movl \(%eax\), %eax <-- user space"),
                           ("pstate: 6\nCode: ???????? d503201f (f9401000)", r"f9401000 ldr x0, \[x0, #0x20\]"),
                           ("pc : [<c0100000>] psr: 6\nCode: e1a00000 (e5901000)", r"e5901000 ldr r1, \[r0\]"),
                           (header("6.12.0-armmp") + "Code: bf00 (f8d0) 1004", r"f8d0 1004 ldr.w r1, \[r0, #4\]"),
                           ("Code: XXXXXXXX 60000000 <e8630000> 4e800020", r"e8630000 ld r?3, 0\(r?3\)"),
                           ("Instruction dump:\n[ 1.0] " + "60000000 " * 8 + "\n[ 1.0] " + "60000000 " * 7
                            + "<e8630000>",
                            r"e8630000 ld r?3, 0\(r?3\)")):
            (marked,) = (line for line in self.listing(log) if "<--" in line)
            self.assertRegex(marked, fault)

    def test_an_unknown_architecture_is_not_guessed(self):
        done = self.decode("Code: d503201f (f9401000)\n")
        self.assertNotIn(" | ", done.stdout)
        self.assertIn("does not show its architecture", done.stderr)


class RealLogs(harness.TestCase):
    def test_without_dwarf_every_byte_is_kept_and_one_line_says_what_is_missing(self):
        for name in harness.CAPTURES:
            with self.subTest(name):
                capture = harness.capture(name)
                log = (capture.dir / "console.log").read_bytes()
                done = self.ksym("decode", "--root", capture.root, stdin=log)
                added = (rb"(?m) \((really|ambiguous:) .*?\)|"
                         rb"^.{14} [ >]+[-+]0x\w+ \| .*\n|^.*\[inline\]\r\n")
                kept = re.sub(rb"(\]) (?:/build/lab/)?lab-mod.c:\d+", rb"\1", re.sub(added, b"", done.stdout))
                self.assertEqual(kept, log)
                self.assertRegex(done.stderr.decode(),
                                 rf"\Aksym: no debug information for Linux {re.escape(capture.release)}"
                                 r"; run '.*apt.* linux-image-\S+-dbg'.*--vmlinux\n\Z")

    def test_the_caller_of_panic_is_credited(self):
        for name, printed, caller in (("s390x-6.1", "sysrq_reset_seq_param_set+0x0", "sysrq_handle_crash"),
                                      ("ppc64el-6.12", "add_taint+0x0", "panic"),
                                      ("armhf-6.12", "trace_suspend_resume+0x0", "panic")):
            capture = harness.capture(name)
            found = self.json_lines("decode", "--root", capture.root, capture.dir / "console.log")
            self.assertEqual([frame["symbol"] for frame in found if frame["query"].startswith(printed)], [caller])

    def test_the_oops_in_the_lab_module(self):
        for name in "x86_64-6.1", "x86_64-6.12":
            capture = harness.capture(name)
            found = self.json_lines("decode", "--root", capture.root, capture.dir / "console.log")
            self.assertEqual([frames_in(frame) for frame in found if frame["symbol"] == "set_action"],
                             [[("set_action", "/build/lab/lab-mod.c", line)] for line in (48, 50)])
