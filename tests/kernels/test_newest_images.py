"""Whatever boot image is the newest of each Debian architecture today, against the System.map of its build."""
import re
from pathlib import Path

import harness

# The architecture, the kernel's flavour, and the suite. Debian 12 is the last to build the kernels that name none.
KERNELS = [("amd64", "amd64", "trixie-backports"), ("arm64", "arm64", "trixie-backports"),
           ("armhf", "armmp", "sid"), ("loong64", "loong64", "sid"), ("ppc64el", "powerpc64le", "sid"),
           ("riscv64", "riscv64", "sid"), ("s390x", "s390x", "sid"),
           ("armel", "marvell"), ("i386", "686-pae"), ("mips64el", "mips64r2el"), ("mipsel", "mips32r2el")]


class NewestImages(harness.TestCase):
    def check(self, folder):
        image, release = folder / "image", (folder / "release").read_text().strip()
        if "powerpc" in release:  # An ELF file with its symbols, which would be read in place of the kernel's table.
            harness.shell("objcopy", "--strip-all", image, self.tmp / "stripped")
            image = self.tmp / "stripped"
        system_map = (folder / "System.map").read_text()
        if "mips32" in release:  # nm extends the sign of these 32-bit addresses, and the kernel does not.
            system_map = re.sub(r"(?m)^ffffffff", "", system_map)
        linked = set(harness.parse_kallsyms(system_map))
        recovered = set(harness.parse_kallsyms(self.ksym("symbols", "--release", release, "-k", image).stdout))
        self.assertEqual(sorted(recovered - linked)[:5], [])

        # Without CONFIG_KALLSYMS_ALL, a kernel lists only its code.
        start, end = (next(symbol.address for symbol in linked if symbol.name == name) for name in ("_stext", "_etext"))
        code = {symbol for symbol in linked if start <= symbol.address < end}
        self.assertGreater(len(code), 20000)
        self.assertEqual(sorted(code - recovered)[:5], [])

        nothing = self.file("Module.symvers", "0x1\tnothing\tvmlinux\tEXPORT_SYMBOL\n")
        exports = {f"__ksymtab_{row['symbol']}" for row in self.json_lines("diff", nothing, image) if row["new"]}
        entries = {symbol.name for symbol in linked if symbol.name.startswith("__ksymtab_")}
        self.assertEqual(sorted(exports ^ entries)[:5], [])

        # What the image leaves out is no sign that the two are from different builds.
        answer = self.json("lookup", "-k", image, "--kallsyms", self.file("System.map", system_map), "vfs_write")
        self.assertIn((int(answer["address"], 16), "T", "vfs_write", None), {(a, t.upper(), *r) for a, t, *r in code})

    def test_each_gives_its_system_map(self):
        for kernel in KERNELS:
            with self.subTest(kernel[0]):
                self.check(Path(harness.shell(harness.LAB / "newest-image", *kernel).strip()))
