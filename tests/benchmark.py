"""What the files in tests/bench share. Each has a function `rows()` that yields a Row per job:

    def rows():
        yield compare("One address to file:line", ["lookup", "-l", ...], ["eu-addr2line", ...], first=2, again=2)

Times are hyperfine's medians of whole processes, with their files in the page cache.
"""
import json
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import harness

SECONDS_PER_COMMAND = 3


@dataclass
class Row:
    """A line of the table, as text. compare() makes the usual ones."""
    job: str
    peer: str = ""
    peer_took: str = ""
    first: str = ""
    again: str = ""
    memory: str = ""
    target: str = ""
    holds: bool = True


@dataclass
class Cost:
    seconds: float
    mib: float


def inputs():
    """A folder for inputs that are slow to make. It lasts until `make clean`."""
    folder = harness.TOP / "build/bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def measure(command, stdin=None, empty_cache=False, statuses=(0,)):
    """The Cost of a command. One that takes many seconds runs only once, and its output is dropped."""
    command = list(map(str, command))
    with tempfile.TemporaryDirectory() as scratch:
        cache, report = Path(scratch, "cache"), Path(scratch, "report")
        environment = harness.environment(cache)

        def run_once():
            start = time.monotonic()
            with open(stdin or "/dev/null") as source:
                done = subprocess.run(["/usr/bin/time", "-qf", "%M", "-o", report, *command], env=environment,
                                      stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            if done.returncode not in statuses:
                raise RuntimeError(f"{shlex.join(command)} exited {done.returncode}: {done.stderr[-500:]}")
            return Cost(time.monotonic() - start, int(report.read_text()) / 1024)

        cost = run_once()
        if cache.exists() and not empty_cache:
            cost = run_once()
        if cost.seconds > 3 * SECONDS_PER_COMMAND:
            return cost
        runs = min(max(int(SECONDS_PER_COMMAND / cost.seconds), 3), 300)
        line = shlex.join(command)
        # hyperfine feeds no input by itself; it takes the shell's own time off.
        options = [f"exec {line} <{shlex.quote(str(stdin))}"] if stdin else ["--shell=none", line]
        if empty_cache:
            options += ["--prepare", f"rm -rf {shlex.quote(str(cache))}"]
        subprocess.run(["hyperfine", "--ignore-failure", "--runs", str(runs), "--export-json", report, *options],
                       env=environment, check=True, capture_output=True)
        return Cost(json.loads(report.read_text())["results"][0]["median"], cost.mib)


def alone(job, command, stdin=None, limit=None):
    """Times a command that has no peer, with an empty cache and a full one. `limit` is in seconds."""
    first, again = (measure(command, stdin, empty, (0, 1)) for empty in (True, False))
    return Row(job, first=duration(first.seconds), again=duration(again.seconds),
               memory=f"{max(first.mib, again.mib):.0f} MiB", target=f"under {limit} s" if limit else "",
               holds=not limit or max(first.seconds, again.seconds) < limit)


def compare(job, arguments, peer=None, *, peer_name=None, stdin=None, peer_stdin=None, first=None, again=None,
            memory=None, or_longer_by=None, limit=None):
    """Times `ksym ARGUMENTS` with an empty cache and a full one, beside the command `peer`.

    `first` and `again` are how many times faster than the peer it must be. `memory` is its limit in MiB, or a
    function from the peer's MiB to that. `stdin` and `peer_stdin` are paths. With `or_longer_by`, it is also
    enough to take at most that many seconds more than the peer. `limit` is in seconds, as for alone().
    """
    theirs = measure(peer, peer_stdin) if peer else None
    ours = {when: measure([harness.KSYM, *arguments], stdin, when == "first", (0, 1)) for when in ("first", "again")}
    peak = max(cost.mib for cost in ours.values())
    row, targets = Row(job, memory=f"{peak:.0f} MiB"), []
    if theirs:
        row.peer, row.peer_took = peer_name or f"`{peer[0]}`", f"{duration(theirs.seconds)}, {theirs.mib:.0f} MiB"
    for when, target in ("first", first), ("again", again):
        ratio = theirs and theirs.seconds / ours[when].seconds
        setattr(row, when, duration(ours[when].seconds) + (f" ({ratio:.{2 if ratio < 2 else 1}f}x)" if ratio else ""))
        if target:
            targets.append(f"{target:.3g}x {when}" + (f", or {duration(or_longer_by)} more" if or_longer_by else ""))
            row.holds &= ratio >= target or bool(or_longer_by and ours[when].seconds <= theirs.seconds + or_longer_by)
    if limit:
        targets.append(f"under {limit} s")
        row.holds &= all(cost.seconds < limit for cost in ours.values())
    if memory:
        most = memory(theirs.mib) if callable(memory) else memory
        targets.append(f"{most:.0f} MiB")
        row.holds &= peak <= most
    row.target = ", ".join(targets)
    return row
