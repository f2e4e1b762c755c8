"""lookup FILE:LINE, on a toy kernel whose marks are found by their bytes."""
import harness
import toy


def position(mark):
    _, file, line = toy.frames_of(mark)[0]
    return f"{file}:{line}"


class Places(harness.TestCase):
    def find(self, *queries, build=None, **options):
        return self.json_lines("lookup", "--root", (build or toy.build()).root, *queries, **options)

    def places(self, *queries, **options):
        return [(answer["module"], answer["symbol"], answer["offset"]) for answer in self.find(*queries, **options)]

    def marked(self, mark, build=None, module=None):
        spot = getattr(build or toy.build(), "module" if module else "vmlinux").spot(mark)
        return module, spot.name, spot.offset

    def test_each_mark_is_where_its_bytes_are(self):
        for build in toy.build(), toy.build("-gdwarf-4"), toy.build("-gz"), toy.build(outside=True):
            for module, marks in (None, range(1, 15)), ("toy", range(16, 21)):
                self.assertEqual(self.places(build=build, stdin="\r\n".join(map(position, marks))),
                                 [self.marked(mark, build, module) for mark in marks])

    def test_assembly(self):
        _, name, offset = self.marked(15)
        self.assertEqual(self.places(position(15)), [(None, name, offset - 1)])  # After the mark's own NOP.

    def test_a_header_in_the_core_and_in_a_module(self):
        core, module = self.marked(1), self.marked(1, module="toy")
        path = toy.build().module.path
        self.assertEqual(self.places("--modules", path.parent, position(1)), [core, module])
        for query in f"toy:{position(1)}", f"{position(1)} [toy]", f"{path}:{position(1)}":
            self.assertEqual(self.places(query), [module])
        (answer,) = self.find("-k", self.file("renamed.ko", path), position(1))
        self.assertEqual(answer["kprobe"], f"toy:toy_read+{module[2]:#x}")

    def test_a_line_whose_only_code_is_an_inlined_call(self):
        self.assertEqual(self.places(f"main.c:{toy.line_of('kernel/main.c', 'outer_helper()')}"), [self.marked(1)])

    def test_as_people_paste_it(self):
        line = toy.frames_of(7)[0][2]
        for form in ("main.c:{}", "./kernel/main.c:{}", "kernel/main.c:{}:12: error", "kernel/main.c:{}:\tMARK(7);",
                     "(kernel/main.c:{})", "main.c:{} (discriminator 1)", "/usr/src/linux-6.12/kernel/main.c:{}",
                     "b/kernel/main.c:{}", "kernel/main.c#L{}", "kernel//main.c:{}"):
            self.assertEqual(self.places(form.format(line)), [self.marked(7)])
        for file in "ain.c", "arch/other/kernel/main.c", "/linux/arch/other/kernel/main.c":
            self.assertEqual(self.find(f"{file}:{line}", status=1)[0]["reason_code"], "no-such-file")

    def test_what_is_no_line_is_no_address_or_module_either(self):
        for query in "main.c:4294968036", "main.c:7-9":
            self.assertEqual(self.find(query, status=1)[0]["reason_code"], "bad-query")

    def test_a_line_with_no_code(self):
        query = f"kernel/main.c:{toy.line_of('kernel/main.c', '#endif')}"
        (answer,) = self.find(query)
        self.assertEqual((answer["nearest"], f"{answer['file']}:{answer['line']}"), (True, position(5)))
        self.assertIn(f"nearest line with code: {position(5)}",
                      self.ksym("lookup", "--root", toy.build().root, query).stdout)
        self.assertEqual(self.json("why", "--root", toy.build().root, query, status=None)["cause"], "no-code")
        self.assertFalse(self.find(position(5))[0]["nearest"])

    def test_a_name_that_is_not_unique_counts_from_one_that_is(self):
        binary = toy.build().vmlinux
        starts = {name: start for _, start, name in binary.symbols}
        for mark in 7, 9, 10, 12, 13:
            name, offset = self.find(position(mark))[0]["kprobe"].split("+")
            self.assertEqual([each for _, _, each in binary.symbols].count(name), 1)
            self.assertEqual(starts[name] + int(offset, 16), binary.address(mark))

    def test_files_that_share_a_name(self):
        names = "kernel/x.c", "arch/toy/kernel/x.c", "mm/x.c", "x.c"
        harness.write_files(self.tmp, {name: f"int f{i}(void) {{ return {i}; }}\n" for i, name in enumerate(names)})
        harness.shell("gcc", "-g", "-O1", "-nostdlib", "-static", "-Wl,-e,f0,--defsym,_stext=f0", "-o", "vmlinux",
                      *names, cwd=self.tmp)
        source = "-k", self.tmp / "vmlinux"
        miss = self.json("lookup", *source, "x.c:1", status=1)
        self.assertEqual((miss["reason_code"], miss["candidates"]), ("ambiguous-file", sorted(names)))
        self.assertIn("    mm/x.c\n", self.ksym("lookup", *source, "x.c:1", status=1).stdout)
        answers = self.json_lines("lookup", *source, "kernel/x.c:1", "toy/kernel/x.c:1")
        self.assertEqual([each["file"] for each in answers], list(names[:2]))

    def test_without_debug_information(self):
        done = self.ksym("lookup", "--root", harness.capture("x86_64-6.12").root, "fs/read_write.c:740", status=1)
        self.assertIn("no debug information", done.stdout)
        self.assertIn("gone.ko: No such file", self.ksym("lookup", self.tmp / "gone.ko:main.c:8", status=1).stderr)

    def test_why_gives_the_places_of_an_inlined_function(self):
        facts = self.json("why", "--root", toy.build().root, "inner_helper", status=1)["evidence"]
        self.assertEqual([fact["kprobe"] for fact in facts if fact["topic"] == "inlined"],
                         ["{1}+{2:#x}".format(*self.marked(1))])
