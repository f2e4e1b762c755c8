"""Built-in modules, from modules.builtin.ranges."""
import machine

RANGES = """\
.text 00000000-00000000 = _stext
.text 00000100-00000180 ext4
.text 00000180-00000200 liquidio liquidio_vf
.data 00000008-00000008 = nr_threads
.data 00000000-00000008 ext4
.init.text 00000000-00000000 = no_such_symbol
.init.text 00000000-00000080 ext4
"""


class Builtin(machine.TestCase):
    def with_ranges(self, text, *without):
        files = {f"lib/modules/{self.m.release}/modules.builtin.ranges": text}
        return *self.source(*without, files=files), "--kaslr-offset", hex(machine.SLIDE)

    def owners(self, source, *offsets):
        answers = self.json_lines("lookup", *source, *(hex(self.m.text + offset) for offset in offsets))
        self.assertEqual({answer["module"] for answer in answers}, {None})
        return [answer.get("builtin") for answer in answers]

    def test_answers_name_them_from_any_source(self):
        for text, without in (RANGES, "vmlinux"), (RANGES.replace("\n", "\r\n\r\n").replace(" ", "\t"), "kallsyms"):
            source = self.with_ranges(text, without)
            self.assertEqual(self.owners(source, 0x10ff, 0x1100, 0x117f, 0x1180, 0x1200, 0x3000, 0x3008, 0x4000),
                             [None, ["ext4"], ["ext4"], ["liquidio", "liquidio_vf"], None, ["ext4"], None, None])
            self.assertEqual(self.owners((*source, "--no-cache"), 0x1100), [["ext4"]])

    def test_symbols_names_them_as_lookup_does(self):
        listed = self.json_lines("symbols", *self.with_ranges(RANGES))
        owners = {int(symbol["address"], 16) - self.m.text: symbol.get("builtin") for symbol in listed}
        self.assertEqual((owners[0x1100], owners[0x1000]), (["ext4"], None))

    def test_modules_lists_them(self):
        self.m.load("demo")
        source = self.with_ranges(RANGES)
        rows = {row["name"]: row for row in self.json_lines("modules", *source)}
        self.assertLessEqual({"demo", "ext4", "liquidio", "liquidio_vf"}, set(rows))
        self.assertEqual((rows["ext4"]["address"], rows["ext4"]["size"]), (hex(self.m.text + 0x1100), 0x88))
        self.assertRegex(self.ksym("modules", *source, "ext4").stdout, "ext4 .*Built-in")

    def test_a_file_of_another_build_or_a_damaged_one_names_nothing(self):
        for text, cause in (RANGES.replace("00000100-", "000000c0-"), "another build"), (RANGES + "junk\n", "line 8"):
            source = self.with_ranges(text)
            self.assertEqual(self.owners(source, 0x1100), [None])
            self.assertRegex(self.ksym("modules", *source).stderr, f"modules.builtin.ranges: .*{cause}")
