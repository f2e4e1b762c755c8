"""ksym lookup on captured kernels: queries, output, and what the kernel itself answered."""
import json
import re
import select
import subprocess
from collections import Counter

import harness
import machine

X86 = harness.capture("x86_64-6.12")
SOURCE = "--root", X86.root
# What the kernel printed for an address in the core and for one in a module.
CORE = next(row for row in X86.rows("oracle.tsv") if re.fullmatch(r"vfs_\w+\+0x\w\w/\w+", row[1]))
XFS = next(row for row in X86.rows("oracle.tsv") if re.fullmatch(r"xfs_\w+\+0x\w\w/\w+ \[xfs]", row[1]))


def parts(row):
    name, offset, size = re.match(r"(\S+)\+(\w+)/(\w+)", row[1]).groups()
    return name, int(offset, 16), int(size, 16)


class Captures(harness.TestCase):
    def test_every_capture_gets_the_kernels_own_answers(self):
        harness.shell(harness.LAB / "check", harness.KSYM, "kallsyms",
                      env=self.environment(KSYM_LAB=self.tmp / "lab"))

    def test_addresses_are_as_wide_as_the_kernels(self):
        for name, digits in ("i386-6.1", 8), ("s390x-6.1", 16):
            capture = harness.capture(name)
            self.assertTrue(self.ksym("lookup", "--root", capture.root, "vfs_write").stdout.startswith(
                f"0x{capture.address('vfs_write'):0{digits}x} vfs_write+0x0/"))


class Queries(machine.TestCase):
    def test_the_text_form(self):
        self.assertEqual(self.ksym("lookup", *SOURCE, CORE[0], XFS[0][2:], "0xdead", status=1).stdout,
                         f"{' '.join(CORE)}\n{' '.join(XFS)}\n0x000000000000dead ?? (not a kernel address)\n")

    def test_addresses_as_people_paste_them(self):
        digits = CORE[0][2:]
        forms = ("0x{}", "{}", "0X{}", "[<{}>]", "[<0x{}>]", "{}:", "0x{},", " {} ", "[<{}>]:", "[{}]", "<{}>", "({})")
        self.check(SOURCE, {form.format(spelling): CORE[1] for form in forms for spelling in (digits, digits.upper())})

    def test_names_with_offsets_sizes_and_modules(self):
        name, offset, size = parts(XFS)
        for query in (f"{name}+{offset:#x}", f"{name}+{offset}", f"{name}+{offset:#x}/{size:#x}", XFS[1],
                      f"xfs:{name}+{offset}", f"{name}+{offset:#x} [xfs]"):
            self.assertEqual(self.ksym("lookup", *SOURCE, query).stdout, " ".join(XFS) + "\n", query)

    def test_a_module_name_may_be_spelled_as_its_file(self):
        self.check(SOURCE, {"lab-mod:lab_spin+7": "lab_spin+0x7/0x60 [lab_mod]"})

    def test_a_name_that_does_not_fit_is_a_miss(self):
        name, _, size = parts(XFS)
        self.check(SOURCE, dict.fromkeys(["no_such_function", f"btrfs:{name}", f"no_such_module:{name}",
                                          f"{name}+0x1/{size + 16:#x}", f"{name}+0x100000"], "??"))

    def test_nonsense_never_gets_a_name(self):
        for query in ("0x", "0x1ffffffff8ec49bae", CORE[0] + "g", "vfs_write+", "vfs_write+x", "+1", "[<>]", ":",
                      "vfs_write+0xffffffffffffffff", "vfs_write+99999999999999999999999", "a" * 100_000):
            self.assertIn("??", self.ksym("lookup", *SOURCE, query, status=1).stdout)

    def test_a_line_number_is_no_address(self):
        queries = "nosuch.c:687", "fs/read_write.c:687:12", "xfs.c:687 (discriminator 1)", ":687", "]: 12", "12:30:01"
        self.assertEqual([(answer["address"], answer["reason_code"])
                          for answer in self.json_lines("lookup", *SOURCE, *queries, status=1)],
                         [(None, "no-dwarf")] * 3 + [(None, "bad-query")] * 3)

    def test_a_bare_word_is_a_name_before_it_is_an_address(self):
        self.m.vmlinux.symbol("edd", ".data", 0x100, 8)
        self.m.vmlinux.symbol("after", ".data", 0x108, 8)
        self.check(self.source(), {"edd": "edd+0x0/0x8", "0xedd": "?? not a kernel", "dead": "??"})

    def test_a_name_gives_a_line_for_each_match(self):
        name = next(name for name, count in Counter(s.name for s in X86.symbols if s.type == "t").items()
                    if count == 3 and name[0] != "_")
        found = self.json_lines("lookup", *SOURCE, name)
        self.assertCountEqual([(int(answer["address"], 16), answer["module"]) for answer in found],
                              [(symbol.address, symbol.module) for symbol in X86.symbols if symbol.name == name])

    def test_the_size_tells_namesakes_apart(self):
        self.m.vmlinux.symbol("twin", ".text", 0x140, binding="local")
        self.m.vmlinux.symbol("twin", ".text", 0x160, binding="local")
        self.m.vmlinux.symbol("twin", ".text", 0xfd0, binding="local")
        for source in self.source("vmlinux"), (*self.source("kallsyms"), "--kaslr-offset", hex(machine.SLIDE)):
            for query, offsets in ("twin+4/0x30", [0x1fd4]), ("twin+4/0x20", [0x1144, 0x1164]):
                self.assertEqual([answer["address"] for answer in self.json_lines("lookup", *source, query)],
                                 [hex(self.m.text + offset) for offset in offsets])

    def test_only_a_return_address_steps_back(self):
        address = self.m.text + 0x1180
        self.check(self.source(), {address: "third+0x0/0xe80"})
        self.check((*self.source(), "--return"), {address: "second+0x80/0x80", "second+0x80/0x80": "second+0x80/0x80"})

    def test_json(self):
        core, module, miss = self.json_lines("lookup", *SOURCE, CORE[0], XFS[1], "0xdead", status=1)
        for answer, query, row, owner in (core, CORE[0], CORE, None), (module, XFS[1], XFS, "xfs"):
            self.assertEqual([answer[key] for key in ("query", "address", "symbol", "offset", "size", "module")],
                             [query, row[0], *parts(row), owner])
            self.assertFalse(answer.get("link_time"))
        self.assertIsNone(miss["symbol"])
        self.assertRegex(miss["reason"], "not.*kernel")

    def test_generated_code_is_named_but_is_no_module(self):
        program = next(symbol for symbol in X86.symbols if symbol.module == "bpf")
        trampoline = X86.address("ftrace_trampoline", "__builtin__ftrace")
        answers = self.json_lines("lookup", *SOURCE, hex(program.address + 5), hex(trampoline + 9))
        self.assertEqual([(answer["symbol"], answer["offset"]) for answer in answers],
                         [(program.name, 5), ("ftrace_trampoline", 9)])
        self.check(SOURCE, {trampoline + (16 << 20): "??"})

    def test_a_link_address_gets_a_hint(self):
        done = self.ksym("lookup", *self.source(), hex(self.m.link + 0x1104), status=1)
        self.assertIn("??", done.stdout)
        self.assertIn("as a link address this is second+0x4", done.stdout + done.stderr)

    def test_misses_point_to_why_once(self):
        done = self.ksym("lookup", *SOURCE, *(hex(0xffffffffd0000000 + i) for i in range(5)), status=1)
        self.assertEqual((done.stdout.count("??"), done.stderr.count("ksym why")), (5, 1))


class StandardInput(harness.TestCase):
    def test_lines_as_editors_save_them(self):
        text = f"\ufeff{CORE[0]}\r\n\r\n\t{XFS[1]}  \r\n\n{CORE[0]}"
        self.assertEqual(self.ksym("lookup", *SOURCE, stdin=text).stdout.splitlines(),
                         [" ".join(row) for row in (CORE, XFS, CORE)])

    def test_answers_keep_their_order_whatever_lies_between_addresses(self):
        lines = [(CORE[0], CORE), (XFS[0][2:].upper(), XFS), (CORE[1], CORE), (f"0x000{XFS[0][2:]} ", XFS),
                 ("0xdead", ["0x000000000000dead", "?? (not a kernel address)"])]
        lines = [line for run in (1, 31, 32, 33, 5000) for line in lines + lines[:2] * run]
        self.assertEqual(self.ksym("lookup", *SOURCE, stdin="\n".join(query for query, _ in lines),
                                   status=1).stdout.splitlines(), [" ".join(row) for _, row in lines])

    def test_one_wrong_digit_spoils_an_address(self):
        queries = [CORE[0][:at] + char + CORE[0][at + 1:] for at in range(2, 18) for char in "/:@G`g\x10\u00e1"]
        answers = self.ksym("lookup", "--json", *SOURCE, stdin="\n".join(queries), status=1).stdout.splitlines()
        self.assertEqual([json.loads(line)["symbol"] for line in answers], [None] * len(queries))

    def test_no_lines_is_no_fault(self):
        self.assertEqual(self.ksym("lookup", *SOURCE).stdout, "")

    def test_a_bad_line_gets_one_answer_and_costs_no_other(self):
        junk = [b"\xff\xfe\x1b[2J", b"a b c", b"x" * 50_000]
        output = self.ksym("lookup", "--json", *SOURCE, stdin=b"\n".join([*junk, CORE[0].encode()]), status=1).stdout
        self.assertEqual([json.loads(line)["symbol"] for line in output.splitlines()], [None] * 3 + [parts(CORE)[0]])

    def test_a_line_past_the_limit_is_named(self):
        self.refuses("lookup", *SOURCE, stdin="vfs_write\n" + "x" * (3 << 20), saying=["line 2", "limit"])

    def test_utf_16_is_named(self):
        self.assertIn(b"UTF-16", self.ksym("lookup", *SOURCE, stdin=CORE[0].encode("utf-16"), status=2).stderr)

    def test_each_line_is_answered_as_it_arrives(self):
        with subprocess.Popen([harness.KSYM, "lookup", *SOURCE], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              env=self.environment(), text=True) as process:
            for row in CORE, XFS:
                print(row[0], file=process.stdin, flush=True)
                self.assertTrue(select.select([process.stdout], [], [], 60)[0], "no answer before the input ended")
                self.assertEqual(process.stdout.readline(), " ".join(row) + "\n")
        self.assertEqual(process.returncode, 0)

    def test_output_that_cannot_be_written_is_an_error(self):
        with open("/dev/full", "w") as full:
            self.refuses("lookup", *SOURCE, CORE[0], stdout=full, saying="No space left")


class Hidden(machine.TestCase):
    def hidden(self, capture=X86, files=()):
        zeros = {f"proc/{name}": capture.dir / "unprivileged" / name for name in ("kallsyms", "modules")}
        return "--root", self.root(zeros | dict(files) | {
            path: capture.root / path for path in ("proc/sys", "sys/kernel/notes")})

    def test_an_address_gets_the_cause_and_the_remedy(self):
        for name in "x86_64-6.12", "i386-6.1", "s390x-6.1":
            capture = harness.capture(name)
            done = self.ksym("lookup", *self.hidden(capture), hex(capture.address("vfs_write")), status=1)
            self.assertRegex(done.stdout, r"\?\? .*hidden")
            self.assertRegex(done.stderr, "root|sudo")

    def test_zeros_name_nothing(self):
        self.check(self.hidden(), dict.fromkeys([0, 0x10, int(XFS[0], 16)], "??"))

    def test_a_name_exists_but_has_no_address(self):
        done = self.ksym("lookup", *self.hidden(), "vfs_write", "xfs:xfs_file_open", status=(0, 1))
        self.assertEqual(done.stdout.count("hidden"), 2, done.stdout)
        self.assertNotIn("0x0000000000000000", done.stdout)

    def test_a_cache_filled_by_root_does_not_reveal_them(self):
        self.check(SOURCE, {CORE[0]: CORE[1]})
        self.check(self.hidden(), {CORE[0]: "?? hidden"})
        self.assertNotIn(f"{X86.address('vfs_write'):x}",
                         self.ksym("lookup", *self.hidden(), "vfs_write", status=(0, 1)).stdout)

    def test_zeros_are_not_cached(self):
        self.check(self.hidden(), {CORE[0]: "?? hidden"})
        self.check(SOURCE, {CORE[0]: CORE[1]})

    def test_files_still_answer_names_at_link_time(self):
        self.m.load("demo")
        zeros = {"proc/kallsyms": re.sub(r"(?m)^\w+", "0" * 16, self.m.kallsyms()),
                 "proc/modules": "demo 8192 0 - Live 0x0000000000000000\n",
                 "sys/module/demo/sections/.text": "0x0000000000000000\n"}
        source = self.source("sections", files=zeros)
        core, module = self.json_lines("lookup", *source, "second+4", "demo:demo_read")
        self.assertEqual((core["address"], core["link_time"]), (hex(self.m.link + 0x1104), True))
        self.assertEqual((module["address"], module["link_time"]), (".text+0x80", True))
        self.check(source, {self.m.text + 0x1104: "?? hidden"})


class RunningKernel(harness.TestCase):
    def test_it_agrees_with_proc_kallsyms(self):
        with open("/proc/kallsyms") as kallsyms:
            address = next(int(line.split()[0], 16) for line in kallsyms if line.endswith(" vfs_write\n"))
        if address:
            self.assertIn(" vfs_write+0x4/0x", self.ksym("lookup", hex(address + 4)).stdout)
        else:
            self.assertIn("hidden", self.ksym("lookup", "0xffffffff81234567", status=1).stdout)

    def test_nothing_of_it_is_mixed_into_another_machines_answers(self):
        for source in SOURCE, ("--kallsyms", X86.root / "proc/kallsyms"):
            opened = self.opened("lookup", *source, CORE[0], XFS[0], "no_such_name", status=1)
            self.assertIn(str(X86.root / "proc/kallsyms"), opened)
            self.assertEqual([path for path in opened if re.match(
                r"/(proc/(kallsyms|modules|sys/kernel)|sys/(module|kernel/notes)|boot|(usr/)?lib/modules)", path)], [])
