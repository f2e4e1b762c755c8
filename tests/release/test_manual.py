"""The manual pages, as mandoc and man show them."""
import os
import re
import shutil
import subprocess

import harness
from harness import TOP, shell

FOR_CONTRIBUTORS = {"architecture.md", "development.md", "performance.md"}


def shown(page):
    return re.sub(".\b", "", shell("mandoc", "-Tutf8", "-Owidth=1000", page, env=dict(os.environ, LC_ALL="C.UTF-8")))


def squeezed(text):
    """Without what Markdown and roff may spell differently."""
    return re.sub(r"[\s`*\\]", "", text)


def passages(guide):
    """Each piece of a guide's text that no link, list or table interrupts. Headings may be renamed."""
    text = re.sub(r"^(#+ |```|!\[).*|^\|.*\n\|[-|]+\|$", "", guide.read_text(), flags=re.M)
    return filter(None, map(squeezed, re.split(r"\n$|\]\([^)]*\)|[][|]|^(?:-|\d\.) ", text, flags=re.M)))


class Manual(harness.TestCase):
    def make(self, source=TOP):
        """The pages by name, and the complaints."""
        done = subprocess.run(["packaging/make-manual", harness.KSYM, self.tmp / "man"], cwd=source, check=True,
                              capture_output=True, text=True)
        return {page.name: page for page in (self.tmp / "man").iterdir()}, done.stderr

    def make_with(self, guide):
        for name in "packaging", "docs":
            shutil.copytree(TOP / name, self.tmp / name)
        shutil.copy(TOP / "CHANGELOG.md", self.tmp)
        self.file("docs/new.md", guide)
        with open(self.tmp / "packaging/manual/contents", "a") as contents:
            contents.write("ksym-new.7 new.md\n")
        pages, complaints = self.make(self.tmp)
        return " ".join(shown(pages["ksym-new.7"]).split()), complaints

    def test_every_link_and_every_line_of_the_contents_leads_somewhere(self):
        self.assertEqual(self.make()[1], "")

    def test_mandoc_and_groff_find_no_fault(self):
        for name, page in self.make()[0].items():
            with self.subTest(name):
                self.assertEqual(shell("mandoc", "-Tlint", page), "")
                done = subprocess.run(["man", "--warnings", "-l", page], check=True, capture_output=True, text=True,
                                      env=dict(os.environ, LC_ALL="C.UTF-8", MANWIDTH="80"))
                self.assertEqual(done.stderr, "")

    def test_a_commands_page_has_its_help_and_a_guide(self):
        def words(text):
            return set(text.split()) - {"Usage:", "Options:", "Options", "Examples:", "of", "every", "command:"}

        pages = self.make()[0]
        for command in harness.commands():
            with self.subTest(command):
                text = shown(pages[f"ksym-{command}.1"])
                self.assertEqual(words(self.ksym(command, "--help").stdout) - words(text), set())
                self.assertRegex(text, r"(?s)\nEXAMPLES\n.*\n[A-Z].*\nEXIT STATUS\n")
                self.assertIn(f"ksym-{command}(1)", shown(pages["ksym.1"]).partition("\nSEE ALSO\n")[2])

    def test_the_pages_hold_every_guide_whole(self):
        manual = squeezed("".join(map(shown, self.make()[0].values())))
        for guide in TOP.glob("docs/*.md"):
            if guide.name not in FOR_CONTRIBUTORS:
                with self.subTest(guide.name):
                    self.assertEqual([passage for passage in passages(guide) if passage not in manual][:3], [],
                                     "does packaging/manual/contents name this guide?")

    def test_one_line_of_the_contents_makes_a_page(self):
        text, complaints = self.make_with(
            "# Do a new thing\n\n.bp is [only\ntext](#more), as in [a guide](types.md).\n\n## More\n\n"
            "| Key | Meaning | Fix |\n|---|---|---|\n| `a \\| b` | Either | [Modules](types.md#modules) |\n\n"
            "```sh\n# no heading\n'\\n' [x](y)\n```\n")
        self.assertEqual(complaints, "")
        self.assertIn("NAME ksym-new - do a new thing "
                      "DESCRIPTION .bp is only text (under “More”), as in a guide (in ksym-type(1)). "
                      "MORE a | b Either Fix: “Modules” in ksym-type(1) # no heading '\\n' [x](y) "
                      "SEE ALSO ksym(1), ksym-type(1)", text)

    def test_a_broken_link_is_named(self):
        self.assertIn("docs/new.md links to types.md#gone,", self.make_with("# New\n\n[a](types.md#gone)\n")[1])
