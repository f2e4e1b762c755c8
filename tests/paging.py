"""Small dumps whose log lies behind page tables, built as each architecture's manual and the kernel's headers say."""
import struct

import printk
import synthetic
from printk import PAGE

RELEASE = "6.12.0-none"
MESSAGE = b"read through the tables"
VARIABLES = 0x800


class Machine:
    """The image holds init_uts_ns, the log's variables and the top table. `ram` has the physical pages, by address.

    `fields` split an address, from its low end. `large` is the level at which the log is mapped: 1 for pages.
    """

    order, entry_size, info = "<", 8, {}

    def __init__(self, fields, large=1, **info):
        self.fields, self.ram, self.tables = fields, {}, {}
        self.root, self.free = self.physical + 0x10000, self.physical + 0x100000
        self.log = printk.Records(self.arch, PAGE)
        self.info = self.info | info | {"OSRELEASE": RELEASE, "PAGESIZE": 1 << fields[0],
                                        "OFFSET(uts_namespace.name)": 0}
        for name, offset in ("_stext", 0), ("init_uts_ns", 0), ("swapper_pg_dir", 0x10000):
            self.info[f"SYMBOL({name})"] = f"{self.image + offset:x}"
        self.write(self.root, bytes(8))
        self.write(self.physical + 130, RELEASE.encode())
        self.map_image()
        self.add_log(large)

    def write(self, address, data):
        self.ram.setdefault(address & -PAGE, bytearray(PAGE))[address % PAGE:address % PAGE + len(data)] = data

    def map_image(self):
        self.map(self.image, self.physical, 1)

    def map(self, virtual, physical, level):
        """Returns where the last entry is."""
        table, form = self.root, self.order + "IQ"[self.entry_size // 8]
        for at in range(len(self.fields) - 1, level - 1, -1):
            shift = sum(self.fields[:at])
            place = table + self.entry_size * (virtual >> shift & (1 << self.fields[at]) - 1)
            (old,) = struct.unpack_from(form, self.ram.get(place & -PAGE, bytes(PAGE)), place % PAGE)
            if at == level:
                self.write(place, struct.pack(form, self.leaf(physical >> shift << shift, level)))
                return place
            if not old:
                self.free += 0x10000
                old = self.pointer(self.free, at)
                self.tables[old] = self.free
                self.write(place, struct.pack(form, old))
            table = self.tables[old]

    def add_log(self, level):
        """Its variables are in the image. Its buffer has the same place in a large page by both kinds of address."""
        self.log.add(1, MESSAGE)
        self.info |= self.log.info | {f"SYMBOL({name})": f"{self.image + VARIABLES + 8 * at:x}" for at, name in
                                      enumerate(["log_buf", "log_buf_len", "log_first_idx", "log_next_idx"])}
        self.point_to_log(self.vmalloc)
        physical = 0x80000000 + self.vmalloc % 0x40000000
        self.write(physical, self.log.memory[PAGE:])
        self.last_entry = self.map(self.vmalloc, physical, level)

    def point_to_log(self, address):
        self.log.put(0, "L", address)
        self.write(self.physical + VARIABLES, self.log.memory[:32])

    def vmcoreinfo(self):
        return "".join(f"{key}={value}\n" for key, value in self.info.items()).encode()

    def note(self):
        return synthetic.note(self.vmcoreinfo(), "<", b"VMCOREINFO", 0)

    def dump(self, order="<"):
        """As QEMU writes it, with physical addresses alone. `order` is that of the headers."""
        segments = [(4, 0, self.note()), *((1, *page) for page in self.ram.items())]
        out = struct.pack(order + "4s3B9xHHI3QI6H", b"\x7fELF", 2, " <>".index(order), 1, 4, self.log.machine, 1, 0, 64,
                          0, 0, 64, 56, len(segments), 0, 0, 0)
        offset = 64 + 56 * len(segments)
        for kind, address, content in segments:
            out += struct.pack(order + "II6Q", kind, 0, offset, 0, address, len(content), len(content), 0)
            offset += len(content)
        return out + b"".join(content for _, _, content in segments)


class Riscv(Machine):
    arch, image, physical, vmalloc = "riscv64", 0xffffffff80000000, 0x40200000, 0xffffffc600123000
    info = {"NUMBER(phys_ram_base)": 0x40000000, "NUMBER(va_kernel_pa_offset)": hex(image - physical)}

    def __init__(self, bits=57, large=1):
        super().__init__([12] + [9] * (bits // 9 - 1), large, **{"NUMBER(VA_BITS)": bits})

    def pointer(self, address, level):
        return address >> 2 | 1

    def leaf(self, address, level):
        return address >> 2 | 0xe7 | 1 << 61  # with a memory type of Svpbmt


class RiscvNapot(Riscv):
    def leaf(self, address, level):
        return (address >> 16 << 4 | 8) << 10 | 0xe7 | 1 << 63


class Radix(Machine):
    arch, image, physical, vmalloc, order = "ppc64le", 0xc000000000000000, 0, 0xc008000012340000, ">"

    def __init__(self, fields=(16, 5, 9, 9, 13), large=1):
        super().__init__(fields, large)

    def pointer(self, address, level):
        return 1 << 63 | address | self.fields[level - 1]

    def leaf(self, address, level):
        return 3 << 62 | address | 0x18e

    def keep_note(self, variable, page):
        """Puts the note in memory, with the kernel's variables for its address and size. Both places are physical."""
        self.write(page, self.note())
        self.write(variable, struct.pack("<QQ", self.image + page, len(self.vmcoreinfo())))


class Hash(Radix):
    def __init__(self, fields=(16, 8, 10, 10, 8), vmalloc=Radix.vmalloc):
        self.vmalloc = vmalloc
        super().__init__(fields)

    def map_image(self):
        """Only the hardware's hash table has it."""

    def pointer(self, address, level):
        return 1 << 63 | address


class Arm(Machine):
    arch, image, vmalloc, entry_size = "arm", 0xc0200000, 0xbf123000, 4

    def __init__(self, large=1, physical=0x60200000, fields=(12, 8, 12), **info):
        self.physical = physical
        super().__init__(fields, large, **info)

    def pointer(self, address, level):
        return address | 0x11

    def leaf(self, address, level):
        return address | (0x45f if level == 1 else 0x1141e)


class ArmLpae(Arm):
    entry_size = 8

    def __init__(self, large=1):
        super().__init__(large, fields=(12, 9, 9, 2), CONFIG_ARM_LPAE="y")

    def pointer(self, address, level):
        return address | 3

    def leaf(self, address, level):
        return 1 << 54 | address | 0x71c | (3 if level == 1 else 1)


class I386(Machine):
    arch, physical, vmalloc, entry_size = "i386", 0x1000000, 0xf8123000, 4

    def __init__(self, page_offset=0xc0000000):
        self.image = page_offset + self.physical
        super().__init__((12, 10, 10))

    def pointer(self, address, level):
        return address | 0x63

    leaf = pointer


class Arm64(Machine):
    arch, image, physical, vmalloc = "arm64", 0xffff800080000000, 0x40200000, 0xffff800090123000
    info = {"NUMBER(VA_BITS)": 48, "NUMBER(kimage_voffset)": hex(image - physical)}

    def __init__(self):
        super().__init__((12, 9, 9, 9, 9))

    def pointer(self, address, level):
        return address | 3

    leaf = pointer
