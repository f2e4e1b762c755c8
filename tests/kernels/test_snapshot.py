"""A snapshot stands in for a real machine with its packages installed."""
import harness


class Snapshot(harness.TestCase):
    def same_answers(self, roots, runs):
        source = [word for root in roots for word in ("--root", root)]
        self.ksym("snapshot", "-o", self.tmp / "saved.tar", *source)
        for arguments, stdin in runs:
            with self.subTest(arguments):
                wanted = self.ksym(*arguments, *source, stdin=stdin, status=(0, 1))
                got = self.ksym(*arguments, "--root", self.tmp / "saved.tar", stdin=stdin, status=wanted.returncode)
                shown = wanted.stdout
                for root in roots:
                    shown = shown.replace(str(root), "saved.tar:")
                self.assertGreater(len(shown), 100)
                self.assertTrue(got.stdout.split() == shown.split(), got.stdout[:2000] + shown[:2000])

    def test_with_the_kernel_package(self):
        capture = harness.capture("arm64-6.12")
        self.same_answers([capture.root, capture.image_root], [
            (["lookup"], "".join(row[0] + "\n" for row in capture.rows("oracle.tsv"))),
            (["modules", "--json", "--sections"], ""), (["symbols"], ""), (["doctor"], ""),
            (["annotate", "vfs_write"], ""), (["annotate", "xfs:xlog_cil_commit"], ""),
            (["why", hex(capture.address("xlog_cil_commit", "xfs"))], ""),
            (["report", "-i", capture.dir / "perf/flat.data"], "")])

    def test_with_debug_files(self):
        capture = harness.capture("x86_64-6.12")
        files = capture.vmlinux, next(capture.debug_root.rglob("xfs.ko"))
        debug = self.root({file.relative_to(capture.debug_root): file for file in files})
        self.same_answers([capture.root, capture.image_root, debug], [
            (["lookup", "-l"], "".join(row[0] + "\n" for row in capture.rows("lines.tsv"))),
            (["decode", capture.dir / "console.log"], "")])
