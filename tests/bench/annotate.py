"""`annotate` beside `perf annotate`, on a lab recording and its debug vmlinux."""
import benchmark
import harness


def rows():
    capture = harness.capture("x86_64-6.12")
    given = "-i", capture.dir / "perf/flat.data", "-k", capture.vmlinux
    for function, peer_options in ("path_openat", []), ("clear_page_erms", ["--no-source"]):
        peer = ["perf", "annotate", "--stdio", *peer_options]
        yield benchmark.compare(f"Annotate `{function}`", ["annotate", *given, function],
                                [*peer, "--force", *given, function], peer_name=f"`{' '.join(peer)}`", first=5, again=5)
