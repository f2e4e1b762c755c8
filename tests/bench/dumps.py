"""Crash dumps. drgn needs the debug vmlinux, and ksym gets the dump alone."""
import benchmark
import harness
from kernels import dump_lab

DRGN = """import sys, drgn
program = drgn.Program()
program.set_core_dump(sys.argv[1])
program.load_debug_info([sys.argv[2]])
print(program.symbol(int(sys.argv[3], 16)).name)"""


def rows():
    crash = dump_lab.usual_crash()
    dump, address = crash.converted("-l -d 31"), hex(crash.address("vfs_write") + 0x28)
    yield benchmark.compare("One address in a kdump file", ["lookup", "--vmcore", dump, address],
                            ["/usr/bin/python3", "-c", DRGN, dump, crash.capture.vmlinux, address],
                            peer_name="drgn, with the debug vmlinux", first=10)
    yield benchmark.alone("The log of a kdump file, decoded", [harness.KSYM, "decode", dump])
