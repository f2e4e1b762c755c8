"""Recordings of context switches, as `perf record -e sched:sched_switch` makes them."""
import struct

from perfdata import USUAL, Event, Recording

CONTEXT_SWITCH = 26  # A position in the attr's bit field.
OUT, PREEMPT = 1 << 13, 1 << 14

# The bits of prev_state, from include/trace/events/sched.h. "+" is a preemption.
STATES = dict(R=0, S=1, D=2, T=4, t=8, X=16, Z=32, P=64, I=128) | {"+": 256}
STATES_OF_4_9 = dict(R=0, S=1, D=2, T=4, t=8, Z=16, X=32, x=64, K=128, W=256, P=512, N=1024) | {"+": 4096}


class Switches(Recording):
    """`long` is the kernel's C type of that name, and `common` the size of the fields that all tracepoints have."""

    def __init__(self, capture, *others, flags=(), states=STATES, long="q", common=8, **options):
        super().__init__(capture, Event("sched:sched_switch", f"{USUAL} raw", 1, flags=flags, type=2, config=316),
                         *others, **options)
        self.states, self.long, self.common = states, long, common

    def tracing_data(self):
        text, offset = "name: sched_switch\nID: 316\nformat:\n", self.common
        for field, size in [("char prev_comm[16]", 16), ("pid_t prev_pid", 4), ("int prev_prio", 4),
                            ("long prev_state", struct.calcsize(f"={self.long}")), ("char next_comm[16]", 16),
                            ("pid_t next_pid", 4), ("int next_prio", 4)]:
            text += f"\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
            offset += size
        flags = ", ".join(f'{{ {bit:#06x}, "{name}" }}' for name, bit in self.states.items() if name not in "R+")
        text += f'\nprint fmt: "prev_state=%s", __print_flags(REC->prev_state, "|", {flags})\n'
        return b"\x17\x08Dtracing0.6\0sched\0" + self.pack("IQ", 1, len(text)) + text.encode() + bytes(16)

    def features(self):
        return {1: self.tracing_data()} | super().features()

    def switch(self, time, prev, state, next, stack=("schedule",), cpu=0, pid=None):
        """`pid` is the number that `prev` has in the recorder's namespace."""
        self.sample(stack[0], stack[1:], period=1, time=time, cpu=cpu, pid=prev if pid is None else pid)
        fields = self.pack(f"{self.common}x16xii{self.long}16xii", prev, 120, self.states[state], next, 120)
        fields += bytes(-(len(fields) + 4) % 8)
        self.add(9, self.records.pop()[8:-16] + self.pack("I", len(fields)) + fields, misc=1)

    def switch_record(self, time, pid, misc=0, cpu=0):
        self.change(14, b"", misc, time=time, pid=pid, cpu=cpu)

    def exit(self, time, pid):
        self.change(4, self.pack("IIIIQ", pid, 1, pid, 1, time), time=time, pid=pid)

    def lose(self, time, cpu):
        self.change(2, self.pack("QQ", 100, 5), time=time, cpu=cpu)

    def follow(self, pid):
        self.add(73, self.pack("Qq16x", 1, pid))
