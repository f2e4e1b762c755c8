"""`top` beside `perf top`, each on a terminal while a file-heavy load runs. Needs root, and takes 11 minutes."""
import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import benchmark
import harness

SAMPLING = "-e", "cpu-clock", "-F", "4000", "-d", "2"
LOAD = "while :; do find /usr/share -type f | head -n 3000 | xargs cat; sleep 0.2; done"


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def cost_so_far(pid):
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return benchmark.Cost(ticks / os.sysconf("SC_CLK_TCK"), int(peak[1]) / 1024)


def watch(command, *moments):
    """The CPU time and peak memory of a command at each moment, in seconds from its start."""
    ours, theirs = pty.openpty()
    with tempfile.TemporaryDirectory() as home, open(ours, "rb", buffering=0) as screen, \
            running(command, stdin=theirs, stdout=theirs, stderr=theirs,
                    env=harness.environment(home, HOME=home, TERM="xterm", LINES=40, COLUMNS=120)) as process:
        os.close(theirs)
        start = time.monotonic()
        for moment in moments:
            while (left := start + moment - time.monotonic()) > 0:
                if select.select([screen], [], [], left)[0]:
                    screen.read(65536)
            yield cost_so_far(process.pid)


def rows():
    if os.geteuid():
        yield benchmark.Row("`top`: not measured, as it needs root")
        return
    with running(["sh", "-c", LOAD], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        (peer,) = watch(["perf", "top", "--stdio", *SAMPLING], 30)
        short, settled, late = watch([harness.KSYM, "top", *SAMPLING], 30, 120, 600)
    yield benchmark.Row("`top`: CPU time in 30 s at 4 kHz", "`perf top --stdio`",
                        f"{benchmark.duration(peer.seconds)}, {peer.mib:.0f} MiB",
                        f"{benchmark.duration(short.seconds)} ({peer.seconds / max(short.seconds, 0.01):.1f}x)",
                        memory=f"{short.mib:.0f} MiB", target=f"2x, {peer.mib / 2:.0f} MiB",
                        holds=2 * short.seconds <= peer.seconds and 2 * short.mib <= peer.mib)
    yield benchmark.Row("`top`: peak memory after 0.5, 2 and 10 minutes",
                        memory=f"{short.mib:.1f}, {settled.mib:.1f}, {late.mib:.1f} MiB",
                        target="under 1 MiB more in the last 8", holds=late.mib - settled.mib < 1)
