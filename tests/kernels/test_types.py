"""Every struct and union of real kernels and modules, against pahole."""
import functools
import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import harness
import toy
from harness import shell

BATCH = 3000
MEMBER = re.compile(r"(\w+)(?:\[\d*\])*(?:\)\(.*\)|\)(?:\[\d*\])*|:\d+)?;\s+/\* +(\d+)(?:: *(\d+))? +(\d+) \*/")
BIT_FIELDS = """#ifndef __ASSEMBLER__
static struct fields {
\tchar flag; unsigned a:1, b:11; long long wide:40; void *pointer; short c:3; char grid[2][3];
} fields __attribute__((used)) = { 1 };
#endif
"""


def members_in(lines):
    """Those that C can name, up to the closing brace: (name, offset, bit, size)."""
    members = []
    for line in lines:
        line = re.sub(r" ?__attribute__\(\(.*?\)\)+(?=[ ;])", "", line)
        if line.startswith("}"):
            return members, line
        if line.endswith("{"):
            inner, line = members_in(lines)
            members += inner if line.startswith("};") else []
        if found := re.match(r"(?:struct|union) (\w+) +; +/\* +(\d+)", line):  # Embedded by its tag, as Linux 7 does.
            members.append((found[1], int(found[2]), None, None))
        elif found := MEMBER.search(line):
            members.append((found[1], int(found[2]), int(found[3] or 0), int(found[4])))
    raise AssertionError("pahole's output is cut short")


def expanded(members, layouts):
    for name, offset, bit, size in members:
        if size is None:
            yield from ((inner, offset + at, *rest) for inner, at, *rest in expanded(min(layouts[name]), layouts))
        else:
            yield name, offset, bit, size


@functools.cache
def pahole(*arguments):
    """{name: the layouts of that name}. A layout is its size and its members."""
    sizes = defaultdict(set)
    for name, size, _ in map(str.split, shell("pahole", "--sizes", *arguments).splitlines()):
        sizes[name].add(int(size))
    layouts, lines = defaultdict(set), map(str.strip, shell("pahole", *arguments).splitlines())
    for line in lines:
        if found := re.fullmatch(r"(?:struct|union) (\w+) {", line):
            layouts[found[1]].add(tuple(members_in(lines)[0]))
    return {name: (sizes[name], {tuple(expanded(each, layouts)) for each in layouts[name]}) for name in list(layouts)}


class Types(harness.TestCase):
    def compare(self, wanted, options, form, module="vmlinux", least=3000):
        names, sizes, layouts = sorted(wanted), defaultdict(set), defaultdict(set)
        self.assertGreater(len(names), least)
        for start in range(0, len(names), BATCH):
            queries = (f"{module}:{name}" for name in names[start:start + BATCH])
            for answer in self.json_lines("type", *options, *queries, timeout=900):
                if answer["kind"] in ("struct", "union"):
                    self.assertEqual(answer["format"], form)
                    sizes[answer["name"]].add(answer["size"])
                    layouts[answer["name"]].add(tuple((each["name"], each["offset"], each.get("bit_offset", 0),
                                                       each["size"]) for each in answer["members"]))
        for name in names:
            # Of the types that share a name, pahole prints only some.
            self.assertEqual((wanted[name][0] - sizes[name], wanted[name][1] - layouts[name]), (set(), set()),
                             f"{name}: ksym has {sizes[name]}, {layouts[name]}")

    def test_the_btf_of_a_vmlinux_a_boot_image_and_the_headers(self):
        for name, root in (("x86_64-5.10", "image"), ("x86_64-6.12", "installed"), ("x86_64-7.3", "debug"),
                           ("arm64-6.12", "debug"), ("arm64-7.3", "image")):
            with self.subTest(name):
                lab = harness.capture(name)
                self.compare(pahole("-F", "btf", lab.vmlinux), ["--root", getattr(lab, f"{root}_root")], "BTF")

    def test_big_endian_btf_in_a_raw_image(self):
        """Debian 12's s390x kernel has none."""
        folder = Path(shell(harness.LAB / "newest-image", "s390x", "s390x", "sid").strip())
        image = (folder / "image").read_bytes()
        unpacked = (subprocess.run([tool, "-dc"], input=image[found.start():], capture_output=True).stdout
                    for tool, magic in (("zstd", b"\x28\xb5\x2f\xfd"), ("xz", b"\xfd7zXZ"), ("gzip", b"\x1f\x8b\x08"))
                    for found in re.finditer(re.escape(magic), image))
        memory = next(each for each in unpacked if len(each) > len(image))
        start = memory.index(b"\xeb\x9f\x01\x00\x00\x00\x00\x18")
        raw = self.file("btf", memory[start:start + 24 + sum(struct.unpack_from(">II", memory, start + 16))])
        self.compare(pahole("-F", "btf", raw), ["-k", folder / "image"], "BTF")

    def test_the_split_btf_of_modules(self):
        for name, module in ("x86_64-6.12", "nf_tables"), ("x86_64-7.3", "xfs"), ("arm64-7.3", "nf_tables"):
            with self.subTest(name):
                lab = harness.capture(name)
                core = pahole("-F", "btf", lab.vmlinux)
                both = pahole("-F", "btf", "--btf_base", lab.vmlinux, next(lab.debug_root.rglob(f"{module}.ko")))
                self.compare({name: both[name] for name in both.keys() - core.keys()}, ["--root", lab.image_root],
                             "BTF", module, least=30)

    def test_the_dwarf_of_modules_without_btf(self):
        old, root = harness.capture("x86_64-5.10").debug_root, harness.capture("x86_64-6.12").root
        for root, module in (old, "nf_tables"), (root, "lab_mod"):
            self.compare(pahole("-F", "dwarf", next(root.rglob(f"{module.replace('_', '[-_]')}.ko"))),
                         ["--root", root], "DWARF", module, least=50)

    def test_the_dwarf_of_clang_in_other_byte_orders_and_widths(self):
        header = self.file("fields.h", BIT_FIELDS)
        for arch in "powerpc64", "aarch64", "i386":
            for version in "-gdwarf-4", "-gdwarf-5":
                with self.subTest(arch, version=version):
                    build = toy.Build(f"--target={arch}-linux-gnu", version, "-include", header, "-fuse-ld=lld",
                                      compiler="clang", base=0x10000000)
                    self.compare(pahole("-F", "dwarf", build.vmlinux.path), ["--root", build.root], "DWARF", least=0)
                    answers = self.json_lines("lookup", "--root", build.root, "fields+1", "toy:fields+1")
                    self.assertEqual([answer.get("member") for answer in answers], ["a"] * 5)

    def test_the_dwarf_of_a_vmlinux_is_what_pahole_made_its_btf_from(self):
        lab = harness.capture("x86_64-6.12")
        vmlinux = self.file("vmlinux", lab.vmlinux)
        with open(vmlinux, "r+b") as file:  # Faster than objcopy: the section gets another name.
            file.seek(-(1 << 16), 2)
            tail = file.read()
            file.seek(-len(tail), 2)
            file.write(tail.replace(b".BTF\0", b".OLD\0"))
        self.compare(pahole("-F", "btf", lab.vmlinux), ["--root", self.root(), "-k", vmlinux], "DWARF")

    def test_what_btf_lost_comes_from_dwarf_or_is_doubted(self):
        lab = harness.capture("x86_64-5.10")
        wanted = {"PERF_CONTEXT_KERNEL": 2**64 - 128, "BPF_F_CTXLEN_MASK": 0xfffff << 32, "PERF_EVENT_STATE_DEAD": -4}
        answers = self.json_lines("type", "--root", lab.debug_root, *wanted)
        self.assertEqual({answer["name"]: answer["value"] for answer in answers}, wanted)
        answers = self.json_lines("type", "--root", lab.image_root, *wanted)
        self.assertEqual([answer.get("unverified") for answer in answers], [True] * 3)

    def test_lookup_names_the_member_that_gdb_places_there(self):
        places = "init_task.se.vruntime", "init_net.ipv4.sysctl_tcp_rmem[1]", "runqueues.cfs.load.weight"
        for name in "x86_64-5.10", "x86_64-7.3", "arm64-6.12":
            lab = harness.capture(name)
            pairs = [place.split(".", 1) for place in places]
            text = shell("gdb-multiarch", "-batch", lab.vmlinux,
                         *(f"-ex=print/d (char *)&{whole}.{member} - (char *)&{whole}" for whole, member in pairs))
            queries = [hex(lab.address(whole) + int(offset))
                       for (whole, _), offset in zip(pairs, re.findall(r"= (\d+)", text))]
            if name == "x86_64-5.10":  # A per-cpu offset is no address.
                queries[2] = f"runqueues+{text.split()[-1]}"
            answers = self.json_lines("lookup", "--root", lab.root, "--root", lab.debug_root, *queries)
            self.assertEqual([answer.get("member") for answer in answers], [member for _, member in pairs], name)

    def test_an_address_chooses_among_functions_of_one_name(self):
        lab = harness.capture("x86_64-7.3")
        places = [f"0x{place}" for place in re.findall(r"^(\w+) t type_show$", shell("nm", lab.vmlinux), re.M)]
        text = shell("gdb-multiarch", "-batch", lab.vmlinux, *(f"-ex=info scope *{place}" for place in places))
        wanted = [re.search(r"Symbol (\w+) is", scope)[1] for scope in text.split("Scope for")[1:]]
        answers = self.json_lines("type", "--root", self.root(), "-k", lab.vmlinux, *places)
        self.assertGreater(len(set(wanted)), 2)
        self.assertEqual([(each["parameters"][0]["name"], each.get("doubt")) for each in answers],
                         [(name, None) for name in wanted])

    def test_the_package_of_a_refused_build_is_not_advised(self):
        kallsyms = harness.capture("x86_64-6.1").root / "proc/kallsyms"
        advice = self.ksym("type", "--kallsyms", kallsyms, "--root", harness.capture("x86_64-7.3").image_root,
                           "task_struct", status=1).stderr
        self.assertIn("from another build", advice)
        self.assertNotIn("apt install", advice)
