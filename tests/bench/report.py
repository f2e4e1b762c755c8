"""`ksym report` beside `perf report`, on a recording of this machine. Recording needs root or CAP_PERFMON."""
import benchmark
import harness

SIZE = "172M"  # 180 MB, or a little over a million samples
WORKLOAD = """
while :; do
    cp -a /usr/include/linux tree
    find tree -type f -exec cat {} + >/dev/null
    tar -cf tree.tar tree
    rm -r tree tree.tar
done
"""


def recording():
    """Made once for each boot, so that perf and ksym both name it from the running kernel."""
    folder = benchmark.inputs() / "report"
    with open("/proc/sys/kernel/random/boot_id") as boot:
        path = folder / f"{boot.read().strip()}.data"
    if not path.exists():
        harness.shell("rm", "-rf", folder)
        folder.mkdir()
        harness.shell("sh", "-c", '"$@"; test -s new.data', "sh", "perf", "record", "-qN", "-e", "cpu-clock:k", "-g",
                      "-F", "25000", "--max-size", SIZE, "-o", "new.data", "--", "sh", "-c", WORKLOAD, cwd=folder)
        (folder / "new.data").rename(path)
    return path


def rows():
    ours, theirs = ["report", "-i", recording()], ["perf", "report", "--stdio", "-i", recording()]
    for job, options, peer_options, targets in [
        ("Flat report, a million samples", [], ["--no-children", "-g", "none"], dict(first=10, again=13, memory=64)),
        ("Inclusive report", ["--children"], ["--children", "-g", "none"], dict(first=65, memory=128)),
        # Like ksym, every stack, outermost first, with its count. Plain `-g folded` drops those under 0.5% and
        # repeats each stack under every caller, which is other output.
        ("Folded stacks", ["--folded"], ["--no-children", "-g", "folded,0,caller,count"], dict(first=42, memory=128)),
    ]:
        yield benchmark.compare(job, ours + options, theirs + peer_options,
                                peer_name=f"`perf report --stdio {' '.join(peer_options)}`", **targets)
