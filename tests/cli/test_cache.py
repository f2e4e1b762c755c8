"""The cache: it is used, is never believed when it is wrong, and holds no runtime address."""
import os
import struct

import machine
from machine import SLIDE, build_id

SECOND = "second+0x4/0x80"


class Cache(machine.TestCase):
    def setUp(self):
        super().setUp()
        self.module = self.m.load("demo")[".text"]
        self.wanted = {self.m.text + 0x1104: SECOND, self.module + 4: "demo_open+0x4/0x80 [demo]"}

    def sources(self):
        return self.source("vmlinux", "ko"), (*self.source("kallsyms"), "--kaslr-offset", hex(SLIDE))

    def fill(self, source):
        """In bulk: a few queries may be answered without a whole table."""
        self.ksym("lookup", *source, stdin="".join(f"{address:#x}\n" for address in self.wanted))
        entries = [path for path in self.cache.rglob("*") if path.is_file()]
        self.assertTrue(entries)
        return entries

    def test_it_is_read_and_not_written_again(self):
        for source in self.sources():
            before = {path: path.stat().st_ino for path in self.fill(source)}
            opened = self.opened("lookup", *source, hex(self.m.text + 0x1104))
            self.assertTrue({str(path) for path in before} & set(opened))
            self.assertEqual({path: path.stat().st_ino for path in self.fill(source)}, before)

    def test_no_cache_neither_writes_nor_reads(self):
        source = self.sources()[1]
        self.check((*source, "--no-cache"), self.wanted)
        self.assertFalse(self.cache.exists())
        self.fill(source)
        self.assertEqual([path for path in self.opened("lookup", *source, "--no-cache", "second")
                          if path.startswith(str(self.cache))], [])

    def test_it_holds_no_runtime_address(self):
        for source in self.sources():
            for path in self.fill(source):
                content = path.read_bytes()
                words = {struct.unpack_from("=Q", content, i)[0] for i in range(len(content) - 7)}
                self.assertEqual([hex(word) for word in words if 0 <= word - self.m.text < 0x7000 or
                                  0 <= word - self.module < 0x10000 or word == SLIDE], [])
                self.assertEqual(path.stat().st_mode & 0o022, 0)

    def test_it_outlives_a_reboot(self):
        source = self.source("vmlinux", "ko")
        self.fill(source)
        (source[1] / "proc/kallsyms").write_text(self.m.kallsyms(SLIDE + 0x200000))
        self.check(source, {self.m.text + 0x201104: SECOND, self.m.text + 0x1104: "??"})

    def test_a_rebuilt_file_gets_its_own_answers(self):
        for identity in build_id("again"), None:
            for name in "one", "two":
                vmlinux = self.m.new_vmlinux(identity and identity[:17] + name.encode())
                vmlinux.symbol(name, ".text", 0x140)
                source = "-k", self.file("vmlinux", vmlinux), "--kaslr-offset", hex(SLIDE)
                self.assertIn(f" {name}+0x0", self.ksym("lookup", *source, stdin=hex(self.m.text + 0x1140)).stdout)

    def test_a_damaged_entry_is_rebuilt(self):
        damages = (lambda data: b"", lambda data: data[:len(data) // 2], lambda data: b"\xff" * len(data),
                   lambda data: data.replace(b"second", b"secund"), lambda data: data[:64].ljust(len(data), b"\0"))
        for source in self.sources():
            for damage in damages:
                for path in self.fill(source):
                    path.chmod(0o600)
                    path.write_bytes(damage(path.read_bytes()))
                self.check(source, self.wanted)

    def test_a_cache_that_cannot_be_used_is_no_error(self):
        source = self.sources()[1]
        self.file("cache", "a file in the way")
        self.check(source, self.wanted)
        self.cache.unlink()
        self.cache.mkdir(0o500)
        self.assertEqual(self.ksym("lookup", *source, stdin="second").stderr, "")

    def test_the_default_place_is_in_the_home_folder(self):
        self.ksym("lookup", *self.sources()[1], stdin="second", env={"XDG_CACHE_HOME": None})
        self.assertTrue(os.listdir(self.tmp / ".cache/ksym"))
