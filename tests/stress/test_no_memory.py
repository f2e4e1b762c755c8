"""Whichever allocation fails, an answer is the right one or says that memory ran out."""
from pathlib import Path

import harness
import machine
from cli import test_diff, test_why_loader, test_why_module


def failing_malloc(folder):
    library = folder / "failing_malloc.so"
    harness.shell("gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("failing_malloc.c"))
    return library


class Inspections(test_why_module.Checks):
    def sweep(self, *command):
        library = failing_malloc(self.tmp)

        def run(number):
            return self.ksym(*command, "--no-cache", status=None,
                             env={"LD_PRELOAD": library, "FAILING_ALLOCATION": str(number)})

        right = run(0)
        runs = ((number, run(number)) for number in range(1, int(right.stderr.split()[-1]) + 1))
        self.assertEqual([(number, done.stderr or done.stdout) for number, done in runs
                          if (done.stdout, done.returncode) != (right.stdout, right.returncode)
                          and "out of memory" not in done.stdout
                          and (done.returncode != 2 or "memory" not in done.stderr)][:5], [])

    def test_diff(self):
        kernel, plain = test_diff.kernel, test_diff.plain
        sides = self.root(kernel(a=plain("x", "y", "z"))), self.root(kernel(a=plain("x"), b=plain("w")))
        self.sweep("diff", *sides)
        self.sweep("diff", "--sizes", *sides)

    def test_the_verdict_on_a_module(self):
        ko = test_why_module.module({"help_me": 0x55, "kvm_only": 0x44, "dma_buf_get": 0x33}, name="kvm")
        root = self.system(test_why_loader.config("MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS"))
        self.sweep("why", "--json", "--root", root, "--release", test_why_module.RELEASE, self.file("demo.ko", ko))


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
