"""The kernel's log buffers, filled by the rules of kernel/printk, and a small dump that holds one."""
import struct

import synthetic

PAGE = 4096
CPU = 0x80000000  # Marks a caller that is no task.
RESERVED, COMMITTED, FINALIZED, REUSABLE = range(4)


class Buffer:
    """`memory` lies at `base`, and `info` is its part of VMCOREINFO."""

    def __init__(self, arch, size):
        self.arch = arch
        self.machine, self.bits, self.order = synthetic.ARCHES[arch]
        self.word, self.long = self.bits // 8, "Q" if self.bits == 64 else "I"
        self.base = 0xffff888001000000 if self.bits == 64 else 0xc1000000
        self.memory = bytearray(size)

    def put(self, offset, form, *values):
        struct.pack_into(self.order + form.replace("L", self.long), self.memory, offset, *values)

    def dump(self, *, filtered=(), more=None, **info):
        """An ELF core that has only virtual addresses, as /proc/kcore may. `filtered` holds offsets into `memory`."""
        pages = {self.base + at: b"" if any(0 <= each - at < PAGE for each in filtered) else self.memory[at:at + PAGE]
                 for at in range(0, len(self.memory), PAGE)} | (more or {})
        text = "".join(f"{key}={value}\n" for key, value in ({"OSRELEASE": "6.12.0-none"} | self.info | info).items())
        segments = [(4, 0, synthetic.note(text.encode(), self.order, b"VMCOREINFO", 0))]
        segments += [(1, address, content) for address, content in pages.items()]
        start, size = (64, 56) if self.bits == 64 else (52, 32)
        out = b"\x7fELF" + bytes([self.bits // 32, 1 + (self.order == ">"), 1]) + bytes(9)
        out += struct.pack(f"{self.order}HHI3{self.long}I6H", 4, self.machine, 1, 0, start, 0, 0, start, size,
                           len(segments), 0, 0, 0)
        offset = start + size * len(segments)
        for kind, address, content in segments:
            places = offset, address, (1 << self.bits) - 1, len(content), len(content) or PAGE
            out += (struct.pack(self.order + "II6Q", kind, 0, *places, 0) if self.bits == 64 else
                    struct.pack(self.order + "8I", kind, *places, 0, 0))
            offset += len(content)
        return out + b"".join(content for _, _, content in segments)


class Ring(Buffer):
    """From Linux 5.10. Older kernels move a block that ends exactly at the end of the ring to its start."""

    INFO_SIZE = 88

    def __init__(self, arch="x86_64", count_bits=7, size_bits=14, fills_the_end=False):
        self.count, self.size, self.fills_the_end = 1 << count_bits, 1 << size_bits, fills_the_end
        self.descriptors = PAGE
        self.infos = self.descriptors + -(-self.count * 24 // PAGE) * PAGE
        self.data = self.infos + -(-self.count * self.INFO_SIZE // PAGE) * PAGE
        super().__init__(arch, self.data + self.size)
        word = self.word
        self.info = {"SYMBOL(prb)": f"{self.base:x}", "SIZE(printk_ringbuffer)": 10 * word, "SIZE(prb_desc)": 3 * word,
                     "SIZE(printk_info)": self.INFO_SIZE} | {f"OFFSET({name})": value for name, value in {
                         "printk_ringbuffer.desc_ring": 0, "printk_ringbuffer.text_data_ring": 5 * word,
                         "prb_desc_ring.count_bits": 0, "prb_desc_ring.descs": word, "prb_desc_ring.infos": 2 * word,
                         "prb_desc_ring.head_id": 3 * word, "prb_desc_ring.tail_id": 4 * word,
                         "prb_data_ring.size_bits": 0, "prb_data_ring.data": word, "prb_desc.state_var": 0,
                         "prb_desc.text_blk_lpos": word, "prb_data_blk_lpos.begin": 0, "prb_data_blk_lpos.next": word,
                         "printk_info.ts_nsec": 8, "printk_info.text_len": 16, "printk_info.caller_id": 20}.items()}
        self.put(0, "L", self.base + 64)
        self.put(64, "I", count_bits)
        self.put(64 + word, "LL", self.base + self.descriptors, self.base + self.infos)
        self.put(64 + 5 * word, "I", size_bits)
        self.put(64 + 6 * word, "L", self.base + self.data)

        # Both count up from just below zero, so that they overflow early.
        self.head = self.tail = -self.count - 1
        self.position, self.blocks = -self.size, {}
        self.describe(self.head, REUSABLE, 1, 1)
        self.set_ends(self.head, self.tail)

    def id(self, number):
        return number % (1 << self.bits - 2)

    def set_ends(self, head, tail):
        self.put(64 + 3 * self.word, "LL", self.id(head), self.id(tail))

    def descriptor(self, number):
        return self.descriptors + number % self.count * 3 * self.word

    def describe(self, number, state, begin, end):
        self.put(self.descriptor(number), "LLL", state << self.bits - 2 | self.id(number), begin % (1 << self.bits),
                 end % (1 << self.bits))

    def add(self, time, text, caller=1, state=FINALIZED):
        """Returns the record's number. `time` is in microseconds, and a `text` of None found no room."""
        self.head += 1
        self.tail = max(self.tail, self.head - self.count + 1)
        self.set_ends(self.head, self.tail)
        self.put(self.infos + self.head % self.count * self.INFO_SIZE + 8, "QHxxI", time * 1000, len(text or ""),
                 caller)
        if not text:
            self.describe(self.head, state, *[1 if text is None else 3] * 2)
            return self.head
        size = -(-len(text) // self.word) * self.word + self.word
        begin = start = self.position
        if begin % self.size + size - self.fills_the_end >= self.size:
            start += -begin % self.size
        self.position = start + size
        for number, (old, _) in list(self.blocks.items()):
            if old < self.position - self.size:
                del self.blocks[number]
                if number >= self.tail:
                    self.describe(number, REUSABLE, 1, 1)
        self.blocks[self.head] = begin, self.data + start % self.size
        self.put(self.data + start % self.size, f"L{len(text)}s", self.id(self.head), text)
        self.describe(self.head, state, begin, self.position)
        return self.head

    def holds(self, number):
        return number in self.blocks and number >= self.tail


class Records(Buffer):
    """From Linux 3.5 to 5.9."""

    def __init__(self, arch="x86_64", size=4 * PAGE, name="printk_log", has_callers=False, alignment=4):
        super().__init__(arch, PAGE + size)
        self.size, self.header, self.alignment = size, 20 if has_callers else 16, alignment
        self.info = {f"SYMBOL({symbol})": f"{self.base + 8 * at:x}" for at, symbol in
                     enumerate(["log_buf", "log_buf_len", "log_first_idx", "log_next_idx"])}
        offsets = {"ts_nsec": 0, "len": 8, "text_len": 10, "dict_len": 12} | ({"caller_id": 16} if has_callers else {})
        self.info |= {f"SIZE({name})": self.header} | {f"OFFSET({name}.{key})": at for key, at in offsets.items()}
        self.put(0, "L", self.base + PAGE)
        self.put(8, "I", size)
        self.next, self.starts, self.count = 0, {}, 0

    def add(self, time, text, caller=1, dictionary=b"SUBSYSTEM=pci"):
        size = -(-(self.header + len(text) + len(dictionary)) // self.alignment) * self.alignment
        if self.next + size + self.header > self.size:
            self.starts = {number: at for number, at in self.starts.items() if at < self.next}
            self.put(PAGE + self.next, f"{self.header}x")
            self.next = 0
        self.starts = {number: at for number, at in self.starts.items()
                       if not 0 <= at - self.next <= size + self.header}
        self.put(PAGE + self.next, "QHHHxxI", time * 1000, size, len(text), len(dictionary), caller)
        self.put(PAGE + self.next + self.header, f"{size - self.header}s", text + dictionary)
        self.count += 1
        self.starts[self.count] = self.next
        self.next += size
        self.put(16, "I4xI", next(iter(self.starts.values())), self.next)
        return self.count

    def holds(self, number):
        return number in self.starts


def console(time, text, caller=""):
    """A record as the kernel prints it."""
    return "".join(f"[{time // 1000000:5}.{time % 1000000:06}]{caller} {line}\n" for line in text.decode().split("\n"))
