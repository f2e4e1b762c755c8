"""Asks a lab kernel to load sound and spoiled modules, and keeps its answers."""
import re
import subprocess
from collections import namedtuple

import guest
import harness
import spoiling
from spoiling import EXPORTER, PLAIN, Module

# `boot` is a root with the /proc and /sys of that moment, or None where the answer does not depend on them.
Trial = namedtuple("Trial", "name path errno log boot")

SOUND = r"kernel/(fs/(nls/nls_cp|fat|udf|fuse)|net/(sched|ipv4/tcp_|bridge/br|netfilter/nft)|lib|drivers/md/dm-)"
SOUND_COUNT = 120
BLACKLISTED = "tcp_htcp"
BOOT_FILES = """/proc/cmdline /proc/modules /proc/version /proc/sys/kernel/osrelease /proc/sys/kernel/modules_disabled
                /sys/module/module/parameters/sig_enforce /sys/kernel/security/lockdown
                /sys/module/tcp_cubic/parameters/beta""".split()
UNPACKERS = {".gz": "gzip", ".zst": "zstd"}


def unpacked_as_by_kmod(path):
    """It leaves to the kernel only the format that the kernel knows, which is xz in the lab."""
    return subprocess.check_output([UNPACKERS[path.suffix], "-dc", path]) if path.suffix in UNPACKERS else path


class Stock:
    """The modules of a kernel's package, by their files' names."""

    def __init__(self, capture):
        self.folder = capture.image_root / "lib/modules" / capture.release
        rows = (line.replace(":", "").split() for line in (self.folder / "modules.dep").read_text().splitlines())
        self.needs = {row[0]: row[:0:-1] for row in rows}

    def _file(self, name):
        return next(file for file in self.needs if f"/{name}.ko" in file)

    def path(self, name):
        return self.folder / self._file(name)

    def dependencies(self, name):
        return [self.folder / file for file in self.needs[self._file(name)]]

    def sound(self):
        """A choice from several subsystems, each after those that it needs."""
        files = [file for file in self.needs if re.match(SOUND, file) and BLACKLISTED not in file]
        chosen = (files[i * len(files) // SOUND_COUNT] for i in range(SOUND_COUNT))
        return [self.folder / file for file in dict.fromkeys(each for file in chosen
                                                             for each in (*self.needs[file], file))]


class Experiment:
    """One boot. The files that it tries stay in `folder`, and its answers are in `trials`."""

    def __init__(self, capture, folder):
        self.stock, self.folder, self.trials = Stock(capture), folder, []
        self.version = tuple(map(int, capture.release.split(".")[:2]))
        spoiled, sound = list(self._spoil_all()), self.stock.sound()
        self._spoil("renamed", EXPORTER, lambda module: module.rename("renamed"))
        self._spoil("built-in", PLAIN, lambda module: module.rename("tcp_cubic"))
        others = *map(self.stock.path, (BLACKLISTED, PLAIN, "udf")), *self.stock.dependencies("udf")
        files = {self._inside(path): unpacked_as_by_kmod(path) for path in (*folder.glob("*.ko*"), *sound, *others)}
        files["load-modules.pl"] = harness.LAB / "guest/load-modules.pl"
        # The kernel waits only a minute for a cipher's self-test, and without RSA it loads no keys.
        options = f"module_blacklist=other,{BLACKLISTED} printk.devkmsg=on cryptomgr.notests"
        machine = guest.Arm64Guest if capture.name.startswith("arm64") else guest.Guest
        with machine(capture, files, options) as self.guest:
            keys = self.guest.run("dmesg | grep X.509").stdout
            assert "Loaded X.509 cert" in keys, f"the kernel trusts no key:\n{keys}"
            self.guest.run("mount -t securityfs security /sys/kernel/security")
            self._try(spoiled, "unload")
            loaded = self._try_beside_others()
            self._try([path for path in sound if path not in loaded], "keep")
            self._try_under_restrictions()

    def _spoil(self, name, stock, edit):
        module = Module(self.stock.path(stock))
        path = self.folder / (name if ".ko" in name else f"{name}.ko")
        path.write_bytes(edit(module) or bytes(module))
        return path

    def _spoil_all(self):
        other_kernel = Stock(harness.capture("x86_64-6.1"))
        edits = spoiling.EDITS | {
            "btf-of-other-module": (PLAIN, spoiling.taking_btf_of(self.stock.path(BLACKLISTED)), (0,)),
            "btf-of-other-kernel": (PLAIN, spoiling.taking_btf_of(other_kernel.path(PLAIN)), (0,))}
        for name, (stock, edit, since) in edits.items():
            try:
                if self.version >= since:
                    yield self._spoil(name, stock, edit)
            except spoiling.NotApplicable:
                continue

    def _inside(self, path):
        name = path.stem if path.suffix in UNPACKERS else path.name
        return f"/{'spoiled' if path.parent == self.folder else 'stock'}/{name}"

    def _load(self, paths, mode):
        output = self.guest.run(f"perl /load-modules.pl {mode} {' '.join(map(self._inside, paths))}").stdout
        answers = [answer.partition("\n") for answer in re.split("^errno ", output, flags=re.M)[1:]]
        assert len(answers) == len(paths), output
        return [(int(number), log) for number, _, log in answers]

    def _try(self, paths, mode):
        for i in range(0, len(paths), 40):  # The guest's terminal limits the length of a line.
            for path, answer in zip(paths[i:i + 40], self._load(paths[i:i + 40], mode)):
                self.trials.append(Trial(path.name.partition(".")[0], path, *answer, None))

    def _try_in_boot(self, name, path):
        boot = self.folder / f"{name}.boot"
        contents = self.guest.run(f"for file in {' '.join(BOOT_FILES)}; do cat $file; echo @@; done").stdout
        harness.write_files(boot, dict(zip(BOOT_FILES, contents.split("@@\n"))))
        for entry in self.guest.run("ls -1 /sys/firmware | cat").stdout.split():
            (boot / "sys/firmware" / entry).mkdir(parents=True)
        self.trials.append(Trial(name, path, *self._load([path], "unload")[0], boot))

    def _try_beside_others(self):
        """Returns the files that it leaves loaded."""
        stock, folder = self.stock, self.folder
        others = [path for path in stock.dependencies("udf") if path != stock.path(EXPORTER)]
        self._try_in_boot("blacklisted", stock.path(BLACKLISTED))
        self._try_in_boot("name-of-built-in-code", folder / "built-in.ko")
        self._try_in_boot("export-of-unloaded-module", folder / "renamed.ko")
        self._try(others, "keep")
        self._try_in_boot("dependency-not-loaded", stock.path("udf"))

        self._load([folder / "licence-proprietary-allowed.ko"], "keep")
        self._try_in_boot("dependency-proprietary", stock.path("udf"))
        self.guest.run("rmmod crc_itu_t")

        self._try([stock.path(EXPORTER)], "keep")
        self._try_in_boot("dependency-loaded", stock.path("udf"))
        self._try_in_boot("export-of-loaded-module", folder / "renamed.ko")
        self._try_in_boot("loaded-already", stock.path(EXPORTER))
        return {*others, stock.path(EXPORTER)}

    def _try_under_restrictions(self):
        """None of these can be undone, and each hides the one before."""
        self.guest.run(f"rmmod {PLAIN}", status=None)
        for name, command in (("lockdown", "echo integrity >/sys/kernel/security/lockdown"),
                              ("enforced", "echo 1 >/sys/module/module/parameters/sig_enforce")):
            self.guest.run(command)
            self._try_in_boot(f"{name}-signed", self.stock.path(PLAIN))
            for spoiled in "unsigned", "signature-of-other-kind", "signature-of-unknown-key":
                self._try_in_boot(f"{name}-{spoiled}", self.folder / f"{spoiled}.ko")
        self.guest.run("echo 1 >/proc/sys/kernel/modules_disabled")
        self._try_in_boot("modules-disabled", self.stock.path(PLAIN))
