"""Ten times the usual size, and input past each stated limit."""
import json
import random

import harness
import reporting
from machine import Machine
from perfdata import Recording
from stress import capped

TEXT = 0xffffffff81000000


def listing(count):
    """Function N is at TEXT + 32 N."""
    lines = [f"{TEXT + 32 * i:016x} t function_number_{i}\n" for i in range(count)]
    return "".join([lines[0], f"{TEXT:016x} T _stext\n", *lines[1:], f"{TEXT + 32 * count:016x} T _etext\n"])


class Large(capped.TestCase):
    def check_functions(self, count, *source):
        numbers = random.Random(1).sample(range(count), 50000)
        queries = [f"{TEXT + 32 * i + 4:#x}" for i in numbers] + [f"function_number_{i}+4" for i in numbers]
        wanted = [f"function_number_{i}+0x4/0x20" for i in numbers] * 2
        for _ in "empty cache", "full cache":
            done = self.capped("lookup", *source, stdin="\n".join(queries), memory=768)
            self.assertTrue([line.split()[1] for line in done.stdout.splitlines()] == wanted)

    def test_two_million_symbols_in_kallsyms(self):
        text = listing(2_000_000)
        self.check_functions(2_000_000, "--kallsyms", self.file("kallsyms", text))
        lines = text.splitlines(keepends=True)
        random.Random(2).shuffle(lines)
        self.check_functions(2_000_000, "--kallsyms", self.file("shuffled", "".join(lines)))

    def test_two_million_symbols_in_a_vmlinux(self):
        count = 2_000_000
        source = "".join([".text\n.globl _stext, _etext\n_stext:\n",
                          *(f"function_number_{i}: .skip 32\n" for i in range(count)), "_etext:\n"])
        harness.shell("gcc", "-nostdlib", "-static", f"-Wl,-Ttext={TEXT:#x},--build-id,-e,_stext", "-o",
                      self.tmp / "vmlinux", self.file("many.s", source))
        self.check_functions(count, "--vmlinux", self.tmp / "vmlinux")

    def test_two_thousand_modules(self):
        machine = Machine()
        starts = {name: machine.load(name) for name in (f"module{i}" for i in range(2000))}
        queries = "".join(f"{sections['.text'] + 0x84:#x}\n{sections['.data']:#x}\n{name}_open\n"
                          for name, sections in starts.items())
        wanted = [(f"{name}_{what}", name) for name in starts for what in ("read", "count", "open")]
        for without in (), ("ko",), ("kallsyms",), ("sections",):
            with self.subTest(without=without):
                root = self.root(machine.files(*without))
                done = self.capped("lookup", "--json", "--root", root, stdin=queries, memory=128,
                                   before=("prlimit", "--nofile=64"))
                answers = map(json.loads, done.stdout.splitlines())
                self.assertTrue([(answer["symbol"], answer["module"]) for answer in answers] == wanted)
                self.assertEqual(len(self.capped("modules", "--json", "--root", root).stdout.splitlines()), 2000)
                self.capped("doctor", "--root", root, status=(0, 1))

    def test_ten_million_samples(self):
        capture = harness.capture("x86_64-6.12")
        recording, chance = Recording(capture), random.Random(3)
        head = recording.pipe()
        recording.records.clear()
        bare = len(recording.pipe())
        functions = [symbol.address + 1 for symbol in capture.symbols if symbol.type == "T"][1000:5000]
        write = capture.address("vfs_write")
        for i in range(10000):
            recording.sample(chance.choice(functions) if i % 4 else write, chance.sample(functions, 6), time=i)
        recording.round()
        producer = f"(cat {self.file('head', head)}; for i in $(seq 1000); do cat {self.tmp}/body; done)"
        self.file("body", recording.pipe()[bare:])
        for view in (), ("--children",):
            done = self.capped("report", "--json", "-i", "-", "--root", capture.root, *view, memory=128,
                               before=self.piped(producer))
            (event,) = json.loads(done.stdout)["events"]
            self.assertEqual(sum(row["samples"] for row in event["rows"]), 10_000_000)
            self.assertEqual([row["samples"] for row in event["rows"] if row["symbol"] == "vfs_write"], [2_500_000])

    def test_a_log_whose_boots_name_ever_more_modules(self):
        machine = Machine()
        log = "".join(f"Linux version {machine.release} (lab) #1\n" * (i % 1000 == 0) + f" f+0x1/0x10 [m{i}]\n"
                      for i in range(300_000))
        done = self.capped("decode", "--root", self.root(machine.files()), stdin=log, memory=128, seconds=300)
        self.assertTrue(done.stdout == log)

    def test_a_log_of_a_gigabyte(self):
        capture = harness.capture("x86_64-6.12")
        log = (capture.dir / "console.log").read_bytes()
        part, source = self.file("part", log * 100), ("--root", capture.root)
        one = len(self.ksym("decode", "--json", *source, stdin=log, status=None).stdout.splitlines())
        self.assertGreater(one, 500)
        copies = -(-2**30 // part.stat().st_size)
        counted = "sh", "-c", f'for i in $(seq {copies}); do cat {part}; done | "$@" | wc -l', "sh"
        done = self.capped("decode", "--json", *source, memory=128, seconds=300, before=counted)
        self.assertEqual(int(done.stdout), one * 100 * copies, done.stderr[-500:])

    def test_triage_of_many_boots_and_repeats(self):
        part = self.file("part", reporting.lab_log("x86_64-7.3") * 100)
        source = "--root", harness.capture("x86_64-7.3").root
        once = [100 * entry["count"] for entry in self.json_lines("triage", *source, part, status=1)]
        repeated = "sh", "-c", f'for i in $(seq 100); do cat {part}; done | "$@"', "sh"
        done = self.capped("triage", "--json", *source, memory=128, seconds=300, before=repeated, status=1)
        self.assertEqual([json.loads(line)["count"] for line in done.stdout.splitlines()], once)


class PastTheLimits(capped.TestCase):
    def refused(self, *arguments, saying, **options):
        self.assertIn(saying, self.capped(*arguments, status=2, **options).stderr)

    def test_endless_input_of_the_wrong_kind(self):
        for command in ("lookup", "--kallsyms", "/dev/zero", "0"), ("report", "-i", "/dev/zero"):
            self.refused(*command, saying="/dev/zero", memory=64)
        for option in "--vmlinux", "--root":
            self.refused("lookup", option, "/dev/zero", "0", saying="/dev/zero", memory=64)
        self.refused("lookup", "--kallsyms", "/dev/stdin", "0", saying="not a kallsyms", before=self.piped("yes"))

    def test_an_endless_list_of_symbols(self):
        self.refused("lookup", "--kallsyms", "/dev/stdin", "0", saying="limit of 16777216 symbols", memory=2048,
                     before=self.piped("yes ffffffff81000000 T name"))

    def test_too_many_modules(self):
        text = listing(3) + "".join(f"ffffffffc0000000 t name\t[module{i}]\n" for i in range(65537))
        self.refused("lookup", "--kallsyms", self.file("kallsyms", text), "0", saying="limit of 65536 modules")

    def test_too_long_a_name(self):
        text = listing(3).replace("function_number_1", "x" * 5000)
        self.refused("lookup", "--kallsyms", self.file("kallsyms", text), "_stext", saying="4096")

    def test_too_long_a_query(self):
        self.refused("lookup", "--kallsyms", self.file("kallsyms", listing(3)), saying="limit",
                     before=self.piped("tr '\\0' x </dev/zero"), memory=64)

    def test_a_module_that_expands_without_end(self):
        harness.shell("sh", "-c", f"head -c 4G /dev/zero | zstd -q >{self.tmp}/bomb.ko.zst")
        self.refused("modules", self.tmp / "bomb.ko.zst", saying="bomb.ko.zst", memory=1024, seconds=5)

    def test_a_tree_that_loops(self):
        machine = Machine()
        text = machine.load("demo")[".text"]
        root = self.root(machine.files("kallsyms"))
        tree = root / f"lib/modules/{machine.release}"
        for name in "abcdefgh":
            (tree / name).symlink_to(".")
            (tree / "kernel" / name).symlink_to("..")
        (tree / "demo.ko").symlink_to("demo.ko")
        self.assertIn("demo_open+0x0", self.capped("lookup", "--root", root, hex(text), seconds=5).stdout)

    def test_too_little_memory_is_an_error_and_never_a_wrong_name(self):
        kallsyms = self.file("kallsyms", listing(300_000))
        statuses = set()
        for memory in range(2, 80, 3):
            done = self.capped("lookup", "--kallsyms", kallsyms, hex(TEXT + 32 * 1234), memory=memory, status=None)
            statuses.add(done.returncode)
            self.assertIn("memory" if done.returncode else "function_number_1234+0x0", done.stderr + done.stdout)
        self.assertGreater(len(statuses), 1)
