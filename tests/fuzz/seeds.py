"""For each fuzz target, a function of its name that gives valid inputs to start from."""
import functools
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import btf as btf_types
import dumps
import harness
import images
import paging
import printk
import reporting
import toy
from cli import test_why_log
from machine import PLACES, Machine
from perfdata import Event, Recording, padded
from switches import CONTEXT_SWITCH, Switches
from synthetic import UNDEFINED

SEAL_SIZE = 32


def loaded_machine(arch="x86_64"):
    machine = Machine(arch)
    demo = machine.new_module("demo")
    demo.section(".init.text", 0x20)
    demo.section("__versions", demo.pack("W", 0x1234) + b"first".ljust(64 - demo.bits // 8, b"\0"))
    demo.symbol("first", UNDEFINED)
    demo.relocation(".text", 0x81, "first", 4)
    machine.load("demo", demo, {".text": 0x10000, ".data": 0x18000, ".init.text": 0x1c000})
    machine.load("other")
    return machine


def metadata_files(machine):
    """In the order of metadata_fuzz.c."""
    files, modules = machine.files(), f"lib/modules/{machine.release}"
    files |= {"proc/version": f"Linux version {machine.release} (lab)\n",
              f"{modules}/modules.builtin.ranges": ".text 00000000-00000000 = _stext\n.text 00000100-00000180 a b\n",
              f"{modules}/build/Module.symvers": "0x00001234\tfirst\tvmlinux\tEXPORT_SYMBOL_GPL\tSPACE\n",
              f"{modules}/modules.symbols": "alias symbol:demo_read demo\nalias symbol:other absent\n",
              "etc/os-release": 'ID=debian\nID_LIKE="ubuntu"\n'}
    first = ("proc/modules", "proc/version", "sys/kernel/notes", "sys/module/demo/sections/.text",
             "sys/module/demo/sections/.data", "sys/module/demo/notes/.note.gnu.build-id",
             f"{modules}/modules.builtin.ranges", f"{modules}/build/Module.symvers", "etc/os-release",
             f"{modules}/modules.symbols")
    return files, first


@functools.cache
def surroundings():
    """The roots that the targets name."""
    machine = loaded_machine()
    roots = {"machine": metadata_files(machine)[0],
             "unsigned": {path: content for path, content in machine.files("ko", "sections").items()
                          if "notes" not in path},
             "bare": {f"usr/lib/debug/boot/vmlinux-{machine.release}": machine.vmlinux}}
    for root in "types", "split":
        roots[root] = machine.files("ko", "vmlinux") | {"sys/kernel/btf/vmlinux": btf_types.kernel()}
    return {f"{root}/{path}": content for root, files in roots.items() for path, content in files.items()} | {
        "toy": toy.build().root, "toy/vmlinux": toy.build().vmlinux.path, "tree/demo.ko": b""}


def kallsyms():
    generated = "ffffffffc0100000 t bpf_prog_0123456789abcdef_x\t[bpf]\nffffffffc0101000 t a\t[__builtin__ftrace]\n"
    return [loaded_machine().kallsyms() + generated, loaded_machine("arm").kallsyms(), Machine().kallsyms(0)]


def embedded_kernels():
    return [images.Kernel(arch, layout, count=300)
            for arch, layout in zip(("x86_64", "arm64", "s390x", "arm", "riscv64") * 9, images.LAYOUTS.values())]


def embedded():
    """Just the tables, so that most mutations land in them."""
    for kernel in embedded_kernels():
        memory = bytes(kernel.memory)
        yield memory[max(0, min(kernel.places.values()) - 2560) & -8:max(kernel.places.values()) + 4096]


def image():
    kernels = embedded_kernels()
    return [*(bytes(kernel.image()) for kernel in kernels),
            images.bzimage(images.payload(bytes(kernels[0].stripped()), "lz4")),
            images.zboot(images.pack(bytes(kernels[1].image()), "gzip"))]


def perfdata():
    machine = loaded_machine()
    for order in "<>":
        for form in "file", "pipe", "zstd":
            recording = Recording(SimpleNamespace(release=machine.release, name="x86_64"), Event(), Event("cycles"),
                                  order=order, maps=False)
            recording.map("[kernel.kallsyms]_text", machine.text, 0x6000, machine.text, machine.build_id)
            recording.map("[demo]", machine.module_area + 0x10000, 0x2000)
            recording.comm(1, "init")
            recording.fork(2, 1, 5)
            recording.ksymbol("bpf_prog_x", machine.module_area + 0x90000, 0x100, 6)
            for time, place in enumerate((machine.text + 0x1104, machine.module_area + 0x10084,
                                          machine.module_area + 0x90010), 10):
                recording.sample(place, callers=[machine.text + 0x1184], event=time % 2, time=time)
                recording.round()
            demo = machine.module_area + 0x10000
            recording.change(17, recording.pack("QIHH", demo, 0x2000, 0, 1) + padded("[demo]"), time=20)
            recording.map("[other]", demo, 0x2000, build_id=machine.build_id, time=21)
            recording.sample(demo + 0x84, time=22)
            if form == "zstd":
                recording.compress()
            yield recording.pipe() if form == "pipe" else recording.file()
    # Their size chooses the view.
    for padding in range(12):
        recording = Switches(SimpleNamespace(release=machine.release, name="x86_64"), maps=False,
                             flags=[CONTEXT_SWITCH] * (padding // 6))
        for time in range(1, 5):
            recording.switch(10 * time, 1 + time % 2, "SD+Z"[time - 1], 2 - time % 2, [machine.text + 0x1104] * 2)
            recording.switch_record(10 * time + 1, 2 - time % 2)
        recording.lose(60, cpu=0)
        recording.records += [recording.record(68)] * padding
        yield recording.file()
    yield f"{machine.text + 0x1104:#x} 3\n{machine.module_area + 0x10084:x}\n"


def log():
    for name in harness.CAPTURES:
        lines = (harness.capture(name).dir / "console.log").read_bytes().splitlines(keepends=True)
        yield b"".join(lines[-40:])
        yield b"".join([line for line in lines if re.search(rb"Code:|RIP|pc :|CPU:|Linux version", line)][-12:])
    yield ("CPU: 0 PID: 1 Comm: sh Not tainted 6.12.0-test #1\n second+0x4/0x80\n demo_read+0x4/0xf80 [demo]\n"
           " [<ffffffff83401184>] third+0x4/0xe80\nKernel Offset: 0x2400000 from 0xffffffff81000000\n")
    yield '{"MESSAGE":" second+0x4/0x80\\nCode: <90>","_BOOT_ID":"1","_TRANSPORT":"kernel"}\n{"MESSAGE":[32,200]}\n'
    yield ("Content-Type: text/plain; format=flowed; delsp=yes\nContent-Transfer-Encoding: quoted-printable\n\n"
           "> second+0x4=\n/0x80=20\n> [demo]\n--a\nContent-Transfer-Encoding: base64\n\nIGYrMHgxLzB4Mgo=\n")
    yield ("Panic#1 Part2\n<4>[ 1.5][ T1] Oops: 0004 ilc:2 [#2]\n [exception RIP: second+4]\n RIP: ffffffff83401104\n"
           " #0 [ffff] third at ffffffff83401184 [demo]\n"
           "\tffffffff83401184 third+0x4 ([kernel.kallsyms])\n@[-2092953212]\n")


def complaint():
    lines = [line for line, _, _ in test_why_log.REFUSALS]
    return [test_why_log.CRC, "Linux version 6.12.0-test (a@b)\ndemo: Unknown symbol first (err -2)\n",
            *("\n".join(lines[i:i + 4]) for i in range(0, len(lines), 4))]


def triage():
    yield from reporting.PUBLIC.values()
    for name in reporting.lab_logs():
        yield from re.findall(r"(?s).{1,4000}\n", reporting.lab_log(name))
    yield "BUG: KASAN: x in second+0x4/0x80\n" + reporting.task() + "RIP: 0010:second+0x4/0x80\nRAX: ffffffff83401184\n"


def module():
    return [*(loaded_machine(arch).loaded["demo"][0] for arch in PLACES), toy.build().module.path]


def signature():
    """A certificate, and a file that is signed with its key."""
    with tempfile.NamedTemporaryFile() as key:
        harness.shell("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=fuzz", "-keyout",
                      key.name, "-out", key.name)
        signed = subprocess.check_output(["openssl", "x509", "-in", key.name, "-outform", "DER"])
        message = subprocess.check_output(["openssl", "cms", "-sign", "-binary", "-noattr", "-nocerts", "-signer",
                                           key.name, "-outform", "DER"], input=signed)
    return [signed + message + b"\0\0\2\0\0\0\0\0" + len(message).to_bytes(4, "big")
            + b"~Module signature appended~\n"]


def metadata():
    files, order = metadata_files(loaded_machine())
    return [bytes([i]) + (files[path].encode() if isinstance(files[path], str) else files[path])
            for i, path in enumerate(order)]


def dwarf():
    builds = [toy.build(*flags) for flags in ((), ("-gdwarf-4",), ("-gz",), ("-ffunction-sections",))]
    builds += [toy.build("-flto"), toy.build("-ffunction-sections", compiler="clang")]
    return [build.vmlinux.path for build in builds]


def btf():
    return [btf_types.kernel(), btf_types.kernel(">"), btf_types.module(btf_types.kernel())]


def dump():
    kernel = dumps.Kernel(gap=8)
    memories = [(kernel.vmcoreinfo(), dumps.DATA, kernel.memory)]
    for buffer in printk.Ring(count_bits=4, size_bits=9), printk.Records(size=printk.PAGE):
        for i in range(40):
            buffer.add(i * 10**8, b"line %d\nand more" % i)
        info = "".join(f"{key}={value}\n" for key, value in buffer.info.items())
        memories.append((info.encode(), buffer.base, buffer.memory))
    return [*(b"START=%x\n%s\0%s" % (start, info, memory) for info, start, memory in memories),
            kernel.elf(), dumps.flatten(kernel.elf(virtual=True)),
            *(kind().dump() for kind in (paging.Riscv, paging.Radix, paging.Hash, paging.Arm, paging.ArmLpae))]


def query():
    return ["[<ffffffff83401104>]\n", "? demo_read+0x4/0xf80 [demo]\n", "demo:.text+16\nedd\n", "<a as b>::c+4",
            "_RNvNtCs1234_6kernel5print11call_printk", "_ZN4core3fmt5write17h0123456789abcdefE"]


def cache():
    with tempfile.TemporaryDirectory() as folder:
        harness.shell(harness.KSYM, "lookup", "-l", "-k", toy.build().vmlinux.path,
                      input="".join(f"_stext+{i % 64}\n" for i in range(20000)), env=harness.environment(folder))
        entries = sorted(Path(folder).glob("ksym/*"))
        assert len(entries) == 2, entries
        return [bytes([i]) + entry.read_bytes()[SEAL_SIZE:] for i, entry in enumerate(entries)]
