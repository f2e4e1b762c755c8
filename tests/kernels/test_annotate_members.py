"""`annotate --data-type` on real kernels, against perf, pahole and the source."""
import functools
import re
from collections import Counter

import harness
from harness import shell

KERNELS = "x86_64-5.10", "x86_64-7.3", "arm64-6.12", "arm64-7.3"
MEMBER = re.compile(r"(\w+)(?:\[\d*\])*(?:\)\(.*\)|\)(?:\[\d*\])*|:\d+)?; +/\* +(\d+)(?:: *\d+)? +(\d+) \*/")

# Where perf names another type than ksym, and what the source shows: (symbol, offset): (type, member).
SETTLED = {
    # local_trylock(&s->cpu_sheaves->lock): perf names the member's own type.
    ("__kmalloc_cache_node_noprof", 0xc0): ("struct slub_percpu_sheaves", "lock.acquired"),
    ("__kmalloc_noprof", 0x122): ("struct slub_percpu_sheaves", "lock.acquired"),
    ("kmem_cache_free", 0x10e): ("struct slub_percpu_sheaves", "lock.acquired"),
    # test_bit(ZONE_BOOSTED_WATERMARK, &zone->flags): perf names the helper's pointer.
    ("get_page_from_freelist", 0x1c9c): ("struct zone", "flags"),
    # The source reads jiffies, which is the same word as jiffies_64.
    ("schedule_timeout", 0x8b): ("long unsigned int", None),
    # spin_needbreak(dst_ptl): perf names the qspinlock inside it.
    ("copy_page_range", 0x9e8): ("spinlock_t", "rlock"),
    # gfp_t gfp_allowed_mask: perf leaves the typedef out.
    ("kmem_cache_alloc_noprof", 0x61): ("gfp_t", None),
    # *tail = b, just after tail = &a->next.
    ("merge", 0xa2): ("struct list_head", "next"),
}


def plain(name):
    """A type's name as both tools would spell it."""
    return re.sub(r"\b(const|volatile) ?| (?=\*)", "", name).strip()


def members_in(lines):
    """(path, offset, size) for each member at any depth, up to the closing brace."""
    members = []
    for line in lines:
        line = re.sub(r" ?__attribute__\(\(.*?\)\)+|/\* typedef .*?\*/", "", line).strip()
        if line.startswith("}"):
            return members, line
        inner = []
        if line.endswith("{"):
            inner, line = members_in(lines)
        found = MEMBER.search(line)
        if found and not re.match(r"} *;", line):
            members.append((found[1], int(found[2]), int(found[3])))
            inner = [(f"{found[1]}.{path}", *place) for path, *place in inner]
        members += inner
    return members, ""


@functools.cache
def pahole(vmlinux, names):
    """{struct: {path: (offset, size)}}"""
    text = shell("pahole", "-F", "btf", "-E", "-C", ",".join(names), vmlinux)
    lines = iter(text.expandtabs().splitlines())
    return {found[1]: {path: tuple(place) for path, *place in members_in(lines)[0]}
            for line in lines if (found := re.fullmatch(r"(?:struct|union) (\w+) {", line))}


class Members(harness.TestCase):
    def ranked(self, capture, recording):
        return self.json("annotate", "--data-type", "-i", capture.dir / f"perf/{recording}.data",
                         "--root", capture.root, "-k", capture.vmlinux)

    def listed(self, capture, kernel, *functions):
        """{(symbol, offset): its first operand}"""
        shown = self.json_lines("annotate", "--data-type", "--root", capture.root, "-k", kernel, *functions)
        return {(function["symbol"], item["offset"]): item["memory"][0]
                for function in shown for item in function["instructions"] if "memory" in item}

    def check_offsets(self, capture, operands):
        """Returns how many pahole could judge."""
        members = [(each["type"].split()[1], each) for each in operands
                   if each["member"] and re.fullmatch(r"(struct|union) \w+", each["type"])]
        layouts, count = pahole(capture.vmlinux, tuple(sorted({name for name, _ in members}))), 0
        for name, operand in members:
            if name in layouts:
                # An element is checked against the whole of its array.
                path = operand["member"].split("[")[0]
                # pahole drops the name of a const struct. Linux 7 gives that of a file a second one.
                start, size = layouts[name].get(path) or layouts[name][path.replace("f_path", "__f_path")]
                self.assertTrue(0 <= operand["type_offset"] - start < (size or 1 << 32), (operand, start, size))
                count += 1
        return count

    def test_as_many_as_perf_and_the_same(self):
        capture = harness.capture("x86_64-7.3")
        for recording in "flat", "callgraph", "zstd":
            ours = {(each["symbol"], each["offset"]): each for each in self.ranked(capture, recording)["instructions"]
                    if not each["module"]}
            instructions, samples = Counter(), Counter()
            for _, symbol, offset, count, text, their_type, their_offset, _ in (
                    row for row in capture.rows("members.tsv") if row[0] == recording):
                place = symbol, int(offset, 16)
                mine = ours.get(place, {"type": None})
                for tool, is_typed in ("ksym", mine["type"]), ("perf", their_type != "-"):
                    instructions[tool] += bool(is_typed)
                    samples[tool] += int(count) * bool(is_typed)
                with self.subTest(symbol=symbol, offset=offset, text=text):
                    if mine["type"]:
                        self.assertEqual(mine["samples"], int(count))
                    if place in SETTLED:
                        self.assertEqual((mine["type"], mine["member"]), SETTLED[place])
                    elif mine["type"] and their_type != "-":
                        self.assertEqual((plain(mine["type"]), mine["type_offset"]),
                                         (plain(their_type), int(their_offset, 16)))
            self.assertGreater(instructions["perf"], 35)
            self.assertGreaterEqual(instructions["ksym"], instructions["perf"], recording)
            self.assertGreaterEqual(samples["ksym"], samples["perf"], recording)
            self.assertGreater(self.check_offsets(capture, ours.values()), 20)

    def test_every_member_of_the_sampled_functions_is_where_pahole_has_it(self):
        for capture in map(harness.capture, KERNELS):
            with self.subTest(capture.name):
                hot = {each["symbol"] for each in self.ranked(capture, "flat")["instructions"] if not each["module"]}
                operands = self.listed(capture, capture.vmlinux, *hot).values()
                self.assertGreater(self.check_offsets(capture, operands), 200)

    def test_per_cpu_data_and_the_running_task(self):
        """The source has this_cpu_inc(nr_dentry), cpu_rq(i)->nr_running and current_user_ns()."""
        for capture in map(harness.capture, (*KERNELS, "x86_64-6.12")):
            with self.subTest(capture.name):
                operands = self.listed(capture, capture.vmlinux, "__d_alloc", "nr_running", "current_in_userns")
                self.assertLessEqual({"nr_dentry", "runqueues.nr_running", "current->cred"},
                                     {each["expression"] for each in operands.values()})

    def test_a_slab_is_not_taken_for_a_folio(self):
        """list_add(&slab->slab_list, ...) comes after an inlined call that saw the same memory as a folio."""
        capture = harness.capture("x86_64-7.3")
        operand = self.listed(capture, capture.vmlinux, "alloc_from_new_slab")["alloc_from_new_slab", 0x200]
        self.assertEqual((operand["type"], operand["member"]), ("struct slab", "slab_list.next"))

    def test_what_the_source_of_vfs_write_touches(self):
        for capture in map(harness.capture, KERNELS):
            for kernel in capture.vmlinux, capture.boot_image:
                with self.subTest(capture.name, kernel=kernel.name):
                    operands = self.listed(capture, kernel, "vfs_write").values()
                    self.assertLessEqual({("struct file", "f_mode", "file->f_mode"),
                                          ("struct file_operations", "write", "file->f_op->write")},
                                         {(each["type"], each["member"], each["expression"]) for each in operands})
                    self.check_offsets(capture, operands)
