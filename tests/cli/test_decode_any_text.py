"""`ksym decode` on what is not a plain log: other tools' stacks, traces, the journal, mail and pstore."""
import email.message
import json
import re
import tarfile
import zlib

import decoding
import harness
from decoding import BANNER, OFFSET_LINE, SLIDE, header
from toy import frames_in, frames_of

PC, RETURN = frames_of(4), frames_of(2)


def spin_address(lab):
    return int(re.search(r"(\w+) t lab_spin\t", (lab.root / "proc/kallsyms").read_text())[1], 16)


class Text(decoding.TestCase):
    def positions(self, log, *options):
        return list(map(frames_in, self.frames(log, *options)))

    def fill(self, text):
        return text.format(f=self.frame, a=f"{self.address:016x}", o=self.vmlinux.spot(4).offset)


class Tools(Text):
    def test_each_form(self):
        crash = " #3 [ffffc90000123e10] start_kernel at {a}\n"
        for text, *wanted in (
            (crash, RETURN), ("#12 [ffffc90000123e10] start_kernel+{o} at {a}", RETURN),
            ("    [exception RIP: start_kernel+{o}]\n    RIP: {a}  RSP: ffffc90000123e10\n"
             "--- <NMI exception stack> ---\n" + crash * 2, PC, PC, RETURN),
            (" [NIP  : start_kernel+{o}]\n [LR   : start_kernel+{o}]\n" + crash.replace("\n", "  (unreliable)\n")
             + crash.replace("#", ""), PC, RETURN, PC, RETURN),
            ("     PC: {a}  [start_kernel+{o}]\n     LR: {a}  [start_kernel+{o}]\n" + crash, PC, RETURN, PC),
            ("\t{a} start_kernel+{o:#x} ([kernel.kallsyms])\n" * 2 + "\t  9dceb read+0x1 (/lib/libc.so.6)", PC, RETURN),
            ("  cat 7 [000] 36.751576: 1003009 cpu-clock:  {a} start_kernel+{o:#x} ([kernel.kallsyms])\n" * 2, PC, PC),
            ("    {a} start_kernel+{o:#x}\n    {a} start_kernel\n", PC, RETURN),
            ("  b'start_kernel+{o:#x}'\n  b'start_kernel+{o:#x} [kernel]'\n", PC, RETURN),
            (" => start_kernel <{a}>\n=> start_kernel ({a})", RETURN, RETURN),
            ("{a} {a}\n{a} T start_kernel\ndeadbeef cafe\nsee a+1",),
        ):
            with self.subTest(text):
                log = f"{BANNER}{self.fill(text)}\n{OFFSET_LINE}"
                self.assertEqual(self.positions(log), wanted)
                once = self.decode(log).stdout
                self.assertEqual((once.count("\n"), self.decode(once).stdout), (log.count("\n"), once))

    def test_crash_gives_the_kaslr_offset(self):
        log = "".join(f" #{mark} [ffffc90000123e10] {self.vmlinux.spot(mark).name} at "
                      f"{self.vmlinux.address(mark) + 1 + SLIDE:016x}\n" for mark in (5, 7))
        self.assertEqual(self.positions(log), [frames_of(5), frames_of(7)])

    def test_an_address_that_does_not_fit_its_name(self):
        log = self.fill(" #3 [ffffc90000123e10] bystander at {a}\n {a} bystander+0x1\n 0x{a} [toy@1234+0x4000]\n")
        self.assertEqual([frame["reason_code"] for frame in self.frames(BANNER + log + OFFSET_LINE)], ["mismatch"] * 3)

    def test_real_perf_script(self):
        lab = harness.capture("x86_64-6.12")
        script = (lab.dir / "perf/callgraph.script").read_text()
        wanted = [(name, "\t" in before) for before, name in
                  re.findall(r"(?m)^(?=(.*)\n\tffff\w{12} ([\w.]+)\+0x\w+ \((?:\[kernel|.*\.ko))", script)]
        found = [frame for frame in self.json_lines("decode", "--root", lab.root, stdin=script) if frame["symbol"]]
        self.assertGreater(len(wanted), 1000)
        self.assertEqual([re.match(r"[\w.]+", frame["query"])[0] for frame in found], [name for name, _ in wanted])
        self.assertEqual([frame["return_address"] for frame in found][:3], [False, True, True])

    def test_openwrt(self):
        lab = harness.capture("x86_64-6.12")
        log = f" {spin_address(lab) + 5:#x} [lab_mod@00000000a1b2c3d4+0x9000]\n"
        self.assertIn("0x9000] lab_spin+0x5/", self.ksym("decode", "--root", lab.root, stdin=log).stdout)


class OneLine(Text):
    def test_a_trace_event(self):
        event = self.fill("  cat-7  [001] ..... 36.751576: kmalloc: call_site={f} size=3\n")
        self.assertEqual(self.decode(BANNER + event).stdout, BANNER + event.replace(
            " size", " kernel/main.c:8 (inlined: outer_helper include/linux/toy.h:15) size"))

    def test_a_trace_that_was_pasted_as_one_line(self):
        for space in " ", "\xa0", "#012 ":
            log = BANNER + f"WARNING: CPU: 0 PID: 1 at a.c:1 {self.frame} Call Trace:"
            log += (space + self.frame) * 99 + "\n"
            self.assertEqual(self.positions(log), [PC] + [RETURN] * 99)
            self.assertEqual(re.sub(r" kernel/main.c:\d( \(inlined: .*?\))?", "", self.decode(log).stdout), log)


class Addresses(harness.TestCase):
    def setUp(self):
        self.lab = harness.capture("x86_64-6.12")

    def test_each_kind_of_word(self):
        code, spin = self.lab.address("vfs_write") + 0x28f, spin_address(self.lab)
        named = (f"cat-7 [001] ..... 36.751576: p: ({code:#x}|) arg=0x20 n=12345678\r\n"
                 f"ffff888004000000: {code:x}| 0000000000000000 \x1b[1m{code:X}|\x1b[0m [<{code:x}>]| x{code:x}\n"
                 f"@[{code}|]: 3\n@[cat, {code - 2**64}|]: 4\n" + f"{code:#x}|," * 20 + f"{spin:x} <lab_spin+0x0>")
        text = named.replace("|", "").replace(" <lab_spin+0x0>", "")
        wanted = named.replace("|", " <vfs_write+0x28f>")
        for given in text, wanted:
            self.assertEqual(self.ksym("decode", "--addresses", "--root", self.lab.root, stdin=given).stdout, wanted)

    def test_a_log_is_not_taken_for_this_boot(self):
        word = f"RAX: {spin_address(self.lab):x}"
        for log in (f"[Sat Jan  2 08:26:36 2027] {word}\n", f"4,1207,148591464,-;{word}\n", f"<4>{word}\n",
                    json.dumps({"MESSAGE": word}) + "\n"):
            done = self.ksym("decode", "--addresses", "--root", self.lab.root, stdin=log)
            self.assertIn("the addresses may be another boot's", done.stderr)

    def test_a_time_of_day_makes_no_kernel_log(self):
        line = f"08:26:36 {spin_address(self.lab):x}"
        done = self.ksym("decode", "--addresses", "--root", self.lab.root, stdin=line)
        self.assertEqual((done.stdout, done.stderr), (line + " <lab_spin+0x0>", ""))

    def test_a_low_address_is_no_half_of_a_pointer(self):
        lab = harness.capture("s390x-6.1")
        address = lab.address("vfs_write")
        done = self.ksym("decode", "--addresses", "--root", lab.root, stdin=f"{address:#x} {address:08x}")
        self.assertEqual(done.stdout, f"{address:#x} <vfs_write+0x0> {address:08x}")

    def test_another_boot_is_not_named(self):
        log = f"{spin_address(self.lab):x}\nKernel Offset: 0x200000 from 0xffffffff81000000\n"
        self.assertEqual(self.ksym("decode", "--addresses", "--root", self.lab.root, stdin=log).stdout, log)


class Reports(Text):
    def test_s390_is_past_some_traps(self):
        report = self.fill("Krnl PSW : 0704c00180000000 {a} ({f})\nCall Trace:\n [<{a}>] {f}\n")
        for before, wanted in (("illegal operation: 0001 ilc:1 [#1] SMP", RETURN), ("Oops: 0038 ilc:3 [#1]SMP", PC),
                               ("monitor event: 0040 ilc:2 [#1] SMP", RETURN), ("Oops: 0004 ilc:2 [#1] SMP", PC),
                               ("WARNING: CPU: 0 PID: 1 at a.c:1 {f}", RETURN), ("watchdog: BUG: soft lockup", PC)):
            self.assertEqual(self.positions(f"{BANNER}{self.fill(before)}\n{report}")[-2:], [wanted] * 2, before)

    def test_s390_shows_a_protection_fault_as_it_was_before_the_step_back(self):
        log = f"Oops: 0004 ilc:2 [#1]\nKrnl PSW : ({self.vmlinux.frame(4, 4)})\nCall Trace:\n {self.frame}\n"
        self.assertEqual([frame["return_address"] for frame in self.frames(BANNER + log)], [True, False])

    def test_x86_is_past_int3(self):
        self.assertEqual(self.positions(f"{BANNER}Oops: int3: 0000 [#1] SMP\nRIP: 0010:{self.frame}\n"), [RETURN])

    def test_the_first_oops_again(self):
        again = f"---[ end trace 0000000000000000 ]---\nRIP: 0010:{self.frame}\nCode: 90 <0f> 0b\n"
        log = f"{BANNER}Oops: 0000 [#2] SMP\nRIP: 0010:{self.vmlinux.frame(7)}\n{again}"
        self.assertEqual(self.positions(log), [frames_of(7)])
        once = self.decode(log).stdout
        self.assertTrue(once.endswith(again.replace("\nCode", " (the first oops's registers again)\nCode")), once)
        self.assertEqual(self.decode(once).stdout, once)

    def test_the_last_unloaded_module(self):
        modules, trace = "Modules linked in: xfs [last unloaded: gone(O)]\n", f" {self.frame}\n"
        for address, is_suspect in ("0xffffffffc0d7c023", True), ("0xffff888004000000", False):
            pc = f"RIP: 0010:{address}\n"
            for log in modules + pc + trace, "Oops: 0010 [#1] SMP\n" + pc + trace + modules:
                self.assertEqual(f"{address} (perhaps in gone," in self.decode(BANNER + log).stdout, is_suspect)

    def test_tasks_do_not_affect_each_other(self):
        log = self.fill("[ 1.0][  T1] pc : {f}\n[ 1.0][  C1]  {f}\n[ 1.0][  C1]  asm_exc_page_fault+0x26/0x30\n"
                        "[ 1.0][  T2]  {f}\n[ 1.0][  T1]  {f}\n[ 1.0][  C1]  {f}\n")
        self.assertEqual(self.positions(BANNER + log), [PC, RETURN, [], RETURN, PC, PC])

    def test_joined_stacks_of_tasks(self):
        lab = harness.capture("x86_64-6.12")
        log = "[<0>] asm_exc_page_fault+0x26/0x30\n[<0>] vfs_write+0x28f/0x450\n"
        self.assertTrue(self.json_lines("decode", "--root", lab.root, stdin=log)[1]["return_address"])


class Wrappings(Text):
    def setUp(self):
        super().setUp()
        in_module = f"{self.module.frame(18, 1)} [toy {self.module.build_id}]"
        self.lines = [BANNER, "[    1.000001] WARNING: CPU: 0 PID: 1 at drivers/some/where/deep/in/the/tree.c:9 "
                      f"{self.frame}\n", f"[    1.000002] {header().strip()}\n",
                      f"[    1.000003] RIP: 0010:{self.frame}\n",
                      "[    1.000004] Code: 90 <0f> 0b\n", "[    1.000005] Call Trace: =41 é\n",
                      *(f"[    1.1000{i}]  {in_module}\n" for i in (10, 11)),
                      f"[    1.200000]  0x{self.address:x}\n", f"[    1.200001] {OFFSET_LINE}"]
        self.log = "".join(self.lines)
        self.decoded = self.decode(self.log).stdout

    def test_the_journal_stays_json(self):
        for form in str, lambda message: list(message.encode()):
            records = [{"_BOOT_ID": "1", "MESSAGE": form(line[:-1]), "_TRANSPORT": "kernel"} for line in self.lines]
            other = {"MESSAGE": f"Linux version 1.0 (a) {self.frame}", "_TRANSPORT": "stdout"}
            log = "".join(f"{json.dumps(record)}\n{json.dumps(other)}\n" for record in records)
            found = list(map(json.loads, self.decode(log).stdout.splitlines()))
            self.assertEqual(found[1::2], [other] * len(records))
            messages = [each["MESSAGE"] if form is str else bytes(each["MESSAGE"]).decode() for each in found[::2]]
            self.assertEqual("\n".join(messages) + "\n", self.decoded)
            self.assertEqual(len(self.json_lines("triage", "--root", self.build.root, stdin=log, status=1)), 1)

    def test_the_journals_other_json_stays_json_and_is_named(self):
        record = {"MESSAGE": f" {self.frame}"}
        for log in "\x1e" + json.dumps(record), json.dumps(record, indent="\t", separators=(",", " : ")):
            done = self.decode(log)
            self.assertIn("kernel/main.c:8", json.loads(done.stdout.lstrip("\x1e"))["MESSAGE"])
            self.assertIn("use journalctl -o json", done.stderr)

    def test_any_json_stays_json(self):
        for log in json.dumps({"log": f" {self.frame}"}), json.dumps({"MESSAGE": f" {self.frame}"}, indent=2):
            self.assertEqual(list(json.loads(self.decode(log).stdout).values()),
                             [f" {self.frame} kernel/main.c:8 (inlined: outer_helper include/linux/toy.h:15)"])

    def test_a_damaged_record_is_named(self):
        log = f'{{"MESSAGE":" {self.frame}\n'
        done = self.decode(log)
        self.assertEqual(done.stdout, log)
        self.assertIn("line 1 is not read as a record of the journal", done.stderr)

    def test_mail(self):
        for encoding in "quoted-printable", "base64":
            mail = email.message.EmailMessage()
            mail.set_content(self.log, cte=encoding)
            self.assertIn("\n\n" + self.decoded, self.decode(mail.as_string()).stdout)
            mail.add_attachment(b"\0" * 100, maintype="application", subtype="gzip")
            done = self.decode(mail.as_string())
            self.assertIn("\n\n" + self.decoded, done.stdout)
            self.assertIn("an attachment that is no text", done.stderr)
            self.assertEqual(self.decode(done.stdout).stdout, done.stdout)

    def test_where_quoted_printable_ends(self):
        start = 'Content-Type: multipart/mixed; boundary="b=3D"\n\n--b=3D\nContent-Transfer-Encoding: {}\n\n'
        body, plain = "From what I see =3D\n]=\n---\na= \nb\n--=20\n", "From what I see =\n]---\nab\n-- \n"
        for end in "--b=3D\n\nx=41\n", "--b=3D--\nx=41\n", "From a@b Sat Jan  2 08:26:36 2027\nx=41\n":
            self.assertEqual(self.decode(start.format("quoted-printable") + body + end).stdout,
                             start.format("8bit") + plain + end)

    def test_an_attachment_keeps_its_encoding(self):
        encoding, kind = "Content-Transfer-Encoding: base64\n", "Content-Type: image/png\n"
        self.assertEqual(self.decode(f"{encoding}{kind}\nAAAA\n").stdout, f"{encoding}{kind}\nAAAA\n")

    def test_html_does_not_repeat_a_report(self):
        for encoding in "8bit", "base64":
            mail = email.message.EmailMessage()
            mail.set_content(self.log, cte=encoding)
            mail.add_alternative(f"<pre>\n{self.log}</pre>", subtype="html", cte=encoding)
            (entry,) = self.json_lines("triage", "--root", self.build.root, stdin=mail.as_string(), status=1)
            self.assertEqual(entry["count"], 1)

    def test_flowed_mail(self):
        for option, body in ("", self.log.replace(" at ", " at \n")), (";\n DelSp=yes", self.log.replace("+", "+ \n")):
            mail = f"Content-Type: text/plain; format=flowed{option}\n\n{body}"
            self.assertIn(self.decoded, self.decode(mail).stdout)

    def test_quoted_printable_without_headers_is_named(self):
        self.assertIn("line 1 looks like quoted-printable", self.decode(f"{self.frame:>74} =\n[toy]\n").stderr)

    def test_several_files_are_several_boots(self):
        files = self.file("a", self.log[:-1]), self.file("b", f" 0x{self.address:x}\n")
        self.assertEqual(self.decode("", *files).stdout, f"{self.decoded} 0x{self.address:x}\n")
        last = self.frames("", *files)[-1]
        self.assertEqual((last["log_file"], last["log_line"]), (str(files[1]), 1))

    def test_pstore(self):
        def save(count, title, lines):
            for part, line in enumerate(reversed(lines), 1):
                name, text = f"pstore/dmesg-efi_pstore-1700000000{part:02}{count:03}", f"{title} Part{part}\n{line}"
                packer = zlib.compressobj(wbits=-15)
                if part % 3 == 0:
                    name, text = name + ".enc.z", packer.compress(text.encode()) + packer.flush()
                self.file(name, text)

        save(1, "Oops#1", self.lines[:-1])
        save(2, "Panic#2", self.lines[2:])
        folder = self.tmp / "pstore"
        for operands in [folder], sorted(folder.iterdir()):
            self.assertEqual(self.decode("", *operands).stdout, "Oops#1 Part9\n" + self.decoded)
        (report,) = self.json_lines("triage", folder, "--root", self.build.root, status=1)
        self.assertEqual((report["count"], report["log_file"][-5:], report["log_line"]), (1, "08001", 2))
        self.file("pstore/dmesg-erst-7.enc.z", b"\xff" * 9)
        done = self.decode("", folder, status=2)
        self.assertIn(self.decoded, done.stdout)
        self.assertIn("dmesg-erst-7.enc.z: is damaged", done.stderr)

    def test_pstore_tells_boots_apart(self):
        early, frame = "<6>[    0.000000] e820\n<6>[    0.010000] pid_max\n", f"<4> {self.frame} [8021q]\n"
        oops, panic = "<4>[    1.500000] CR2: 0\n", "<0>[    1.600000] Kernel panic\n"
        dumps = [f"Oops#1 Part1\n{early}{frame}{oops}", f"Panic#2 Part1\n{early}{oops}{frame}{panic}",
                 f"Panic#1 Part1\n{early}<0>[    1.700000] Kernel panic\n"]
        for number, dump in enumerate(dumps):
            self.file(f"pstore/dmesg-erst-{number}", dump)
        self.assertEqual(self.decode("", self.tmp / "pstore").stdout, dumps[0] + frame + panic + dumps[2])


class RealPstore(harness.TestCase):
    def test_ramoops(self):
        with tarfile.open(harness.LAB / "ramoops.tar.xz") as archive:
            for member in archive:
                self.file(member.name, archive.extractfile(member).read())
        oops, panic = (path.read_text() for path in sorted(self.tmp.glob("plain/*")))
        whole = oops + panic.partition(oops.splitlines(keepends=True)[-1])[2]
        for folder in "plain", "packed":
            self.assertEqual(self.ksym("decode", "--addresses", "--root", self.root(), self.tmp / folder).stdout, whole)
            entries = self.json_lines("triage", "--root", self.root(), self.tmp / folder, status=1)
            self.assertEqual([(entry["signature"], entry["count"]) for entry in entries],
                             [("null-dereference:lab_oops:set_action", 1), ("panic:sysrq-triggered-crash", 1),
                              ("warning:lab_warn", 1)])
