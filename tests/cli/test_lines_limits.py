"""Hand-made DWARF whose parts are shared or overlap, so that reading it could take quadratic time or memory."""
import os
import struct
import subprocess
import zlib

import harness
import toy

UNIT, FUNCTION, STRUCT, COPY, BLOCK = (bytes([code]) for code in range(1, 6))
REF_ADDR, REF4 = b"\x10", b"\x13"
ABBREVIATIONS = (UNIT + b"\x11\1" + b"\x10\x17\x55\x17\0\0" +  # with children, stmt_list and ranges
                 FUNCTION + b"\x2e\0" + b"\x03\x08\x55\x17\0\0" +  # with a name and ranges
                 STRUCT + b"\x13\1" + b"\x01\x13\0\0" +  # with children and a sibling
                 COPY + b"\x2e\0" + b"\x31\x16\x55\x17\0\0" +  # with an origin of any form, and ranges
                 BLOCK + b"\x0b\1\0\0" + b"\0")  # with children
FIRST_ENTRY = 20
LIST_END = bytes(16)


def table(body):
    return struct.pack("<I", len(body)) + body


def unit(entries, ranges=0):
    return table(struct.pack("<HIB", 4, 0, 8) + UNIT + struct.pack("<II", 0, ranges) + entries + b"\0")


class Limits(harness.TestCase):
    def setUp(self):
        self.vmlinux = toy.build().vmlinux
        self.address = self.vmlinux.address(1)

    def range(self, start, end):
        return struct.pack("<QQ", self.address + start, self.address + end)

    def arange(self, offset, at):
        """Gives one byte to the unit at that offset."""
        return table(struct.pack("<HIBB4xQQ", 2, offset, 8, 0, self.address + at, 1) + LIST_END)

    def program(self, directory=b"kernel", padding=0):
        """Gives line 1 of a.c to the 127 bytes from the address."""
        header = b"\1\1\1\0\1\x0d" + bytes(12) + directory + b"\0\0" + b"a.c\0\1\0\0\0"
        opcodes = b"\0\x09\2" + struct.pack("<Q", self.address) + b"\1" * padding + b"\1\2\x7f\0\1\1"
        return table(struct.pack("<H", 4) + table(header) + opcodes)

    def kernel(self, functions=(("f", 0),), ranges=b"", directory=b"kernel", before=b"", after=b"", **more):
        """One unit. A function is a name and an offset into the ranges, of which the first 32 bytes are the unit's."""
        entries = b"".join(FUNCTION + name.encode() + b"\0" + struct.pack("<I", at) for name, at in functions)
        sections = dict(info=unit(before + entries + after), abbrev=ABBREVIATIONS, line=self.program(directory),
                        ranges=self.range(0, 127) + LIST_END + ranges) | more
        path = self.tmp / "vmlinux"
        subprocess.run(["objcopy", "--strip-debug", self.vmlinux.path, path], check=True)
        added = [f"--add-section=.debug_{name}={self.file(name, data)}" for name, data in sections.items()]
        subprocess.run(["objcopy", *added, path], check=True)
        return path

    def functions_at(self, path, *offsets):
        answers = self.json_lines("lookup", "-l", "-k", path, *(hex(self.address + offset) for offset in offsets))
        return [answer["frames"][0]["function"] for answer in answers]

    def assert_damaged(self, path, saying):
        done = self.ksym("lookup", "-l", "-k", path, hex(self.address), status=1)
        self.assertIn(f"is damaged: cannot {saying}", done.stderr)

    def test_of_overlapping_functions_the_last_wins(self):
        spans = [(0, 9), (3, 8), (1, 4), (2, 7), (0, 1), (4, 6), (2, 3), (4, 5)]
        path = self.kernel([(f"f{i}", 32 + 32 * i) for i in range(len(spans))],
                           b"".join(self.range(*span) + LIST_END for span in spans))
        expected = [max(f"f{i}" for i, span in enumerate(spans) if at in range(*span)) for at in range(9)]
        self.assertEqual(self.functions_at(path, *range(9)), expected)

    def test_a_long_list_of_ranges_shared_by_every_function(self):
        self.assert_damaged(self.kernel([("f", 32)] * 2000, self.range(0, 1) * 2000 + LIST_END), "read .debug_info")

    def bytewise(self, info, ranges=b"", **more):
        """The answers for a kernel whose unit N has byte N of the code, and so the ranges at 32 * N."""
        path = self.kernel(info=info, **more)
        own = b"".join(self.range(at, at + 1) + LIST_END for at in range(100))
        subprocess.run(["objcopy", f"--update-section=.debug_ranges={self.file('own', own + ranges)}", path],
                       check=True)
        # From a file, since the timing of a pipe decides where a batch ends.
        queries = self.file("queries", "".join(f"{self.address + at:#x}\n" for at in range(100)))
        return self.ksym("lookup", "-l", "-k", path, under=("sh", "-c", 'exec "$@" <"$0"', queries), status=(0, 1))

    def test_a_long_line_program_shared_by_every_unit(self):
        info = b"".join(unit(b"", 32 * at) for at in range(100))
        self.assertNotIn("is damaged", self.bytewise(info).stderr)
        self.assertIn("is damaged: cannot read", self.bytewise(info, line=self.program(padding=100_000)).stderr)

    def test_units_that_hold_each_other(self):
        info = bytes(100_000)
        for at in reversed(range(100)):
            info = unit(b"\0" + info, 32 * at)
        aranges = b"".join(self.arange((FIRST_ENTRY + 1) * at, at) for at in range(100))
        self.assertIn("is damaged: cannot read", self.bytewise(info, aranges=aranges).stderr)

    def test_too_much_sharing_gives_the_same_answers_on_one_core(self):
        function = FUNCTION + b"f\0" + struct.pack("<I", 3200)
        info = b"".join(unit(function * 2, 32 * at) for at in range(100))
        ranges = self.range(0, 100) * 20_000 + LIST_END
        on_all = self.bytewise(info, ranges)
        self.assertIn("is damaged: cannot read", on_all.stderr)
        self.assertLess(on_all.stdout.count(" f at "), 10, "it kept the units that came first in their batch")
        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        self.assertEqual(self.bytewise(info, ranges).stdout, on_all.stdout)

    def test_a_sibling_is_followed_only_forwards(self):
        def with_sibling(offset):
            return self.kernel(before=STRUCT + struct.pack("<I", offset) + b"\x7f\0")

        self.assertEqual(self.functions_at(with_sibling(FIRST_ENTRY + 7), 0), ["f"])
        for offset in 0, FIRST_ENTRY, 2**32 - 1:
            self.assert_damaged(with_sibling(offset), "read .debug_info")

    def test_an_origin_that_leads_nowhere_leaves_the_symbols_name(self):
        def name_from(form, offset):
            path = self.kernel([("f", 32)], LIST_END, after=COPY + form + struct.pack("<II", offset, 0))
            return self.functions_at(path, 0)[0]

        itself = FIRST_ENTRY + 7
        for form in REF4, REF_ADDR:
            self.assertEqual([name_from(form, offset) for offset in (FIRST_ENTRY, itself, 2**31)],
                             ["f", self.vmlinux.spot(1).name, self.vmlinux.spot(1).name])

    def test_blocks_nested_without_end(self):
        self.assertEqual(self.functions_at(self.kernel(before=BLOCK * 100), 0), ["f"])
        self.assert_damaged(self.kernel(before=BLOCK * 100_000), "read .debug_info")

    def test_a_directory_longer_than_any_path(self):
        self.assertEqual(self.functions_at(self.kernel(directory=b"./" * 2000), 0), ["f"])
        self.assert_damaged(self.kernel(directory=b"./" * 3000), "read .debug_line")

    def test_a_unit_that_aranges_lists_many_times_is_indexed_once(self):
        path = self.kernel([("only_once", 0)], aranges=b"".join(self.arange(0, at) for at in range(100)))
        queries = "".join(f"{self.address + at:#x}\n" for at in range(100)) * 20
        self.ksym("lookup", "-l", "-k", path, stdin=queries, status=(0, 1))
        (index,) = self.cache.glob("ksym/*.lines-*")
        self.assertEqual(index.read_bytes().count(b"only_once"), 1)

    def test_a_section_that_is_a_bomb(self):
        path = self.kernel(str=bytes(40 << 20))
        self.assertEqual(self.functions_at(path, 0), ["f"])
        subprocess.run(["objcopy", "--compress-debug-sections=zlib", path], check=True)
        done = self.ksym("lookup", "-l", "-k", path, hex(self.address), status=1)
        self.assertRegex(done.stderr, rf"{path} is a decompression bomb: \d+ bytes of .debug_str expand past 34 MiB\n")

    def test_a_section_that_cannot_be_unpacked_fails_for_every_address(self):
        path = self.tmp / "packed"
        subprocess.run(["objcopy", "--compress-debug-sections=zlib", self.vmlinux.path, path], check=True)
        subprocess.run(["objcopy", f"--dump-section=.debug_info={self.tmp / 'info'}", self.vmlinux.path,
                        self.tmp / "unused"], check=True)
        checksum = struct.pack(">I", zlib.adler32((self.tmp / "info").read_bytes()))
        path.write_bytes(path.read_bytes().replace(checksum, bytes(4)))
        self.assert_damaged(path, "unpack .debug_info")
        queries = [hex(self.vmlinux.address(mark)) for mark in toy.KERNEL_MARKS]
        answers = self.json_lines("lookup", "-l", "-k", path, *queries, status=1)
        self.assertEqual([answer["frames"] for answer in answers], [[]] * len(queries))
