"""Addresses to names: the running kernel, a vmlinux and modules, for one address and for many."""
import random
import shutil
from pathlib import Path

import benchmark
import harness
from benchmark import Row, compare


def address_file(name, symbols, count, shift=0):
    """Random addresses a few bytes into functions."""
    starts = [symbol.address for symbol in symbols if symbol.type in "tT" and not symbol.name.startswith("__pfx_")]
    path, dice = benchmark.inputs() / f"{name}-{count}.txt", random.Random(count)
    path.write_text("".join(f"{dice.choice(starts) + dice.randrange(8) - shift:#x}\n" for _ in range(count)))
    return path


def running_kernel():
    symbols = harness.parse_kallsyms(Path("/proc/kallsyms").read_text())
    address = next(symbol.address for symbol in symbols if symbol.name == "vfs_write")
    if not address:
        yield Row("One core address, running kernel", target="needs root", holds=False)
        return
    perf = ["perf", "kallsyms", "vfs_write"]
    yield compare("One core address, running kernel", ["lookup", hex(address + 0x28)], perf,
                  peer_name="`perf kallsyms`", first=3, again=100, memory=16)
    yield compare("One name, running kernel", ["lookup", "vfs_write"], perf, peer_name="`perf kallsyms`",
                  first=2, again=2)


def vmlinux():
    capture = harness.capture("x86_64-6.12")
    stripped = benchmark.inputs() / "vmlinux-without-dwarf"
    if not stripped.exists():
        harness.shell("objcopy", "--strip-debug", capture.vmlinux, stripped)
    slide = capture.address("_text") - 0xffffffff81000000
    core = [symbol for symbol in capture.symbols if not symbol.module]
    for count in 1, 1000, 1_000_000:
        addresses = address_file("vmlinux", core, count, slide)
        yield compare(f"{count:,} {'address' if count == 1 else 'addresses'} through stdin, vmlinux",
                      ["lookup", "-k", stripped, "--kaslr-offset", "0"],
                      ["llvm-symbolizer-22", "--no-demangle", "-e", stripped], peer_name="`llvm-symbolizer-22`",
                      stdin=addresses, peer_stdin=addresses, first=2, again=8 if count == 1_000_000 else 2)
    yield compare("All symbols in order, vmlinux", ["symbols", "-k", stripped], ["nm", "-n", stripped],
                  peer_name="`nm -n`", first=2, again=2)


def modules():
    """No peer places modules from a saved machine."""
    capture = harness.capture("x86_64-6.12-generic")
    bare = benchmark.inputs() / "root-without-kallsyms"
    shutil.copytree(capture.root, bare, ignore=shutil.ignore_patterns("kallsyms"), dirs_exist_ok=True)
    from_files = "--root", bare, "--root", capture.image_root
    in_modules = [symbol for symbol in capture.symbols if symbol.module not in (None, "bpf", "__builtin__ftrace")]
    one, many = hex(capture.address("ext4_file_open", "ext4")), address_file("modules", in_modules, 100_000)
    yield compare("One module address, saved kallsyms", ["lookup", "--root", capture.root, one])
    yield compare("One module address, from its `.ko.xz` among 4,230", ["lookup", *from_files, one])
    yield compare("100,000 addresses in 174 modules, from `.ko.xz` files", ["lookup", *from_files], stdin=many)
    yield compare("1,000,000 addresses as JSON, saved kallsyms", ["lookup", "--json", "--root", capture.root],
                  stdin=address_file("generic", capture.symbols, 1_000_000))
    yield compare("List 174 modules with their files",
                  ["modules", "--root", capture.root, "--root", capture.image_root])


def library():
    capture, program = harness.capture("x86_64-6.12-generic"), benchmark.inputs() / "library"
    harness.shell("cc", "-O2", "-I", harness.TOP, "-o", program, harness.TOP / "tests/bench/library.c",
                  harness.KSYM.with_name("libksym.a"), "-lelf", "-lz")
    for count in 1, 1_000_000:
        yield benchmark.alone(f"{count:,} {'address' if count == 1 else 'addresses'} through the library, "
                              "saved kallsyms", [program, capture.root],
                              address_file("generic", capture.symbols, count))


def rows():
    yield from running_kernel()
    yield from vmlinux()
    yield from modules()
    yield from library()
