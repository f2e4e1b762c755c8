"""A lab kernel running in QEMU, with this build of ksym and a shell inside. It has no network."""
import os
import re
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness

PATIENCE = 300  # Seconds. QEMU emulates the processor, on a machine that may be busy.

# Runs each line from the second serial port, and answers "STATUS SIZE SIZE", the output and the errors.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /bb /proc /sys /dev /tmp
/bin/busybox --install -s /bb
/bin/busybox ln -s busybox /bin/sh
export PATH=/usr/bin:/bb HOME=/root LANG=C.UTF-8
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tracefs trace /sys/kernel/tracing
mount -t devtmpfs dev /dev
mkdir /dev/pts /root
mount -t devpts pts /dev/pts
chmod 1777 /tmp
chmod 755 /
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
# Not in process 1, where the exit of any orphan would interrupt read and lose part of a line.
(while read -r line; do
    rm -f /out /err
    (eval "$line") </dev/null >/out 2>/err
    echo $? $(stat -c %s /out /err)
    cat /out /err
done)
poweroff -f
"""
LOADED_ON_DEMAND = r"lib(capstone|ncursesw|dw|lzma|zstd|lz4|kmod|archive)\.so\.\d+"


def host_files(programs):
    """The libraries that the programs need, and their data."""
    known = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    optional = [path for path in re.findall(r"x86-64.* => (\S+)", known)
                if re.fullmatch(LOADED_ON_DEMAND, Path(path).name)]
    needed = subprocess.check_output(["ldd", *programs, *optional], text=True)
    return {*optional, *re.findall(r"(/\S+) \(0x", needed), "/bin/busybox", "/lib/terminfo", "/usr/lib/locale/C.utf8",
            "/usr/lib/x86_64-linux-gnu/perl-base/strict.pm"}


class Guest:
    """`files` is as for harness.write_files(). Use it in a `with` statement."""

    MACHINE = "qemu-system-x86_64 -cpu max -serial chardev:console -serial chardev:shell"

    @staticmethod
    def userland(capture):
        programs = {"usr/bin/ksym": harness.KSYM} | {f"usr/bin/{name}": Path(shutil.which(name))
                                                     for name in ("tmux", "perl")}
        return {path: Path(path) for path in host_files(programs.values())} | programs

    def __init__(self, capture, files, command_line=""):
        self.scratch = tempfile.TemporaryDirectory(prefix="ksym-guest-")
        tree, initrd, self.console = (Path(self.scratch.name, name) for name in ("tree", "initrd", "console"))
        harness.write_files(tree, self.userland(capture) | files | {
            "init": INIT, "etc/passwd": "root::0:0::/root:/bin/sh\nuser::1000:1000::/tmp:/bin/sh\n",
            "etc/group": "root::0:\nuser::1000:\n", "etc/os-release": "ID=debian\n"})
        subprocess.run(f"chmod -R 755 . && find . | cpio -o -H newc -R 0:0 --quiet >{initrd}", shell=True, cwd=tree,
                       check=True)
        self.qemu = subprocess.Popen(
            [*self.MACHINE.split(), "-accel", "tcg", "-m", "768", "-display", "none", "-monitor", "none",
             "-nic", "none", "-no-reboot", "-chardev", f"file,id=console,path={self.console}",
             "-chardev", "stdio,id=shell", "-kernel", capture.boot_image, "-initrd", initrd,
             "-append", f"console=ttyS0 panic=-1 quiet {command_line}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def __enter__(self):
        try:
            self._read_line()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.communicate()
        self.scratch.cleanup()

    def _read(self, size):
        data = b""
        while len(data) < size:
            ready, _, _ = select.select([self.qemu.stdout], [], [], PATIENCE)
            more = ready and os.read(self.qemu.stdout.fileno(), size - len(data))
            if not more:
                raise RuntimeError(f"the guest stopped answering:\n{self.console.read_text(errors='replace')[-2000:]}")
            data += more
        return data

    def _read_line(self):
        return b"".join(iter(lambda: self._read(1), b"\n"))

    def run(self, line, status=0):
        """Runs one line of shell as root, and checks its status unless that is None. Returns a CompletedProcess."""
        self.qemu.stdin.write(line.encode() + b"\n")
        code, *sizes = map(int, self._read_line().split())
        done = subprocess.CompletedProcess(line, code, *(self._read(size).decode(errors="replace") for size in sizes))
        if status not in (None, code):
            raise AssertionError(f"{line} exited {code}, not {status}\n{done.stdout[-2000:]}{done.stderr}")
        return done


class Arm64Guest(Guest):
    """It has BusyBox and perl, but no ksym."""

    MACHINE = ("qemu-system-aarch64 -M virt -cpu cortex-a72 -serial none"
               " -device pci-serial,chardev=console -device pci-serial,chardev=shell")

    @staticmethod
    def userland(capture):
        libraries = (f"lib/aarch64-linux-gnu/lib{name}" for name in ("c.so.6", "m.so.6", "crypt.so.1"))
        return {path: capture.userland_root / path for path in (
            "bin/busybox", "usr/bin/perl", "usr/lib/aarch64-linux-gnu/perl-base/strict.pm",
            "lib/ld-linux-aarch64.so.1", *libraries)}
