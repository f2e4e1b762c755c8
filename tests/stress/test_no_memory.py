"""Whichever allocation fails, an answer is the right one or says that memory ran out."""
from pathlib import Path

import harness
import machine
from cli import test_diff


def failing_malloc(folder):
    library = folder / "failing_malloc.so"
    harness.shell("gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("failing_malloc.c"))
    return library


class Diffs(harness.TestCase):
    def test_no_change_is_made_up(self):
        library, kernel, plain = failing_malloc(self.tmp), test_diff.kernel, test_diff.plain
        sides = self.root(kernel(a=plain("x", "y", "z"))), self.root(kernel(a=plain("x"), b=plain("w")))
        for options in (), ("--sizes",):
            def run(number):
                return self.ksym("diff", "--no-cache", *sides, *options, status=None,
                                 env={"LD_PRELOAD": library, "FAILING_ALLOCATION": str(number)})

            def changes(done):
                rows = done.stdout.partition("\n\n")[0].splitlines()[1:]
                return {tuple(row.split()[:2]) for row in rows}

            # A file that cannot be read is left out with a note, so there may be fewer.
            right = run(0)
            runs = map(run, range(1, int(right.stderr.split()[-1]) + 1))
            self.assertEqual([done.stdout for done in runs if not changes(done) <= changes(right)][:5], [])


class Lookups(machine.TestCase):
    def sweep(self, *without):
        library = failing_malloc(self.tmp)
        module = self.m.load("demo")
        wanted = {hex(self.m.text + 0x1104): "second+0x4/0x80",
                  hex(module[".text"] + 0x10): "demo_open+0x10/0x80 [demo]",
                  "demo_open": "demo_open+0x0/0x80 [demo]"}
        command = "lookup", "--no-cache", *self.source(*without), *wanted

        def run(number):
            return self.ksym(*command, status=None, env={"LD_PRELOAD": library, "FAILING_ALLOCATION": str(number)})

        wrong, count = [], int(run(0).stderr)
        self.assertGreater(count, 20)
        for number in range(1, count + 1):
            done = run(number)
            answers = [line.partition(" ")[2] for line in done.stdout.splitlines()]
            wrong += [(number, answer) for answer, right in zip(answers, wanted.values())
                      if answer != right and "out of memory" not in answer]
            if len(answers) != len(wanted) and "memory" not in done.stderr:
                wrong.append((number, done.stderr))
        self.assertEqual(wrong, [])

    def test_from_files(self):
        self.sweep()

    def test_from_files_without_sysfs(self):
        self.sweep("sections")

    def test_from_kallsyms(self):
        self.sweep("ko", "vmlinux")
