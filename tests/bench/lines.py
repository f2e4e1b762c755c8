"""Addresses to source lines, and decoding logs."""
import os
import random
import re
import subprocess

import benchmark
import harness
import reporting
from benchmark import compare, duration

LINK_ADDRESS = 0xffffffff81000000


def lookups(capture):
    slide = capture.address("_text") - LINK_ADDRESS
    lookup = ["lookup", "-l", "-k", capture.vmlinux, "--kaslr-offset", "0"]
    one = hex(capture.address("vfs_write") - slide + 0x28e)
    addr2line = ["eu-addr2line", "-fi", "-e", capture.vmlinux]
    yield compare("One address to file:line", [*lookup, one], [*addr2line, one], peer_name="`eu-addr2line -fi`",
                  first=3, again=3)

    plain, paired, gsym = (benchmark.inputs() / name for name in ("lines.txt", "lines-gsym.txt", "vmlinux.gsym"))
    plain.write_text(f"{one}\n")
    yield compare("The same, through stdin", lookup, addr2line, peer_name="`eu-addr2line -fi`", stdin=plain,
                  peer_stdin=plain, first=2)

    text, dice = range(LINK_ADDRESS, capture.address("__sched_text_start") - slide), random.Random(1)
    addresses = [hex(dice.choice(text)) for _ in range(100_000)]
    for count, memory in (1000, None), (100_000, lambda mib: mib / 4):
        plain.write_text("".join(f"{address}\n" for address in addresses[:count]))
        yield compare(f"{count:,} addresses with inlines", lookup, ["llvm-symbolizer-22", "-e", capture.vmlinux],
                      peer_name="`llvm-symbolizer-22`", stdin=plain, peer_stdin=plain, first=7, memory=memory)

    paired.write_text("".join(f"{address} {gsym}\n" for address in addresses))
    if not gsym.exists():
        subprocess.run(["llvm-gsymutil-22", "--quiet", "--convert", capture.vmlinux, "-o", gsym], check=True,
                       capture_output=True)
    yield compare("The same, from an index", lookup, ["llvm-gsymutil-22", "--addresses-from-stdin"],
                  peer_name="`llvm-gsymutil-22`", stdin=plain, peer_stdin=paired, again=7)


def places(capture):
    line = "fs/read_write.c:687"
    yield compare("A line to its addresses", ["lookup", "-k", capture.vmlinux, line],
                  ["perf", "probe", "-k", capture.vmlinux, "-D", line], peer_name="`perf probe -D`", first=10)


def snapshot(capture):
    archive, unpacked = benchmark.inputs() / "debug-snapshot.tar.gz", benchmark.inputs() / "debug-snapshot"
    if not unpacked.exists():
        subprocess.run([harness.KSYM, "snapshot", "--no-cache", "--force", "-o", archive, "--root", capture.root,
                        "--root", capture.debug_root], check=True, capture_output=True)
        unpacked.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", unpacked], check=True)
    lookup = [harness.KSYM, "lookup", "-l", hex(capture.address("vfs_write")), "--root"]
    first, again = (benchmark.measure([*lookup, archive], empty_cache=empty) for empty in (True, False))
    peer = benchmark.measure([*lookup, unpacked])
    yield benchmark.Row("A line from a snapshot with debug files", "the same, unpacked",
                        f"{duration(peer.seconds)}, {peer.mib:.0f} MiB", duration(first.seconds),
                        duration(again.seconds), f"{max(first.mib, again.mib):.0f} MiB", "0.1 s more, again",
                        again.seconds <= peer.seconds + 0.1)


def kernel_script(capture):
    script = benchmark.inputs() / "decode_stacktrace.sh"
    if not script.exists():
        (archive,) = capture.source_root.glob("usr/src/linux-source-*.tar.xz")
        subprocess.run(["tar", "-xf", archive, "-C", script.parent, "--strip-components=2", "--wildcards",
                        "--no-wildcards-match-slash", "*/scripts/decode_stacktrace.sh", "*/scripts/decodecode"],
                       check=True)
    return script


def logs(capture):
    log, modules = capture.dir / "console.log", capture.debug_root / "usr/lib/debug/lib/modules" / capture.release
    decode = ["decode", "--root", capture.debug_root, "--modules", capture.root / "lib"]
    yield compare("Decode a console log, 800 frames", [*decode, log],
                  ["bash", kernel_script(capture), capture.vmlinux, "auto", modules],
                  peer_name="`decode_stacktrace.sh`", peer_stdin=log, first=100)

    large = benchmark.inputs() / "large.log"
    large.write_bytes(log.read_bytes() * (100 * 2**20 // os.path.getsize(log)))
    yield compare("Decode 100 MB of console logs", [*decode, large])
    yield compare("Name the addresses in them", ["decode", "--addresses", "--root", capture.root, large])


def triage(capture):
    log = benchmark.inputs() / "oops.log"
    log.write_text(re.findall(r"(?s)BUG: kernel NULL.*?end trace", reporting.lab_log(capture.name))[3])
    (pc,) = re.findall(r"RIP: 0010:(mutex_lock\+\w+)", log.read_text())
    yield compare("Triage of one oops", ["triage", "--root", capture.debug_root, log],
                  ["gdb", "-batch", "-nx", "-ex", f"info scope *{pc}", capture.vmlinux],
                  peer_name="gdb's `info scope`", first=10, limit=0.5)


def rows():
    capture = harness.capture("x86_64-6.12")
    yield from lookups(capture)
    yield from places(capture)
    yield from snapshot(capture)
    yield from logs(capture)
    yield from triage(harness.capture("x86_64-7.3"))
