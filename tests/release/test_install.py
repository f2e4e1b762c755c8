"""make install, and what a user or a programmer does with the result."""
import json
import os
import re
import struct
import subprocess

import harness
from harness import TOP, shell

FIRST_HEADER = TOP / "tests/release/ksym-1.0.h"


def functions_of(header):
    return set(re.findall(r"^KSYM_PUBLIC [^(]*\b(ksym_\w+)\(", header.read_text(), re.M))


FUNCTIONS = functions_of(TOP / "include/ksym.h")
CAPTURE = harness.capture("x86_64-6.12")
PREFIX = "/opt/ksym"


def defined_by(*nm_arguments):
    rows = (line.split() for line in shell("nm", "--defined-only", "-g", *nm_arguments).splitlines())
    return {row[2] for row in rows if len(row) == 3}


class Installed(harness.TestCase):
    def setUp(self):
        self.stage = self.tmp / "a stage"
        self.make("install")
        self.prefix = self.stage / PREFIX[1:]

    def make(self, target):
        shell("make", target, f"PREFIX={PREFIX}", f"DESTDIR={self.stage}")

    def files(self):
        return [path for path in self.stage.rglob("*") if not path.is_dir()]

    def pkg_config(self, *options):
        (link := self.tmp / "sysroot").unlink(missing_ok=True)
        link.symlink_to(self.stage)  # Flags are split at spaces.
        env = dict(os.environ, PKG_CONFIG_LIBDIR=str(link / PREFIX[1:] / "lib/pkgconfig"),
                   PKG_CONFIG_SYSROOT_DIR=str(link))
        return shell("pkg-config", *options, "libksym", env=env).split()

    def check_example(self, *libraries, compiler=("cc", "-std=c99")):
        program = self.tmp / "resolve"
        shell(*compiler, "-Wall", "-Werror", TOP / "examples/resolve.c", *self.pkg_config("--cflags"), *libraries,
              "-o", program)
        address, printed = next(row for row in CAPTURE.rows("oracle.tsv") if "[xfs]" in row[1])
        output = shell(program, CAPTURE.root, address, "lab_mod:lab_oops",
                       env=self.environment(LD_LIBRARY_PATH=self.prefix / "lib"))
        self.assertEqual(output.splitlines()[0], printed.replace("[xfs]", "in xfs"))
        self.assertRegex(output, r"lab_oops\+0x0/\w+ in lab_mod\n +\S*lab-mod.c:26\n")
        return shell("readelf", "--dynamic", program)

    def test_everything_is_under_the_prefix_and_uninstall_removes_it(self):
        self.assertEqual([path for path in self.files() if self.prefix not in path.parents], [])
        self.assertIn("vfs_write+0x0", shell(self.prefix / "bin/ksym", "lookup", "--root", CAPTURE.root, "vfs_write"))
        self.assertIn(self.prefix / "share/bash-completion/completions/ksym", self.files())
        self.make("uninstall")
        self.assertEqual(self.files(), [])

    def test_every_library_that_is_loaded_on_demand_is_in_a_note(self):
        for path in self.prefix / "bin/ksym", self.prefix / "lib/libksym.so":
            shell("objcopy", "-O", "binary", "--only-section=.note.dlopen", path, self.tmp / "notes")
            notes, declared = (self.tmp / "notes").read_bytes(), set()
            while notes:
                owner_size, size, kind, owner = struct.unpack_from("3I4s", notes)
                self.assertEqual((owner_size, kind, owner), (4, 0x407c0c0a, b"FDO\0"))
                declared.update(name for entry in json.loads(notes[16:15 + size]) for name in entry["soname"])
                notes = notes[16 + (size + 3) // 4 * 4:]
            named = re.findall(r"\] +(lib\w+\.so\.\d+)$", shell("readelf", "--string-dump=.rodata", path), re.M)
            self.assertIn("libdw.so.1", declared)
            self.assertEqual(declared, set(named))

    def test_the_example_runs_on_the_shared_library(self):
        self.assertIn("[libksym.so.1]", self.check_example(*self.pkg_config("--libs")))

    def test_a_program_built_against_the_first_header_still_runs(self):
        self.check_example("-include", FIRST_HEADER, *self.pkg_config("--libs"))

    def test_the_example_runs_on_the_static_library(self):
        libraries = ["-l:libksym.a" if flag == "-lksym" else flag for flag in self.pkg_config("--libs", "--static")]
        self.assertNotIn("libksym", self.check_example(*libraries))

    def test_the_header_serves_cxx(self):
        source = self.file("a.cc", "#include <ksym.h>\nint main() { return !ksym_reason_text(KSYM_GAP); }\n")
        shell("c++", "-Wall", "-Wextra", "-pedantic", "-Werror", source, *self.pkg_config("--cflags", "--libs"),
              "-o", self.tmp / "a")
        shell(self.tmp / "a", env=self.environment(LD_LIBRARY_PATH=self.prefix / "lib"))

    def test_both_libraries_export_the_header_and_nothing_else(self):
        self.assertIn("ksym_lookup", FUNCTIONS)
        self.assertEqual(defined_by(self.prefix / "lib/libksym.a"), FUNCTIONS)
        self.assertEqual(defined_by("-D", self.prefix / "lib/libksym.so"), {"KSYM_1.0", "KSYM_1.1"} | {
            f"{name}@@KSYM_1.{int(name not in functions_of(FIRST_HEADER))}" for name in FUNCTIONS})

    def test_the_library_never_prints_or_exits(self):
        used = set(re.findall(r"U (\w+)", shell("nm", "-D", "--undefined-only", self.prefix / "lib/libksym.so")))
        self.assertIn("malloc", used)
        self.assertEqual(used & {"exit", "stdout", "stderr", "puts", "printf", "perror", "system", "popen"}, set())

    def test_there_is_one_version(self):
        version = self.ksym("--version").stdout.split()[1]
        self.assertEqual(self.pkg_config("--modversion"), [version])
        self.assertEqual(re.search(r"^## (\S+)", (TOP / "CHANGELOG.md").read_text(), re.M)[1], version)
        self.assertEqual(shell("dpkg-parsechangelog", "-S", "Version").strip(), version)

    def test_each_manual_page_is_in_its_section(self):
        pages = {str(page.relative_to(self.prefix / "share/man")) for page in self.prefix.glob("share/man/*/*")}
        self.assertLessEqual({"man1/ksym.1", "man3/libksym.3", *(f"man1/ksym-{name}.1" for name in harness.commands())},
                             pages)


class Building(harness.TestCase):
    def test_a_missing_library_is_named_by_its_package(self):
        self.file("include/lz4.h", "#error as if it were missing\n")
        done = subprocess.run(["make", f"BUILD={self.tmp}/build", f"CPPFLAGS=-I{self.tmp}/include"],
                              capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("apt-get install liblz4-dev\n", done.stderr)


class Threads(harness.TestCase):
    def test_eight_threads_share_a_kernel(self):
        rows = [row for row in CAPTURE.rows("oracle.tsv") if "+" in row[1] and "bpf_prog" not in row[1]]
        # ThreadSanitizer cannot place its shadow memory under every kernel's randomisation.
        lines = shell("setarch", "-R", TOP / "build/tsan/threads", CAPTURE.root, "lab_mod:lab_oops",
                      *["xlog_cil_commit"] * 8, *(row[0] for row in rows), env=self.environment()).splitlines()
        wanted = ["lab_oops+0x0", *["xlog_cil_commit+0x0"] * 8, *(row[1].partition("/")[0] for row in rows)]
        self.assertEqual([line.split()[0] for line in lines], wanted * 16)
        self.assertTrue(lines[0].endswith("lab-mod.c"), lines[0])
