"""modules --info, --using and --gdb on Debian's kernels, against modinfo, nm, Module.symvers and gdb."""
import collections
import lzma
import random
import re

import harness


def module_files(capture):
    return sorted((capture.image_root / "lib/modules" / capture.release).rglob("*.ko*"))


class Info(harness.TestCase):
    def test_fields_and_signatures_are_modinfos(self):
        for capture in harness.served_captures():
            paths = random.Random(1).sample(module_files(capture), 15)
            for path, info in zip(paths, self.json_lines("modules", "--root", capture.image_root, "--info", *paths)):
                theirs = [re.split(r"[=:] *", entry, maxsplit=1)
                          for entry in harness.shell("/sbin/modinfo", "-0", path).split("\0")[1:-1]]
                with self.subTest(path):
                    self.assertEqual([[field["key"], field["value"].lstrip(" ")] for field in info["fields"]]
                                     + list(map(list, (info["signature"] or {}).items())),
                                     [[key, value.replace("\n\t\t", "")] for key, value in theirs
                                      if not key.startswith("parm")])
                    self.assert_parameters(info, path)

    def assert_parameters(self, info, *arguments):
        theirs = harness.shell("/sbin/modinfo", "-F", "parm", *arguments)
        for each in info["parameters"]:
            line = f"{each['name']}:{each['description'] or ''}{' (%s)' % each['type'] if each['type'] else ''}\n"
            self.assertIn(line, theirs)
            theirs = theirs.replace(line, "", 1)
        self.assertEqual(theirs, "")

    def test_built_in_modules(self):
        for capture in map(harness.capture, ("x86_64-5.10", "s390x-6.1", "x86_64-7.3")):
            info = self.json("modules", "--root", capture.image_root, "--info", "tcp_cubic")
            where = "-b", capture.image_root, "-k", capture.release, "tcp_cubic"
            self.assertEqual([f"{field['key']}={field['value']}" for field in info["fields"]],
                             [entry for entry in harness.shell("/sbin/modinfo", "-0", *where).split("\0")
                              if re.match(r"(?!parm)\w+=", entry)])
            self.assert_parameters(info, *where)

    def test_exporters_and_exports_are_those_of_symvers(self):
        for capture in map(harness.capture, ("x86_64-5.10", "x86_64-6.12", "x86_64-7.3")):
            rows = [line.split("\t") for line in next(capture.headers_root.rglob("Module.symvers")).open()]
            owners = {row[1]: row[2].rpartition("/")[2].replace("-", "_") for row in rows}
            info = self.json("modules", "--root", capture.image_root, "--info", "nf_nat")
            self.assertIn("nf_conntrack", [each["module"] for each in info["imports"]])
            for each in info["imports"]:
                self.assertEqual(each["module"], owners[each["symbol"]])
            self.assertEqual({each["symbol"]: each["export"] for each in info["exports"]},
                             {row[1]: "gpl" if "GPL" in row[3] else "any" for row in rows
                              if owners[row[1]] == "nf_nat"})


class Using(harness.TestCase):
    def test_it_agrees_with_nm(self):
        for capture in map(harness.capture, ("x86_64-5.10", "s390x-6.1")):
            listing = harness.shell("nm", "-uA", *module_files(capture))
            for symbol in "nf_register_net_hooks", "nf_ct_netns_get":
                found = self.json_lines("modules", "--root", capture.image_root, "--using", symbol)
                self.assertCountEqual([each["path"] for each in found],
                                      re.findall(rf"^(.*): +U {symbol}$", listing, re.M))


class Gdb(harness.TestCase):
    def ask_gdb(self, script, *commands):
        text = script + "".join(f"{command}\n" for command in commands)
        return harness.shell("gdb-multiarch", "-nx", "-batch", "-iex", "set auto-load off",
                             "-iex", "set print demangle off", "-x", self.file("script", text))

    def test_gdb_names_addresses_as_the_kernel_did(self):
        for capture in harness.served_captures():
            rows = [(address, *found.groups()) for address, text, *_ in capture.rows("oracle.tsv")
                    if (found := re.fullmatch(r"([^.$][\w.]*)\+(\w+)/\w+ \[(\w+)\]", text))]
            aliases = collections.defaultdict(list)
            for symbol in capture.symbols:
                aliases[symbol.address].append(symbol.name)
            files = {re.sub(r"\.ko.*", "", path.name).replace("-", "_"): path for path in module_files(capture)}
            rows = [row for row in rows if row[3] in files]
            modules = random.Random(1).sample(sorted({row[3] for row in rows}), 12)
            rows = [row for row in rows if row[3] in modules]

            # gdb must take this name as text.
            folder = self.tmp / capture.name / "a \"b\" 'c' \\ $d `e` -s é"
            for module in modules:
                data = files[module].read_bytes()
                harness.write_files(folder, {f"{module}.ko": lzma.decompress(data) if data[0] == 0xfd else data})

            # The kernel counts the padding after a function into it, and gdb does not.
            sizes = {(name, module): int(size, 16) for module, size, name in re.findall(
                r"/(\w+)\.ko:\w+ (\w+) [tT] (\S+)$", harness.shell("nm", "-SA", *folder.iterdir()), re.M)}
            rows = [row for row in rows if int(row[2], 16) < sizes.get((row[1], row[3]), 0)]
            self.assertGreater(len(rows), 10)
            script = self.ksym("modules", "--root", capture.root, "--modules", folder, "--gdb", *modules).stdout
            said = self.ask_gdb(script, *(f"info symbol {int(row[0], 16):#x}" for row in rows)).splitlines()
            with self.subTest(capture.name):
                for (address, name, offset, module), line in zip(rows, said[-len(rows):]):
                    found = re.fullmatch(r"(\S+)(?: \+ (\d+))? in section \S+ of .*/(\w+)\.ko", line)
                    self.assertTrue(found, (address, name, offset, module, line))
                    self.assertEqual((int(found[2] or 0), found[3]), (int(offset, 16), module), (name, line))
                    self.assertIn(found[1], aliases[int(address, 16) - int(offset, 16)])

    def test_the_file_with_debug_information_is_given(self):
        capture = harness.capture("x86_64-6.12")
        roots = "--root", capture.root, "--root", capture.image_root
        self.assertIn("compressed", self.ksym("modules", *roots, "--gdb", "xfs", status=1).stderr)
        script = self.ksym("modules", *roots, "--root", capture.debug_root, "--gdb", "vmlinux", "xfs").stdout
        said = self.ask_gdb(script, f"info line *{capture.address('xfs_file_open', 'xfs'):#x}",
                            f"info symbol {capture.address('vfs_write'):#x}")
        self.assertRegex(said, r'Line \d+ of ".*xfs_file.c" starts at address \w+ <xfs_file_open>')
        self.assertIn("vfs_write in section .text", said)
