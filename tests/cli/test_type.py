"""`ksym type` on BTF that is made by hand: where it comes from, how it is asked for, and damage."""
import functools
import lzma
import shlex
import subprocess
import tempfile
from pathlib import Path

import btf
import harness
import machine
import synthetic

SYS_BTF = "sys/kernel/btf/vmlinux"


@functools.cache
def has_libbpf():
    with tempfile.TemporaryDirectory() as root:
        harness.write_files(Path(root), machine.Machine().files() | {SYS_BTF: btf.kernel()})
        done = subprocess.run([harness.KSYM, "type", "--no-cache", "--root", root, "queue"], capture_output=True,
                              env=harness.environment(root))
    return b"built without libbpf" not in done.stderr


class TestCase(machine.TestCase):
    def setUp(self):
        super().setUp()
        if not has_libbpf():
            self.skipTest("ksym was built without libbpf")

    def with_btf(self, content=None):
        return self.source("vmlinux", files={SYS_BTF: content or btf.kernel()})

    def lines(self, *arguments, **options):
        return [" ".join(line.split()) for line in self.ksym("type", *arguments, **options).stdout.splitlines()]

    def miss(self, *arguments):
        answer = self.json("type", *arguments, status=1)
        return f"{answer['reason_code']}: {answer['reason']}"


class Answers(TestCase):
    def test_a_layout_shows_holes_and_bit_fields(self):
        self.assertEqual(self.lines(*self.with_btf(), "queue"), [
            "struct queue: 96 bytes (0x60), 7 of them unused", "Offset Size Definition", "struct queue {",
            "0x0 16 struct stamp last;", "0x10 64 long int slots[8];", "0x50 8 union {", "0x50 8 long int key;",
            "0x50 8 char tag[8];", "};", "0x58:0 1 bit char busy:1;", "0x58:1 3 bits char level:3;",
            "0x58:4 4 bits /* unused bits */", "0x59 7 /* hole */", "0x60 0 char data[];", "};"])

    def test_json_lists_the_members_that_c_can_name_in_either_byte_order(self):
        for order in "<>":
            answer = self.json("type", *self.with_btf(btf.kernel(order)), "queue")
            self.assertEqual([answer[key] for key in ("name", "kind", "size", "module")], ["queue", "struct", 96, None])
            self.assertEqual([tuple(member.values()) for member in answer["members"]], [
                ("last", "struct stamp", 0, 16), ("slots", "long int[8]", 16, 64), ("key", "long int", 80, 8),
                ("tag", "char[8]", 80, 8), ("busy", "char", 88, 1, 0, 1), ("level", "char", 88, 1, 1, 3),
                ("data", "char[]", 96, 0)])

    def test_the_member_at_an_offset(self):
        wanted = {0: ["last.cpu"], 1: [], 8: ["last.when"], 15: ["last.when"], 56: ["slots[5]"], 83: ["key", "tag[3]"],
                  88: ["busy", "level"], 89: [], 100: ["data[4]"]}
        for name in "queue", "queue_t", "zeroed":
            answers = self.json_lines("type", *self.with_btf(), *(f"{name}+{offset:#x}" for offset in wanted))
            self.assertEqual([[each["name"] for each in answer["at_offset"]] for answer in answers], [*wanted.values()])
            self.assertEqual([answer["member"] for answer in answers],
                             [(names or [None])[0] for names in wanted.values()])
        self.assertEqual(self.lines(*self.with_btf(), "queue+2", "queue+13"), [
            "struct queue+0x2: a hole in last", "struct queue+0xd: last.when+0x5 (long int, 8 bytes at 0x8)"])
        self.assertIn("its size is 0x10", self.miss(*self.with_btf(), "stamp+16"))

    def test_the_offset_of_a_member(self):
        answers = self.json_lines("type", *self.with_btf(), "queue.last.when", "queue->slots[5]", "queue_t.tag[3]")
        self.assertEqual([answer["offset"] for answer in answers], [8, 56, 83])
        self.assertEqual(self.json("type", *self.with_btf(), "queue->last->when")["offset"], 8)
        self.assertIn("no member last.wen", self.miss(*self.with_btf(), "queue.last.wen"))
        self.assertIn("no member slots[8]", self.miss(*self.with_btf(), "queue.slots[8]"))
        self.refuses("type", *self.with_btf(), "queue.slots[-1]", saying=["is not NAME"])

    def test_prototypes_variables_and_enumerators(self):
        prototype = "long int second(struct queue *queue, const char *format, ...)"
        self.assertEqual(self.lines(*self.with_btf(), "second", "second+0x4/0x80", hex(self.m.text + 0x1104), "zeroed",
                                    "FAILED", "TOP"),
                         [*[prototype + ";"] * 3, "struct queue zeroed;", "FAILED = -5, in enum state",
                          "TOP = 0x8000000000000000, in enum masks"])
        self.assertEqual(self.json("type", *self.with_btf(), "second")["prototype"], prototype)
        self.assertEqual(self.json("type", *self.with_btf(), "state")["enumerators"],
                         [{"name": "IDLE", "value": 0}, {"name": "FAILED", "value": -5}])

    def test_a_frame_from_another_build(self):
        self.assertIn("another size", self.miss(*self.with_btf(), "second+0x4/0x81"))

    def test_the_copies_and_parts_of_a_function(self):
        for i, name in enumerate(("second.isra.0", "second.cold", "lonely.isra.0")):
            self.m.vmlinux.symbol(name, ".text", 0x400 + 0x10 * i, 0x10, binding="local")
        for query, doubt in (("second.isra.0", "other parameters"), ("second.isra.0+0x4/0x10", "other parameters"),
                             (hex(self.m.text + 0x1404), "other parameters"), ("second.cold", "none"),
                             ("second.cold+0x4/0x10", "none"), (hex(self.m.text + 0x1414), "none")):
            answer = self.json("type", *self.with_btf(), query)
            self.assertEqual(answer["name"], "second")
            self.assertIn(doubt, answer.get("doubt", "none"), query)
        for query in "lonely", "lonely.isra.0":
            self.assertIn("not-in-btf: lonely.isra.0 is a function", self.miss(*self.with_btf(), query))

    def test_an_address_does_not_choose_among_functions_of_one_name(self):
        self.m.vmlinux.symbol("second", ".text", 0x400, 0x10, binding="local")
        self.assertIn("several functions", self.json("type", *self.with_btf(), hex(self.m.text + 0x1404))["doubt"])

    def test_nor_if_the_namesake_is_far_away_and_nothing_is_cached(self):
        elf = self.m.vmlinux
        elf.section(".BTF", bytes(btf.kernel()), flags="")
        elf.section(".text.far", 0x10, self.m.link + 0x100000)
        query = "--no-cache", "-k", self.tmp / "vmlinux", hex(self.m.link + 0x1104)
        self.file("vmlinux", elf)
        self.assertNotIn("doubt", self.json("type", *query))
        elf.symbol("second", ".text.far", 0, 0x10, binding="local")
        self.file("vmlinux", elf)
        self.assertIn("several functions", self.json("type", *query)["doubt"])

    def test_a_name_as_it_is_pasted_from_c(self):
        wanted = self.lines(*self.with_btf(), "stamp")
        for words in ["struct stamp"], ["struct", "stamp"], [" struct\tstamp *"], ["stamp;\r"], ["vmlinux:stamp"], \
                ["const struct stamp *"]:
            self.assertEqual(self.lines(*self.with_btf(), *words), wanted)

    def test_an_integer_type_in_any_of_cs_spellings(self):
        for own in ("long unsigned int", "short int", "long long int"), ("unsigned long", "short", "long long"):
            types = btf.Btf()
            for name, size in zip(own, (8, 2, 8)):
                types.integer(name, size)
            self.assertEqual(self.lines(*self.with_btf(types), "unsigned", "long", "const signed short int",
                                        "long int long"),
                             [f"{own[0]}: 8 bytes (0x8)", f"{own[1]}: 2 bytes (0x2)", f"{own[2]}: 8 bytes (0x8)"])

    def test_a_bad_query_leaves_the_others_their_answers(self):
        self.assertEqual(self.lines(*self.with_btf(), "stamp+x", "stamp + 8", status=2),
                         ["struct stamp+0x8: when (long int, 8 bytes at 0x8)"])

    def test_an_offset_past_a_function(self):
        for query in "second+0x100", "second+0x100/0x80":
            self.assertIn("past-end", self.miss(*self.with_btf(), query))

    def test_structs_of_one_name_are_told_apart(self):
        types = btf.kernel()
        types.struct("stamp", 8, ("when", types.long, 0))
        self.assertEqual(self.lines(*self.with_btf(types), "stamp.when"),
                         ["struct stamp+0x8: when (long int, 8 bytes at 0x8), in the one of 16 bytes",
                          "struct stamp+0x0: when (long int, 8 bytes at 0x0), in the one of 8 bytes"])

    def test_many_names_give_what_each_gives_alone(self):
        names = ["queue", "FAILED", "second", "state"]
        source = self.with_btf()
        self.assertEqual(self.json_lines("type", *source, *names * 5), self.json_lines("type", *source, *names) * 5)

    def test_each_miss_has_its_cause(self):
        for query, words in {"queu": "misspelled: .*queue", "union queue": "other-kind: .*struct queue",
                             "nothing_like_it": "no-such-name", "jiffies": "not-in-btf: .*per-cpu",
                             "third": "not-in-btf: .*function", "nope:queue": "no-such-module",
                             "second.isra.0": "no-such-name", "second.key": "has no members"}.items():
            self.assertRegex(self.miss(*self.with_btf(), query), words)
        self.assertIn("only declared", self.lines(*self.with_btf(), "opaque", status=1)[0])
        self.assertIn("no-types", self.miss(*self.source(), "queue"))
        self.refuses("type", *self.with_btf(), "queue+x", saying="is not NAME")

    def test_lookup_names_the_member_but_not_in_a_batch(self):
        plain = f"{self.m.text + 0x503c:#x} zeroed+0x3c/0x1000"
        self.assertEqual(self.ksym("lookup", *self.with_btf(), stdin="zeroed+60").stdout, plain + "\n")
        for words in ["zeroed+60"], ["--members"]:
            self.assertEqual(self.ksym("lookup", *self.with_btf(), *words, stdin="zeroed+60").stdout,
                             plain + " (member: slots[5]+0x4)\n")
        self.assertEqual(self.json("lookup", *self.with_btf(), "zeroed+8")["member"], "last.when")

    def test_why_knows_types_and_enumerators(self):
        for name, cause in ("queue", "type"), ("queue_t", "type"), ("FAILED", "enumerator"), ("struct queue", "type"):
            why = self.json("why", *self.with_btf(), name, status=1)
            self.assertEqual(why["cause"], cause)
            self.assertRegex(why["fixes"][0]["command"], f"^ksym type .* {shlex.quote(name)}$")


class Sources(TestCase):
    def load_demo(self, split, distilled=None):
        elf = self.m.new_module("demo")
        elf.section(".BTF", split, flags="")
        if distilled:
            elf.section(".BTF.base", distilled, flags="")
        self.m.load("demo", elf)

    def stub(self, content):
        elf = synthetic.Elf(self.m.arch, None)
        elf.section(".BTF", content, self.m.link)
        return elf

    def headers(self, content):
        """A root whose only BTF is in the headers, for a kernel whose own is that of btf.kernel()."""
        for name, offset in ("__start_BTF", 0x100), ("__stop_BTF", 0x100 + len(bytes(btf.kernel()))):
            self.m.vmlinux.symbol(name, ".rodata", offset, kind="notype")
        return self.source("vmlinux", files={f"lib/modules/{self.m.release}/build/vmlinux": self.stub(content)})

    def test_types_of_one_name_come_each_with_its_module(self):
        self.m.load("demo")
        source = self.source("ko", files={SYS_BTF: btf.kernel(), "sys/kernel/btf/demo": btf.module(btf.kernel())})
        self.assertEqual([(each["module"], each["size"]) for each in self.json_lines("type", *source, "queue")],
                         [(None, 96), ("demo", 8)])
        self.assertEqual([(each["module"], each["size"]) for each in
                          self.json_lines("type", *source, "demo:queue", "demo:stamp")], [("demo", 8), (None, 16)])

        self.ksym("snapshot", *source, "--files", "none", "-o", self.tmp / "saved.tar.gz")
        self.assertEqual(self.lines("--root", self.tmp / "saved.tar.gz", "queue"), self.lines(*source, "queue"))

    def test_a_module_that_is_not_loaded(self):
        elf = self.m.new_module("other")
        elf.section(".BTF", btf.module(btf.kernel()), flags="")
        source = self.source(files={SYS_BTF: btf.kernel(), self.m.module_path("other"): elf})
        self.assertIn("--all", self.ksym("type", *source, "demo_item", status=1).stderr)
        for words in ["--all", "demo_item+8"], ["other:demo_item+8"]:
            self.assertEqual(self.json("type", *source, *words)["member"], "born.when")

    def test_split_btf_of_another_kernel_is_refused(self):
        self.load_demo(btf.module(btf.kernel(extra=True)))
        self.assertIn("another build of the kernel", self.miss(*self.with_btf(), "demo:demo_item"))

    def test_no_package_is_advised_for_a_module_of_another_kernel(self):
        elf = self.m.new_module("other")
        elf.section(".BTF", btf.module(btf.kernel(extra=True)), flags="")
        source = self.source(files={SYS_BTF: btf.kernel(), self.m.module_path("other"): elf})
        self.assertIn("kernel that it was built for", self.ksym("type", *source, "other:demo_item", status=1).stderr)

    def test_a_distilled_base_fits_any_kernel_whose_struct_has_that_size(self):
        for size, member in (16, "born.when"), (12, "born"):
            base = btf.Btf()
            base.long, base.stamp = base.integer("long int", 8), base.struct("stamp", size)
            self.load_demo(btf.module(base), base)
            self.assertEqual(self.json("type", *self.with_btf(), "demo_item+8")["member"], member)

    def test_a_module_is_unpacked_only_once(self):
        base = btf.Btf()
        base.long, base.stamp = base.integer("long int", 8), base.struct("stamp", 16)
        self.load_demo(btf.module(base), base)
        packed = lzma.compress(bytes(self.m.loaded["demo"][0]))
        source = self.source("vmlinux", "ko", files={SYS_BTF: btf.kernel(), self.m.module_path("demo") + ".xz": packed})
        for count in 1, 0:
            opened = self.opened("type", *source, "demo_item")
            self.assertEqual(len({path for path in opened if path.endswith(".ko.xz")}), count)
        self.assertEqual(self.json("type", *source, "demo_item+8")["member"], "born.when")

    def test_a_vmlinux_of_another_build_is_refused(self):
        other = self.m.new_vmlinux(bytes(range(20)))
        for elf in self.m.vmlinux, other:
            elf.section(".BTF", btf.kernel(), self.m.link + 0x8000)
        self.assertEqual(self.json("type", *self.source(), "stamp")["size"], 16)
        self.m.vmlinux = other
        self.assertIn("another build", self.miss(*self.source(), "stamp"))

    def test_the_headers_serve_and_doctor_says_so(self):
        source = self.headers(btf.kernel())
        self.assertEqual(self.json("type", *source, "stamp")["doubt"], "no build-id")
        (fact,) = (fact for fact in self.json("doctor", *source, status=None)["evidence"] if fact["topic"] == "types")
        self.assertEqual(fact["format"], "BTF")
        self.assertTrue(fact["path"].endswith("build/vmlinux"))

    def test_the_kernels_own_file_outranks_btf_of_the_same_length(self):
        other = bytes(btf.kernel()).replace(b"when", b"then")
        self.m.vmlinux.section(".BTF", btf.kernel(), self.m.link + 0x8000)
        self.headers(other)
        for place, content in (SYS_BTF, other), (f"lib/modules/{self.m.release}/build/vmlinux", self.stub(other)):
            source = self.source("vmlinux", files={place: content, f"boot/vmlinux-{self.m.release}": self.m.vmlinux})
            answer = self.json("type", *source, "stamp+8")
            self.assertEqual((answer["member"], answer.get("doubt")), ("when", None))

    def test_a_modules_own_file_outranks_a_roots_sys(self):
        own = btf.module(btf.kernel())
        self.load_demo(own)
        source = self.source(files={SYS_BTF: btf.kernel(), "sys/kernel/btf/demo": bytes(own).replace(b"born", b"died")})
        self.assertEqual(self.json("type", *source, "demo_item+8")["member"], "born.when")

    def test_a_roots_sys_of_another_length_is_refused(self):
        self.headers(btf.kernel())
        self.assertIn("another build", self.miss(*self.with_btf(btf.kernel(extra=True)), "stamp"))

    def saved(self, source):
        self.ksym("snapshot", *source, "--files", "none", "-o", self.tmp / "saved.tar.gz")
        return "--root", self.tmp / "saved.tar.gz"

    def test_a_snapshot_holds_the_btf_of_files(self):
        base = btf.Btf()
        base.long, base.stamp = base.integer("long int", 8), base.struct("stamp", 16)
        self.m.vmlinux.section(".BTF", btf.kernel(), self.m.link + 0x8000)
        self.load_demo(btf.module(base), base)
        answers = self.json_lines("type", *self.saved(self.source()), "stamp+8", "demo_item+8")
        self.assertEqual([(each["member"], each.get("doubt")) for each in answers],
                         [("when", None), ("born.when", None)])

    def test_a_snapshot_keeps_a_doubt(self):
        answer = self.json("type", *self.saved(self.headers(btf.kernel(">"))), "stamp+8")
        self.assertEqual((answer["member"], answer["doubt"]), ("when", "no build-id"))

    def test_raw_btf_is_no_kernel(self):
        self.refuses("type", "-k", self.file("raw", btf.kernel()), "stamp", saying=["is raw BTF", SYS_BTF])

    def test_the_headers_of_another_build_are_refused(self):
        self.assertIn("another build", self.miss(*self.headers(btf.kernel(extra=True)), "stamp"))

    def test_this_machines_btf_never_describes_another_kernel(self):
        kallsyms = self.file("kallsyms", self.m.kallsyms())
        for source in (self.source(), ("--kallsyms", kallsyms), ("-k", self.file("vmlinux", self.m.vmlinux)),
                       ("--release", self.m.release, *self.source())):
            self.assertIn("no-types", self.miss(*source, "list_head"))

    def test_a_prototype_that_pahole_made_up_for_assembly_is_doubted(self):
        for in_assembly in "memcpy", "__memcpy":
            types = btf.kernel()
            types.add(btf.FUNC, "third", types.prototype(0))
            self.assertNotIn("doubt", self.json("type", *self.with_btf(types), "third"))
            types.add(btf.FUNC, in_assembly, types.prototype(0))
            self.assertIn("assembly", self.json("type", *self.with_btf(types), "third")["doubt"])

    def test_enumerators_that_an_old_pahole_cut_short_are_doubted(self):
        types = btf.Btf()
        types.enum("small", ONE=1)
        types.enum("large", ALL=0xffffffff)
        types.add(btf.ENUM, "wide", 8, types.name("HIGH"), 0, count=1)
        self.assertNotIn("doubt", self.json("type", *self.with_btf(types), "ONE"))
        self.assertIn("negative", self.json("type", *self.with_btf(types), "ALL")["doubt"])
        self.assertIn("32 bits", self.json("type", *self.with_btf(types), "HIGH")["doubt"])
        self.assertIn("32 bits", self.ksym("why", *self.with_btf(types), "HIGH", status=1).stdout)
        types.enum("signed", MINUS=-1)
        self.assertNotIn("doubt", self.json("type", *self.with_btf(types), "ALL"))


class Damage(TestCase):
    def test_bad_btf_is_named(self):
        bad_id, bad_name, whole = btf.kernel(), btf.kernel(), bytes(btf.kernel())
        bad_id.struct("broken", 8, ("member", 5000, 0))
        bad_name.add(btf.STRUCT, "broken", 8, 50000, 1, 0, count=1)
        for content in bad_id, bad_name, whole[:-20], whole[:10], b"text", whole[:31] + b"\x1f" + whole[32:]:
            self.refuses("type", *self.with_btf(content), "queue", saying=[SYS_BTF, "is damaged"])

    def test_a_loop_of_types_ends(self):
        types = btf.kernel()
        types.add(btf.TYPEDEF, "itself", types.next_id)
        types.add(btf.VAR, "pointer", types.add(btf.PTR, "", types.next_id), 1)
        types.add(btf.VAR, "array", types.array(types.next_id, 1), 1)
        types.add(btf.VAR, "tag", types.add(btf.TYPE_TAG, "rcu", types.next_id), 1)
        types.add(btf.TYPEDEF, "unnamed", types.struct("", 8, ("", types.next_id, 0)))
        types.add(btf.FUNC, "function", types.prototype(0, ("a", types.next_id), ("b", types.next_id)))
        types.struct("nested", 8, ("inner", types.next_id, 0))
        for query in "itself", "pointer", "array", "tag", "unnamed", "function", "nested+0":
            self.refuses("type", *self.with_btf(types), query, saying=[SYS_BTF, "holds itself"])

    def test_unions_of_unions_are_refused_quickly(self):
        types = btf.kernel()
        inner = types.long
        for depth in range(40):
            inner = types.struct(f"level{depth}", 8, ("a", inner, 0), ("b", inner, 0), kind=btf.UNION)
        self.refuses("type", *self.with_btf(types), "level39+0", saying="131072 members")

    def test_too_many_types_of_one_name_are_refused(self):
        types = btf.kernel()
        for size in range(5000):
            types.struct("same", size)
        self.refuses("type", *self.with_btf(types), "same", saying=["over 4096 types named same"])

    def test_a_name_stays_text(self):
        types = btf.kernel()
        types.struct("odd", 8, ("\033[2J", types.long, 0))
        self.assertNotIn("\033", self.ksym("type", *self.with_btf(types), "odd", "odd+0").stdout)
