"""The values that `triage` takes from a dump, on a toy kernel whose instructions are spelt out."""
import platform
import re
import struct
import sys
import unittest

import harness
import printk
import toy

SOURCE = r"""
struct ring { int head, tail; };
struct queue { struct ring *rx, *tx; };
struct device { long id; struct queue *queue; };
struct device *the_device;
struct queue the_queue;
#define TO_TAIL "mov 8(%%rdi), %%rax\n mov 8(%%rax), %%rax\n mov 4(%%rax), %%eax\n"
void by_register(struct device *dev) { asm volatile(TO_TAIL :: "D"(dev) : "rax"); }
void by_stack(struct device *dev) {
    asm volatile("push %%rdi\n mov 8(%%rdi), %%rax\n mov 8(%%rax), %%rax\n xor %%edi, %%edi\n mov 4(%%rax), %%eax\n"
                 "pop %%rdi" :: "D"(dev) : "rax"); }
void by_global(void) {
    asm volatile("mov the_device(%%rip), %%rax\n mov 8(%%rax), %%rax\n mov 8(%%rax), %%rax\n mov 4(%%rax), %%eax"
                 ::: "rax"); }
void saves_rbx(struct queue *queue) {
    asm volatile("push %%rbx\n mov 8(%0), %%rbx\n mov %%rbx, %%rax\n xor %%edi, %%edi\n mov 4(%%rax), %%eax\n pop %%rbx"
                 :: "D"(queue) : "rax"); }
void by_caller(struct device *dev) {
    asm volatile("mov %%rdi, %%rbx\n mov 8(%%rdi), %%rdi\n call saves_rbx" :: "D"(dev) : "rax", "rbx"); }
#define LOAD_THEN(code) asm volatile("mov 8(%%rdi), %%rax\n mov 8(%%rax), %%rax\n" code "\n mov 4(%%rax), %%eax" \
                                     :: "D"(dev) : "rax")
void stores_there(struct device *dev) { LOAD_THEN("movq $0, 8(%%rdi)"); }
void stores_anywhere(struct device *dev) { LOAD_THEN("movq $0, (%%rsi)"); }
void stores_on_one_path(struct device *dev) { LOAD_THEN("jz 1f\n movq $0, 8(%%rdi)\n 1:"); }
void stores_beside(struct device *dev) { LOAD_THEN("movq $0, (%%rdi)\n movq $0, 16(%%rdi)\n movq $0, -8(%%rsp)"); }
void calls(void) {
    asm volatile("mov the_device(%%rip), %%rbx\n mov 8(%%rbx), %%rbx\n mov 8(%%rbx), %%rbx\n call after_them\n"
                 "mov %%rbx, %%rax\n mov 4(%%rax), %%eax" ::: "rax"); }
void storing_callee(struct queue *queue) {
    asm volatile("push %%rbx\n mov 8(%0), %%rbx\n mov %%rbx, %%rax\n movq $0, (%%rsi)\n xor %%edi, %%edi\n"
                 "mov 4(%%rax), %%eax\n pop %%rbx" :: "D"(queue) : "rax"); }
void by_storing_callee(struct device *dev) {
    asm volatile("mov %%rdi, %%rbx\n mov 8(%%rdi), %%rdi\n call storing_callee" :: "D"(dev) : "rax", "rbx"); }
void after_them(void) {}
"""
DEVICE, QUEUE, STACK = 0xffff888004000000, 0xffff888004001000, 0xffffc90000004000
SLIDE = 0x2e00000
OUTLIVED = "---[ end trace 0000000000000000 ]---", "Kernel panic - not syncing: sysrq triggered crash"


def page(*words):
    return struct.pack(f"<{len(words)}Q", *words).ljust(printk.PAGE, b"\0")


@unittest.skipUnless(platform.machine() == "x86_64" and sys.maxsize > 1 << 32, "the compiler must make x86-64 code")
class Chain(harness.TestCase):
    def setUp(self):
        harness.write_files(harness.shared_folder(), {"chained.c": SOURCE})
        self.vmlinux = toy.build("-mcmodel=kernel", "-fno-stack-protector", "-fno-inline", "-fcf-protection=none",
                                 link=(str(harness.shared_folder() / "chained.c"),)).vmlinux.path
        self.symbols = {name: int(address, 16) for address, _, name in
                        map(str.split, harness.shell("nm", "--defined-only", self.vmlinux).splitlines())}

    def frame(self, function, start, past=0):
        """The frame of the function's instruction that starts with these bytes."""
        listing = self.json("annotate", "-k", self.vmlinux, "--kaslr-offset", "0", function)["instructions"]
        (offset,) = (item["offset"] + past for item in listing if item["bytes"].startswith(start))
        size = min(address for address in self.symbols.values() if address > self.symbols[function])
        return f"{function}+{offset:#x}/{size - self.symbols[function]:#x}"

    def triage(self, function, memory=None, *, rdi=0, before=(), after=(), trace=(), code=("Code: <8b> 40 04",)):
        """A line of None is a record that was lost, and one of "" is one that the kernel was still writing."""
        ring = printk.Ring()
        for line in (*before, "BUG: kernel NULL pointer dereference, address: 0000000000000004", "Oops: 0000 [#1] SMP",
                     f"RIP: 0010:{self.frame(function, '8b4004')}", *code, f"RSP: 0018:{STACK:016x} EFLAGS: 00000246",
                     f"RAX: {0:016x} RBX: {0:016x} RDI: {rdi:016x}", "Call Trace:", *trace, *after):
            state = {"state": printk.RESERVED} if line == "" else {}
            ring.add(1000000, line if line is None else line.encode(), **state)
        build_id = re.search(r"Build ID: (\w+)", harness.shell("readelf", "-n", self.vmlinux))[1]
        harness.write_files(self.tmp, {"vmcore": ring.dump(
            more={DEVICE: page(1, QUEUE), QUEUE: page(2, 0)} | (memory or {}),
            **{"OSRELEASE": toy.RELEASE, "BUILD-ID": build_id, "KERNELOFFSET": f"{SLIDE:x}"})})
        given = "triage", "-k", self.vmlinux, self.tmp / "vmcore"
        self.text = self.ksym(*given, status=1).stdout
        self.fault = self.json_lines(*given, status=1)[0]["fault"]
        return [(link["expression"], link["value"] and int(link["value"], 16), link["from"])
                for link in self.fault["chain"]]

    WHOLE = [("dev", DEVICE, "registers"), ("dev->queue", QUEUE, "memory"), ("dev->queue->tx", 0, "registers")]
    WITH_GAP = [WHOLE[0], ("dev->queue", None, None), WHOLE[2]]

    def test_memory_fills_in_what_the_registers_lost(self):
        for after in (), (OUTLIVED[0], "Kernel panic - not syncing: Fatal exception"):
            self.assertEqual(self.triage("by_register", rdi=DEVICE, after=after), self.WHOLE)
            self.assertRegex(self.text,
                             rf"Pointers +dev = {DEVICE:#x}\n +dev->queue = {QUEUE:#x}\n +dev->queue->tx = NULL\n")

    def test_not_for_an_oops_that_the_kernel_outlived(self):
        for after in OUTLIVED, OUTLIVED[:1]:
            self.assertEqual(self.triage("by_register", rdi=DEVICE, after=after), self.WITH_GAP)
            self.assertIn("dev->queue is not known: the kernel ran on", self.text)
            self.assertEqual(self.triage("by_stack", {STACK: page(DEVICE)}, after=after), self.WHOLE[2:])

    def test_only_a_record_lost_after_the_oops_may_have_been_its_end(self):
        self.assertEqual(self.triage("by_register", rdi=DEVICE, before=[None], after=[""]), self.WHOLE)
        self.assertEqual(self.triage("by_register", rdi=DEVICE, after=[None]), self.WITH_GAP)

    def test_not_for_another_log(self):
        self.triage("by_register", rdi=DEVICE)
        log = self.ksym("decode", self.tmp / "vmcore").stdout
        (entry,) = self.json_lines("triage", "-k", self.vmlinux, "--vmcore", self.tmp / "vmcore", "-",
                                   stdin=log, status=1)
        self.assertEqual((entry["fault"]["pointer"], entry["fault"]["chain"]), ("dev->queue->tx", []))

    def test_memory_that_contradicts_the_registers(self):
        self.assertEqual(self.triage("by_register", {QUEUE: page(2, DEVICE + 64)}, rdi=DEVICE), self.WITH_GAP)
        self.assertEqual(self.fault["chain"][-1]["in_dump"], hex(DEVICE + 64))
        self.assertIn(f"dev->queue->tx = NULL, but has changed since: the dump has {DEVICE + 64:#x}", self.text)

    def test_memory_that_the_code_may_have_changed_since_it_loaded_it(self):
        for function in "stores_there", "stores_anywhere", "stores_on_one_path":
            self.assertEqual(self.triage(function, rdi=DEVICE), self.WITH_GAP, function)
            self.assertIn(f"dev->queue is not known: the code may have changed it since; the dump has {QUEUE:#x}",
                          self.text)
        self.assertEqual(self.triage("stores_beside", rdi=DEVICE), self.WHOLE)

    def test_memory_that_a_callee_may_have_changed(self):
        chain = self.triage("calls", {self.symbols["the_device"] + SLIDE: struct.pack("<Q", DEVICE)})
        self.assertEqual(chain, [("the_device", None, None), ("the_device->queue->tx", 0, "registers")])
        chain = self.triage("storing_callee", {STACK: page(DEVICE)},
                            trace=[" " + self.frame("by_storing_callee", "e8", 5)])
        self.assertEqual(chain, [*self.WITH_GAP[:2], ("queue->tx", 0, "registers")])

    def test_a_page_that_was_filtered_out(self):
        self.assertEqual(self.triage("by_register", {DEVICE: b""}, rdi=DEVICE), self.WITH_GAP)
        self.assertIn(f"dev->queue is not known: {DEVICE + 8:#x} was filtered out", self.text)

    def test_globals_have_moved_with_the_kernel(self):
        variable, queue = (self.symbols[name] + SLIDE for name in ("the_device", "the_queue"))
        chain = self.triage("by_global", {variable: struct.pack("<Q", DEVICE), DEVICE: page(1, queue)})
        self.assertEqual(chain[:2], [("the_device", DEVICE, "memory"), ("the_device->queue", queue, "memory")])
        self.assertRegex(self.text, rf"the_device->queue = {queue:#x} <the_queue\+0x0")

    def test_the_stack_holds_a_register(self):
        self.assertEqual(self.triage("by_stack", {STACK: page(DEVICE)}), self.WHOLE)

    def test_a_callee_has_saved_its_callers_register(self):
        chain = self.triage("saves_rbx", {STACK: page(DEVICE)}, trace=[" " + self.frame("by_caller", "e8", 5)])
        self.assertEqual(chain, [*self.WHOLE[:2], ("queue->tx", 0, "registers")])

    def test_code_that_the_log_lacks(self):
        """The kernel has patched the load into one of two bytes, at the same address."""
        offset = int(self.frame("by_register", "8b4004").partition("+")[2].partition("/")[0], 16)
        code = {self.symbols["by_register"] + SLIDE + offset: bytes.fromhex("0fb74004").ljust(16, b"\x90")}
        self.triage("by_register", code, rdi=DEVICE, code=())
        self.assertEqual(self.fault["size"], 2)
