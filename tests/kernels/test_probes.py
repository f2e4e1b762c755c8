"""What `why` says can attach to a function, against booted kernels: their own lists, and real attempts."""
import json
import os
import random
import subprocess
from collections import defaultdict
from pathlib import Path

import harness

KINDS = "ftrace", "kprobe", "fentry"
MODULES = "kvm", "nf_conntrack", "overlay"
# s390x-6.1 lacks CONFIG_KALLSYMS_ALL. It and arm64-6.12 hold zeros until they have relocated themselves.
# arm64-7.3 has RELR, and holds zeros only for the functions that assembly code blacklists.
KERNELS = os.environ.get("KSYM_PROBE_KERNELS",
                         "x86_64-5.10 x86_64-6.12 x86_64-7.3 arm64-6.12 arm64-7.3 s390x-6.1").split()
SAMPLE = int(os.environ.get("KSYM_PROBE_SAMPLE", "2"))  # Attempts for each verdict with each reason.
ON_BLACKLIST = "blacklist", "noinstr"


def query(name, module):
    return f"{module or 'vmlinux'}:{name}"


def functions_among(symbols):
    """On x86-64, Linux 7.3 gives variables the type of a function too."""
    bounds = [symbol.address for symbol in symbols if symbol.name in ("_sdata", "_edata")]
    data = range(*bounds) if len(bounds) == 2 else ()
    return [symbol for symbol in symbols if symbol.type in "tTwW" and symbol.address not in data and
            not symbol.name.startswith(("$", ".", "__pfx_"))]


class Probes(harness.TestCase):
    def facts(self, roots, functions):
        """{(name, module): the fact about probes}"""
        found, functions = {}, sorted(functions, key=str)
        options = [word for root in roots for word in ("--root", root)]
        for start in range(0, len(functions), 20000):
            batch = functions[start:start + 20000]
            output = self.ksym("why", "--json", *options, *(query(*each) for each in batch), status=(0, 1), timeout=600)
            for function, line in zip(batch, output.stdout.splitlines()):
                for fact in json.loads(line)["evidence"]:
                    if fact["topic"] == "probe":
                        found[function] = fact
        return found

    def choose(self, image):
        """Some functions for each verdict and reason, from the package alone."""
        functions = set()
        for module in (None, *(name for name in MODULES if any(image.glob(f"lib/modules/*/**/{name}.ko*")))):
            symbols = harness.parse_kallsyms(self.ksym("symbols", "--root", image, "-m", module or "vmlinux").stdout)
            functions |= {(symbol.name, module) for symbol in functions_among(symbols)}
        groups = defaultdict(list)
        for (name, module), fact in self.facts([image], functions).items():
            for kind in KINDS:
                reason = fact[f"{kind}_reason"]
                detail = fact["text"].rpartition(": ")[2] if reason == "prototype" else None
                groups[kind, fact[kind], reason, detail, bool(module)].append(f"{kind} {name} {module or 'vmlinux'}\n")
        # An attempt with ftrace takes seconds, and its list is compared in full anyway.
        return "".join(line for (kind, *_), lines in groups.items()
                       for line in random.Random(1).sample(lines, 1 if kind == "ftrace" else min(SAMPLE, len(lines))))

    def compare_with_ftrace(self, boot, facts):
        listed = defaultdict(set)
        for line in (boot / "available_filter_functions").read_text().splitlines():
            name, _, module = line.partition(" ")
            listed[name].add(module.strip("[]") or None)
        wrong = [(name, module, fact["text"]) for (name, module), fact in facts.items()
                 if fact["ftrace"] is not (module in listed[name])]
        self.assertEqual(wrong[:20], [], f"{len(wrong)} differ from available_filter_functions")

    def compare_with_blacklist(self, boot, symbols, facts):
        starts = {int(line.partition("-")[0], 16) for line in (boot / "blacklist").read_text().splitlines()}
        self.assertGreater(len(starts), 20)
        listed = defaultdict(set)
        for symbol in symbols:
            listed[symbol.name, symbol.module].add(symbol.address in starts)
        wrong = []
        for function, fact in facts.items():
            if listed[function] == {True}:
                is_right = fact["kprobe"] is False and fact["kprobe_reason"] in (
                    *ON_BLACKLIST, "not-unique", "freed-init", "not-code")
            else:
                is_right = True in listed[function] or fact["kprobe_reason"] not in ON_BLACKLIST
            if not is_right:
                wrong.append((function, fact["text"]))
        self.assertEqual(wrong[:20], [], f"{len(wrong)} differ from the blacklist")

    def compare_with_attempts(self, boot, facts):
        wrong, seen = [], set()
        for line in (boot / "answers").read_text().splitlines():
            kind, name, module, answer = line.split()[:4]
            if module != "vmlinux" and not (boot / "root/sys/module" / module).exists():
                continue  # kvm does not load on every processor that QEMU emulates.
            fact = facts.get((name, None if module == "vmlinux" else module))
            verdict = fact[kind] if fact else False  # A module's init code has left kallsyms.
            seen.add((kind, verdict))
            if verdict not in (None, answer == "yes"):
                wrong.append((line, fact and fact["text"]))
        self.assertEqual(wrong[:20], [], f"{len(wrong)} differ from what happened")
        return seen

    def check(self, kernel):
        fetched = subprocess.run([harness.LAB / "fetch", kernel], stdout=subprocess.PIPE, text=True)
        if fetched.returncode == 3:
            self.skipTest(f"Debian no longer serves {kernel}")
        fetched.check_returncode()
        image, boot = Path(fetched.stdout.strip(), "image"), self.tmp / kernel
        harness.shell(harness.LAB / "try-probes", kernel, boot, *MODULES, input=self.choose(image))
        self.compare(boot, image)

    def compare(self, boot, image):
        symbols = functions_among(harness.parse_kallsyms((boot / "root/proc/kallsyms").read_text()))
        symbols = [each for each in symbols if not each.module or (boot / "root/sys/module" / each.module).exists()]
        functions = {(symbol.name, symbol.module) for symbol in symbols}
        facts = self.facts([boot / "root", image], functions)
        self.assertIn("nf_conntrack", {module for _, module in facts})
        with self.subTest("every function has the fact"):
            self.assertEqual(sorted(functions - set(facts), key=str)[:20], [])
        with self.subTest("ftrace"):
            self.compare_with_ftrace(boot, facts)
        with self.subTest("blacklist"):
            self.compare_with_blacklist(boot, symbols, facts)
        with self.subTest("attempts"):
            seen = self.compare_with_attempts(boot, facts)
            self.assertLessEqual({(kind, False) for kind in KINDS} | {("ftrace", True), ("kprobe", True)}, seen)
        for kind in KINDS:
            self.assertLess(sum(fact[kind] is None for fact in facts.values()), len(facts) / 100, kind)

    def test_a_function_that_was_inlined_too(self):
        """objdump shows that ip_send_skb calls __ip_local_out itself."""
        why = self.json("why", "--root", harness.capture("x86_64-7.3").debug_root, "ip_local_out")
        self.assertIn("ip_send_skb", [fact["symbol"] for fact in why["evidence"] if fact["topic"] == "inlined"])

    def test_booted_kernels(self):
        for kernel in KERNELS:
            with self.subTest(kernel):
                self.check(kernel)
