"""`annotate` on Debian's kernels, against objdump and perf."""
import lzma
import re
import subprocess
from collections import Counter, defaultdict

import harness

PROFILED = "x86_64-6.1", "x86_64-6.12", "arm64-6.12"
CALLS = r"call|bl|brasl"


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def objdump(*arguments):
    """{address: [text, relocation, ...]}"""
    listing, printed = {}, output("objdump", "-drz", "--no-show-raw-insn", *arguments)
    for address, text in re.findall(r"^\s*([0-9a-f]+):\s(.*)", printed, re.M):
        if text.startswith("R_"):
            listing[next(reversed(listing))].append(text.split()[1])
        else:
            listing[int(address, 16)] = [text]
    return listing


def functions(path, section):
    """{name: (address, size)} for the names that occur once."""
    rows = re.findall(r"^(\w+) .{6}F (\S+)\t(\w+) (?:\S+ +)*(\S+)$", output("objdump", "-t", path), re.M)
    names = Counter(name for *_, name in rows)
    return {name: (int(address, 16), int(size, 16)) for address, home, size, name in rows
            if names[name] == 1 and home == section and int(size, 16)}


class RealKernels(harness.TestCase):
    def module_file(self, capture, name):
        (path,) = (path for root in (capture.root, capture.image_root)
                   for path in root.glob(f"lib/modules/**/{name.replace('_', '[-_]')}.ko*"))
        return self.file(f"{name}.ko", lzma.decompress(path.read_bytes())) if path.suffix == ".xz" else path

    def boundaries(self, capture, shown):
        """Where objdump starts instructions, as offsets into a function."""
        if shown["module"]:
            path = self.module_file(capture, shown["module"])
            (start,) = (int(row.split()[0], 16) for row in output("nm", path).splitlines()
                        if row.endswith(f" {shown['symbol']}"))
        else:
            linked = re.search(r" \.text +\w+ +(\w+)", output("objdump", "-h", capture.vmlinux))
            path, start = capture.vmlinux, int(shown["address"], 16) - capture.address("_stext") + int(linked[1], 16)
        listing = objdump("-j", ".text", f"--start-address={start}", f"--stop-address={start + shown['size']}", path)
        return [address - start for address in listing]

    def test_a_variable_whose_address_is_an_immediate(self):
        for capture in map(harness.capture, ("x86_64-6.12", "x86_64-7.3")):
            lock = re.search(r"^(\w+) . tasklist_lock$", output("nm", capture.vmlinux), re.M)[1]
            start, size = functions(capture.vmlinux, ".text")["do_exit"]
            listing = objdump(f"--start-address={start}", f"--stop-address={start + size}", capture.vmlinux)
            wanted = [address - start for address, (text,) in listing.items() if f"$0x{lock}," in text]
            self.assertTrue(wanted)
            for kernel in capture.vmlinux, capture.boot_image:
                shown = self.json("annotate", "--root", capture.root, "-k", kernel, "do_exit")["instructions"]
                self.assertEqual([item["offset"] for item in shown
                                  if (item.get("target") or {}).get("symbol") == "tasklist_lock"], wanted)

    def test_the_ten_hottest_functions(self):
        for capture in map(harness.capture, PROFILED):
            data, hits = capture.dir / "perf/flat.data", defaultdict(Counter)
            script = output("perf", "script", "-f", "-i", data, "--kallsyms", capture.root / "proc/kallsyms",
                            "-F", "ip,sym")
            for address, name in re.findall(r"^ *(ffff\w{12}) (\S+)", script, re.M):
                hits[name][int(address, 16)] += 1
            everywhere = sum(hits.values(), Counter())
            arguments = "--root", capture.root, "--root", capture.image_root, "--root", capture.debug_root, "-i", data
            for name in sorted(hits, key=lambda name: -hits[name].total())[:11]:
                with self.subTest(kernel=capture.name, function=name):
                    # By address, since perf has other aliases, and takes a PLT for the function before it.
                    shown = self.json("annotate", *arguments, hex(hits[name].most_common(1)[0][0]))
                    self.check_counts(shown, everywhere)
                    if shown["origin"] and not shown["symbol"].startswith("."):
                        self.assertEqual([item["offset"] for item in shown["instructions"]],
                                         self.boundaries(capture, shown))

    def test_a_sampled_function_is_not_sought_in_every_module(self):
        capture = harness.capture("x86_64-6.12")
        given = "--root", capture.image_root, "-i", capture.dir / "perf/flat.data"
        modules = [{path for path in self.opened(*words, *given) if ".ko" in path}
                   for words in (["report"], ["annotate", "path_openat"])]
        self.assertLessEqual(modules[1], modules[0])

    def check_counts(self, shown, hits):
        start = int(shown["address"], 16)
        extent = shown["size"] or shown["instructions"][-1]["offset"] + 1  # Nothing gives a PLT's size.
        total = sum(count for address, count in hits.items() if 0 <= address - start < extent)
        self.assertGreater(total, 0)
        self.assertEqual(sum(item["samples"][0] for item in shown["instructions"]), total)
        for item in shown["instructions"]:
            size = len(item.get("bytes", "00")) // 2
            self.assertEqual(item["samples"], [sum(hits[start + item["offset"] + i] for i in range(size))], item)

    def check_module(self, capture, module):
        path = self.module_file(capture, module)
        listing, known = objdump("-j", ".text", path), functions(path, ".text")
        names, calls = [name for name in sorted(known) if not name.startswith("__pfx_")][:150], 0
        answers = self.json_lines("annotate", "--root", capture.image_root, *(f"{module}:{name}" for name in names))
        for name, shown in zip(names, answers, strict=True):
            start, size = known[name]
            ours = {start + item["offset"]: item for item in shown["instructions"] if item["offset"] < size}
            self.assertEqual(list(ours), [at for at in range(start, start + size) if at in listing], name)
            for address, item in ours.items():
                text, *relocations = listing[address]
                if not re.fullmatch(CALLS, text.split()[0]) or "*" in text:
                    continue
                callee = re.match(r"[\w.$]+", relocations[0] if relocations else text.rpartition("<")[2])[0]
                if callee in known:
                    self.assertEqual(known.get(item["target"]["symbol"], known[callee])[0], known[callee][0])
                elif not callee.startswith("."):
                    self.assertEqual((item["target"]["symbol"], item["target"]["offset"]), (callee, 0), name)
                    calls += 1
        return calls

    def test_modules_of_every_architecture(self):
        for name in "x86_64-6.12", "i386-6.1", "arm64-6.12", "armhf-6.12", "ppc64el-6.12", "s390x-6.1":
            with self.subTest(name):
                self.assertGreater(self.check_module(harness.capture(name), "overlay"), 100)

    def test_vector_code_that_capstone_4_lacks(self):
        self.assertGreater(self.check_module(harness.capture("x86_64-6.12"), "aesni_intel"), 10)

    def test_a_boot_image_holds_the_same_code_as_vmlinux(self):
        for capture in map(harness.capture, PROFILED):
            with self.subTest(capture.name):
                image, vmlinux = (self.json("annotate", "--root", capture.root, "-k", path, "vfs_write")
                                  for path in (capture.boot_image, capture.vmlinux))
                self.assertEqual((image["origin"], vmlinux["origin"]), ("boot image", "vmlinux"))
                self.assertEqual(*([(item["bytes"], item.get("target")) for item in shown["instructions"]]
                                   for shown in (image, vmlinux)))

    def test_padding_between_units_is_not_searched_for_in_the_dwarf(self):
        done = self.ksym("annotate", "-k", harness.capture("x86_64-6.12").vmlinux, "memcpy_orig",
                         under=("time", "-f", "%M"))
        self.assertRegex(done.stdout, r"memcpy_64.S:\d+.*\n.*\n.* bytes of padding")
        self.assertLess(int(done.stderr.split()[-1]), 64 * 1024)

    def test_calls_in_every_boot_image_are_named(self):
        for name in "i386-6.1", "armhf-6.12", "ppc64el-6.12", "s390x-6.1":
            with self.subTest(name):
                capture = harness.capture(name)
                text = self.ksym("annotate", "--root", capture.root, "--root", capture.image_root, "ksys_write").stdout
                self.assertRegex(text, rf"({CALLS})l? .*vfs_write(\+0x8)?\n")
