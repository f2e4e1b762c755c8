"""ksym snapshot, and archives as roots."""
import gzip
import io
import os
import random
import signal
import stat
import subprocess
import tarfile
from pathlib import Path

import harness
import machine

FORMAT_1 = Path(__file__).parent / "snapshot-1.tar.gz"


class ArchiveCase(machine.TestCase):
    def setUp(self):
        super().setUp()
        self.module = self.m.load("demo")
        self.scratch = self.tmp / "scratch"
        self.scratch.mkdir()

    def tearDown(self):
        self.assertEqual(list(self.scratch.iterdir()), [])

    def environment(self, **more):
        return super().environment(**{"TMPDIR": self.scratch, **more})

    def tar(self, name, files, top="", mode="w:gz"):
        """A content of (kind, target) makes a link or a device."""
        with tarfile.open(self.tmp / name, mode) as archive:
            for path, content in files.items():
                member = tarfile.TarInfo(top + path)
                if isinstance(content, tuple):
                    (member.type, member.linkname), content = content, b""
                content = content.encode() if isinstance(content, str) else bytes(content)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return self.tmp / name

    def snapshot(self, *options, name="snap.tar.gz"):
        self.ksym("snapshot", "-o", self.tmp / name, *options)
        return self.tmp / name

    def resolves(self, root):
        self.check(("--root", root), {self.m.text + 0x1104: "second+0x4/0x80",
                                      self.module[".text"] + 4: "demo_open+0x4/0x80 [demo]"})


class Saving(ArchiveCase):
    def test_it_is_an_ordinary_private_tar_with_a_version(self):
        root = self.root(self.m.files())
        path = self.snapshot("--root", root)
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        self.assertEqual({member.mode for member in tarfile.open(path, "r:gz")}, {0o600})
        unpacked = self.root()
        harness.shell("tar", "-xf", path, "-C", unpacked)
        self.assertEqual((unpacked / "ksym-snapshot").read_text().splitlines()[0], "format=1")
        for name in self.m.files():
            self.assertEqual((unpacked / name).read_bytes(), (root / name).read_bytes(), name)
        self.resolves(unpacked)

    def test_the_name_chooses_the_compressor(self):
        source = self.source()
        for name, magic in ("a.tar", b"ksym"), ("a.tar.xz", b"\xfd7zXZ"), ("a.tar.zst", b"\x28\xb5"), ("a", b"\x1f"):
            path = self.snapshot(*source, name=name)
            self.assertTrue(path.read_bytes().startswith(magic), name)
            self.resolves(path)

    def test_every_command_answers_as_from_the_root(self):
        capture = harness.capture("x86_64-6.12")
        path = self.snapshot("--root", capture.root)
        addresses = "".join(row[0] + "\n" for row in capture.rows("oracle.tsv"))
        spin, data = hex(capture.address("lab_spin", "lab_mod")), capture.dir / "perf/callgraph.data"
        runs = {"lookup": ["-l"], "modules": ["--sections"], "symbols": ["xfs_*"], "report": ["-i", data],
                "decode": [capture.dir / "console.log"], "why": [spin], "doctor": [],
                "annotate": ["lab_spin", "-i", data], "type": ["lab_item"],
                "triage": [capture.dir / "console.log"],
                "diff": [harness.capture("x86_64-6.1").root, capture.release]}
        self.assertEqual(set(harness.commands()) - {"snapshot", "top"}, set(runs))
        for command, arguments in runs.items():
            # JSON is written from the same answers, so it is tried only where it holds more of them.
            for form in [[], ["--json"]] if command in ("lookup", "modules", "why") else [[]]:
                with self.subTest(command, form=form):
                    words = command, *arguments, *form, "--root"
                    wanted = self.ksym(*words, capture.root, stdin=addresses, status=(0, 1))
                    got = self.ksym(*words, path, stdin=addresses, status=wanted.returncode)
                    self.assertNotIn(str(self.scratch), got.stdout + got.stderr)
                    shown = got.stdout.replace(f"{path.name}:", str(capture.root))
                    self.assertEqual(shown.split(), wanted.stdout.split())

    def test_files_from_anywhere_are_saved_where_they_will_be_found(self):
        tree = self.root({"odd/demo.ko": self.m.loaded["demo"][0], "built": self.m.vmlinux})
        path = self.snapshot(*self.source("ko", "vmlinux"), "--modules", tree, "--vmlinux", tree / "built")
        unpacked = self.root()
        harness.shell("tar", "-xf", path, "-C", unpacked, "--exclude", "proc/kallsyms")
        self.check(("--root", unpacked, "--kaslr-offset", hex(machine.SLIDE)),
                   {self.m.text + 0x1104: "second+0x4/0x80", self.module[".text"] + 4: "demo_open+0x4/0x80 [demo]"})

    def test_exports_are_saved_from_the_headers(self):
        exports = "0x1234\tfirst\tvmlinux\tEXPORT_SYMBOL\t\n"
        path = self.snapshot(*self.source(files={f"usr/src/kernels/{self.m.release}/Module.symvers": exports}))
        saved = tarfile.open(path).extractfile(f"lib/modules/{self.m.release}/build/Module.symvers")
        self.assertEqual(saved.read().decode(), exports)

    def test_the_rules_for_loading_modules_survive_saving_and_opening(self):
        rules = {"sys/kernel/security/lockdown": "none [integrity]\n", "sys/module/module/parameters/sig_enforce": "Y"}
        with tarfile.open(self.snapshot("--root", self.tar("root.tar.gz", self.m.files() | rules))) as saved:
            self.assertEqual({name: saved.extractfile(name).read().decode() for name in rules}, rules)

    def test_which_files_go_in(self):
        source = self.source(files={self.m.module_path("idle"): self.m.new_module("idle"), "etc/shadow": "secret"})
        for files, wanted in ("none", []), ("loaded", ["demo.ko"]), ("all", ["demo.ko", "idle.ko"]):
            path = self.snapshot(*source, "--files", files, name=files)
            names = [Path(name).name for name in tarfile.open(path).getnames()]
            self.assertEqual(sorted(name for name in names if name.endswith((".ko", "shadow"))), wanted)
            self.resolves(path)

    def test_it_never_overwrites_unasked(self):
        source, kept = self.source(), self.file("out/kept", "precious")
        (self.tmp / "out/link").symlink_to("missing")
        self.refuses("snapshot", "-o", kept, *source, saying=[kept, "exists", "--force"])
        self.refuses("snapshot", "-o", kept.parent / "link", "--force", *source, saying="not a regular file")
        self.assertEqual(kept.read_text(), "precious")
        self.ksym("snapshot", "-o", kept, "--force", *source)
        self.assertEqual(stat.S_IMODE(kept.stat().st_mode), 0o600)
        self.assertEqual(sorted(os.listdir(kept.parent)), ["kept", "link"])
        self.resolves(kept)

    def test_a_failed_write_leaves_nothing(self):
        source = self.source()
        small_disk = "sh", "-c", 'trap "" XFSZ; ulimit -f 4; exec "$@"', "sh"
        self.refuses("snapshot", "-o", self.scratch / "snap.tar", *source, under=small_disk,
                     saying=["snap.tar", "File too large"])
        self.refuses("snapshot", "-o", self.tmp / "no/such.tar", *source, saying="No such file")

    def test_a_stream_that_fails_does_not_pass_for_whole(self):
        if os.geteuid() == 0:
            self.skipTest("root can read any file")
        root = self.root(self.m.files() | {f"lib/modules/{self.m.release}/modules.dep": "demo.ko:\n"})
        (root / f"lib/modules/{self.m.release}/modules.dep").chmod(0)
        done = self.ksym("snapshot", "-o", "-", "--root", root, stdin=b"", status=2)
        self.assertIn(b"modules.dep", done.stderr)
        self.refuses("lookup", "--root", self.file("piped", done.stdout), "first", saying="piped: ")

    def test_hidden_addresses_are_refused(self):
        capture = harness.capture("x86_64-6.12")
        hidden = {f"proc/{name}": capture.dir / "unprivileged" / name for name in ("kallsyms", "modules")}
        for files in hidden, hidden | {"proc/kallsyms": None}:
            self.refuses("snapshot", "-o", self.scratch / "snap.tar.gz", "--root", self.root(files), saying="hid")

    def test_a_root_of_no_boot_is_refused(self):
        root = self.root({f"boot/vmlinux-{self.m.release}": self.m.vmlinux})
        self.refuses("snapshot", "-o", self.scratch / "snap.tar.gz", "--root", root, saying="no addresses")

    def test_a_kallsyms_from_a_pipe_is_refused(self):
        self.refuses("snapshot", "-o", self.scratch / "snap.tar", "--kallsyms", "/dev/stdin", "--root", self.root(),
                     stdin=self.m.kallsyms(), saying="/dev/stdin: cannot be read twice")

    def test_a_kill_before_the_end_leaves_nothing(self):
        killer = "strace", "-o", os.devnull, "-e", "inject=fsync:signal=KILL"
        self.ksym("snapshot", "-o", self.scratch / "snap.tar", *self.source(), under=killer,
                  status=(-signal.SIGKILL, 128 + signal.SIGKILL))

    def test_standard_output(self):
        self.resolves(self.file("piped", self.ksym("snapshot", "-o", "-", *self.source(), stdin=b"").stdout))
        with open(self.file("redirected", ""), "wb") as output:
            self.ksym("snapshot", "-o", "-", *self.source(), stdout=output)
        self.assertEqual(stat.S_IMODE((self.tmp / "redirected").stat().st_mode), 0o600)


class Opening(ArchiveCase):
    def test_format_1_stays_readable(self):
        """The file is a snapshot of the made-up machine with the module demo. Never make it again."""
        self.check(("--root", FORMAT_1), {0xffffffff83401104: "second+0x4/0x80",
                                          0xffffffffc0010004: "demo_open+0x4/0x80 [demo]"})
        self.assertIn("ffffffffc0018000", self.ksym("modules", "--sections", "--root", FORMAT_1).stdout)

    def test_it_is_not_taken_for_a_boot_image(self):
        self.refuses("lookup", "--vmlinux", FORMAT_1, "first", saying=["tar archive", "--root"])

    def test_a_later_format_is_refused(self):
        files = self.m.files() | {"ksym-snapshot": "format=2\n"}
        for root in self.tar("new.tar.gz", files), self.root(files):
            self.refuses("lookup", "--root", root, "first", saying=[root, "format 2", "upgrade"])

    def test_a_sosreport_packed_or_not(self):
        files = self.m.files("ko", "vmlinux", "sections") | {"sos_commands/kernel/uname_-a": "Linux", "var/log/é": "x"}
        self.resolves(self.root(files))
        files |= {"uname": (tarfile.SYMTYPE, "sos_commands/kernel/uname_-a"), "dev/null": (tarfile.CHRTYPE, "")}
        for mode in "w:xz", "w:bz2", "w":
            self.resolves(self.tar("sosreport.tar", files, "sosreport-web1-2026-01-02-abcdefg/", mode))

    def test_links_within_the_root_work(self):
        files = {name.replace("lib/modules", "usr/lib/modules"): content
                 for name, content in self.m.files("kallsyms", "vmlinux").items()}
        files |= {"lib": (tarfile.SYMTYPE, "usr/lib"), "boot/vmlinux-real": self.m.vmlinux,
                  "boot/vmlinux-hard": (tarfile.LNKTYPE, "./boot/vmlinux-real"),
                  f"boot/vmlinux-{self.m.release}": (tarfile.SYMTYPE, "/boot/vmlinux-hard")}
        self.check(("--root", self.tar("links.tar", files, "./"), "--kaslr-offset", hex(machine.SLIDE)),
                   {self.m.text + 0x1104: "second+0x4/0x80", self.module[".text"] + 4: "demo_open+0x4/0x80 [demo]"})

    def test_files_are_named_by_the_archive(self):
        path = self.tar("root.tar.gz", self.m.files("kallsyms"))
        self.assertIn(f"{path.name}:/{self.m.module_path('demo')}", self.ksym("modules", "--root", path).stdout)
        path = self.tar("bad.tar.gz", {"proc/kallsyms": "no symbols here\n"})
        self.assertIn(f"{path.name}:/proc/kallsyms", self.ksym("lookup", "--root", path, "first", status=(1, 2)).stderr)

    def test_nothing_is_written_outside(self):
        outside = self.root()
        ways = [{"../escaped": "x"}, {f"lib/modules/../../../../{outside.name}/escaped": "x"},
                {"lib/modules/a": (tarfile.SYMTYPE, str(outside)), "lib/modules/a/escaped": "x"},
                {"lib/modules/a": (tarfile.LNKTYPE, "../../elsewhere")}]
        for files in ways:
            path = self.tar("evil.tar.gz", self.m.files() | files)
            self.refuses("lookup", "--root", path, "first", saying=[path, "unsafe"])
        target = self.file("target", "precious")
        path = self.tar("evil.tar", {"proc/modules": (tarfile.SYMTYPE, str(target))}, mode="w")
        with tarfile.open(path, "a") as more:
            more.add(self.root(self.m.files()), ".")
        self.resolves(path)
        self.assertEqual((target.read_text(), list(outside.iterdir())), ("precious", []))

    def test_limits_on_paths(self):
        folders = {f"lib/modules/{i}/" + "a/" * 24 + "file": "" for i in range(2001)}
        for files, saying in [({"lib/modules/" + "a/" * 31 + "file": ""}, "too long"),
                              ({"lib/modules/" + "a" * 256: ""}, "too long"),
                              ({"lib/modules/a": (tarfile.LNKTYPE, "lib/modules/b")}, "link to no file"),
                              (folders, "more folders than the limit of 50000")]:
            self.refuses("lookup", "--root", self.tar("a.tar", self.m.files() | files), "first", saying=saying)
        self.resolves(self.tar("a.tar", self.m.files() | {"lib/modules/" + "a/" * 30 + "file": ""}))

    def test_bombs(self):
        for name in "proc/kallsyms", "var/log/messages":
            member = tarfile.TarInfo(name)
            member.size = 100 << 30
            path = self.file("bomb.tar.gz", gzip.compress(member.tobuf() + bytes(1 << 20)))
            self.refuses("lookup", "--root", path, "first", saying="decompression bomb")
        endless = self.tar("a.tar.gz", self.m.files()).read_bytes() + gzip.compress(bytes(16 << 20)) * 40
        self.refuses("lookup", "--root", self.file("bomb.tar.gz", endless), "first", saying="decompression bomb")

    def test_damage_and_wrong_kinds(self):
        files = {"lib/modules/noise": random.Random(1).randbytes(300000)} | self.m.files()
        whole = self.tar("a.tar.gz", files).read_bytes()
        flipped = whole[:99999] + bytes([whole[99999] ^ 1]) + whole[100000:]
        two = {f"{host}/proc/kallsyms": self.m.kallsyms() for host in ("web1", "web2")}
        plain = gzip.decompress(whole)
        between_members = plain[:tarfile.open(fileobj=io.BytesIO(plain)).getmembers()[-1].offset]
        for content, saying in [(whole[:-500], "truncated"), (flipped, "damaged"), (b"", "empty"),
                                (self.tar("a.tar.xz", files, mode="w:xz").read_bytes()[:-500], "truncated"),
                                (between_members, "truncated"),
                                (self.m.kallsyms(), "neither a directory nor a tar archive"),
                                (self.tar("b.tar", {"notes.txt": "x"}), "no kernel files"),
                                (self.tar("c.tar", two), "more than one root")]:
            with self.subTest(saying):
                self.refuses("lookup", "--root", self.file("bad", content), "first", saying=["bad: ", saying])

    def test_the_cache_serves_an_archive_until_it_changes(self):
        def entries():
            self.ksym("symbols", "--root", path)
            self.ksym("why", "--root", path, "no_such_name", status=1)
            return {entry.name: entry.stat().st_ino for entry in self.cache.glob("ksym/*")}

        path = self.tar("root.tar.gz", self.m.files("kallsyms"))
        entries()
        first = entries()
        self.assertTrue(first)
        self.assertEqual(entries(), first)
        vmlinux = bytes(self.m.vmlinux).replace(b"second\0", b"sekond\0")
        self.tar("root.tar.gz", self.m.files("kallsyms") | {f"usr/lib/debug/boot/vmlinux-{self.m.release}": vmlinux})
        self.ksym("lookup", "--root", path, "sekond")

    def large_archive(self, name="root.tar.gz"):
        """The boot's files come first, and a large installed one last."""
        files = self.m.files()
        order = sorted(files, key=lambda path: not path.startswith(("proc/", "sys/")))
        return self.tar(name, {path: files[path] for path in order} | {
            "boot/image-large": random.Random(1).randbytes(5 << 20), "boot/image-link": (tarfile.SYMTYPE, "a"),
            "boot/image-twin": (tarfile.LNKTYPE, "boot/image-large")})

    def saved_archives(self):
        return sorted(self.cache.glob("ksym/*.archive-*"))

    def test_installed_files_are_unpacked_once_and_those_of_the_boot_never_kept(self):
        path = self.large_archive()
        wanted = self.ksym("symbols", "--json", "--no-cache", "--root", path).stdout
        self.assertFalse(self.saved_archives())
        self.resolves(path)
        (saved,) = self.saved_archives()
        self.assertEqual(stat.S_IMODE(saved.stat().st_mode), 0o600)
        self.assertIn(bytes(self.m.vmlinux), saved.read_bytes())
        for address in self.m.text, self.module[".text"]:
            self.assertNotIn(b"%x" % address, saved.read_bytes())

        for entry in set(self.cache.glob("ksym/*")) - {saved}:
            entry.unlink()
        too_small_to_unpack = "prlimit", f"--fsize={1 << 20}"
        self.assertEqual(self.ksym("symbols", "--json", "--root", path, under=too_small_to_unpack).stdout, wanted)

    def test_nothing_is_kept_that_comes_before_a_file_of_the_boot(self):
        self.resolves(self.tar("root.tar", {"boot/image-large": bytes(5 << 20)} | self.m.files(), mode="w"))
        self.assertFalse(self.saved_archives())

    def test_a_kallsyms_saved_as_system_map_is_not_kept(self):
        files = self.m.files()
        self.resolves(self.tar("root.tar", files | {f"boot/System.map-{self.m.release}": files["proc/kallsyms"],
                                                    "boot/image-large": bytes(5 << 20)}, mode="w"))
        (saved,) = self.saved_archives()
        self.assertNotIn(b"%x" % self.m.text, saved.read_bytes())

    def test_a_changed_archive_or_copy_is_unpacked_again(self):
        path = self.large_archive()
        self.resolves(path)
        (saved,) = self.saved_archives()
        saved.write_bytes(saved.read_bytes().replace(b"second\0", b"sekond\0"))
        self.resolves(path)
        self.assertNotIn(b"sekond", saved.read_bytes())
        path.write_bytes(path.read_bytes()[:-1000])
        self.refuses("lookup", "--root", path, "first", saying=["truncated"])

    def test_the_least_recently_used_copies_make_room(self):
        self.resolves(self.large_archive())
        (recent,) = self.saved_archives()
        old, older = (recent.with_stem(name) for name in ("old", "older"))
        for age, entry in enumerate((old, older), 1):
            with open(entry, "wb") as sparse:
                sparse.truncate(2 << 30)
            os.utime(entry, (recent.stat().st_atime - 1000 * age,) * 2)
        self.resolves(self.large_archive("other.tar.gz"))
        self.assertEqual([entry.exists() for entry in (recent, old, older)], [True, True, False])
        self.assertEqual(len(self.saved_archives()), 3)

    def test_a_program_that_opens_one_sees_no_child_of_its_own(self):
        path = self.tar("root.tar.gz", self.m.files())
        log = self.tmp / "signals"
        self.ksym("lookup", "--root", path, "first", under=("strace", "-o", log, "-e", "trace=none"),
                  env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(log.read_text(), "+++ exited with 0 +++\n")

    def test_what_is_unpacked_has_no_name_and_so_goes_however_ksym_ends(self):
        path = self.tar("root.tar.gz", self.m.files())
        for ending in signal.SIGINT, signal.SIGKILL, signal.SIGPIPE:
            with subprocess.Popen([harness.KSYM, "lookup", "--root", path], env=self.environment(), bufsize=0,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True,
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
                process.stdin.write(b"first\n")
                self.assertIn(b"first+0x0", process.stdout.readline())
                self.assertEqual(list(self.scratch.iterdir()), [])
                held = {os.readlink(fd): fd.stat() for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
                (unpacked,) = (held[name] for name in held if name.startswith(str(self.scratch)))
                self.assertEqual((stat.S_IMODE(unpacked.st_mode), unpacked.st_nlink), (0o600, 0))
                if ending == signal.SIGPIPE:
                    process.stdout.close()
                    process.stdin.write(b"first\n")
                else:
                    os.killpg(process.pid, ending)
                self.assertEqual(process.wait(), -ending)
