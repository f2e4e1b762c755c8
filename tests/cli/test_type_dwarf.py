"""`ksym type` on the DWARF of a toy kernel. Its source and the compiler say what each answer must be."""
import functools
import re

import harness
import toy

SOURCE = """
struct stamp { char cpu; long long when; };
enum state { IDLE, FAILED = -5 };
typedef struct { int counter; } atomic_t;
struct opaque;
struct queue {
\tchar flag;
\tstruct stamp last;
\tshort grid[3][5];
\tunion { int key; char tag[4]; };
\tunsigned busy:1, level:11;
\tenum state state;
\tatomic_t users;
\tconst char *const names[2];
\tvoid (*handlers[2])(struct opaque *, ...);
\tint (*rows)[4];
\tvolatile int *restrict port;
\tchar data[];
};
"""
USE = """
static struct queue own __attribute__((used)) = { 1 };
static __attribute__((used)) int *(*choose(const struct queue *queue, int (*test)(void)))[2] { return 0; }
"""
PLACES = "flag last.cpu last.when grid[2][3] key state users.counter names[1] handlers[1] rows port data[2]".split()


@functools.cache
def build(*flags):
    """Every unit gets the types, and a variable and a function of its own."""
    header = harness.shared_folder() / "queue.h"
    header.write_text(f"#ifndef __ASSEMBLER__\n{SOURCE}{USE}#endif\n")
    return toy.Build("-include", header, *flags)


class Dwarf(harness.TestCase):
    def offsets(self):
        lines = "".join(f'printf("%zu ", __builtin_offsetof(struct queue, {place}));' for place in PLACES)
        program = f'#include <stdio.h>\n{SOURCE}int main(void) {{ {lines} printf("%zu", sizeof(struct queue)); }}'
        harness.shell("gcc", "-o", self.tmp / "offsets", self.file("offsets.c", program))
        return list(map(int, harness.shell(self.tmp / "offsets").split()))

    def test_offsets_are_the_compilers_with_an_empty_cache_and_a_full_one(self):
        *offsets, size = self.offsets()
        for flags in "-gdwarf-5", "-gdwarf-4", "-gz":
            for prefix in "", "toy:", "":
                answers = self.json_lines("type", "--root", build(flags).root,
                                          *(f"{prefix}queue+{offset}" for offset in offsets))
                self.assertEqual([(answer["member"], answer["size"]) for answer in answers],
                                 [(place, size) for place in PLACES])
                members = {member["name"]: member for member in answers[0]["members"]}
                self.assertEqual([(members[name]["offset"], members[name]["bit_offset"], members[name]["bit_size"])
                                  for name in ("busy", "level")],
                                 [(offsets[PLACES.index("key")] + 4, *bits) for bits in ((0, 1), (1, 11))])

    def test_declarations_read_as_in_the_source(self):
        text = self.ksym("type", "--root", build().root, "queue", "choose", "atomic_t", "FAILED").stdout
        for declaration in (*re.findall(r"\t(.*[*\[].*[^}];)\n", SOURCE), "FAILED = -5", "} atomic_t;",
                            "int *(*choose(const struct queue *queue, int (*test)(void)))[2];"):
            self.assertEqual(text.count(declaration.replace("short", "short int")), 1, declaration)

    def test_a_declaration_is_no_layout_and_assembly_has_no_prototype(self):
        self.assertIsNone(self.json("type", "--root", build().root, "opaque", status=1)["members"])
        self.assertEqual(self.json("type", "--root", build().root, "entry", status=1)["reason_code"], "undescribed")

    def test_lookup_names_the_member_of_each_variable_of_a_name(self):
        offset = self.offsets()[PLACES.index("grid[2][3]")]
        for query, count in ("vmlinux:own", 3), ("toy:own", 2):
            answers = self.json_lines("lookup", "--root", build().root, *[f"{query}+{offset}"] * 10)
            self.assertEqual([answer.get("member") for answer in answers], ["grid[2][3]"] * count * 10)

    def test_damage_is_named(self):
        vmlinux = self.file("vmlinux", build().vmlinux.path)
        harness.shell("objcopy", "--update-section", f".debug_abbrev={self.file('junk', bytes(16))}", vmlinux)
        self.refuses("type", "-k", vmlinux, "queue", saying=[vmlinux, "is damaged"])
