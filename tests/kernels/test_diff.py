"""`ksym diff` on Debian's kernels, against Module.symvers, modprobe, bloat-o-meter, pfunct and pahole."""
import json
import re
from collections import namedtuple
from pathlib import Path

import harness
from harness import capture, shell

Export = namedtuple("Export", "module crc gpl_only namespace")


def symvers(name):
    (path,) = capture(name).headers_root.glob("usr/src/*/Module.symvers")
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {symbol: Export(None if owner == "vmlinux" else Path(owner).name.replace("-", "_"), int(crc, 16),
                           kind.endswith("_GPL"), namespace or None) for crc, symbol, owner, kind, namespace in rows}


def module_file(root, name):
    return next(root.rglob(f"{name}.ko*"))


def imports(module):
    """{name: CRC}"""
    lines = shell("/sbin/modprobe", "--dump-modversions", module).splitlines()
    return {symbol: int(crc, 16) for crc, symbol in map(str.split, lines)}


class Exports(harness.TestCase):
    def compare(self, old_name, new_name):
        """The roots hold no headers. Returns the renames."""
        old, new = symvers(old_name), symvers(new_name)
        wanted = {("removed", name) for name in old.keys() - new.keys()}
        wanted |= {("added", name) for name in new.keys() - old.keys()}
        for name in old.keys() & new.keys():
            fields = zip(("moved", "crc", "licence", "namespace"), old[name], new[name])
            wanted |= {(change, name) for change, a, b in fields if a != b and (change != "crc" or a and b)}
        for _ in "empty cache", "full cache":
            rows = self.json_lines("diff", capture(old_name).image_root, capture(new_name).image_root)
            renames = {row["symbol"]: row["new_symbol"] for row in rows if row["change"] == "renamed"}
            found = [(row["change"], row["symbol"]) for row in rows if row["change"] not in ("renamed", "prototype")]
            found += [("removed", name) for name in renames] + [("added", name) for name in renames.values()]
            self.assertEqual(sorted(wanted ^ set(found))[:10], [])
            self.assertEqual(len(found), len(wanted))
        for row in rows:
            name = row["symbol"]
            for side, listed in (row["old"], old.get(name)), (row["new"], new.get(renames.get(name, name))):
                self.assertEqual(side and (side["module"], int(side.get("crc", "0"), 16), side["gpl_only"],
                                           side["namespace"]), listed)
        return renames

    def test_from_6_1_to_6_12(self):
        renames = self.compare("x86_64-6.1", "x86_64-6.12")
        self.assertEqual((renames["vmalloc"], renames["__class_create"]), ("vmalloc_noprof", "class_create"))
        self.assertNotIn("__kthread_should_park", renames)  # 6.1 has kthread_should_park too.

    def test_from_5_10_to_7_3_which_has_no_crcs(self):
        renames = self.compare("x86_64-5.10", "x86_64-7.3")
        self.assertEqual(renames["printk"], "_printk")
        self.assertNotIn("kfree_skb", renames)  # __kfree_skb is as old, and ignores the reference count.

    def test_each_architecture_against_the_crcs_in_its_modules(self):
        empty = self.file("Module.symvers", "0x1\tnothing\tvmlinux\tEXPORT_SYMBOL\n")
        for lab in harness.served_captures():
            if "x86_64" in lab.name or lab.name.endswith("7.3"):
                continue
            with self.subTest(lab.name):
                rows = self.json_lines("diff", empty, lab.image_root)
                crcs = {row["symbol"]: int(row["new"]["crc"], 16) for row in rows if row["new"]}
                for name in "xfs", "tun", "nfsd":
                    wanted = imports(module_file(lab.image_root, name))
                    self.assertEqual({symbol: crcs.get(symbol) for symbol in wanted}, wanted)


class For(harness.TestCase):
    def test_it_narrows_and_agrees_with_why(self):
        old, new = capture("x86_64-6.1").image_root, capture("x86_64-6.12").image_root
        everything = {(row["change"], row["symbol"]) for row in self.json_lines("diff", old, new)}
        for root, status in (old, 1), (new, 0):
            ko = module_file(root, "vhost_net")
            used = imports(ko)
            self.ksym("why", "--root", new, ko, status=status)
            rows = self.json_lines("diff", old, new, "--for", ko, status=status)
            self.assertEqual({(row["change"], row["symbol"]) for row in rows if row["change"] != "added"},
                             {(change, name) for change, name in everything if name in used and change != "added"})


class Types(harness.TestCase):
    def setUp(self):
        self.labs = capture("x86_64-6.1"), capture("x86_64-6.12")
        self.command = "diff", *(lab.image_root for lab in self.labs)

    def prototypes(self, lab):
        """{name: its words and signs}, for each function that is the only one of its name."""
        found = {}
        for line in shell("pfunct", "-F", "btf", "--prototypes", lab.vmlinux).splitlines():
            match = re.fullmatch(r"[^()]*?(\w+)\(.*\);", line)
            if match:
                found.setdefault(match[1], []).append(line)
        return {name: lines[0] for name, lines in found.items() if len(lines) == 1}

    def test_prototypes_of_the_core_equal_pfunct(self):
        def shape(line):
            """Without the parameters' names, or a const that applies to a parameter itself."""
            line = re.sub(r"(?<=[ *])(?<!\()\w+(?=, |\);)", "", line)
            line = re.sub(r"(?<=[(,]) ?const ([\w ]+)(?=[,)])", r"\1", line)
            return re.sub(r"const(?=[,)])", "", line.replace(" ", ""))

        old, new = map(self.prototypes, self.labs)
        exports = [{name for name, export in symvers(lab.name).items() if not export.module} for lab in self.labs]

        # pfunct spells pointers to functions in its own way, and prints "char *const p" as "const char *  p".
        names = {name for name in set.intersection(*exports, set(old), set(new))
                 if not re.search(r"\(\*|\*  ", old[name] + new[name])}
        wanted = {name for name in names if shape(old[name]) != shape(new[name])}
        found = {row["symbol"] for row in self.json_lines(*self.command) if row["change"] == "prototype"}
        self.assertGreater(len(wanted), 300)
        self.assertEqual([(old[name], new[name]) for name in sorted(wanted ^ found & names)][:8], [])

    def layout(self, lab, name):
        """The size of a struct, and the offsets of those members that are on no deeper level and are whole bytes."""
        text = shell("pahole", "-F", "btf", "-C", name, lab.vmlinux)
        members = re.findall(r"(?m)^\t[^\t}/][^(;]*?\b(\w+)(?:\[\d*\])*; +/\* +(\d+) +\d+ \*/", text)
        return int(re.findall(r"size: (\d+)", text)[-1]), {member: int(offset) for member, offset in members}

    def test_layouts_equal_pahole(self):
        ko = module_file(self.labs[0].image_root, "vhost_net")
        rows = self.json_lines(*self.command, "--for", ko, status=1)
        layouts = {layout["name"]: layout for row in rows for layout in row["layouts"]}
        for name in "file", "module", "iov_iter", "page":
            (old_size, old), (new_size, new) = (self.layout(lab, name) for lab in self.labs)
            layout = layouts[f"struct {name}"]
            self.assertEqual((layout["old_size"], layout["new_size"]), (old_size, new_size))
            found = {member["name"]: [member[side] and member[side]["offset"] for side in ("old", "new")]
                     for member in layout["members"]}
            for member in old.keys() & new.keys():
                self.assertEqual(found.get(member, [old[member]] * 2), [old[member], new[member]], member)
        self.assertIn("struct vhost_virtqueue", layouts)  # Of the module vhost.

    def test_without_crcs_a_struct_shows_as_a_prototype(self):
        old, new = capture("x86_64-6.12").image_root, capture("x86_64-7.3").image_root
        rows = self.json_lines("diff", old, new, "--for", module_file(old, "tun"), status=1)
        (row,) = (row for row in rows if row["symbol"] == "register_netdevice")
        self.assertEqual((row["change"], row["old"]["prototype"], [layout["name"] for layout in row["layouts"]]),
                         ("prototype", row["new"]["prototype"], ["struct net_device"]))


class Sizes(harness.TestCase):
    def test_they_equal_bloat_o_meter(self):
        old, new = capture("x86_64-6.1"), capture("x86_64-6.12")
        (archive,) = new.source_root.glob("usr/src/linux-source-*.tar.xz")
        script = self.file("bloat-o-meter", shell("tar", "-xOf", archive, "--occurrence",
                                                  archive.name.replace(".tar.xz", "/scripts/bloat-o-meter")))
        for files in (old.vmlinux, new.vmlinux), [module_file(lab.debug_root, "xfs") for lab in (old, new)]:
            _, _, *lines, total = shell("python3", script, *files).splitlines()
            wanted = {name: (int(before.replace("-", "0")), int(after.replace("-", "0")), int(delta))
                      for name, before, after, delta in map(str.split, lines)}
            rows = map(json.loads, self.ksym("diff", "--sizes", "--json", *files).stdout.splitlines())
            found = {row["symbol"]: (row["old_size"], row["new_size"], row["delta"]) for row in rows}
            self.assertEqual(sorted(wanted.items() ^ found.items())[:10], [])
            self.assertIn("Total: {} -> {} bytes".format(*re.findall(r"=(\d+)", total)),
                          self.ksym("diff", "--sizes", *files).stdout[-200:])
