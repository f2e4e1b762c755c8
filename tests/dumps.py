"""Small crash dumps of a made-up x86-64 kernel, so that a test can damage them.

tests/kernels/test_dumps.py reads real ones. The formats follow makedumpfile's, and share no code with ksym.
"""
import struct
import zlib

import btf
import synthetic

PAGE = 4096
RELEASE, VERSION = "9.8.7-made-up", "#1 SMP Mon Jan 4 00:00:00 UTC 2027"
BUILD_ID = bytes(range(1, 21))
OFFSET = 0x2400000
KERNEL_MAP = 0xffffffff80000000
TEXT = 0xffffffff81000000 + OFFSET
DATA = TEXT + PAGE  # All that is read lies from here on.
DIRECT_MAP = 0xffff888000000000
BPF_PROGRAM = 0xffffffffc0100040, 0x80, "bpf_prog_0123456789abcdef_spin"
MODULES = {"first": 0xffffffffc0010000, "second": 0xffffffffc0020000, "third": 0xffffffffc0030000}
MODULE_SIZE = 2 * PAGE
# The offsets in struct module.
STATE, LIST, NAME, SECTIONS, KALLSYMS, CORE_KALLSYMS = 0, 8, 24, 120, 128, 152


def words(*values):
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def module_build_id(name):
    return name.encode().ljust(20, b"\x11")


def types(is_old=False):
    """`is_old` gives struct module the members that it had before Linux 4.5."""
    made = btf.Btf()
    char, int32, long = made.integer("char", 1), made.integer("int", 4), made.integer("unsigned long", 8)

    def pointer(to):
        return made.add(btf.PTR, "", to)

    text, void = pointer(char), pointer(0)
    link = made.struct("list_head", 16, ("next", void, 0), ("prev", void, 8))
    memory = made.struct("module_memory", 16, ("base", void, 0), ("size", int32, 8))
    attribute = made.struct("bin_attribute", 8, ("attr", made.struct("attribute", 8, ("name", text, 0)), 0))
    section = made.struct("module_sect_attr", 16, ("battr", attribute, 0), ("address", long, 8))
    sections = made.struct("module_sect_attrs", 8, ("nsections", int32, 0), ("attrs", made.array(section, 0), 8))
    kallsyms = made.struct("mod_kallsyms", 32, ("symtab", void, 0), ("num_symtab", int32, 8), ("strtab", text, 16),
                           ("typetab", text, 24))
    export = made.struct("kernel_symbol", 16, ("value", long, 0), ("name", text, 8))
    if is_old:
        own = (("module_core", void, 80), ("core_size", int32, 88), ("init_size", int32, 104), ("symtab", void, 152),
               ("num_symtab", int32, 160), ("strtab", text, 168), ("core_symtab", void, 184))
    else:
        own = (("mem", made.array(memory, 2), 80), ("kallsyms", pointer(kallsyms), KALLSYMS),
               ("core_kallsyms", kallsyms, CORE_KALLSYMS))
    made.struct("module", 192, ("state", int32, STATE), ("list", link, LIST), ("name", made.array(char, 56), NAME),
                *sorted((*own, ("taints", long, 112), ("sect_attrs", pointer(sections), SECTIONS),
                         ("syms", pointer(export), 136), ("num_syms", int32, 144)), key=lambda member: member[2]))
    split = made.struct("btf", 16, ("data", void, 0), ("data_size", int32, 8))
    made.struct("btf_module", 32, ("list", link, 0), ("module", void, 16), ("btf", pointer(split), 24))
    made.struct("bpf_ksym", 96, ("start", long, 0), ("end", long, 8), ("lnode", link, 16),
                ("name", made.array(char, 64), 32))
    return made


class Kernel:
    """`memory` is its data. `gap` puts each module's struct in a page of its own."""

    def __init__(self, levels=4, gap=PAGE, has_kallsyms=True, has_variables=True, is_old=False):
        self.levels, self.memory, self.structs = levels, bytearray(), {}
        self.cpu_note = b""
        self.symbols = [(TEXT, "T", "_stext"), (TEXT + 0x100, "T", "vfs_read"), (TEXT + 0x180, "t", "helper"),
                        (TEXT + 0x200, "T", "_etext")]
        names = (text.encode().ljust(65, b"\0") for text in ("Linux", "host", RELEASE, VERSION))
        uts = self.variable("init_uts_ns", b"".join(names))
        modules, splits, programs = (self.variable(name, bytes(16))
                                     for name in ("modules", "btf_modules", "bpf_kallsyms"))
        core = types(is_old)
        self.symbols.append((self.variable("__start_BTF", bytes(core)) + len(bytes(core)), "R", "__stop_BTF"))
        self.variable("_end", bytes(8))
        self.info = {"OSRELEASE": RELEASE, "BUILD-ID": BUILD_ID.hex(), "PAGESIZE": PAGE, "KERNELOFFSET": f"{OFFSET:x}",
                     "SYMBOL(_stext)": f"{TEXT:x}", "SYMBOL(init_uts_ns)": f"{uts:x}", "OFFSET(uts_namespace.name)": 0,
                     "NUMBER(pgtable_l5_enabled)": int(levels == 5)}
        if not has_variables:
            self.symbols = [each for each in self.symbols if each[1] != "D"]
        if has_kallsyms:
            self.add_kallsyms()
        for name in MODULES:
            self.memory += bytes(-len(self.memory) % gap)
            self.structs[name] = self.add_module(name)
        self.memory += bytes(-len(self.memory) % gap)
        self.link(modules, [address + LIST for address in self.structs.values()])
        own = btf.Btf(base=core)
        own.struct("first_state", 4, ("count", 2, 0))
        self.split = self.add(words(self.add(bytes(own)), len(bytes(own))))
        self.link(splits, [self.add(words(0, 0, self.structs["first"], self.split))])
        start, size, name = BPF_PROGRAM
        self.link(programs, [self.add(words(start, start + size, 0, 0) + name.encode().ljust(64, b"\0")) + 16])

    def add(self, data):
        self.memory += bytes(-len(self.memory) % 8) + data
        return DATA + len(self.memory) - len(data)

    def string(self, text):
        return self.add(text.encode() + b"\0")

    def variable(self, name, data):
        self.symbols.append((self.add(data), "D", name))
        return self.symbols[-1][0]

    def put(self, address, data):
        self.memory[address - DATA:address - DATA + len(data)] = data

    def word(self, address):
        return struct.unpack_from("<Q", self.memory, address - DATA)[0]

    def link(self, head, nodes):
        ring = [head, *nodes]
        for i, node in enumerate(ring):
            self.put(node, words(ring[(i + 1) % len(ring)], ring[i - 1]))

    def add_kallsyms(self):
        """Each character is its own token."""
        tokens = [bytes([c]) * (32 < c < 127) + b"\0" for c in range(256)]
        tables = {
            "offsets": b"".join(struct.pack("<I", address - TEXT) for address, _, _ in self.symbols),
            "relative_base": words(TEXT), "num_syms": words(len(self.symbols)),
            "names": b"".join(bytes([len(name) + 1]) + (kind + name).encode() for _, kind, name in self.symbols),
            "token_table": b"".join(tokens),
            "token_index": struct.pack("<256H", *(sum(map(len, tokens[:i])) for i in range(256)))}
        self.info.update({f"SYMBOL(kallsyms_{name})": f"{self.add(data):x}" for name, data in tables.items()})

    def add_module(self, name):
        """NAME_open is exported, and NAME_close follows it after 0x40 bytes."""
        base = MODULES[name]
        strings = f"\0{name}_open\0{name}_close\0".encode()
        symbols = b"".join(struct.pack("<IBBHQQ", at, ord("t"), 0, 1, value, 0)
                           for at, value in ((0, 0), (1, base), (len(name) + 7, base + 0x40)))
        strings_at = self.add(strings)
        table = self.add(symbols)
        kallsyms = words(table, 3, strings_at, self.add(b"\0tt"), table)
        sections = self.add(words(2, self.string(".text"), base, self.string(".note.gnu.build-id"),
                                  self.add(synthetic.note(module_build_id(name), "<"))))
        taints = 1 << 12 | 1 << 13 if name == "first" else 0
        module = self.add(bytes(NAME) + name.encode().ljust(56, b"\0")
                          + words(base, PAGE, base + PAGE, PAGE, taints, sections, 0,
                                  self.add(words(base, strings_at + 1)), 1) + kallsyms)
        self.put(module + KALLSYMS, words(module + CORE_KALLSYMS))
        return module

    def address(self, name):
        return next(address for address, _, known in self.symbols if known == name)

    def system_map(self):
        return "".join(f"{address - OFFSET:016x} {kind} {name}\n" for address, kind, name in self.symbols)

    def vmcoreinfo(self):
        return "".join(f"{key}={value}\n" for key, value in self.info.items()).encode()

    @staticmethod
    def frame(address):
        """The number of the physical page. The page tables come before the data."""
        return 16 + (address - DATA) // PAGE

    def pages(self):
        """Physical memory, by page number."""
        pages = {self.frame(DATA + at): bytes(self.memory[at:at + PAGE]).ljust(PAGE, b"\0")
                 for at in range(0, len(self.memory), PAGE)}
        tables = [bytearray(PAGE) for _ in range(self.levels)]
        for level, table in enumerate(tables[:-1]):
            index = DATA >> 12 + 9 * (self.levels - 1 - level) & 511
            struct.pack_into("<Q", table, 8 * index, (level + 2) * PAGE | 3)
        for address in range(DATA, DATA + len(self.memory), PAGE):
            struct.pack_into("<Q", tables[-1], 8 * (address >> 12 & 511), self.frame(address) * PAGE | 3)
        if self.cpu_note:
            # The text gets a page. The direct map is one huge page, in a table that the image shares.
            struct.pack_into("<Q", tables[-1], 0, 15 * PAGE | 3)
            struct.pack_into("<Q", tables[-4], 8 * (DIRECT_MAP >> 39 & 511), (self.levels - 2) * PAGE | 3)
            struct.pack_into("<Q", tables[-3], 0, 0x83)
        if self.info:
            self.info["NUMBER(phys_base)"] = self.frame(DATA) * PAGE - (DATA - KERNEL_MAP)
            self.info["SYMBOL(init_top_pgt)"] = f"{DATA - 15 * PAGE:x}"
        return {**{level + 1: bytes(table) for level, table in enumerate(tables)}, **pages}

    def note(self):
        return synthetic.note(self.vmcoreinfo(), "<", b"VMCOREINFO", 0) if self.info else b""

    def keep_note(self, has_size=True, **changes):
        """Adds a copy of the note in a page of its own, and the variables that the kernel has for it."""
        self.pages()
        info, self.info = self.info, self.info | changes
        self.memory += bytes(-len(self.memory) % PAGE)
        page = self.frame(self.add(self.note().ljust(PAGE + 512, b"\0")))
        self.add(words(DIRECT_MAP + page * PAGE, len(self.vmcoreinfo()) * has_size))
        self.info = info

    def lose_note(self, cr3=PAGE):
        """As when QEMU has no vmcoreinfo device. It still saves the registers."""
        self.info = {}
        self.cpu_note = synthetic.note(bytes(416) + words(cr3, (self.levels == 5) << 12, 0), "<", b"QEMU", 0)

    def elf(self, filtered=(), virtual=False):
        """With a segment for each page. `filtered` are addresses. A `virtual` one is like /proc/kcore."""
        pages, note = self.pages(), self.note() + self.cpu_note
        start = 64 + 56 * (len(pages) + 1)
        headers, data = struct.pack("<IIQQQQQQ", 4, 0, start, 0, 0, len(note), len(note), 0), note
        for number, page in pages.items():
            page = page * (number not in map(self.frame, filtered))
            addresses = (DATA + (number - 16) * PAGE, -1) if virtual else (0, number * PAGE)
            headers += struct.pack("<II", 1, 7) + words(start + len(data), *addresses, len(page), PAGE, 0)
            data += page
        return struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, len(pages) + 1,
                           0, 0, 0) + headers + data

    def kdump(self, filtered=(), compress=True):
        pages, note = self.pages(), self.note() + self.cpu_note
        saved = {number: page for number, page in pages.items() if number not in map(self.frame, filtered)}
        names = b"".join(text.encode().ljust(65, b"\0") for text in ("Linux", "", RELEASE, VERSION, "Unknown", ""))
        header = struct.pack("<8sI390s22xIIIII", b"KDUMP   ", 6, names, 1, PAGE, 1, 2, max(pages) + 1)
        sub_header = words(0, 0, 0, 0, PAGE + 128, len(self.vmcoreinfo()), PAGE + 104, len(note), 0, 0, 0, 0,
                           max(pages) + 1) + note
        bitmaps = (sum(1 << number for number in each).to_bytes(PAGE, "little") for each in (pages, saved))
        descriptors, data = b"", b""
        for page in saved.values():
            page = zlib.compress(page) if compress else page
            descriptors += struct.pack("<QIIQ", 4 * PAGE + 24 * len(saved) + len(data), len(page), compress, 0)
            data += page
        return header.ljust(PAGE, b"\0") + sub_header.ljust(PAGE, b"\0") + b"".join(bitmaps) + descriptors + data


def flatten(dump, size=1000):
    """In records of that size. After the headers, those of two halves take turns."""
    starts = list(range(0, len(dump), size))
    first = 4 * PAGE // size + 1
    half = (len(starts) - first + 1) // 2
    order = [*range(first), *sorted(range(first, len(starts)), key=lambda i: (i - first) % half)]
    records = (struct.pack(">QQ", starts[i], len(dump[starts[i]:][:size])) + dump[starts[i]:][:size] for i in order)
    return struct.pack(">16sQQ", b"makedumpfile", 1, 1).ljust(PAGE, b"\0") + b"".join(records) + b"\xff" * 16


def skip_without_libraries(test):
    """For a test that needs the modules of a dump, which are found through its BTF."""
    done = test.ksym("type", "--vmcore", test.file("probe", Kernel().elf()), "module", status=None)
    if "built without" in done.stderr:
        test.skipTest("ksym was built without libkdumpfile or libbpf")
