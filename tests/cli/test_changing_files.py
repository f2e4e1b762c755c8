"""Files that are truncated, overwritten or replaced while ksym has them open."""
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import dumps
import harness
import machine
import toy
from perfdata import Recording

FUNCTIONS = 3000
CHANGED = "has changed since ksym first read it"


@functools.lru_cache
def module(release, first_line):
    """Large enough to be mapped. Function N of each of its two units is on line first_line + N."""
    files = {f"{unit}.c": "\n" * (first_line - 1) + "".join(f"void {unit}{i}(void) {{}}\n" for i in range(FUNCTIONS))
             for unit in "ab"}
    files["info.s"] = f'.section .modinfo,"a"\n.asciz "name=demo"\n.asciz "vermagic={release} SMP"\n'
    with tempfile.TemporaryDirectory() as folder:
        harness.write_files(Path(folder), files)
        subprocess.run(["gcc", "-g", "-r", "-nostdlib", "-Wl,-z,noexecstack,--build-id", "-o", "demo.ko", *files],
                       cwd=folder, check=True)
        return Path(folder, "demo.ko").read_bytes()


class Changing(machine.TestCase):
    def module(self, name, first_line):
        return self.file(name, module(self.m.release, first_line))

    def session(self, options, first, change, *later):
        """Asks `first`, calls `change` and asks the rest. Returns the answers, the exit status and the messages."""
        with subprocess.Popen([harness.KSYM, "lookup", "--json", *options], env=self.environment(), text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            print(first, file=process.stdin, flush=True)
            before = process.stdout.readline()
            change()
            after, messages = process.communicate("\n".join(later))
        return [json.loads(line) for line in (before + after).splitlines()], process.returncode, messages

    def lines(self, first, change, *later):
        options = "-l", "--root", self.root(self.m.files("kallsyms")), "--modules", self.tmp / "mods"
        answers, status, messages = self.session(options, first, change, *later)
        self.assertIn(status, (0, 1), messages)
        return [[frame["line"] for frame in answer.get("frames") or []] for answer in answers], messages

    def test_what_was_read_stays_and_the_rest_is_a_miss(self):
        other = self.module("other.ko", 5000)
        for change in lambda: os.truncate(used, 0), lambda: shutil.copyfile(other, used):
            used = self.module("mods/demo.ko", 10)
            lines, messages = self.lines("demo:a0", change, "demo:a1400", "demo:b7")
            self.assertEqual(lines, [[10], [1410], []])
            self.assertEqual(messages, f"ksym: cannot read source lines for module demo: {used} {CHANGED}\n")

    def test_an_overwritten_vmlinux_calls_for_no_package(self):
        """Its symbols are read for the first query, which has no place and so needs no lines."""
        content = toy.build().vmlinux.path.read_bytes() + bytes(1 << 20)
        used = self.file("vmlinux", content)
        _, _, messages = self.session(("-l", "-k", used), "no_such_name", lambda: used.write_bytes(content + b"\0"),
                                      "start_kernel")
        self.assertEqual(messages.splitlines()[-1],
                         f"ksym: cannot read source lines for Linux 6.12.3-toy: {used} {CHANGED}")

    def test_a_rename_or_a_new_hard_link_does_no_harm(self):
        other = self.module("other.ko", 5000)
        for change in lambda: os.link(used, self.tmp / "link"), lambda: os.rename(other, used):
            used = self.module("mods/demo.ko", 10)
            self.assertEqual(self.lines("demo:a0", change, "demo:b7")[0], [[10], [17]])

    def test_a_kallsyms_is_not_continued_with_that_of_another_boot(self):
        padding = "".join(f"{self.m.text + 0x1170:016x} t padding_{i}\n" for i in range(9000))
        address = self.m.load("demo")[".text"] + 4
        core, start, modules = self.m.kallsyms().partition(f"{address - 4:016x}")
        root = self.root(self.m.files("ko", "sections") | {"proc/kallsyms": core + padding + start + modules})
        other = core + padding + start + modules.replace("demo_open", "demo_else")
        query = hex(self.m.text + 0x1104)
        for change, wanted in (lambda: None, "demo_open"), (lambda: (root / "proc/kallsyms").write_text(other), None):
            answers, _, _ = self.session(("--root", root), query, change, hex(address))
            self.assertEqual([answer["symbol"] for answer in answers], ["second", wanted])

    def test_a_dump_is_not_continued_with_another(self):
        kernel, queries = dumps.Kernel(), (hex(dumps.TEXT + 0x104), hex(max(dumps.MODULES.values()) + 4))
        for dump in kernel.elf(), kernel.kdump(), dumps.flatten(kernel.kdump()):
            used = self.file("vmcore", dump)
            if "built without" in self.ksym("type", "--vmcore", used, "module", status=None).stderr:
                self.skipTest("ksym was built without libkdumpfile or libbpf")
            for content in b"", dump + b"\0":
                used.write_bytes(dump)
                answers, status, messages = self.session(("--vmcore", used), queries[0],
                                                         lambda: used.write_bytes(content), queries[1])
                self.assertEqual(([bool(answer["symbol"]) for answer in answers], status), ([True, False], 1))
                self.assertIn(CHANGED, messages)

    def test_a_recording_is_not_continued_with_another(self):
        """ksym waits for the kallsyms between the recording's header and its samples."""
        capture = harness.capture("x86_64-6.12")
        recordings = Recording(capture), Recording(capture)
        for recording, function in zip(recordings, ("vfs_write", "vfs_read")):
            recording.sample(function, times=20_000)
        path, pipe = self.file("perf.data", recordings[0].file()), self.tmp / "kallsyms"
        os.mkfifo(pipe)
        with subprocess.Popen([harness.KSYM, "report", "-i", path, "--kallsyms", pipe], env=self.environment(),
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            with open(pipe, "wb") as kallsyms:
                path.write_bytes(recordings[1].file())
                kallsyms.write((capture.root / "proc/kallsyms").read_bytes())
            output, messages = process.communicate()
        self.assertEqual((process.returncode, output), (2, ""))
        self.assertIn(f"{path}: has changed", messages)

    def test_a_cache_entry_that_is_truncated_in_use_is_named(self):
        options = "--root", self.root(self.m.files("kallsyms")), "--modules", self.module("mods/demo.ko", 10).parent
        self.ksym("lookup", *options, "demo:a0")
        entry = max(self.cache.glob("ksym/*"), key=lambda path: path.stat().st_size)
        _, status, messages = self.session(options, "demo:a0", lambda: os.truncate(entry, 0), "demo:b7")
        self.assertEqual(status, 2)
        self.assertIn(f"{entry}: was truncated", messages)
