"""What the tests of live sampling share."""
import subprocess
import time

# Nearly all of its time is in the kernel, under vfs_read().
BUSY = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "status=none"
BRIEF = *BUSY, "count=100"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def descriptors(process):
    folder = f"/proc/{process.pid}/fd"
    return subprocess.run(["ls", "-l", folder], capture_output=True, text=True).stdout
