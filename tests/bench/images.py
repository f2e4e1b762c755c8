"""All symbols from a boot image, against merely decompressing the kernel in it."""
import struct

import benchmark
import harness
from benchmark import compare


def payload(capture):
    """The compressed kernel in a bzImage, without the size that follows it."""
    image = capture.boot_image.read_bytes()
    offset, size = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    path = benchmark.inputs() / f"payload-{capture.name}"
    path.write_bytes(image[start:start + size - 4])
    return path


def rows():
    for name, compressor in ("x86_64-6.12", "zstd"), ("i386-6.1", "xz"), ("x86_64-6.1", "lz4"):
        capture = harness.capture(name)
        yield compare(f"All symbols from a boot image, {compressor}", ["symbols", "-k", capture.boot_image],
                      [compressor, "-dc", payload(capture)], peer_name=f"`{compressor} -dc` of its payload",
                      first=1 / 1.5, or_longer_by=0.015)
