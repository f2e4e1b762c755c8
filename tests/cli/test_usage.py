"""What every command shares: help, suggestions and exit statuses."""
import re

import harness


class Usage(harness.TestCase):
    def test_the_version_is_the_makefiles(self):
        version = re.search(r"^VERSION := (.*)", (harness.TOP / "Makefile").read_text(), re.M)[1]
        self.assertEqual(self.ksym("--version").stdout, f"ksym {version}\n")

    def test_no_command_is_bad_usage(self):
        self.refuses(saying="Usage: ksym COMMAND")

    def test_each_commands_help_has_examples_whose_options_exist(self):
        self.assertLessEqual({"lookup", "modules", "symbols"}, set(harness.commands()))
        for command in harness.commands():
            with self.subTest(command):
                text = self.ksym(command, "--help").stdout
                self.assertEqual(self.ksym("help", command).stdout, text)
                reference, _, examples = text.partition("\nExamples:\n")
                uses = re.findall(rf"ksym {command}\b((?:(?! -- )[^|\n#])*)", examples)
                self.assertTrue(uses)
                for option in re.findall(r" (--[\w-]+|-[a-zA-Z]\b)", " ".join(uses)):
                    self.assertRegex(reference, rf" {option}\b")

    def test_help_fits_a_terminal(self):
        for command in harness.commands():
            self.assertEqual([line for line in self.ksym(command, "--help").stdout.splitlines() if len(line) > 80], [])

    def test_a_mistyped_command_or_option_gets_a_suggestion(self):
        self.refuses("lokup", saying="did you mean 'lookup'")
        self.refuses("lookup", "--vmlinuz", "x", saying="did you mean --vmlinux")
        self.refuses("--root", "/", "lookup", saying="options follow the command")

    def test_a_bad_choice_lists_the_good_ones(self):
        self.refuses("symbols", "--kind", "", saying="--kind takes functions or variables, not ''")
        self.refuses("snapshot", "-o", "-", "--files", "some", saying="--files takes none, loaded or all, not 'some'")

    def test_values_that_are_missing_or_unwanted(self):
        self.refuses("lookup", "--root", saying="--root needs a value")
        self.refuses("lookup", "--json=1", saying="takes no value")
