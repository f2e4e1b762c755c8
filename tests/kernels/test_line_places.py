"""lookup FILE:LINE on Debian's kernels, against lookup -l, perf, llvm and the kernel's own kprobes."""
import collections
import random
import re

import guest
import harness
from toy import frames_in


class TestCase(harness.TestCase):
    def lookup(self, source, queries, *options):
        return self.json_lines("lookup", *source, *options, stdin="\n".join(queries), status=(0, 1), timeout=1200)

    def random_lines(self, capture, source, count, module=None, headers=0):
        """{"FILE:LINE": a function that has code from it}, from any level of random addresses' positions."""
        dice = random.Random(1)
        starts = [symbol.address for symbol in capture.symbols if symbol.type in "tT" and symbol.module == module
                  and not symbol.name.startswith(("__pfx_", "."))]
        queries = [hex(dice.choice(starts) + 4 * dice.randrange(32)) for _ in range(3 * count)]
        found = {}
        for answer in self.lookup(source, queries, "-l"):
            frames = frames_in(answer)
            if frames and (frame := dice.choice(frames))[2] and frames[-1][0] == answer["symbol"].partition(".")[0]:
                found[f"{frame[1]}:{frame[2]}"] = answer["symbol"]
        chosen = [line for line in found if ".h:" in line][:headers] + [line for line in found if ".h:" not in line]
        self.assertGreaterEqual(len(chosen), count)
        return {line: found[line] for line in chosen[:count]}


class RoundTrip(TestCase):
    def check(self, name, count, module=None):
        capture = harness.capture(name)
        source = "--root", capture.root, "--root", capture.debug_root
        lines = self.random_lines(capture, source, count, module, headers=count // 20)
        answers = self.lookup(source, [f"{module or 'vmlinux'}:{line}" for line in lines])
        holders = collections.defaultdict(set)
        for answer, back in zip(answers, self.lookup(source, [str(each["address"]) for each in answers], "-l")):
            line = answer["query"].partition(":")[2]
            if not answer.get("init") or not module:  # A module's init code has no address any more.
                self.assertIn(line, [f"{file}:{number}" for _, file, number in frames_in(back)], answer)
            holders[line].add(answer["symbol"])

        # In assembly, a line may start with the padding before its function.
        self.assertEqual({line: symbol for line, symbol in lines.items()
                          if symbol not in holders[line] and (".S:" not in line or not holders[line])}, {})

    def test_x86_64(self):
        self.check("x86_64-6.12", 1000)
        self.check("x86_64-6.12", 200, "xfs")

    def test_arm64(self):
        self.check("arm64-6.12", 1000)
        self.check("arm64-6.12", 100, "xfs")

    def test_s390x(self):
        self.check("s390x-6.1", 1000)

    def test_the_oldest_and_the_newest(self):
        for name in "x86_64-5.10", "x86_64-7.3":
            self.check(name, 100, "xfs")


class Peers(TestCase):
    def test_llvms_line_table(self):
        """A line that only one row has, as the start of a statement, starts there."""
        for name in "x86_64-5.10", "x86_64-6.12", "arm64-6.12", "s390x-6.1":
            (module,) = harness.capture(name).debug_root.rglob("nf_conntrack.ko")
            rows, counts = {}, collections.Counter()
            for table in harness.shell("llvm-dwarfdump-22", "--debug-line", module).split("debug_line[")[1:2]:
                files = dict(re.findall(r'file_names\[ *(\d+)\]:\n +name: "(.*)"', table))
                text = max(table.split("end_sequence"), key=lambda part: part.count("\n0x"))
                for address, line, file, flags in re.findall(r"^(0x\w+) +(\d+) +\d+ +(\d+) (.*)", text, re.M):
                    rows[int(address, 16)] = files[file].rpartition("/")[2], int(line), "is_stmt" in flags
                    counts[rows[int(address, 16)][:2]] += 1
            single = {f"{file}:{line}": address for address, (file, line, is_statement) in rows.items()
                      if file == "nf_conntrack_core.c" and is_statement and counts[file, line] == 1}
            self.assertGreater(len(single), 20)
            ours = {(each["query"], each["address"]) for each in self.lookup(("-k", module), single)}
            missing = {line for line, address in single.items() if (line, f".text+{address:#x}") not in ours}
            self.assertEqual(missing, set(), name)

    def test_perf_probe(self):
        source = "-k", harness.capture("x86_64-6.12").vmlinux
        facts = self.json("why", *source, "new_sync_write", status=1)["evidence"]
        inlined = [fact for fact in facts if fact["topic"] == "inlined"]
        for query in "fs/read_write.c:687", "fs/open.c:1415", "new_sync_write":
            ours = self.lookup(source, [query]) if ":" in query else inlined
            self.assertEqual([f"{each['symbol']}+{each['offset']}" for each in ours],
                             harness.shell("perf", "probe", *source, "-D", query).split()[1::2])


class Kprobes(TestCase):
    def test_the_kernel_puts_each_where_ksym_says(self):
        capture = harness.capture("x86_64-7.3")
        source = "--root", capture.root, "--root", capture.debug_root
        counts = collections.Counter(symbol.name for symbol in capture.symbols)
        kinds = (lambda s: s.module == "loop",
                 lambda s: not s.module and s.name.endswith("_show") and counts[s.name] > 1,
                 lambda s: not s.module and s.name.endswith(".cold"))
        symbols = [symbol for kind in kinds for symbol in random.Random(1).sample(
            [s for s in capture.symbols if s.type in "tT" and not s.name.startswith("_") and kind(s)], 15)]
        lines = {"{}:{file}:{line}".format(answer["module"] or "vmlinux", **answer["frames"][-1])
                 for answer in self.lookup(source, [hex(symbol.address + 9) for symbol in symbols], "-l")
                 if answer["frames"]}
        places = [place for place in self.lookup(source, sorted(lines)) if not place.get("init")]
        places = random.Random(1).sample(places, min(len(places), 60))

        (loop,) = capture.image_root.glob("lib/modules/*/kernel/drivers/block/loop.ko.xz")
        with guest.Guest(capture, {"loop.ko.xz": loop}) as machine:
            machine.run("xz -d /loop.ko.xz && insmod /loop.ko && mount -t debugfs none /sys/kernel/debug")
            taken = [place for number, place in enumerate(places) if not machine.run(
                f"echo 'p:e{number} {place['kprobe']}' >>/sys/kernel/tracing/kprobe_events", None).returncode]
            found = machine.run("cut -d' ' -f1 /sys/kernel/debug/kprobes/list | ksym lookup").stdout.splitlines()

            # Some places take no kprobe in any form, such as those in notrace functions.
            refused = " ".join(place["kprobe"] for place in places if place not in taken)
            for line in machine.run(f"ksym lookup {refused}").stdout.splitlines():
                machine.run(f"! echo 'p:raw {line.split()[0]}' >>/sys/kernel/tracing/kprobe_events # {line}")
        self.assertGreater(len(taken), len(places) / 2)

        # At a function's entry, the kernel steps over ENDBR.
        self.assertCountEqual([line.split()[1].replace("+0x4/", "+0x0/") for line in found],
                              ["{symbol}+{offset:#x}/{size:#x}".format(**place).replace("+0x4/", "+0x0/")
                               for place in taken])
