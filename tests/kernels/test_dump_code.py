"""With no file for a function, its pointers are named from the dump's code and BTF."""
import collections

from kernels import dump_lab


class FromMemory(dump_lab.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.crash = dump_lab.usual_crash()

    def test_the_names_are_those_that_the_files_give(self):
        counts = collections.Counter(symbol.name for symbol in self.crash.symbols)
        names = [symbol.name for symbol in self.crash.symbols if symbol.type == "T" and counts[symbol.name] == 1
                 and symbol.name.startswith(("vfs_get", "tcp_v4_c", "tcp_rcv", "br_fdb_f"))]

        def named(*files):
            functions = self.json_lines("annotate", "--data-type", "--vmcore", self.crash.elf, *files, *names)
            return {(function["symbol"], item["offset"], operand["expression"]) for function in functions
                    for item in function["instructions"] for operand in item.get("memory", []) if operand["expression"]}

        alone, with_files = named(), named("--root", self.crash.capture.image_root)
        self.assertLessEqual(alone, with_files)
        self.assertGreater(len(alone), max(100, 0.8 * len(with_files)))

    def test_a_fault(self):
        """The first thing that vfs_write() does with its file is to test f_mode."""
        (function,) = self.json_lines("annotate", "--vmcore", self.crash.elf, "vfs_write")
        load = next(item for item in function["instructions"] if "(%rdi)" in item["operands"])
        log = (f"BUG: kernel NULL pointer dereference, address: {int(load['operands'].partition('(')[0], 16):016x}\n"
               f"Oops: 0000 [#1] SMP\nRIP: 0010:vfs_write+{load['offset']:#x}/{function['size']:#x}\nRDI: {0:016x}\n")
        (entry,) = self.json_lines("triage", "--vmcore", self.crash.elf, "-", stdin=log, status=1)
        self.assertEqual(entry["fault"]["expression"], "file->f_mode")
