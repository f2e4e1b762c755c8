"""What the tests of `ksym why` and `ksym doctor` share."""
import functools
import subprocess
import tempfile

import harness


class Explanation(dict):
    def facts(self, topic, status=None):
        return [fact for fact in self["evidence"] if fact["topic"] == topic and status in (None, fact["status"])]

    def fact(self, topic, status=None):
        (fact,) = self.facts(topic, status)
        return fact

    def symbols(self, topic):
        return [fact["symbol"] for fact in self.facts(topic)]

    @property
    def commands(self):
        return [fix["command"] for fix in self["fixes"] if fix["command"]]

    @property
    def advice(self):
        return " ".join(fix["text"] for fix in self["fixes"])


class TestCase(harness.TestCase):
    def explain(self, command, *arguments, cause, status):
        found = Explanation(self.json(command, *arguments, status=status))
        self.assertEqual(found["cause"], cause, found)
        self.assertEqual(found["status"] == "fault", status == 1)
        return found

    def why(self, query, *options, cause, status=1):
        """Asks about one query, and asserts the cause and the exit status."""
        return self.explain("why", hex(query) if isinstance(query, int) else query, *options, cause=cause,
                            status=status)

    def changed(self, capture, changes=None):
        """The options for a capture with these changes. Its many files in /sys/module are shared, not copied."""
        if not changes:
            return roots(capture.root)
        kept = {name: capture.root / name for name in ("proc", "sys/kernel", "lib") if (capture.root / name).exists()}
        root = self.root(kept)
        harness.write_files(root, changes)
        return roots(root) if "sys/module" in changes else roots(root, sysfs_alone(capture))

    def doctor(self, *options, cause, status=0):
        return self.explain("doctor", *options, cause=cause, status=status)


@functools.cache
def sysfs_alone(capture):
    folder = tempfile.mkdtemp(dir=harness.shared_folder())
    subprocess.run(["cp", "-al", capture.root / "sys", folder], check=True)
    return folder


def roots(*folders):
    return [word for folder in folders for word in ("--root", folder)]


def lab_mod(capture):
    """The out-of-tree module's path within the capture's root."""
    return f"lib/modules/{capture.release}/updates/lab-mod.ko"


def loaded_build_id(capture, module):
    """From the note in sysfs, whose last 20 bytes it is."""
    return (capture.root / f"sys/module/{module}/notes/.note.gnu.build-id").read_bytes()[-20:]


def rebuilt_lab_mod(capture):
    """The same file with another build-id, twenty bytes of 0x42."""
    return (capture.root / lab_mod(capture)).read_bytes().replace(loaded_build_id(capture, "lab_mod"), b"\x42" * 20)


def hidden(capture, **sysctls):
    """The changes that make a capture's root look as an ordinary user sees it."""
    files = {f"proc/{name}": capture.dir / "unprivileged" / name for name in ("kallsyms", "modules")}
    return files | {"sys/module": None} | {f"proc/sys/kernel/{name}": f"{value}\n" for name, value in sysctls.items()}
