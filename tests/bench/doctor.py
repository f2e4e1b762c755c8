"""No peer explains a miss, so the target is a time: under a second."""
import benchmark
import harness


def timed(job, *arguments, limit=None):
    return benchmark.alone(job, [harness.KSYM, *arguments], limit=limit)


def rows():
    lab = harness.capture("x86_64-6.12")
    roots = "--root", lab.root, "--root", lab.image_root
    yield timed("`doctor`, 172 loaded modules", "doctor", *roots, "--root", lab.debug_root, limit=1)
    yield timed("`why` on xfs.ko", "why", *roots, "xfs.ko")
    yield timed("`why` on a name in none of 1,100 modules", "why", *roots, "quite_unlike_any_name")
    yield timed("`why` on a function, with its probes", "why", *roots, "vfs_write")
    yield benchmark.alone("`why -` on a console log", [harness.KSYM, "why", *roots, "-"], stdin=lab.dir / "console.log",
                          limit=1)
