"""BTF made by hand, so that a test can damage it. tests/kernels/test_types.py reads what pahole makes."""
import struct

INT, PTR, ARRAY, STRUCT, UNION, ENUM, FWD, TYPEDEF, VOLATILE, CONST = range(1, 11)
FUNC, PROTO, VAR, TYPE_TAG, ENUM64 = 12, 13, 14, 18, 19


class Btf:
    """With a `base`, it is a module's split BTF. Each method returns the id of a new type."""

    def __init__(self, order="<", base=None):
        self.order, self.records, self.strings = order, [], b"" if base else b"\0"
        self.first_id, self.first_string = (base.next_id, len(base.strings)) if base else (1, 0)

    @property
    def next_id(self):
        return self.first_id + len(self.records)

    def name(self, text):
        if not text:
            return 0
        self.strings += text.encode() + b"\0"
        return self.first_string + len(self.strings) - len(text.encode()) - 1

    def add(self, kind, name="", size_or_type=0, *words, count=0, flag=False):
        words = self.name(name), flag << 31 | kind << 24 | count, size_or_type, *words
        self.records.append(struct.pack(f"{self.order}{len(words)}I", *(word & 0xffffffff for word in words)))
        return self.next_id - 1

    def integer(self, name, size):
        return self.add(INT, name, size, 8 * size)

    def array(self, element, length):
        return self.add(ARRAY, "", 0, element, element, length)

    def struct(self, name, size, *members, kind=STRUCT):
        """A member is (name, type, byte offset), or (name, type, bit offset, bits)."""
        words = [word for name, of, offset, *bits in members
                 for word in (self.name(name), of, bits[0] << 24 | offset if bits else 8 * offset)]
        return self.add(kind, name, size, *words, count=len(members), flag=True)

    def enum(self, name, size=4, **values):
        words = [word for each, value in values.items()
                 for word in (self.name(each), value, value >> 32)[:1 + size // 4]]
        return self.add(ENUM if size == 4 else ENUM64, name, size, *words, count=len(values),
                        flag=min(values.values()) < 0)

    def prototype(self, result, *parameters):
        """A parameter is (name, type); ("", 0) is the ellipsis."""
        words = [word for name, of in parameters for word in (self.name(name), of)]
        return self.add(PROTO, "", result, *words, count=len(parameters))

    def __bytes__(self):
        types = b"".join(self.records)
        return struct.pack(f"{self.order}HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types),
                           len(self.strings)) + types + self.strings


def kernel(order="<", extra=False):
    """The types of a small kernel. `extra` makes it another build's, with every id and name moved."""
    btf = Btf(order)
    if extra:
        btf.integer("short", 2)
    long, char = btf.integer("long int", 8), btf.integer("char", 1)
    btf.long, btf.stamp = long, btf.struct("stamp", 16, ("cpu", char, 0), ("when", long, 8))
    either = btf.struct("", 8, ("key", long, 0), ("tag", btf.array(char, 8), 0), kind=UNION)
    queue = btf.struct("queue", 96, ("last", btf.stamp, 0), ("slots", btf.array(long, 8), 16), ("", either, 80),
                       ("busy", char, 704, 1), ("level", char, 705, 3), ("data", btf.array(char, 0), 96))
    btf.add(TYPEDEF, "queue_t", queue)
    btf.enum("state", IDLE=0, FAILED=-5)
    btf.enum("masks", 8, TOP=1 << 63)
    text = btf.add(PTR, "", btf.add(TYPE_TAG, "user", btf.add(CONST, "", char)))
    btf.add(FUNC, "second", btf.prototype(long, ("queue", btf.add(PTR, "", queue)), ("format", text), ("", 0)))
    btf.add(VAR, "zeroed", queue, 1)
    btf.add(FWD, "opaque")
    return btf


def module(base, order="<"):
    btf = Btf(order, base)
    btf.struct("demo_item", 24, ("born", base.stamp, 0), ("value", base.long, 16))
    btf.struct("queue", 8, ("depth", base.long, 0))
    return btf
