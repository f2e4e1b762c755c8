"""The remaining commands, on a generic kernel with 4,230 modules and no debug package."""
import benchmark
import harness


def rows():
    lab = harness.capture("x86_64-6.12-generic")
    roots, recording = ("--root", lab.root, "--root", lab.image_root), lab.dir / "perf/callgraph.data"
    snapshot = benchmark.inputs() / "snapshot.tar.gz"
    for job, *arguments in [
        ("dump every map", "modules", "--dump", *roots),
        ("all symbols", "symbols", *roots),
        ("decode a console log", "decode", lab.dir / "console.log", *roots),
        ("callers in a small recording", "report", "--callers", "-i", recording, *roots),
        ("annotate `path_openat` from the boot image", "annotate", "path_openat", "-i", recording, *roots),
        ("`doctor`", "doctor", *roots),
        ("`why` on a name that no module has", "why", "quite_unlike_any_name", *roots),
        ("snapshot with its modules", "snapshot", "--force", "-o", snapshot, *roots),
        ("one address from that snapshot", "lookup", "--root", snapshot, hex(lab.address("vfs_write"))),
    ]:
        yield benchmark.alone(f"Generic kernel: {job}", [harness.KSYM, *arguments])
