"""Bash completion, driven as bash drives it."""
import re

import harness
import machine

DRIVER = """
. /usr/share/bash-completion/bash_completion
. packaging/completion.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$LINE COMP_POINT=${#LINE}
_ksym "$1" 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""


class Completion(machine.TestCase):
    def setUp(self):
        super().setUp()
        self.m.load("demo")
        self.m.load("other")

    def complete(self, *words):
        line = " ".join(map(str, (harness.KSYM, *words)))
        split = re.findall(r"[^ =:]+|[=:]", line) + [""] * line.endswith(" ")
        return sorted(set(harness.shell("bash", "-c", DRIVER, "bash", *split, env=self.environment(LINE=line)).split()))

    def test_commands(self):
        self.assertEqual(self.complete("lo"), ["lookup"])
        self.assertEqual(self.complete(""), sorted([*harness.commands(), "--help", "--version"]))

    def test_every_option_of_every_command(self):
        for command in harness.commands():
            options = re.findall(r"^  (?:-., |    )(--[\w-]+)", self.ksym(command, "--help").stdout, re.M)
            self.assertIn("--kaslr-offset", options)
            self.assertEqual(self.complete(command, "--"), sorted(options))

    def test_fixed_choices(self):
        self.assertEqual(self.complete("symbols", "--kind", ""), ["functions", "variables"])
        self.assertEqual(self.complete("snapshot", "--files=l"), ["loaded"])

    def test_lists_of_keys_and_events(self):
        self.assertEqual(self.complete("report", "--sort", "s"), ["srcline", "symbol"])
        self.assertEqual(self.complete("report", "-s", "comm,m"), ["comm,module"])
        self.assertEqual(self.complete("top", "-e", "cpu-c"), ["cpu-clock", "cpu-cycles"])
        self.assertEqual(self.complete("report", "--event=cycles,LLC-load-"), ["cycles,LLC-load-misses"])

    def test_lists_after_a_quote_or_a_bundle_of_letters(self):
        for words, wanted in [(("-e", "'cpu-cl"), "cpu-clock"), (("-s", '"comm,m'), "comm,module"),
                              (("-ae", "cpu-cl"), "cpu-clock"), (("-ecpu-cl",), "-ecpu-clock"),
                              (("-agscomm,m",), "-agscomm,module")]:
            self.assertEqual(self.complete("report", *words), [wanted])

    def test_files_and_folders(self):
        file, folder = self.file("a/file", ""), self.file("a/folder/file", "").parent
        self.assertEqual(self.complete("lookup", "-k", self.tmp / "a/f"), [str(file), str(folder)])
        self.assertEqual(self.complete("lookup", f"--modules={self.tmp}/a/f"), [str(folder)])
        self.assertEqual(self.complete("lookup", "--kaslr-offset", self.tmp / "a/f"), [])

    def test_symbols_of_the_chosen_kernel(self):
        option, root = self.source()
        self.assertEqual(self.complete("lookup", option, root, "s"), ["second", "start_kernel"])
        self.assertEqual(self.complete("lookup", f"{option}={root}", "demo_o"), ["demo_open"])
        self.assertEqual(self.complete("lookup", option, root, "other:"), ["other_count", "other_open", "other_read"])

    def test_names_need_no_root(self):
        hidden = self.file("kallsyms", re.sub(r"(?m)^\w+", "0" * 16, self.m.kallsyms()))
        self.assertEqual(self.complete("lookup", "--kallsyms", hidden, "sec"), ["second"])

    def test_modules_of_the_chosen_kernel(self):
        self.assertEqual(self.complete("modules", *self.source(), "oth"), ["other"])
        self.assertEqual(self.complete("symbols", *self.source(), "--module", "dem"), ["demo"])

    def test_a_hostile_name_is_quoted_and_never_run(self):
        self.m.vmlinux.symbol(f"evil$(>{self.tmp}/ran)", ".text", 0x140)
        self.assertEqual(self.complete("lookup", *self.source(), "evi"), [rf"evil\$\(\>{self.tmp}/ran\)"])
        self.assertFalse((self.tmp / "ran").exists())
