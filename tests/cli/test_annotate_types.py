"""`annotate --data-type` on a compiled toy kernel, whose source says what each function touches."""
import platform
import sys
import unittest

import harness
import toy
from synthetic import Elf

SOURCE = """
struct ring { int head, tail; };
struct queue { long id; struct ring *tx; long slots[8]; unsigned busy:1, dead:1; };
struct marked { int first; long start[0], last; };
struct pair { long before[8], after[8]; };
struct queue spare = { 1 }, queues[4] = { { 1 } };
int ticks = 1;
void fill(struct ring *ring) { asm volatile("" : : "r"(ring) : "memory"); }

int chain(struct queue *q) { return q->tx->tail; }
long element(struct queue *q, long i) { return q->slots[i]; }
long previous(struct pair *pair, long i) { return pair->after[i - 1]; }
long current(struct pair *pair, long i) { return pair->before[i]; }
void flag(struct queue *q) { q->dead = 1; }
void scalar(void) { ticks = 5; }
long global(void) { return spare.slots[2]; }
void *global_array(void) { return queues[2].tx; }
int local(void) { struct ring ring; fill(&ring); return ring.tail; }
int untyped(void *p) { return *(int *)(p + 4); }
long past_marker(struct marked *marked) { return *(long *)(marked + 1); }
long outside(struct ring *ring) { return *(long *)(ring + 1); }

long rows[2][8] = { { 1 } };
long previous_row(long i) { return rows[1][i - 1]; }

/* Two entries of a WARN(), as they are without CONFIG_DEBUG_BUGVERBOSE. */
int warned(struct queue *q)
{
    void *p = q->tx;

    asm volatile("1: ud2; .pushsection .rodata; .balign 4; __start___bug_table:;"
                 ".rept 2; .long 1b - .; .short 1, 0; .endr; __stop___bug_table:; .popsection" : : "r"(p) : "memory");
    return *(int *)(p + 4);
}
"""


@unittest.skipUnless(platform.machine() == "x86_64" and sys.maxsize > 1 << 32, "the compiler must make x86-64 code")
class DataTypes(harness.TestCase):
    @property
    def kernel(self):
        harness.write_files(harness.shared_folder(), {"touching.c": SOURCE})
        build = toy.build("-mcmodel=kernel", "-fno-stack-protector", "-fno-inline",
                          link=(str(harness.shared_folder() / "touching.c"),))
        return "-k", build.vmlinux.path, "--kaslr-offset", "0"

    def touching(self, function):
        shown = self.json("annotate", *self.kernel, "--data-type", function)["instructions"]
        return [item for item in shown if "memory" in item]

    def test_each_kind_of_operand(self):
        fields = "access", "type", "type_offset", "member", "expression"
        for function, wanted in {
                "chain": [("read", "struct queue", 8, "tx", "q->tx"),
                          ("read", "struct ring", 4, "tail", "q->tx->tail")],
                "element": [("read", "struct queue", 16, "slots[i]", "q->slots[i]")],
                "previous": [("read", None, None, None, None)],
                "current": [("read", "struct pair", 0, "before[i]", "pair->before[i]")],
                "previous_row": [("read", None, None, None, None)],
                "warned": [("read", "struct queue", 8, "tx", "q->tx"),
                           ("read", "struct ring", 4, "tail", "q->tx->tail")],
                "flag": [("write", "struct queue", 80, "dead", "q->dead")],
                "scalar": [("write", "int", 0, None, "ticks")],
                "global": [("read", "struct queue", 32, "slots[2]", "spare.slots[2]")],
                "global_array": [("read", "struct queue", 8, "tx", "queues[2].tx")],
                "local": [("read", "struct ring", 4, "tail", "ring.tail")],
                "untyped": [("read", None, None, None, None)],
                "past_marker": [("read", None, None, None, None)],
                "outside": [("read", None, None, None, None)]}.items():
            with self.subTest(function):
                self.assertEqual([tuple(map(item["memory"][0].get, fields)) for item in self.touching(function)],
                                 wanted)

    def test_text_only_with_the_option(self):
        typed = self.ksym("annotate", *self.kernel, "--data-type", "chain", "scalar").stdout
        self.assertRegex(typed, r"4\(%rax\), %eax  # q->tx->tail \(struct ring\)\n")
        self.assertRegex(typed, r"\(%rip\)  # ticks \(int\)\n")
        plain = self.ksym("annotate", *self.kernel, "chain", "scalar").stdout
        self.assertRegex(plain, r"4\(%rax\), %eax\n(.*\n)*.*\(%rip\)  # ticks\n")

    def test_a_whole_recording(self):
        (tx, tail), (slot,), (unknown,) = map(self.touching, ("chain", "element", "untyped"))
        no_operand = int(tail["address"], 16) + len(tail["bytes"]) // 2
        samples = self.file("samples", f"{tx['address']} 10\n{tail['address']} 25\n{slot['address']} 20\n"
                                       f"{unknown['address']} 40\n{no_operand:#x} 5\n")
        given = "annotate", *self.kernel, "--data-type", "-i", samples
        ranked = self.json(*given)
        self.assertEqual((ranked["samples"], ranked["memory_samples"], ranked["typed_samples"]), (100, 95, 55))
        self.assertEqual([(each["symbol"], each["member"], each["samples"]) for each in ranked["instructions"]],
                         [("chain", "tx", 10), ("element", "slots[i]", 20), ("chain", "tail", 25),
                          ("untyped", None, 40)])
        rows = [" ".join(row.split()) for row in self.ksym(*given, "--percent-limit", "15").stdout.splitlines()[3:]]
        self.assertEqual(rows, ["30.00% 30 struct queue", "20.00% 20 0x10 slots[i] element+0x0",
                                "25.00% 25 struct ring", f"25.00% 25 0x4 tail chain+{tail['offset']:#x}",
                                "40.00% 40 (unknown) untyped+0x0"])


class Refusals(harness.TestCase):
    def test_it_needs_a_function_or_a_recording(self):
        self.refuses("annotate", "--data-type", saying="name a function")

    def test_another_architecture(self):
        elf = Elf("i386", build_id=b"7" * 20)
        elf.section(".text", bytes.fromhex("8b00 c3"), 0xc1000000)
        elf.symbol("f", ".text", 0, 3)
        elf.symbol("_stext", ".text", kind="notype")
        elf.symbol("_etext", ".text", 3, kind="notype")
        given = "annotate", "--data-type", "-k", self.file("vmlinux", elf), "--kaslr-offset", "0"
        self.assertIn("only on x86-64 and arm64", self.ksym(*given, "f").stderr)
        self.refuses(*given, "-i", self.file("samples", "0xc1000000 1\n"), saying="only on x86-64 and arm64")
