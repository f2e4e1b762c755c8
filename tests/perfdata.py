"""Recordings in perf's formats, for what the lab's own cannot show.

    recording = Recording(harness.capture("x86_64-6.12"))
    recording.sample("vfs_write", callers=["ksys_write"], time=10)
    path.write_bytes(recording.file())

An address is a number, or a name in the capture's kallsyms, "MODULE:NAME" for a module's.
"""
import functools
import struct
import subprocess
from dataclasses import dataclass

import harness

# The bits of sample_type, in the order of the fields in a sample.
FIELDS = dict(identifier=16, ip=0, tid=1, time=2, addr=3, id=6, stream_id=9, cpu=7, period=8, read=4, callchain=5,
              raw=10, branch_stack=11, regs_user=12, stack_user=13, weight=14, data_src=15, phys_addr=19)
TRAILER = "tid", "time", "id", "stream_id", "cpu", "identifier"
USUAL = "identifier ip tid time cpu period callchain"
KERNEL, USER, HYPERVISOR, GUEST_KERNEL, GUEST_USER = 1, 2, 3, 4, 5
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
ENABLED, RUNNING, ID, GROUP, LOST = 1, 2, 4, 8, 16
INHERIT, SAMPLE_ID_ALL, WRITE_BACKWARD = 1, 18, 27  # Positions in the attr's bit field.
ATTR_SIZE = 128
SECOND = 10**9
HOSTILE = "</title><script>document.documentElement.id='owned'</script>]]>&\"\x1b[2J;\uffff\udcff"


@dataclass
class Event:
    name: str = "cpu-clock"
    fields: str = USUAL
    period: int = 1000
    read_format: int = 0
    flags: tuple = ()
    type: int = 1
    config: int = 0


@functools.cache
def start_of(capture, where):
    module, _, name = where.rpartition(":")
    return capture.address(name, module or None)


def padded(text):
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return data + bytes(8 - len(data) % 8)


class Recording:
    """Starts as perf does, with the maps of the capture's kernel and modules, unless `maps` is false."""

    def __init__(self, capture, *events, order="<", maps=True):
        self.capture, self.events, self.order = capture, events or [Event()], order
        self.records, self.build_ids = [], {}
        self.release, self.arch = capture.release, capture.name.partition("-")[0]
        if maps:
            self.maps()

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def address(self, where):
        return where if isinstance(where, int) else start_of(self.capture, where) + 4

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def values(self, event, pid=1, tid=None, time=0, cpu=0):
        number = self.pack("Q", 100 + event)
        return dict(identifier=number, id=number, stream_id=self.pack("Q", 7), time=self.pack("Q", time),
                    tid=self.pack("II", pid, pid if tid is None else tid), cpu=self.pack("II", cpu, 0))

    def change(self, kind, body, misc=0, event=0, stale=b"", **when):
        values, fields = self.values(event, **when), self.events[event].fields.split()
        self.add(kind, body + b"".join(values[name] for name in TRAILER if name in fields) + stale, misc)

    def map(self, name, start, size, offset=0, build_id=None, mode=KERNEL, time=0):
        head = self.pack("iIQQQ", -1, 0, start, size, offset)
        if build_id:
            self.change(10, head + self.pack("B3x20sII", len(build_id), build_id, 0, 0) + padded(name), mode | 1 << 14,
                        time=time)
        else:
            self.change(1, head + padded(name), mode, time=time)

    def maps(self, slide=0, build_id=None):
        text = start_of(self.capture, "_text") + slide
        self.map("[kernel.kallsyms]_text", text, 1 << 24, text, build_id)
        for row in (self.capture.root / "proc/modules").read_text().splitlines():
            name, size, *_, base = row.split()[:6]
            self.map(f"/lib/modules/{self.release}/kernel/{name}.ko.zst", int(base, 16), int(size))

    def sample(self, where, callers=(), event=0, mode=KERNEL, period=1000, read=(), times=1, **when):
        ip, junk = self.address(where), self.pack("Q", 0xdeadbeef)
        chain = [IN_KERNEL, ip, *map(self.address, callers)] * (mode == KERNEL) + [IN_USER, 0x401000]
        values = self.values(event, **when) | dict(
            ip=self.pack("Q", ip), period=self.pack("Q", period), read=self.pack(f"{len(read)}Q", *read),
            callchain=self.pack(f"Q{len(chain)}Q", len(chain), *chain), raw=self.pack("I", 12) + bytes(12),
            branch_stack=self.pack("Q", 1) + junk * 3, regs_user=bytes(8), stack_user=bytes(8))
        fields = self.events[event].fields.split()
        body = b"".join(values.get(name, junk) for name in FIELDS if name in fields)
        self.records += [self.record(9, body, mode)] * times

    def comm(self, tid, name, pid=None, **when):
        self.change(3, self.pack("II", pid or tid, tid) + padded(name), **when)

    def fork(self, tid, parent, time):
        self.change(7, self.pack("IIIIQ", tid, parent, tid, parent, time), time=time)

    def ksymbol(self, name, start, size, time, gone=False, bpf=True, **how):
        self.change(17, self.pack("QIHH", start, size, 1 if bpf else 2, gone) + padded(name), time=time, **how)

    def round(self):
        self.add(68)

    def compress(self, chunk=1000, kind=81):
        """Turns the records so far into parts of one zstd stream, as `perf record -z` does."""
        data, self.records = b"".join(self.records), []
        stream = subprocess.run(["zstd", "-c", "--no-check"], input=data, capture_output=True, check=True).stdout
        for part in (stream[at:at + chunk] for at in range(0, len(stream), chunk)):
            self.add(kind, part if kind == 81 else self.pack("Q", len(part)) + padded(part))

    def attr(self, event):
        fields = sum(1 << FIELDS[name] for name in event.fields.split())
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in (SAMPLE_ID_ALL, *event.flags))
        return self.pack("IIQQQQQ", event.type, ATTR_SIZE, event.config, event.period, fields, event.read_format,
                         flags).ljust(ATTR_SIZE, b"\0")

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def features(self):
        names = b"".join(self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.pack("Q", 100 + i)
                         for i, event in enumerate(self.events))
        ids = b"".join(self.record(0, self.pack("i20sB3x", -1, id, len(id)) + padded(path), KERNEL | 1 << 15)
                       for path, id in self.build_ids.items())
        return {2: ids, 3: self.string("lab"), 4: self.string(self.release), 6: self.string(self.arch),
                12: self.pack("II", len(self.events), ATTR_SIZE) + names}

    def pipe(self):
        head = [self.record(64, self.attr(event) + self.pack("Q", 100 + i)) for i, event in enumerate(self.events)]
        head += [self.record(80, self.pack("Q", bit) + body) for bit, body in self.features().items()]
        return self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), 16) + b"".join(head + self.records)

    def file(self, killed=False, more_features=(), long="Q"):
        """`long` is the recorder's C type of that name, as `struct` spells it."""
        features, count = dict(sorted((self.features() | dict(more_features)).items())), len(self.events)
        attrs = b"".join(self.attr(event) + self.pack("QQ", 104 + 8 * i, 8) for i, event in enumerate(self.events))
        data, start = b"".join(self.records), 104 + 8 * count + len(attrs)
        head = self.pack("9Q", int.from_bytes(b"PERFILE2", "little"), 104, ATTR_SIZE + 16, 104 + 8 * count, len(attrs),
                         start, 0 if killed else len(data), 0, 0)
        head += self.pack(long, sum(1 << bit for bit in features)).ljust(32, b"\0")
        head += self.pack(f"{count}Q", *range(100, 100 + count))
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table, at = table + self.pack("QQ", at, len(body)), at + len(body)
        return head + attrs + data + (b"" if killed else table + b"".join(features.values()))

    def directory(self, parts):
        """The files of `perf record --threads`, from lists of records that take_records() gave."""
        return {"data": self.file(more_features={24: self.pack("Q", 1)})} | {
            f"data.{i}": b"".join(part) for i, part in enumerate(parts)}

    def take_records(self):
        taken, self.records = self.records, []
        return taken


def small(capture, *events):
    """Ten kernel samples with a period of 1000 in all."""
    recording = Recording(capture, *events)
    recording.comm(10, "cp")
    recording.comm(11, "helper", pid=10)
    recording.comm(20, "tar")
    write = ["vfs_write", "ksys_write"]
    recording.sample("xfs:xlog_cil_commit", write, times=4, period=50, pid=10, time=1 * SECOND)
    recording.sample("vfs_write", ["vfs_write", *write], times=2, period=250, pid=10, tid=11, cpu=1, time=2 * SECOND)
    recording.sample("vfs_read", ["ksys_read"], times=3, period=90, pid=20, cpu=1, time=3 * SECOND)
    recording.sample("vfs_read", ["kernel_read"], period=30, pid=20, cpu=2, time=5 * SECOND)
    recording.sample(0x401000, mode=USER, period=5000, pid=20, time=5 * SECOND)
    return recording


def hostile(capture):
    recording = Recording(capture, Event(HOSTILE))
    recording.comm(1, HOSTILE)
    recording.ksymbol(HOSTILE, 0xffffffffc0100000, 64, time=0)
    recording.sample(0xffffffffc0100000, ["vfs_read"], time=1)
    return recording


class TestCase(harness.TestCase):
    """Runs `ksym report` on bytes or on a Recording, with the root of one capture."""

    @property
    def lab(self):
        return harness.capture("x86_64-6.12")

    def arguments(self, data, *options):
        path = self.file("perf.data", data.file() if isinstance(data, Recording) else data)
        return "report", "-i", path, "--root", self.lab.root, *options

    def text(self, data, *options):
        return self.ksym(*self.arguments(data, *options)).stdout

    def report(self, data, *options):
        return self.json(*self.arguments(data, *options))

    def counts(self, data, *options, by="symbol"):
        """The first event's samples for each value of a field, or of a tuple of them."""
        return tally(self.report(data, *options)["events"][0]["rows"], by)


def tally(rows, by="symbol", field="samples"):
    counts = {}
    for row in rows:
        key = row[by] if isinstance(by, str) else tuple(row[name] for name in by)
        counts[key] = counts.get(key, 0) + row[field]
    return counts
