"""Every export of two kernels with their modules, against the imports of just one's modules."""
import harness
from benchmark import compare


def rows():
    old, new = (harness.capture(name).image_root for name in ("x86_64-6.1", "x86_64-6.12"))
    # modprobe takes one file at a time.
    peer = "find", new, "-name", "*.ko.xz", "-exec", "/sbin/modprobe", "--dump-modversions", "{}", ";"
    yield compare("Two kernels' exports", ["diff", old, new], peer,
                  peer_name="`modprobe --dump-modversions` over one's modules", first=5)
