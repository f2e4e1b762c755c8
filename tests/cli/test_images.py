"""Boot images, on generated kernels. tests/kernels/test_images.py has the real ones."""
import bz2
import random
import struct
import zlib
from dataclasses import replace

import harness
import images
import synthetic
from images import LAYOUTS, Kernel, Layout


class ImageCase(harness.TestCase):
    def symbols(self, image):
        return self.ksym("symbols", "--no-cache", "--vmlinux", self.file("vmlinuz", image)).stdout

    def recovers(self, kernel, image=None):
        self.assertEqual(self.symbols(image or kernel.image()), kernel.system_map())

    def rejects(self, image, *saying):
        self.refuses("symbols", "--vmlinux", self.file("vmlinuz", image), saying=[self.tmp / "vmlinuz", *saying])


class Layouts(ImageCase):
    def test_every_layout_in_every_word_size_and_byte_order(self):
        for arch in "arm64", "i386", "s390x":
            for version, layout in LAYOUTS.items():
                with self.subTest(arch=arch, version=version):
                    self.recovers(Kernel(arch, layout))

    def test_absolute_per_cpu_offsets(self):
        for version in "4.14", "5.10", "6.2", "6.4":
            with self.subTest(version):
                self.recovers(Kernel("x86_64", replace(LAYOUTS[version], encoding="percpu")))

    def test_plain_addresses_of_a_32_bit_7_0_kernel(self):
        self.recovers(Kernel("i386", Layout("pointers", True, 3, alignment=4)))

    def test_old_alignment_as_a_power_of_two(self):
        for version in "4.4", "4.14":
            self.recovers(Kernel("arm64", replace(LAYOUTS[version], alignment=256)))
            arm = Kernel("arm", replace(LAYOUTS[version], alignment=16))
            self.recovers(arm, images.zimage(images.payload(arm.image(), "gzip")))

    def test_counts_around_a_marker_and_odd_padding(self):
        for count in 100, 250, 251, 252, 507:
            for version in "4.14", "6.2", "7.0":
                with self.subTest(count=count, version=version):
                    self.recovers(Kernel("ppc64", LAYOUTS[version], count))

    def test_pointers_that_wait_for_relocation(self):
        for arch in "arm64", "riscv64", "ppc64", "s390x", "loongarch64":
            for version in "4.4", "5.10", "6.4", "7.0":
                with self.subTest(arch=arch, version=version):
                    self.recovers(Kernel(arch, LAYOUTS[version], relocated=True))

    def test_a_link_address_that_nothing_reveals_is_not_made_up(self):
        kernel = Kernel("arm64", LAYOUTS["7.0"], lists=False)
        image, address = self.file("Image", kernel.image()), hex(kernel.link + images.TEXT + 0x24)
        (answer,) = self.json_lines("lookup", "--vmlinux", image, "--kaslr-offset", "0", address, status=1)
        self.assertIsNone(answer["symbol"])
        (answer,) = self.json_lines("lookup", "--vmlinux", image, "read_vfs_1")
        self.assertEqual(answer["size"], 32)
        self.assertIn("link address is not known", self.ksym("symbols", "--vmlinux", image).stderr)

    def test_an_unknown_architecture_keeps_its_word_size(self):
        for arch in "loongarch64", "ppc64", "arm":
            for version in "5.10", "6.4", "7.0":
                kernel = Kernel(arch, LAYOUTS[version])
                with self.subTest(arch=arch, version=version):
                    self.recovers(kernel, bytes(kernel.memory))


class Wrappers(ImageCase):
    def test_every_wrapper_and_compressor(self):
        """A header that locates the payload does not care what packed it; the search in a zImage does."""
        for arch, wrap, compressors in [("x86_64", images.bzimage, images.COMPRESSORS),
                                        ("arm", images.zimage, images.COMPRESSORS), ("arm64", images.zboot, ["zstd"]),
                                        ("s390x", images.s390_image, ["gzip", "lz4"]), ("riscv64", bytes, ["gzip"])]:
            kernel = Kernel(arch, LAYOUTS["6.4"])
            content = bytes(kernel.memory) if arch == "s390x" else kernel.image()
            for compressor in compressors:
                with self.subTest(arch=arch, compressor=compressor):
                    self.recovers(kernel, wrap(images.payload(content, compressor)))

    def test_wrappers_around_wrappers(self):
        x86, arm = Kernel("x86_64", LAYOUTS["7.0"]), Kernel("arm", LAYOUTS["5.10"])
        self.recovers(x86, images.unified_image(images.bzimage(images.payload(x86.image(), "zstd"))))
        self.recovers(arm, images.uimage(images.zimage(images.payload(arm.image(), "xz"))))

    def test_the_program_that_unpacks_a_mips_kernel(self):
        kernel, program = Kernel("mips64el", LAYOUTS["6.2"]), synthetic.Elf("mips64el", None)
        program.section(".data", images.DECOYS + images.payload(bytes(kernel.memory), "xz"), 0xffffffff812a0000)
        self.recovers(kernel, bytes(program))
        self.recovers(kernel)

    def test_qualcomms_header(self):
        kernel = Kernel("arm64", LAYOUTS["6.4"], relocated=True)
        self.recovers(kernel, images.qualcomm_image(kernel.image()))

    def test_what_mkbootimg_makes(self):
        kernel, ramdisk = Kernel("arm64", LAYOUTS["6.4"]), self.file("ramdisk", b"ramdisk" * 999)
        for version, page, content in [(0, 2048, images.qualcomm_image(kernel.image())), (1, 16384, kernel.image()),
                                       (2, 4096, images.pack(kernel.image(), "gzip") + b"device trees"),
                                       (3, 2048, images.pack(kernel.image(), "lz4"))]:
            if version == 3 and "--vendor_boot" not in harness.shell("mkbootimg", "--help"):
                self.skipTest("this mkbootimg is older than version 3 of the header")
            harness.shell("mkbootimg", "--header_version", version, "--pagesize", page, "--ramdisk", ramdisk, "--dtb",
                          ramdisk, "--kernel", self.file("kernel", content), "-o", self.tmp / "boot.img")
            with self.subTest(version):
                self.recovers(kernel, (self.tmp / "boot.img").read_bytes())

    def test_what_mkimage_makes(self):
        kernel, other = Kernel("arm64", LAYOUTS["6.4"]), self.file("other", b"ramdisk" * 999)
        path = self.file("Image", kernel.image())
        fit = "-f", "auto", "-T", "kernel", "-d", path, "-i", other
        for options in [("-T", "kernel", "-d", path), ("-T", "multi", "-d", f"{path}:{other}"),
                        fit, (*fit, "-E"), (*fit, "-E", "-p", "2000")]:
            harness.shell("mkimage", "-A", "arm64", "-O", "linux", "-C", "none", *options, self.tmp / "made")
            with self.subTest(options):
                self.recovers(kernel, (self.tmp / "made").read_bytes())
                self.rejects((self.tmp / "made").read_bytes()[:0x40000], "truncated")

    def test_each_distributions_place(self):
        kernel, release = Kernel("arm64", LAYOUTS["7.0"]), images.RELEASE
        for path in [*(f"boot/{name}-{release}" for name in ("Image", "image", "zImage")),
                     *(f"usr/lib/modules/{release}/{name}" for name in ("vmlinuz", "vmlinuz.unsigned", "Image"))]:
            self.assertEqual(self.ksym("symbols", "--root", self.root({path: kernel.image()})).stdout,
                             kernel.system_map())
        root = self.root({f"usr/lib/debug/lib/modules/{release}/System.map": kernel.system_map()})
        self.assertIn(f"{kernel.link + images.DATA:x} jiffies+", self.ksym("lookup", "--root", root, "jiffies").stdout)

    def test_the_btf_only_vmlinux_of_debians_headers_is_passed_over(self):
        kernel, stub = Kernel("arm64", LAYOUTS["6.4"]), synthetic.Elf("arm64", None)
        stub.section(".BTF", 0x100, kernel.link + images.DATA)
        stub.symbol("__start_BTF", ".BTF", kind="notype")
        root = self.root({f"lib/modules/{images.RELEASE}/build/vmlinux": stub,
                          f"boot/vmlinuz-{images.RELEASE}": kernel.image()})
        self.assertEqual(self.ksym("symbols", "--root", root).stdout, kernel.system_map())
        self.assertNotIn("build/vmlinux", str([fact for fact in self.json("doctor", "--root", root)["evidence"]
                                               if fact["topic"] != "types"]))
        self.rejects(stub, "holds only BTF")

    def test_discovery_gives_the_release_and_the_kernels_own_build_id(self):
        kernel = Kernel("arm64", LAYOUTS["6.4"])
        root = self.root({f"boot/vmlinuz-{images.RELEASE}": images.pack(kernel.image(), "gzip")})
        self.assertEqual(self.ksym("symbols", "--root", root).stdout, kernel.system_map())
        self.assertIn(images.BUILD_ID.hex(), self.ksym("modules", "--dump", "--root", root).stdout)

    def test_an_image_of_another_build_is_not_used(self):
        root = self.root({f"boot/vmlinuz-{images.RELEASE}": Kernel("arm64", LAYOUTS["6.4"]).image(),
                          "proc/sys/kernel/osrelease": images.RELEASE,
                          "sys/kernel/notes": synthetic.note(images.VDSO_BUILD_ID)})
        done = self.ksym("lookup", "--root", root, "read_vfs_1", status=(1, 2))
        self.assertNotIn("read_vfs_1+", done.stdout)
        self.assertIn(images.BUILD_ID.hex(), done.stderr)


class Refusals(ImageCase):
    kernel = Kernel("x86_64", LAYOUTS["6.4"])

    def test_other_compressors_by_name(self):
        for name, packed in ("bzip2", bz2.compress(self.kernel.image())), ("LZO", b"\x89LZO\0\r\n\x1a\n" + bytes(99)):
            for wrap in images.bzimage, images.zimage, bytes:
                self.rejects(wrap(packed), f"compressed with {name}")

    def test_truncated_images(self):
        for compressor in images.COMPRESSORS:
            packed = images.payload(self.kernel.image(), compressor)
            with self.subTest(compressor):
                self.rejects(packed[:-100], "truncated")
                self.rejects(images.bzimage(packed[:-100]), "truncated")
        for wrap in images.bzimage, images.zboot, images.zimage, images.s390_image, images.unified_image:
            self.rejects(wrap(packed)[:-100], "truncated")
        self.rejects(Kernel("arm64", LAYOUTS["6.4"]).image()[:0x1000], "truncated")

    def test_a_wrong_checksum(self):
        packed = bytearray(images.pack(self.kernel.image(), "gzip"))
        packed[-6] ^= 1
        self.rejects(images.bzimage(packed), "gzip data is damaged")

    def test_bombs(self):
        packer = zlib.compressobj(wbits=31)
        first, more = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        run_of_zeros = (128 << 10 << 3 | 2).to_bytes(3, "little") + b"\0"
        lz4 = images.pack(bytes(8 << 20), "lz4")
        bombs = [first + more * 4000, b"\x28\xb5\x2f\xfd\0\x58" + run_of_zeros * 100000 + b"\1\0\0",
                 lz4 + lz4[4:] * 100]
        for bomb in bombs:
            self.rejects(images.bzimage(bomb), "decompression bomb")
        self.refuses("modules", self.file("bomb.ko.zst", bombs[1]), saying=["bomb.ko.zst", "decompression bomb"])

    def test_endless_nesting(self):
        image = self.kernel.image()
        for _ in range(8):
            image = images.pack(image, "gzip")
        self.rejects(image, "packed more than")

    def test_files_that_are_no_kernel(self):
        self.rejects(f"[0.000000] Linux version {images.RELEASE} (a@b) #1\n", "neither an ELF file nor a boot image")
        program = synthetic.Elf()
        program.section(".text", 64, address=0x1000)
        self.rejects(bytes(program), "not a Linux kernel")
        dump = bytearray(self.kernel.image())
        dump[16] = 4  # ET_CORE
        self.rejects(dump, "dump")

    def test_a_kernel_without_kallsyms(self):
        kernel = Kernel("arm64", LAYOUTS["6.4"])
        image = bytearray(kernel.image())
        image[kernel.places["count"]:images.DATA] = bytes(images.DATA - kernel.places["count"])
        self.rejects(image, "no kallsyms")

    def test_a_table_that_does_not_add_up_is_refused(self):
        for version in "5.10", "6.4", "7.0":
            kernel = Kernel("arm64", LAYOUTS[version])
            for part, offset, cause in [("count", 0, "names"), ("names", 0, "names"), ("markers", 4, "names"),
                                        ("addresses", 402, "addresses")]:
                image = bytearray(kernel.image())
                image[kernel.places[part] + offset] ^= 4
                with self.subTest(version=version, part=part):
                    self.rejects(image, f"kallsyms {cause} are damaged")

    def test_random_damage_never_crashes(self):
        choose = random.Random(5)
        for version in "4.4", "6.2", "7.0":
            kernel = Kernel("arm64", LAYOUTS[version], relocated=True)
            for _ in range(8):
                image = bytearray(kernel.image())
                at = choose.choice([*kernel.places.values(), images.DATA + 0x2000, images.RODATA])
                struct.pack_into("<I", image, at + choose.randrange(64), choose.choice([0, 2**32 - 1, 0x7fff, 1]))
                self.ksym("symbols", "--no-cache", "--vmlinux", self.file("Image", image), status=(0, 2))
