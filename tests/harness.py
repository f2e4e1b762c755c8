"""What the end-to-end tests share: running ksym, the lab's kernels, and scratch files.

    class Lookup(harness.TestCase):
        def test_a_name(self):
            root = harness.capture("x86_64-6.12").root
            self.assertIn("vfs_write", self.ksym("lookup", "--root", root, "vfs_write").stdout)

One test alone: PYTHONPATH=tests python3 -m unittest tests/cli/test_lookup.py -k a_name
"""
import atexit
import fcntl
import functools
import json
import os
import shutil
import subprocess
import tempfile
import textwrap
import unittest
from collections import namedtuple
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
LAB = TOP / "tests/lab"
KSYM = TOP / os.environ.get("KSYM", "build/ksym")
CAPTURES = sorted(row.split()[0] for row in (LAB / "kernels.tsv").read_text().splitlines())  # Debian's kernels.
RECORDED = [name for name in CAPTURES if not name.startswith("riscv")]  # Those that have a perf folder.
# gcc 12 misplaces the thread-local block of a library from dlopen(), which crashes LeakSanitizer.
ASAN_OPTIONS = "exitcode=99:intercept_tls_get_addr=0"

Symbol = namedtuple("Symbol", "address type name module")


def environment(cache, **more):
    """For a run of ksym that keeps its cache in `cache`. A value of None removes a variable."""
    merged = dict(os.environ, XDG_CACHE_HOME=cache, DEBUGINFOD_URLS=None, NO_COLOR=None,
                  ASAN_OPTIONS=ASAN_OPTIONS, UBSAN_OPTIONS="exitcode=99:print_stacktrace=1") | more
    return {name: str(value) for name, value in merged.items() if value is not None}


def shell(*command, **options):
    """The output of another program, which must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        output = textwrap.indent(done.stdout[-8000:] + done.stderr[-2000:], "  | ")
        raise AssertionError(f"{command} exited {done.returncode}\n{output}")
    return done.stdout


@functools.cache
def commands():
    """Those that `ksym --help` lists."""
    listing = shell(KSYM, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


@functools.cache
def shared_folder():
    """A folder that lasts as long as this run of the tests."""
    if "KSYM_TEST_SHARED" in os.environ:
        return Path(os.environ["KSYM_TEST_SHARED"])
    folder = tempfile.mkdtemp(prefix="ksym-test-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def parse_kallsyms(text):
    rows = (line.split() for line in text.splitlines())
    return [Symbol(int(row[0], 16), row[1], row[2], row[3][1:-1] if row[3:] else None) for row in rows]


class Capture:
    """One boot of a lab kernel, as tests/lab/README.md lists it. Tests share it, so never write to it."""

    def __init__(self, name):
        self.name, self.dir = name, shared_folder() / name
        self.root = self.dir / "root"
        with open(shared_folder() / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.dir.exists():
                self.dir.mkdir()
                subprocess.run(["tar", "-xf", LAB / f"captures/{name}.tar.xz", "-C", self.dir, "--no-same-owner"],
                               check=True)
        self.release = (self.root / "proc/sys/kernel/osrelease").read_text().strip()

    @functools.cached_property
    def symbols(self):
        return parse_kallsyms((self.root / "proc/kallsyms").read_text())

    def address(self, name, module=None):
        """Where kallsyms has the one symbol of this name."""
        (address,) = (symbol.address for symbol in self.symbols if (symbol.name, symbol.module) == (name, module))
        return address

    def rows(self, file):
        """The fields of oracle.tsv or lines.tsv."""
        return [line.split("\t") for line in (self.dir / file).read_text().splitlines()]

    # The rest download Debian's packages on first use, so they are not for tests/cli.

    def _fetch(self, *options):
        done = subprocess.run([LAB / "fetch", self.name, *options], stdout=subprocess.PIPE, text=True)
        if done.returncode == 3:
            raise unittest.SkipTest(f"Debian no longer serves a package of {self.name}")
        done.check_returncode()
        return Path(done.stdout.strip())

    @functools.cached_property
    def image_root(self):
        """A root with the boot image and the stripped modules."""
        return self._fetch() / "image"

    @functools.cached_property
    def debug_root(self):
        """A root with the DWARF of the kernel and its modules."""
        return self._fetch("--debug") / "debug"

    @functools.cached_property
    def headers_root(self):
        """A root with the headers package, for its Module.symvers."""
        return self._fetch("--headers") / "headers"

    @functools.cached_property
    def installed_root(self):
        """A root with the boot image, the stripped modules and the headers package."""
        return self._fetch("--installed") / "installed"

    @functools.cached_property
    def source_root(self):
        """A root with the source package: an archive in usr/src."""
        return self._fetch("--source") / "source"

    @functools.cached_property
    def userland_root(self):
        """A root with BusyBox and perl for the kernel's architecture."""
        return self._fetch("--userland") / "userland"

    @functools.cached_property
    def perf_root(self):
        """A root with the perf of the kernel's suite."""
        return self._fetch("--perf") / "perf"

    @property
    def boot_image(self):
        return next(self.image_root.glob("boot/vmlinu?-*"))

    @property
    def vmlinux(self):
        return self.debug_root / f"usr/lib/debug/boot/vmlinux-{self.release}"


capture = functools.cache(Capture)


def served_captures():
    """Those whose kernel Debian still serves. The lab's checks count the others as skipped."""
    for each in map(capture, CAPTURES):
        try:
            each.image_root
        except unittest.SkipTest:
            continue
        yield each


def write_files(folder, files):
    """Applies {path: content}. Content is text, bytes, an Elf, a Path to copy, or None to delete."""
    for name, content in files.items():
        path = folder / str(name).lstrip("/")
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)  # It may be a hard link into a capture.
        if content is None:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            (shutil.copytree if content.is_dir() else shutil.copyfile)(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))


class TestCase(unittest.TestCase):
    """Each test has a scratch folder, `tmp`, and an empty cache of its own, `cache`."""

    maxDiff = 4000

    @functools.cached_property
    def tmp(self):
        folder = tempfile.TemporaryDirectory(prefix="ksym-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    @property
    def cache(self):
        """$XDG_CACHE_HOME"""
        return self.tmp / "cache"

    def environment(self, **more):
        return environment(self.cache, **{"HOME": self.tmp, **more})

    def ksym(self, *arguments, status=0, stdin="", env=None, under=(), timeout=120, **options):
        """Runs ksym, after the words of `under`, and asserts its exit status: one, any of a tuple, or None for 0 to 2.

        Returns the CompletedProcess, whose output is bytes if `stdin` is, else text with its line ends untouched.
        """
        command, binary = [*map(str, under), str(KSYM), *map(str, arguments)], isinstance(stdin, bytes)
        done = subprocess.run(command, input=stdin if binary else stdin.encode(errors="surrogateescape"),
                              env=self.environment(**env or {}), timeout=timeout,
                              **dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE) | options)
        stdout, stderr = ((stream or b"").decode(errors="surrogateescape") for stream in (done.stdout, done.stderr))
        allowed = (0, 1, 2) if status is None else status if isinstance(status, tuple) else (status,)
        if done.returncode not in allowed:
            self.fail(f"{' '.join(command)[:1000]} exited {done.returncode}, not {status}\n"
                      f"{stdout[-1000:]}{stderr[-6000:]}")
        if not binary:
            done.stdout, done.stderr = stdout, stderr
        return done

    def json(self, command, *arguments, **options):
        """The one document that the command prints with --json."""
        return json.loads(self.ksym(command, "--json", *arguments, **options).stdout)

    def json_lines(self, command, *arguments, **options):
        """The objects that it prints one a line."""
        return [json.loads(line) for line in self.ksym(command, "--json", *arguments, **options).stdout.splitlines()]

    def refuses(self, *arguments, saying, **options):
        """Asserts exit status 2 and a message that holds `saying`, or each of a list. Returns the message."""
        message = self.ksym(*arguments, status=2, **options).stderr
        for words in saying if isinstance(saying, (list, tuple)) else [saying]:
            self.assertIn(str(words), message)
        return message

    def opened(self, *arguments, **options):
        """The paths that a run of ksym opens with success."""
        log = self.tmp / "strace.log"
        strace = "strace", "-fqq", "-z", "-y", "-s4096", "-e", "trace=/^open", "-o", log
        # LeakSanitizer cannot work under ptrace.
        self.ksym(*arguments, under=strace, env={"ASAN_OPTIONS": f"{ASAN_OPTIONS}:detect_leaks=0"}, **options)
        return [line.rpartition("<")[2][:-1] for line in log.read_text().splitlines() if line.endswith(">")]

    def file(self, name, content):
        """A scratch file; see write_files() for `content`."""
        write_files(self.tmp, {name: content})
        return self.tmp / name

    def root(self, files=(), base=None):
        """A new scratch root: empty, or like the folder `base`, and then changed by write_files()."""
        folder = Path(tempfile.mkdtemp(prefix="root-", dir=self.tmp))
        if base:
            linked = subprocess.run(["cp", "-alT", base, folder], stderr=subprocess.DEVNULL)
            if linked.returncode:  # Another file system, or another user's files.
                subprocess.run(["cp", "-RT", "--remove-destination", base, folder], check=True)
        write_files(folder, dict(files))
        return folder
