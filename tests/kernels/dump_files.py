"""Changes copies of real x86-64 dumps, without ksym or libkdumpfile."""
import ctypes
import struct
import zlib

PAGE = 4096


class ElfDump:
    """A /proc/vmcore with four levels of page tables."""

    def __init__(self, path, vmcoreinfo):
        self.path = path
        with open(path, "rb") as file:
            header = file.read(PAGE)
        (first,), (count,) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<H", header, 56)
        segments = struct.iter_unpack("<2I6Q", header[first:first + 56 * count])
        self.loads = [(physical, size, offset) for kind, _, offset, _, physical, size, _, _ in segments if kind == 1]
        self.page_table = (int(vmcoreinfo["SYMBOL(init_top_pgt)"], 16) - 0xffffffff80000000 +
                           int(vmcoreinfo["NUMBER(phys_base)"]))

    def _offsets(self, physical):
        return [offset + physical - start for start, size, offset in self.loads if 0 <= physical - start < size]

    def _word(self, physical):
        with open(self.path, "rb") as file:
            file.seek(self._offsets(physical)[0])
            return int.from_bytes(file.read(8), "little")

    def physical(self, address):
        table = self.page_table
        for shift in 39, 30, 21, 12:
            entry = self._word(table + 8 * (address >> shift & 511))
            table = entry & (1 << 52) - PAGE
            if shift == 12 or entry & 0x80:
                return (table >> shift << shift) + address % (1 << shift)

    def offsets(self, address):
        """Where the file has it: twice, if it is in the kernel's image."""
        return self._offsets(self.physical(address))

    def word(self, address):
        return self._word(self.physical(address))


class CompressedDump:
    """A kdump-compressed file, in memory. A bitmap tells which pages it has, and each of those has a descriptor."""

    DESCRIPTOR = struct.Struct("<QIIQ")  # The offset and size of the data, its compressor, and the page's flags.
    STATUS, ZLIB, SNAPPY = 424, 1, 4

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        header_blocks, bitmap_blocks = struct.unpack_from("<2I", self.data, 432)
        self.descriptors = (1 + header_blocks + bitmap_blocks) * PAGE
        self.bitmap = self.descriptors - bitmap_blocks * PAGE // 2

    def __bytes__(self):
        return bytes(self.data)

    def _descriptor(self, frame=None):
        """The offset of that of a page frame, or else of their end."""
        bits = int.from_bytes(self.data[self.bitmap:self.descriptors], "little")
        return self.descriptors + self.DESCRIPTOR.size * bin(bits if frame is None else bits % (1 << frame)).count("1")

    def without(self, physical):
        """Filters out that page, as makedumpfile does those of a process."""
        frame, size = physical // PAGE, self.DESCRIPTOR.size
        start, end = self._descriptor(frame), self._descriptor()
        assert self.data[self.bitmap + frame // 8] & 1 << frame % 8
        self.data[self.bitmap + frame // 8] ^= 1 << frame % 8
        self.data[start:end] = self.data[start + size:end] + bytes(size)
        return self

    def with_snappy(self):
        """Packs zlib's pages anew, as makedumpfile -p would. Debian builds neither it nor QEMU with snappy."""
        snappy, packed, end = ctypes.CDLL("libsnappy.so.1"), ctypes.create_string_buffer(2 * PAGE), self._descriptor()
        old, moved = self.data, {}
        self.data = old[:end]
        self.data[self.STATUS] ^= self.ZLIB | self.SNAPPY
        for at in range(self.descriptors, end, self.DESCRIPTOR.size):
            offset, size, compressor, flags = self.DESCRIPTOR.unpack_from(old, at)
            if offset not in moved:  # Pages of zeros share their data.
                page = zlib.decompress(old[offset:offset + size]) if compressor else bytes(old[offset:offset + size])
                length = ctypes.c_size_t(len(packed))
                assert snappy.snappy_compress(page, ctypes.c_size_t(PAGE), packed, ctypes.byref(length)) == 0
                page, compressor = (packed[:length.value], self.SNAPPY) if length.value < PAGE else (page, 0)
                moved[offset] = len(self.data), len(page), compressor
                self.data += page
            self.DESCRIPTOR.pack_into(self.data, at, *moved[offset], flags)
        return self
