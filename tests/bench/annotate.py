"""`annotate` beside `perf annotate`. KSYM_PERF may name a perf that has --data-type, which Debian 12's lacks."""
import os
import subprocess

import benchmark
import harness


def rows():
    capture = harness.capture("x86_64-6.12")
    given = "-i", capture.dir / "perf/flat.data", "-k", capture.vmlinux
    for function, peer_options in ("path_openat", []), ("clear_page_erms", ["--no-source"]):
        peer = ["perf", "annotate", "--stdio", *peer_options]
        yield benchmark.compare(f"Annotate `{function}`", ["annotate", *given, function],
                                [*peer, "--force", *given, function], peer_name=f"`{' '.join(peer)}`", first=5, again=5)
    capture = harness.capture("x86_64-7.3")
    given = "--data-type", "-i", capture.dir / "perf/flat.data", "-k", capture.vmlinux
    job, perf = "Members for a recording's hot instructions", os.environ.get("KSYM_PERF", "perf")
    if "--data-type" in subprocess.run([perf, "annotate", "-h"], capture_output=True, text=True).stderr:
        yield benchmark.compare(job, ["annotate", *given], [perf, "annotate", "--stdio", "--force", *given],
                                peer_name="`perf annotate --data-type`", first=30)
    else:
        yield benchmark.alone(job, [harness.KSYM, "annotate", *given], limit=1)
