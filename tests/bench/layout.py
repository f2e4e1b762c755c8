"""`type` beside pahole: on BTF as /sys shows it, and on the debug vmlinux."""
import benchmark
import harness


def rows():
    lab, root = harness.capture("x86_64-6.12"), benchmark.inputs() / "btf-root"
    btf = root / "sys/kernel/btf/vmlinux"
    harness.write_files(root, {"proc/sys/kernel/osrelease": lab.release, btf.relative_to(root): b""})
    harness.shell("objcopy", "-O", "binary", "-j", ".BTF", lab.vmlinux, btf)
    for job, source, file in (("A struct's layout", ["--root", root], btf),
                              ("The same, from a vmlinux", ["-k", lab.vmlinux], lab.vmlinux)):
        yield benchmark.compare(job, ["type", *source, "net_device"], ["pahole", "-F", "btf", "-C", "net_device", file],
                                peer_name="`pahole -F btf -C`", first=5)
