"""What every command shares: help, suggestions and exit statuses."""
import re

import harness


class Usage(harness.TestCase):
    def test_the_version_is_the_makefiles(self):
        version = re.search(r"^VERSION := (.*)", (harness.TOP / "Makefile").read_text(), re.M)[1]
        self.assertEqual(self.ksym("--version").stdout, f"ksym {version}\n")

    def test_no_command_is_bad_usage(self):
        self.refuses(saying="Usage: ksym COMMAND")
