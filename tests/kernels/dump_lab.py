"""Crashes lab kernels with tests/lab/crash, and holds ksym to what each boot said of itself."""
import fcntl
import functools
import hashlib
import os
import re
import shutil
from pathlib import Path

import harness

FOLDER = Path(os.environ.get("KSYM_LAB") or Path.home() / ".cache/ksym-lab") / "dumps"
SOURCES = ("crash", "add-vmcoreinfo", "guest/init-crash", "guest/init-kdump", "guest/lab-crash.c",
           "guest/ask-lab-crash.pl", "guest/bpf.pl")
GENERATED = "bpf", "__builtin__ftrace", "__builtin__kprobes"
# What decode adds below a "Code:" line.
DISASSEMBLY = re.compile(r"\[[ \d.]+\] [> ] +[-+]0x\w+ \| ")
# What it adds where the kernel has named a return address after the next function.
CORRECTION = re.compile(r" \(really [^ )]+\)")


class Crash:
    """A boot and its dump, as tests/lab/README.md lists them. Tests share it, so never write to it.

    It is kept in the lab's folder until the kernel or the scripts change.
    """

    def __init__(self, method, kernel, megabytes=512, *words):
        self.capture = harness.capture(kernel)
        self.capture.image_root  # Skips the test if Debian no longer serves it.
        self.dir = FOLDER / f"{kernel}-{method}-{megabytes}"
        self.root, self.modules = self.dir / "root", self.dir / "modules"
        self.elf = self.dir / ("vmcore" if method == "kdump" else "qemu.elf")
        recipe = hashlib.sha256(b"".join((harness.LAB / name).read_bytes() for name in SOURCES)).hexdigest()
        stamp = self.dir / f"made-{hashlib.sha256(repr((recipe, self.capture.release, words)).encode()).hexdigest()}"
        with self._lock():
            if not stamp.exists():
                shutil.rmtree(self.dir, ignore_errors=True)
                harness.shell(harness.LAB / "crash", method, kernel, self.dir, megabytes, *words)
                stamp.touch()

    def _lock(self):
        FOLDER.mkdir(parents=True, exist_ok=True)
        lock = open(f"{self.dir}.lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def converted(self, options):
        """What makedumpfile makes of the dump. -R rearranges QEMU's flattened one."""
        path, draft = self.dir / f"dump{options.replace(' ', '')}", self.dir / "draft"
        files = '"$2" <"${1%.elf}.flat"' if options == "-R" else '"$1" >"$2"' if "-F" in options else '"$1" "$2"'
        with self._lock():
            if not path.exists():
                draft.unlink(missing_ok=True)
                harness.shell("sh", "-c", f'"$0" {options} {files}', harness.LAB / "makedumpfile", self.elf, draft)
                draft.rename(path)
        return path

    @functools.cached_property
    def vmcoreinfo(self):
        with open(self.elf, "rb") as file:
            text = re.search(rb"OSRELEASE=[^\0]*", file.read(1 << 16))[0].decode()
        return dict(line.split("=", 1) for line in text.splitlines())

    @functools.cached_property
    def symbols(self):
        """Those of /proc/kallsyms, but for the assembler's labels and mapping symbols."""
        return [symbol for symbol in harness.parse_kallsyms((self.root / "proc/kallsyms").read_text())
                if not symbol.name.startswith((".L", "$"))]

    def address(self, name, module=None):
        (address,) = (symbol.address for symbol in self.symbols if (symbol.name, symbol.module) == (name, module))
        return address

    @functools.cached_property
    def oracle(self):
        """{address: the kernel's %pS}, as text."""
        return dict(line.split("\t") for line in (self.dir / "oracle.tsv").read_text().splitlines())

    @functools.cached_property
    def loaded(self):
        """The lines of /proc/modules, with the keys of `modules --json`."""
        return [dict(name=name, size=int(size), state=state, address=address,
                     taints="".join(taints).strip("()") or None, build_id=self._build_id(name))
                for name, size, _, _, state, address, *taints
                in map(str.split, (self.root / "proc/modules").read_text().splitlines())]

    def _build_id(self, module):
        return (self.root / f"sys/module/{module}/notes/.note.gnu.build-id").read_bytes()[16:].hex()

    def sections(self, module):
        """Those in sysfs, but for the loader's own tables, which ksym lists for no boot."""
        return {path.name: int(path.read_text(), 16) for path in self.root.glob(f"sys/module/{module}/sections/*")
                if path.name not in (".symtab", ".strtab")}

    @functools.cached_property
    def console(self):
        """Without what firmware and the decompressor print, which has no time.

        While ppc64 changes consoles, both print to the same port.
        """
        lines = re.findall(r"\[ *\d+\.\d{6}\].*", (self.dir / "console.log").read_text(errors="replace"))
        return [line for before, line in zip([""] + lines, lines) if line != before or "console [" not in line]

    def chain(self, occasion):
        """{expression: value} for the pointers that lab-crash printed before it followed them."""
        (line,) = (line for line in self.console if f"lab: {occasion}: " in line)
        return dict(re.findall(r"(\S+)=(0x\w+)", line))

    @property
    def secret(self):
        return (self.dir / "secret").read_bytes()


crash = functools.cache(Crash)


def usual_crash():
    """Linux 6.12 with four levels of page tables, and a log that has wrapped."""
    return crash("kdump", "x86_64-6.12", 512, "no5lvl", "flood=1")


class TestCase(harness.TestCase):
    crash = None

    def assert_same(self, got, wanted):
        """For long lists, whose difference unittest would take minutes to show."""
        for number, (ours, theirs) in enumerate(zip(got, wanted)):
            self.assertEqual(ours, theirs, f"item {number}")
        self.assertEqual(got[len(wanted):][:3], wanted[len(got):][:3])

    def listed(self, *source, status=0):
        return harness.parse_kallsyms(self.ksym("symbols", *source, status=status).stdout)

    def assert_symbols(self, *source):
        got, wanted = ({symbol for symbol in symbols if symbol.module not in GENERATED}
                       for symbols in (self.listed(*source), self.crash.symbols))
        self.assertEqual((list(got - wanted)[:5], list(wanted - got)[:5]), ([], []))

    def assert_lookups(self, *source):
        self.assertGreater(len(self.crash.oracle), 500)
        # %pS has no name for a trampoline.
        oracle = {address: answer for address, answer in self.crash.oracle.items()
                  if answer != address and not answer.endswith(tuple(f"[{name}]" for name in GENERATED))}
        self.assert_same([f"{answer.get('mangled', answer['symbol'])}+{answer['offset']:#x}/{answer['size'] or 0:#x}" +
                          (f" [{answer['module']}]" if answer["module"] else "")
                          for answer in self.json_lines("lookup", *source, stdin="\n".join(oracle))],
                         list(oracle.values()))

    def assert_modules(self, *source):
        wanted = self.crash.loaded
        self.assertGreater(len(wanted), 20)
        modules = [module for module in self.json_lines("modules", "--sections", *source) if module["kind"] == "module"]
        self.assert_same([{key: module[key] for key in wanted[0]} for module in modules], wanted)
        for module in modules:
            self.assertEqual({section["name"]: int(section["start"], 16) for section in module["sections"]},
                             self.crash.sections(module["name"]), module["name"])

    def log_of(self, *source, **options):
        lines = self.ksym("decode", *source, **options).stdout.splitlines()
        return [CORRECTION.sub("", line) for line in lines if not DISASSEMBLY.match(line)]

    def assert_log(self, *source):
        log, console = self.log_of(*source), self.crash.console
        if any("lab: record 999 " in line for line in console):
            # The ring buffer has wrapped. It holds 128 KiB, of which each record takes up to 16 bytes for itself.
            self.assertGreater(sum(len(line.partition("] ")[2]) + 16 for line in log), 128 << 10)
            self.assertLess(len(log), len(console))
            console = console[-len(log):]
        self.assert_same(log, console)

    def assert_whole(self, option, path, *files):
        self.assert_symbols(option, path, *files)
        self.assert_modules(option, path, *files)
        self.assert_log(option, path)
