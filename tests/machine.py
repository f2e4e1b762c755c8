"""A tiny made-up machine of any architecture, whose every address is known by construction."""
import hashlib

import harness
from synthetic import ARCHES, Elf, note

# The kernel's link address, and where its modules go.
PLACES = {
    "x86_64": (0xffffffff81000000, 0xffffffffc0000000), "i386": (0xc1000000, 0xf8000000),
    "arm64": (0xffff800080000000, 0xffff80007a000000), "arm": (0xc0008000, 0xbf000000),
    "armeb": (0xc0008000, 0xbf000000), "ppc64le": (0xc000000000000000, 0xc008000000000000),
    "ppc64": (0xc000000000000000, 0xc008000000000000), "s390x": (0x100000, 0x3ff80000000),
    "riscv64": (0xffffffff80000000, 0xffffffff01000000),
}
SLIDE = 0x2400000


def build_id(seed):
    return hashlib.sha1(seed.encode()).digest()


class Machine:
    """Its kernel has, from `text` on:

    0x0000 _text          0x2000 _etext, linux_banner   0x4000 _sinittext, start_kernel
    0x1000 _stext, first  0x3000 jiffies (8 bytes)      0x4100 _einittext
    0x1100 second         0x3008 nr_threads (4 bytes)   0x5000 zeroed (0x1000 bytes)
    0x1180 third                                        0x6000 _end
    """

    def __init__(self, arch="x86_64", release="6.12.0-test"):
        self.arch, self.release, (_, self.bits, self.order) = arch, release, ARCHES[arch]
        self.link, self.module_area = PLACES[arch]
        self.text, self.build_id, self.loaded = self.link + SLIDE, build_id("vmlinux"), {}
        self.vmlinux = self.new_vmlinux(self.build_id)

    def new_vmlinux(self, identity):
        elf, banner = Elf(self.arch, identity), f"Linux version {self.release} (lab) #1 SMP\n".encode()
        for i, name in enumerate((".head.text", ".text", ".rodata", ".data", ".init.text", ".bss")):
            content = banner.ljust(0x1000, b"\0") if name == ".rodata" else 0x100 if name == ".init.text" else 0x1000
            elf.section(name, content, self.link + 0x1000 * i)
        for symbol in (("first", ".text", 0, 0x40), ("second", ".text", 0x100, 0x7b), ("third", ".text", 0x180, 0x20),
                       ("linux_banner", ".rodata", 0, len(banner) + 1), ("jiffies", ".data", 0, 8),
                       ("nr_threads", ".data", 8, 4), ("start_kernel", ".init.text", 0, 0x80),
                       ("zeroed", ".bss", 0, 0x1000)):
            elf.symbol(*symbol)
        for symbol in (("_text", ".head.text", 0), ("_stext", ".text", 0), ("_etext", ".text", 0x1000),
                       ("_sinittext", ".init.text", 0), ("_einittext", ".init.text", 0x100), ("_end", ".bss", 0x1000)):
            elf.symbol(*symbol, kind="notype")
        return elf

    def new_module(self, name, seed=None):
        """NAME_open at .text+0, NAME_read at .text+0x80, and NAME_count (4 bytes) at .data+0."""
        elf = Elf(self.arch, build_id(seed or name))
        elf.section(".text", 0x110)
        elf.section(".data", 0x40)
        elf.modinfo(name=name, license="GPL", vermagic=f"{self.release} SMP mod_unload ")
        elf.symbol(f"{name}_open", ".text", 0, 0x70, binding="local")
        elf.symbol(f"{name}_read", ".text", 0x80, 0x90, binding="local")
        elf.symbol(f"{name}_count", ".data", 0, 4, binding="local")
        return elf

    def load(self, name, elf=None, sections=None, size=0x2000):
        """`sections` gives offsets into the module area. Returns their addresses."""
        start = 0x10000 * (len(self.loaded) + 1)
        sections = sections or {".text": start, ".data": start + 0x8000}
        addresses = {section: self.module_area + offset for section, offset in sections.items()}
        self.loaded[name] = elf or self.new_module(name), addresses, size
        return addresses

    def module_path(self, name):
        return f"lib/modules/{self.release}/kernel/{name}.ko"

    def hex(self, value):
        return f"{value:0{self.bits // 4}x}"

    def _kallsyms_rows(self, elf, addresses):
        for name, section, offset, _, _, binding in elf.symbols:
            if section in addresses and not (section.startswith(".init") and elf is not self.vmlinux):
                flags = elf.sections[section].flags
                letter = "t" if "x" in flags else "b" if section == ".bss" else "d" if "w" in flags else "r"
                yield addresses[section] + offset, letter.upper() if binding else letter, name

    def kallsyms(self, slide=SLIDE):
        addresses = {name: section.address + slide for name, section in self.vmlinux.sections.items()}
        core = sorted(self._kallsyms_rows(self.vmlinux, addresses), key=lambda row: (row[0], row[2][0] == "_"))
        lines = [f"{self.hex(address)} {letter} {name}\n" for address, letter, name in core]
        for module, (elf, addresses, _) in self.loaded.items():
            lines += [f"{self.hex(address)} {letter} {name}\t[{module}]\n"
                      for address, letter, name in self._kallsyms_rows(elf, addresses)]
        return "".join(lines)

    def files(self, *without):
        """Its root, less any of "kallsyms", "sections", "ko" and "vmlinux"."""
        files = {"proc/sys/kernel/osrelease": self.release + "\n", "proc/modules": "",
                 "sys/kernel/notes": note(bytes(4), self.order, b"Xen") + note(self.build_id, self.order)}
        if "kallsyms" not in without:
            files["proc/kallsyms"] = self.kallsyms()
        if "vmlinux" not in without:
            files[f"usr/lib/debug/boot/vmlinux-{self.release}"] = self.vmlinux
        for name, (elf, addresses, size) in self.loaded.items():
            files["proc/modules"] += f"{name} {size} 0 - Live 0x{self.hex(addresses['.text'])}\n"
            files[f"sys/module/{name}/notes/.note.gnu.build-id"] = elf.sections[".note.gnu.build-id"].data
            if "ko" not in without:
                files[self.module_path(name)] = elf
            if "sections" not in without:
                files.update((f"sys/module/{name}/sections/{section}", f"0x{self.hex(address)}\n")
                             for section, address in addresses.items())
        return files


class TestCase(harness.TestCase):
    """Each test has a machine of its own, `m`."""

    def setUp(self):
        self.m = Machine()

    def source(self, *without, files=()):
        """The options that choose the machine; see Machine.files() and write_files()."""
        return "--root", self.root(self.m.files(*without) | dict(files))

    def check(self, source, wanted):
        """Asserts `ksym lookup`'s {query: answer}, with an empty cache and a full one.

        An answer of "?? WORDS" stands for any miss whose reason holds the words.
        """
        queries = [query if isinstance(query, str) else hex(query) for query in wanted]
        misses = any(answer.startswith("??") for answer in wanted.values())
        for _ in range(2):
            lines = self.ksym("lookup", *source, *queries, status=int(misses)).stdout.splitlines()
            self.assertEqual(len(lines), len(queries), lines)
            for query, answer, line in zip(queries, wanted.values(), lines):
                if answer.startswith("??"):
                    self.assertRegex(line, rf"\?\? .*{answer[3:]}", query)
                else:
                    self.assertEqual(line.partition(" ")[2], answer, query)
