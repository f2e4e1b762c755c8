"""Which pointer `triage` blames, on a compiled toy kernel whose source says what each function touches."""
import platform
import sys
import unittest

import harness
import toy

SOURCE = r"""
struct ring { int head, tail; void (*reset)(struct ring *); };
int read_tail(struct ring *ring) { return ring->tail; }
int call_reset(struct ring *ring) { ring->reset(ring); return 1; }
#define SWITCHES(name, count, last) void name(struct ring *first, struct ring *second) { \
    asm volatile("mov %0, %%rcx\n .rept " #count "\n jz 1f\n jmp *%%rdx\n 1:\n .endr\n" \
                 "mov %1, %%rcx\n jmp *%%rdx\n mov 4(%%rcx), %%eax" :: "r"(first), "r"(last) : "rax", "rcx"); }
SWITCHES(agreeing_switches, 3, first)
SWITCHES(few_switches, 3, second)
SWITCHES(many_switches, 40, second)
void after_them(void) {}
"""


@unittest.skipUnless(platform.machine() == "x86_64" and sys.maxsize > 1 << 32, "the compiler must make x86-64 code")
class Pointers(harness.TestCase):
    @property
    def vmlinux(self):
        harness.write_files(harness.shared_folder(), {"faulting.c": SOURCE})
        return toy.build("-mcmodel=kernel", "-fno-stack-protector", "-fno-inline", "-fcf-protection=none",
                         link=(str(harness.shared_folder() / "faulting.c"),)).vmlinux.path

    def frame(self, function, offset):
        rows = [line.split() for line in harness.shell("nm", "-n", "--defined-only", self.vmlinux).splitlines()]
        at = [row[2] for row in rows].index(function)
        return f"{function}+{offset:#x}/{int(rows[at + 1][0], 16) - int(rows[at][0], 16):#x}"

    def instructions(self, function):
        return self.json("annotate", "-k", self.vmlinux, "--kaslr-offset", "0", "--data-type", function)["instructions"]

    def triage(self, address, access, error_code, *lines):
        log = "".join(f"[    1.000000] {line}\n" for line in (
            f"BUG: kernel NULL pointer dereference, address: {address:016x}",
            f"#PF: supervisor {access} in kernel mode", f"Oops: {error_code:04x} [#1] SMP", *lines))
        given = "triage", "-k", self.vmlinux
        return self.ksym(*given, stdin=log, status=1).stdout, self.json_lines(*given, stdin=log, status=1)[0]["fault"]

    def test_code_that_went_unchecked_is_marked(self):
        code = bytes.fromhex("".join(item["bytes"] for item in self.instructions("read_tail"))).hex(" ")
        for lines, is_unverified in ([f"Code: <{code[:2]}>{code[2:]}"], False), (["Code: 90 90"], True), ([], True):
            with self.subTest(lines):
                text, fault = self.triage(4, "read access", 0, f"RIP: 0010:{self.frame('read_tail', 0)}", *lines,
                                          f"RDX: {0:016x} RSI: {0:016x} RDI: {0:016x}")
                self.assertEqual((fault["expression"], fault.get("unverified", False)), ("ring->tail", is_unverified))
                self.assertEqual("ring is NULL. (unverified: only sizes" in text, is_unverified)

    def test_a_call_through_memory_is_not_blamed(self):
        """The log would be the same if ring->reset() had run, and jumped on to NULL."""
        (call,) = (item for item in self.instructions("call_reset") if item["bytes"] == "ff5708")
        _, fault = self.triage(0, "instruction fetch", 0x10, "RIP: 0010:0x0",
                               f"RDX: {0:016x} RSI: {0:016x} RDI: ffff888000001000", "Call Trace:",
                               " " + self.frame("call_reset", call["offset"] + 3))
        self.assertEqual((fault["access"], fault["pointer"]), ("execute", None))

    def test_every_switch_may_lead_to_a_case(self):
        """Only the last switch comes with `second`, however many there are."""
        for function, pointer in ("agreeing_switches", "first"), ("few_switches", None), ("many_switches", None):
            with self.subTest(function):
                (load,) = (item for item in self.instructions(function) if item["bytes"] == "8b4104")
                _, fault = self.triage(4, "read access", 0, f"RIP: 0010:{self.frame(function, load['offset'])}",
                                       f"RAX: {0:016x} RBX: {0:016x} RCX: {0:016x}")
                self.assertEqual(fault["pointer"], pointer)
