"""`ksym lookup -l` and `--source`, on a toy kernel whose source says what each answer must be."""
import os
import shutil
import subprocess

import harness
import toy
from toy import frames_in, frames_of


class Lines(toy.TestCase):
    def test_dwarf_versions_and_formats(self):
        for flags in ["-gdwarf-5"], ["-gdwarf-4"], ["-gdwarf-2"], ["-ffunction-sections"]:
            with self.subTest(flags):
                self.assert_every_mark(toy.build(*flags))

    def test_64_bit_dwarf(self):
        if "-gdwarf64" not in harness.shell("gcc", "--help=common"):
            self.skipTest("gcc writes it from version 11 on")
        self.assert_every_mark(toy.build("-gdwarf64"))

    def test_files_large_enough_to_be_mapped(self):
        self.assert_every_mark(toy.build("-falign-functions=65536"))

    def test_compressed_sections(self):
        self.assert_every_mark(toy.build("-gz=zlib"))

    def test_paths_are_relative_to_the_tree_when_built_outside_it(self):
        for version in "-gdwarf-4", "-gdwarf-5":
            self.assert_every_mark(toy.build(version, outside=True))

    def changed(self, *objcopy):
        """A root whose vmlinux and module went through objcopy."""
        build, root = toy.build(), self.tmp / "changed"
        shutil.copytree(build.root, root)
        for binary in build.vmlinux, build.module:
            subprocess.run(["objcopy", *objcopy, root / binary.path.relative_to(build.root)], check=True)
        return root

    def test_without_aranges(self):
        self.assert_every_mark(toy.build(), self.changed("-R", ".debug_aranges"))

    def test_aranges_that_list_only_the_assembly(self):
        """As clang leaves them. The padding after a short function is in no unit, so all others get read."""
        harness.write_files(self.tmp, {"entry.S": ".globl _stext\n_stext:\n\tnop\n",
                                       "c.c": "static __attribute__((used, aligned(16))) void f(void) {}\n"})
        harness.shell("gcc", "-g", "-c", "entry.S", "c.c", cwd=self.tmp)
        harness.shell("objcopy", "-R", ".debug_aranges", "c.o", cwd=self.tmp)
        harness.shell("ld", "-e", "_stext", "-o", "vmlinux", "entry.o", *["c.o"] * 100, cwd=self.tmp)
        answer = self.json("lookup", "-l", "-k", self.tmp / "vmlinux", "_stext")
        self.assertEqual(frames_in(answer), [("_stext", "entry.S", 3)])

    def test_after_dwz(self):
        """It moves what units share into units of its own, and refers to those."""
        if not shutil.which("dwz"):
            self.skipTest("needs dwz")
        build, root = toy.build(), self.changed()
        harness.shell("dwz", root / build.vmlinux.path.relative_to(build.root))
        self.assert_every_mark(build, root)

    def test_separate_debug_files(self):
        build, kept = toy.build(), self.changed("--only-keep-debug")
        root = self.root({f"usr/lib/debug/.build-id/{binary.build_id[:2]}/{binary.build_id[2:]}.debug":
                          kept / binary.path.relative_to(build.root) for binary in (build.vmlinux, build.module)})
        stripped = {build.vmlinux: f"boot/vmlinux-{toy.RELEASE}", build.module: f"lib/modules/{toy.RELEASE}/toy.ko"}
        for binary, path in stripped.items():
            harness.write_files(root, {path: binary.path})
            subprocess.run(["objcopy", "--strip-debug", root / path], check=True)
        self.assert_every_mark(build, root)

    def test_a_short_input_gets_the_same_answers_from_a_file_and_a_pipe(self):
        vmlinux = toy.build().vmlinux
        text = f"# two\r\n {vmlinux.address(1):#x}\n\n{vmlinux.frame(4)}"
        command = [harness.KSYM, "lookup", "-l", "-k", vmlinux.path]
        wanted = self.ksym(*command[1:], hex(vmlinux.address(1)), vmlinux.frame(4)).stdout
        reader, writer = os.pipe()
        os.write(writer, text.encode())
        os.close(writer)
        for source in open(reader), open(self.file("queries", text)):
            with source:
                self.assertEqual(subprocess.check_output(command, stdin=source, text=True,
                                                         env=harness.environment(self.cache)), wanted)
        self.assertFalse(list(self.cache.glob("ksym/*")), "it sorted all symbols")

    def test_text(self):
        vmlinux = toy.build().vmlinux
        lines = self.ksym("lookup", "-l", "-k", vmlinux.path, vmlinux.frame(1)).stdout.splitlines()
        self.assertEqual(lines[1:], ["    inner_helper at include/linux/toy.h:9 (inlined)",
                                     "    outer_helper at include/linux/toy.h:14 (inlined)",
                                     "    start_kernel at kernel/main.c:8"])

    def test_a_return_address_gives_the_line_before(self):
        vmlinux = toy.build().vmlinux
        for query, mark in (vmlinux.frame(4), 2), (hex(vmlinux.address(5)), 4):
            answer = self.json("lookup", "-l", "--return", "-k", vmlinux.path, query)
            self.assertEqual(frames_in(answer), frames_of(mark))

    def test_a_return_address_at_the_end_of_a_function(self):
        vmlinux = toy.build().vmlinux
        size = vmlinux.spot(6).size
        for query in f"never_returns+{size:#x}/{size:#x}", "bystander":
            answer = self.json("lookup", "-l", "--return", "-k", vmlinux.path, query)
            self.assertEqual(frames_in(answer), toy.PANIC_CALL)

    def test_a_variable_has_no_line(self):
        answer = self.json("lookup", "-l", "-k", toy.build().vmlinux.path, "linux_banner", status=(0, 1))
        self.assertEqual((answer["frames"], answer["frames_reason_code"]), ([], "no-line"))

    def test_without_dwarf_it_says_so(self):
        done = self.ksym("lookup", "-l", "--root", self.changed("--strip-debug"), "start_kernel", status=1)
        self.assertIn("start_kernel+0x0", done.stdout)
        self.assertRegex(done.stderr, r"no debug information for Linux 6.12.3-toy .*vmlinux-6.12.3-toy .*--vmlinux")

    def test_damaged_dwarf_names_the_file(self):
        vmlinux = toy.build().vmlinux
        for section in ".debug_info", ".debug_line", ".debug_abbrev":
            damaged, junk = self.tmp / f"vmlinux{section}", self.file("junk", b"\xf7" * 64)
            subprocess.run(["objcopy", f"--update-section={section}={junk}", vmlinux.path, damaged], check=True)
            done = self.ksym("lookup", "-l", "-k", damaged, "start_kernel", status=1)
            self.assertIn(f"{damaged} is damaged: cannot read .debug_", done.stderr)
            self.assertNotIn("main.c", done.stdout)


class Index(harness.TestCase):
    def batch(self, *options, times=100):
        vmlinux = toy.build().vmlinux
        queries = "".join(f"{vmlinux.address(mark):#x}\n" for mark in toy.KERNEL_MARKS) * times
        answers = self.json_lines("lookup", "-l", "-k", vmlinux.path, *options, stdin=queries)
        self.assertEqual(list(map(frames_in, answers)), list(map(frames_of, toy.KERNEL_MARKS)) * times)
        return list(self.cache.glob("ksym/*.lines-*"))

    def test_only_a_large_batch_builds_one(self):
        self.assertFalse(self.batch(times=1))
        self.assertFalse(self.batch("--no-cache"))
        self.assertEqual(len(self.batch()), 1)

    def test_it_is_the_same_on_one_core(self):
        (index,) = self.batch()
        on_all = index.read_bytes()
        index.unlink()
        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        self.batch()
        self.assertEqual(index.read_bytes()[32:], on_all[32:])

    def test_a_damaged_one_is_rebuilt(self):
        (index,) = self.batch()
        whole = index.read_bytes()
        for damaged in whole[:len(whole) // 2], whole[:40] + b"\xff" * (len(whole) - 40):
            index.write_bytes(damaged)
            self.batch()
            self.assertEqual(index.read_bytes()[32:], whole[32:])


class Source(harness.TestCase):
    def setUp(self):
        """The tree is not where it was compiled."""
        self.build = toy.build(f"-fdebug-prefix-map={harness.shared_folder()}=/nowhere")

    def lookup(self, *options, **more):
        return self.ksym("lookup", "--source", "--root", self.build.root, *options, self.build.vmlinux.frame(4), **more)

    def test_a_given_tree(self):
        self.assertEqual(self.lookup("--source-dir", self.build.tree).stdout.splitlines()[1:], [
            "    start_kernel at kernel/main.c:9",
            "            7 |         MARK(3);",
            "            8 |         outer_helper();",
            "      >     9 |         MARK(4);",
            "           10 | #ifdef REBUILT",
            '           11 |         asm volatile(".fill 16, 4, 0");'])

    def test_the_tree_that_it_was_compiled_in(self):
        for build in toy.build(), toy.build("-gdwarf-5", outside=True):
            answer = self.json("lookup", "--source", "--root", build.root, build.vmlinux.frame(1))
            self.assertEqual([frame["source"] for frame in answer["frames"]],
                             ["\tMARK(1);", "\tinner_helper(0);", "\touter_helper();"])

    def test_a_tree_is_guessed_only_if_its_version_fits(self):
        self.assertIn("MARK(4)", self.lookup(cwd=self.build.tree).stdout)
        self.assertIn("MARK(4)", self.lookup("--root", self.root({"usr/src/linux": self.build.tree})).stdout)
        other = self.root({"Makefile": "VERSION = 6\nPATCHLEVEL = 12\nSUBLEVEL = 4\n"}, base=self.build.tree)
        done = self.lookup(cwd=other)
        self.assertNotIn("MARK", done.stdout)
        self.assertIn("cannot find kernel/main.c:9 in any source tree; name one with --source-dir", done.stderr)

    def test_source_text_stays_text(self):
        tree = self.root({"kernel/main.c": "\r\n" * 8 + "\x1b[2Jcleared\r\n"})
        self.assertIn(">     9 | \\x1b[2Jcleared\n", self.lookup("--source-dir", tree).stdout)

    def test_a_missing_tree_is_refused(self):
        self.refuses("lookup", "--source", "--source-dir", "/no/tree", "--root", self.build.root, "panic",
                     saying="/no/tree")
