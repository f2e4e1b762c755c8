"""A library that a system lacks, when ksym is built or when it runs, costs only its own feature."""
import harness
from userland import DEBIAN_11

CAPTURE = harness.capture("x86_64-6.12")
ADDRESS, PRINTED = next(row for row in CAPTURE.rows("oracle.tsv") if "[xfs]" in row[1])
LOOKUP = f"lookup --root /capture/root {ADDRESS}"
LINES = "lookup -l --root /capture/root lab_mod:lab_oops"
TYPE = "type --root /capture/root lab_mod:module"
DECODE = "decode --root /capture/root /capture/console.log"
RUST = "echo ffffffff81000000 T _RNvCs1_6kernel5panic >/tmp/map", "symbols --kallsyms /tmp/map"

# The system's own headers come back when the command ends.
OWN_HEADERS = "mount -t tmpfs tmp /tmp; cp -a /usr/include /tmp; mount --bind /tmp/include /usr/include"


class Libraries(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        DEBIAN_11.compile()

    def outputs(self, setup, program, *commands):
        """What the setup and each command print, with their messages."""
        lines = [f"exec 2>&1; {setup}", *(f"{program} {command} --no-cache || true" for command in commands)]
        return DEBIAN_11.run("; echo ,,,; ".join(lines), {"/capture": CAPTURE.dir}).split(",,,\n")

    def test_a_build_without_the_optional_ones(self):
        build, lookup, lines, decode, download, rust = self.outputs(
            f"{OWN_HEADERS}; (cd /usr/include; rm -r capstone libiberty elfutils/debuginfod.h); {RUST[0]};"
            "cp -r /capture/root /tmp; rm /tmp/root/proc/kallsyms;"
            "rm -rf build/lean; make -j$(nproc) VARIANT=lean CFLAGS=-Werror", "build/lean/ksym",
            LOOKUP, LINES, DECODE, f"lookup --debuginfod --root /tmp/root {ADDRESS}", RUST[1])
        for library in "capstone", "debuginfod", "libbpf", "libiberty":
            self.assertIn(f"Without {library}, ksym ", build)
        self.assertEqual(lookup, f"{ADDRESS} {PRINTED}\n")
        self.assertIn("lab-mod.c:26", lines)
        self.assertIn("this ksym was built without Capstone", decode)
        self.assertRegex(decode, r"RIP: .*lab-mod.c:\d+")
        self.assertIn("this ksym was built without libdebuginfod", download)
        self.assertIn("_RNvCs1_6kernel5panic", rust)

    def test_libiberty_with_its_headers_where_red_hat_keeps_them(self):
        output = DEBIAN_11.run(f"""{OWN_HEADERS}; (cd /usr/include; mv libiberty/* .; rmdir libiberty)
            CC=cc tools/missing-libraries
            make -sB VARIANT=moved CFLAGS=-Werror build/moved/base/demangle.o >&2
            nm --undefined-only --format=posix build/moved/base/demangle.o""")
        self.assertNotIn("libiberty", output)
        self.assertIn("rust_demangle_callback U", output)

    def test_a_run_without_them(self):
        needs = {"libdw.so.1": TYPE, "libcapstone.so.4": DECODE,
                 "libarchive.so.13": "snapshot --root /capture/root -o /tmp/saved.tar"}
        hide = f"for name in {' '.join(needs)}; do mount --bind /dev/null /usr/lib/*/$name; done"
        _, lookup, *messages = self.outputs(hide, "build/strict/ksym", LOOKUP, *needs.values())
        self.assertEqual(lookup, f"{ADDRESS} {PRINTED}\n")
        for library, message in zip(needs, messages):
            self.assertIn(f"install the library {library}", message)
