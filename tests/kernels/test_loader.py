"""`why` against the module loader itself, in QEMU. What is expected comes from the kernel's errno and log alone."""
import errno
import json
import re
import tempfile
from pathlib import Path

import explanations
import harness
import loading
import spoiling

ACCEPTED = {"fits", "needs-modules", "warnings"}
UNREADABLE = "unreadable"  # Stands for exit status 2, with a message that names the file.

# The first line of a log that matches one of these shows the cause. Some messages have more than one.
MESSAGES = {
    r"Module \S+ is blacklisted": {"blacklisted"},
    r"Loading of unsigned module|unsigned module loading is restricted": {"unsigned", "signature"},
    r"Loading of module with .* is rejected|PKCS#7 signature|Invalid module sig": {"signature"},
    r"decompression failed with status 6": {"compression"},
    r"decompression failed": {"compression", UNREADABLE},
    r"Invalid architecture": {"architecture"},
    r"section size must match": {"struct-module"},
    r"has invalid ELF structures": {"elf", "architecture", UNREADABLE},
    r"Invalid ELF|ELF Spec violation|string table|invalid section index": {"elf", UNREADABLE},
    r"has no symbols": {"stripped"},
    r"no flags for exported": {"export-table"},
    r"this_module|No module found|Only one \.modinfo|extended version": {"elf", UNREADABLE},
    r"PLT section": {"elf"},
    r"bytes percpu data": {"per-cpu-size"},
    r"module is already loaded": {"name-taken"},
    r"WRITE\|EXEC": {"writable-code"},
    r"livepatch support is disabled": {"livepatch"},
    r"version magic": {"vermagic"},
    r"disagrees about version": {"version"},
    r"no symbol version": {"no-version"},
    r"from namespace|tries to import module namespace": {"namespace"},
    r"from proprietary module": {"proprietary"},
    r"-fno-common": {"common-symbol"},
    r"nvalid relocation target": {"relocation", "struct-module"},
    r"relocation": {"relocation"},
    r"exports duplicate symbol": {"duplicate"},
    r"failed to validate module .* BTF": {"btf"},
}
# Where the kernel logs nothing.
ERRORS = {errno.EBADMSG: {"signature"}, errno.EKEYREJECTED: {"signature"}, errno.EPERM: {"modules-disabled"},
          errno.EEXIST: {"already-loaded"}}


class Loader:
    """The tests for one `kernel`."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="ksym-loader-")
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.trials = loading.Experiment(harness.capture(cls.kernel), cls.folder).trials

    @property
    def cache(self):
        return self.folder / "cache"

    def why_unknown(self, symbol):
        """The message is the same for three causes. Stock modules that the kernel took tell them apart."""
        stock = loading.Stock(harness.capture(self.kernel))
        if symbol in spoiling.Module(stock.path(spoiling.PLAIN)).imports:
            return "gpl-only"
        if f"__ksymtab_{symbol}" in spoiling.Module(stock.path(spoiling.EXPORTER)).symbols:
            return "needs-modules"
        return "unknown-symbol"

    def causes(self, trial):
        """Those that the kernel's answer allows."""
        if not trial.errno:
            return ACCEPTED
        for line in trial.log.splitlines():
            for pattern, causes in MESSAGES.items():
                if re.search(pattern, line):
                    return causes
            if unknown := re.search(r"Unknown symbol (\S+) \(err -2\)", line):
                return {self.why_unknown(unknown[1])}
        return ERRORS[trial.errno]

    def roots(self, trial):
        return explanations.roots(*filter(None, (trial.boot, harness.capture(self.kernel).image_root)))

    def judge(self, trial):
        done = self.ksym("why", "--json", *self.roots(trial), trial.path, status=None)
        if done.returncode == 2:
            self.assertIn(str(trial.path), done.stderr)
            return UNREADABLE, done.stderr.strip()
        found = json.loads(done.stdout)
        self.assertEqual(done.returncode, int(found["cause"] not in ACCEPTED), found)
        return found["cause"], found["verdict"]

    def assert_agreement(self, trials):
        wrong = []
        for trial in trials:
            cause, verdict = self.judge(trial)
            if cause not in self.causes(trial):
                wrong.append(f"{trial.name}: errno {trial.errno}, so {' or '.join(sorted(self.causes(trial)))}\n"
                             f"{trial.log[:400]}    but ksym says {cause}: {verdict}")
        if wrong:
            self.fail("\n" + "\n".join(wrong))

    def test_spoiled_modules(self):
        trials = [trial for trial in self.trials if trial.path.parent == self.folder and not trial.boot]
        self.assertGreaterEqual(sum(trial.errno != 0 for trial in trials), 35)
        self.assertGreaterEqual(sum(trial.errno == 0 for trial in trials), 20)
        self.assert_agreement(trials)

    def test_sound_modules(self):
        trials = [trial for trial in self.trials if trial.path.parent != self.folder and not trial.boot]
        self.assertGreaterEqual(len(trials), 100)
        self.assertEqual([trial for trial in trials if trial.errno], [])
        for trial in trials:
            self.assertIn(self.judge(trial)[0], ("fits", "needs-modules"), trial.name)

    def test_what_depends_on_the_boot(self):
        self.assert_agreement(trial for trial in self.trials if trial.boot)

    def explain_log(self, text, *options):
        return self.json_lines("why", *options, "-", stdin=text, status=(0, 1))

    def test_each_log_without_the_module(self):
        """The message alone gives one explanation, and a cause that it allows."""
        nothing = "--root", self.root({"proc/kallsyms": "ffffffff81000000 T _text\n"})
        for trial in (trial for trial in self.trials if trial.log):
            with self.subTest(trial.name):
                faults = [found["cause"] for found in self.explain_log(trial.log, *nothing)
                          if found["status"] == "fault"]
                self.assertEqual(len(faults), bool(trial.errno), trial.log)
                if faults and "(err -2)" not in trial.log.splitlines()[-1]:
                    self.assertIn(faults[0], self.causes(trial), trial.log)

    def test_each_log_with_the_module_installed(self):
        """The file is then judged, and shows the cause even where the message has several."""
        capture = harness.capture(self.kernel)
        for trial in self.trials:
            name = re.search(r"(tcp_[a-z]+|crc_itu_t|xcbc|udf|renamed)[]:' ]", trial.log)
            if not trial.errno or not name or trial.name == "dependency-proprietary":
                continue
            with self.subTest(trial.name):
                folder = self.root({f"{name[1]}.ko": trial.path}) if trial.path.parent == self.folder else self.root()
                (found,) = self.explain_log(trial.log, "--modules", folder, *self.roots(trial))
                self.assertIn(found["cause"], self.causes(trial), found)
                self.assertIn(capture.release, json.dumps(found))


class Linux5_10(Loader, harness.TestCase):
    kernel = "x86_64-5.10"


class Linux6_12(Loader, harness.TestCase):
    kernel = "x86_64-6.12"


class Linux7_3(Loader, harness.TestCase):
    kernel = "x86_64-7.3"


class Arm64(Loader, harness.TestCase):
    kernel = "arm64-6.12"
