"""`dmesg | ksym why -`. The kernel's lines are from boots of Debian's 5.10, 6.12 and 7.3, or from their formats."""
import functools
import gzip
import json

from cli import test_why_module as made
from explanations import Explanation

CRC = """\
[    4.811902] tcp_bic: disagrees about version of symbol tcp_slow_start
[    4.812347] tcp_bic: Unknown symbol tcp_slow_start (err -22)
"""
MAGIC = ("tcp_bic: version magic '4.19.0-1-other SMP preempt mod_unload ' "
         "should be '7.3.8+deb13-cloud-amd64 SMP preempt mod_unload '")
CUT = "Invalid ELF section header overflow"
UNRELATED = """\
[    0.000000] Command line: console=ttyS0 panic=-1 quiet module_blacklist=other,tcp_htcp
[    0.912344] Loading compiled-in X.509 certificates
[    1.204113] Initramfs unpacking failed: invalid magic at start of compressed archive
[    2.100000] ext4: Unknown parameter 'x'
[    2.200000] Booting kernel: `x' invalid for parameter `loglevel'
[    2.300000] remoteproc0: decompression failed with status 3
[    2.400000] mydrv 0000:00:03.0: Invalid ELF header magic in firmware
[    2.500000] Lockdown: swapper/0: hibernation is restricted; see man kernel_lockdown.7
[    2.600000] Modules linked in: tcp_bic(OE) udf crc_itu_t
"""

# A line, the module that it names, and its cause.
REFUSALS = [
    ("udf: Unknown symbol crc_itu_t (err -2)", "udf", "unknown-symbol"),
    ("udf: Unknown symbol crc_itu_t (err 0)", "udf", "unknown-symbol"),
    ("tcp_bic: Unknown symbol tcp_slow_start (err -22)", "tcp_bic", "refused-symbol"),
    ("udf: gave up waiting for init of module crc_itu_t.", "udf", "busy"),
    ("tcp_bic: disagrees about version of symbol module_layout", "tcp_bic", "version"),
    ("tcp_bic: no symbol version for module_layout", "tcp_bic", "no-version"),
    (MAGIC, "tcp_bic", "vermagic"),
    (MAGIC[:60], "tcp_bic", "vermagic"),
    ("crc_itu_t: exports duplicate symbol kfree (owned by kernel)", "crc_itu_t", "duplicate"),
    ("xcbc: module uses symbol (crypto_cipher_setkey) from namespace CRYPTO_INTERNAL, but does not import it.", "xcbc",
     "namespace"),
    ("tcp_bic: module tries to import module namespace: module:kvm", "tcp_bic", "namespace"),
    ("udf: module using GPL-only symbols uses symbols from proprietary module crc_itu_t.", "udf", "proprietary"),
    ("tcp_bic: please compile with -fno-common", "tcp_bic", "common-symbol"),
    ("tcp_bic: section .text (index 1) has invalid WRITE|EXEC flags", "tcp_bic", "writable-code"),
    ("module tcp_bic: .gnu.linkonce.this_module section size must match the kernel's built struct module size at "
     "run time", "tcp_bic", "struct-module"),
    ("module tcp_bic: Exactly one .gnu.linkonce.this_module section must exist.", "tcp_bic", "elf"),
    ("tcp_bic: module has no symbols (stripped?)", "tcp_bic", "stripped"),
    ("module: x86/modules: Skipping invalid relocation target, existing value is nonzero for type 1, loc "
     "00000000f14ae014, val ffffffffc00b2380", None, "relocation"),
    ("module: x86/modules: Invalid relocation target, existing value is nonzero for sec 18, idx 1, type 1, loc "
     "ffffffffc016f5f0, val ffffffffc0600380", None, "relocation"),
    ("module: tcp_bic: Unknown rela relocation: 42", "tcp_bic", "relocation"),
    ("Modules: module tcp_bic: unsupported RELA relocation: 311", "tcp_bic", "relocation"),
    ("module_64: xfs: Expected nop after call, got 7fe3fb78 at xfs_iget+0x40/0x100", "xfs", "relocation"),
    ("failed to validate module [tcp_bic] BTF: -22", "tcp_bic", "btf"),
    ("Module tcp_htcp is blacklisted", "tcp_htcp", "blacklisted"),
    ("tcp_bic: `abc' invalid for parameter `beta'", "tcp_bic", "parameter"),
    ("Invalid ELF header magic: != \\x7fELF", None, "elf"),
    ("Invalid architecture in ELF header: 243", None, "architecture"),
    ("decompression failed with status 6", None, "compression"),
    ("not an xz compressed module", None, "compression"),
    ("PKCS7: Invalid module sig (has authattrs)", None, "signature"),
    ("PKCS#7 signature with non-detached data", None, "signature"),
    ("tcp_bic: has both .ctors and .init_array.", "tcp_bic", "elf"),
    ("Loading of unsigned module is rejected", None, "unsigned"),
    ("Loading of module with unavailable key is rejected", None, "signature"),
    ("Lockdown: insmod: unsigned module loading is restricted; see man kernel_lockdown.7", None, "unsigned"),
    ("insmod: ERROR: could not insert module ./my-mod.ko: Invalid module format", "my_mod", "invalid-format"),
    ("insmod: ERROR: could not insert module a.ko: Unknown symbol in module", "a", "unknown-symbol"),
    ("insmod: ERROR: could not insert module a.ko: File exists", "a", "already-loaded"),
    ("insmod: ERROR: could not load module a.ko: No such file or directory", "a", "no-such-module"),
    ("modprobe: ERROR: could not insert 'vboxdrv': Key was rejected by service", "vboxdrv", "signature"),
    ("modprobe: ERROR: could not insert 'zfs': Operation not permitted", "zfs", "not-permitted"),
    ("modprobe: ERROR: could not insert 'nvidia': No such device", "nvidia", "init-failed"),
    ("modprobe: ERROR: could not insert 'kvm_intel': Input/output error", "kvm_intel", "init-failed"),
    ("modprobe: ERROR: could not insert 'wl': Unknown symbol in module, or unknown parameter (see dmesg)", "wl",
     "unknown-symbol"),
    ("modprobe: FATAL: Module zfs not found in directory /lib/modules/6.1.0-9-amd64", "zfs", "no-such-module"),
    ("modprobe: ERROR: could not insert \u2018a\u2019: Exec format error", "a", "invalid-format"),
    ("a: Unknown symbol x (err \u201322)", "a", "refused-symbol"),
    ("a: 'abc' invalid for parameter 'v'", "a", "parameter"),
    ("systemd-modules-load[300]: Failed to insert module 'a': Key was rej>", "a", "signature"),
    ("systemd-modules-load[300]: Failed to insert module 'a': Operation not>", "a", "unknown-error"),
    ("systemd-modules-load[300]: Failed to insert module 'a': Invalid>", "a", "unknown-error"),
    ("insmod: ERROR: could not insert module a.ko: Text file busy", "a", "busy"),
    ("insmod: error inserting 'a.ko': -1 Invalid module format", "a", "invalid-format"),
    ("FATAL: Error inserting a (/lib/modules/2.6.32/a.ko): Invalid module format", "a", "invalid-format"),
    ("modprobe: ERROR: ../libkmod/libkmod.c:586 kmod_search_moddep() could not open moddep file "
     "'/lib/modules/6.1.0/modules.dep.bin'", None, "no-such-module"),
    ("insmod: can't insert 'a.ko': invalid module format", "a", "invalid-format"),
    ("systemd-modules-load[312]: Failed to insert module 'zfs': Exec format error", "zfs", "invalid-format"),
]
PREFIXES = [
    "", "[    4.811902] ", "<4>[    4.811902] ", "<3>", "[    4.811902][  T112] ", "[Sat Jan  2 16:42:22 2027] ",
    "[  +0.000445] ", "kern  :warn  : [    4.811902] ", "kern  :err   : ", "kern  :notice: ", "4,812,4811902,-;",
    "2027-01-02T16:42:22,811902+00:00 ", "Jan 02 16:42:22 host kernel: ", "Jan  2 16:42:22 host kernel: [ 4.811902] ",
    "2027-01-02T16:42:22.811902+00:00 host kernel: ", "Sat Jan  2 16:42:22 2027 kern.err kernel: [    4.811902] ",
    "> > [    4.811902] ", "\ufeff", "\033[32m[    4.811902] \033[0m", "[\u00a0\u00a0 4.811902]\u00a0",
]


class Checks(made.Checks):
    @functools.cached_property
    def bare(self):
        """The options for a machine without modules, whose release is not known."""
        return "--root", self.root({"proc/kallsyms": "ffffffff81000000 T _text\n"})

    def log(self, text, *options, status=1):
        options = options or self.bare
        return list(map(Explanation, self.json_lines("why", *options, "-", stdin=text, status=status)))

    def summary(self, text, *options, status=1):
        return [(found.facts("log")[0]["module"], found["cause"]) for found in self.log(text, *options, status=status)]


class Messages(Checks):
    def test_each_refusal(self):
        for line, module, cause in REFUSALS:
            with self.subTest(line):
                (found,) = self.log(line)
                self.assertEqual((found.fact("log")["module"], found["cause"]), (module, cause))
                self.assertEqual(found["kind"], "log")
                self.assertTrue(found["fixes"])

    def test_a_line_as_an_argument(self):
        found = self.why(f"[    4.8] {MAGIC}", *self.bare, cause="vermagic")
        self.assertEqual(found.commands, ['make -C /lib/modules/7.3.8+deb13-cloud-amd64/build M="$PWD" clean modules'])

    def test_several_lines_as_an_argument(self):
        found = self.json_lines("why", *self.bare, CRC + CUT, status=1)
        self.assertEqual([each["cause"] for each in found], ["version", "elf"])

    def test_prefixes(self):
        for line in MAGIC, CUT:
            (found,) = self.log("".join(f"{prefix}{line}\n" for prefix in PREFIXES))
            self.assertEqual(found.fact("log")["count"], len(PREFIXES))
            self.assertEqual(found["query"], line)

    def test_text_as_it_is_saved(self):
        clean = self.log(CRC)
        for text in (CRC.replace("\n", "\r\n"), CRC.replace("\n", "\r"), CRC.replace("\n", "#015\n"),
                     CRC.replace(" ", "\t"), CRC.replace(" ", "  "), CRC.replace("bic: ", "bic: \033[0m"),
                     "\0" * 100 + CRC, CRC.encode("utf-16-le"), gzip.compress(CRC.encode())):
            self.assertEqual(self.log(text), clean, text)

    def test_lines_that_mail_has_wrapped(self):
        for text, cause in (("> [ 3.4] a: disagrees about version of symbol\n> x\n> [ 3.5] a: Unknown symbol\n"
                             "> x (err -22)", "version"), ("a: Unknown symbol x (err\n-22)", "refused-symbol"),
                            ("a: Unknown symbol\nx (err -2)", "unknown-symbol"),
                            ("a: Unknown symbol x (err -2)\nThanks", "unknown-symbol"),
                            ("modprobe: ERROR: could not insert 'a': Invalid\nargument", "invalid-argument")):
            (found,) = self.log(text)
            self.assertEqual((found["cause"], {fact["module"] for fact in found.facts("log")}), (cause, {"a"}))
            self.assertEqual(len(found.facts("log")), text.count("a:") + text.count("'a':"))

    def test_the_json_of_the_journal(self):
        (found,) = self.log(json.dumps({"PRIORITY": "3", "MESSAGE": CUT, "_TRANSPORT": "kernel"}, separators=",:"))
        self.assertEqual((found["query"], found["cause"]), (CUT, "elf"))

    def test_unrelated_lines_are_passed_over(self):
        (found,) = self.log(UNRELATED, status=0)
        self.assertEqual(found["cause"], "no-complaint")
        self.assertEqual(self.summary(UNRELATED + CRC + UNRELATED), [("tcp_bic", "version")])

    def test_a_notice_is_no_failure(self):
        notices = ("vboxdrv: loading out-of-tree module taints kernel.\n"
                   "vboxdrv: module verification failed: signature and/or required key missing - tainting kernel\n")
        self.assertEqual(self.summary(notices, status=0), [("vboxdrv", "tainted")])
        self.assertEqual(self.summary("vboxdrv: Unknown symbol x (err -2)\n" + notices),
                         [("vboxdrv", "unknown-symbol")])

    def test_what_only_some_kernels_refuse(self):
        line = "a: no symbol version for x\n"
        self.assertIn("may not have loaded", self.log(line)[0]["verdict"])
        self.assertIn("did not load", self.log(line + "a: Unknown symbol x (err -22)")[0]["verdict"])

    def test_error_numbers_are_the_kernels(self):
        """From include/uapi/asm-generic/errno.h, its namesake in arch/mips, and include/linux/errno.h."""
        for flavour, number, name in (("amd64", 74, "EBADMSG"), ("octeon", 74, "EMULTIHOP"), ("octeon", 77, "EBADMSG"),
                                      ("octeon", 164, "EKEYREJECTED"), ("octeon", 22, "EINVAL"),
                                      ("octeon", 524, "ENOTSUPP"), ("sparc64", 74, None), ("sparc64", 7, "E2BIG")):
            (found,) = self.log(f"failed to validate module [a] BTF: -{number}", "--release", f"6.1.0-9-{flavour}",
                                "--root", self.root({f"lib/modules/6.1.0-9-{flavour}/modules.dep": ""}))
            self.assertEqual(found.fact("error")["name"], name, (flavour, number))

    def test_text_from_the_log_stays_text(self):
        line = "insmod: ERROR: could not insert module $(x)\033]0;.ko: Invalid module format"
        self.assertNotIn("\033", self.ksym("why", *self.bare, line, status=1).stdout)


class Grouping(Checks):
    def test_one_explanation_for_each_module_in_the_order_of_the_log(self):
        text = CRC + "udf: Unknown symbol crc_itu_t (err -2)\n" + CRC * 500 + "a: please compile with -fno-common"
        self.assertEqual(self.summary(text),
                         [("tcp_bic", "version"), ("udf", "unknown-symbol"), ("a", "common-symbol")])
        self.assertEqual([(fact["line"], fact["count"]) for fact in self.log(text)[0].facts("log")],
                         [(1, 501), (2, 501)])

    def test_the_last_attempt_counts(self):
        self.assertEqual(self.summary(f"{MAGIC}\n{CRC}"), [("tcp_bic", "version")])
        self.assertEqual(self.summary(f"{CRC}{MAGIC}"), [("tcp_bic", "vermagic")])

    def test_a_reply_gives_its_module_to_a_line_that_has_none(self):
        a, b = (f"modprobe: ERROR: could not insert '{name}': Exec format error" for name in "ab")
        machine = "Invalid architecture in ELF header: 243"
        for lines in (CUT, a, machine, b), (a, CUT, b, machine):
            self.assertEqual(self.summary("\n".join(lines)), [("a", "elf"), ("b", "architecture")])

    def test_but_not_if_the_error_differs_or_it_is_far_away(self):
        reply = "modprobe: ERROR: could not insert 'a': "
        self.assertEqual(self.summary(f"{CUT}\n{reply}No such device"), [(None, "elf"), ("a", "init-failed")])
        self.assertEqual(self.summary(f"{CUT}\n{UNRELATED * 2}{reply}Exec format error"),
                         [(None, "elf"), ("a", "invalid-format")])

    def test_a_reply_does_not_hide_the_kernels_line(self):
        reply = "insmod: ERROR: could not insert module tcp_bic.ko: Invalid parameters\n"
        for text in CRC + reply, reply + CRC, CRC + UNRELATED * 2 + reply:
            self.assertEqual(self.summary(text), [("tcp_bic", "version")])

    def test_a_module_that_modprobe_never_gave_the_kernel(self):
        self.assertEqual(self.summary("modprobe: ERROR: Error running install command '/bin/false' for module a: "
                                      "retcode 1\nmodprobe: ERROR: could not insert 'a': Invalid argument"),
                         [("a", "install-command")])

    def test_a_failure_of_two_lines(self):
        self.assertEqual(self.summary("module: overflow in relocation type 10 val ffffffffc03d1010\n"
                                      "module: `tcp_bic' likely not compiled with -mcmodel=kernel\n"),
                         [("tcp_bic", "relocation")])
        lines = "Invalid ELF section in module (section 27 type 1)\nModule has invalid ELF structures\n"
        reply = "modprobe: ERROR: could not insert 'a': Exec format error\n"
        for text in lines + reply, reply + lines:
            self.assertEqual(self.summary(text), [("a", "elf")])
        self.assertEqual(self.summary(f"{CUT}\na: No module found in object"), [(None, "elf"), ("a", "elf")])


class WithFiles(Checks):
    def installed(self, module):
        return "--root", self.system({f"{made.TREE}/updates/demo.ko": module}), "--release", made.RELEASE

    def test_the_installed_file_tells_which_cause_it_is(self):
        options = self.installed(made.module({"kobject_add": 0x22}, license="Proprietary"))
        (found,) = self.log("demo: Unknown symbol kobject_add (err -2)", *options)
        self.assertEqual((found["cause"], found.symbols("gpl-only")), ("gpl-only", ["kobject_add"]))
        self.assertEqual(found.symbols("log"), ["kobject_add"])

    def test_a_file_without_that_fault_does_not_overrule_the_log(self):
        for module, cause in (made.module({"printk": 0x11}), "fits"), (made.module({"absent": 1}), "unknown-symbol"):
            (found,) = self.log("demo: disagrees about version of symbol printk", *self.installed(module))
            self.assertEqual((found["cause"], found.fact("file")["cause"]), ("version", cause))
            self.assertIn("another file", found["verdict"])

    def test_the_file_that_insmod_was_given(self):
        self.file("demo.ko", made.module({"printk": 0x12}))
        line = "insmod: ERROR: could not insert module demo.ko: Invalid parameters"
        done = self.ksym("why", "--json", *self.installed(made.module()), line, status=1, cwd=self.tmp)
        self.assertEqual(Explanation(json.loads(done.stdout)).symbols("version"), ["printk"])

    def test_an_exporter_that_was_not_loaded(self):
        (found,) = self.log("other: Unknown symbol help_me (err -2)", *self.installed(made.module()))
        self.assertEqual((found["cause"], found.commands), ("needs-modules", ["sudo modprobe helper"]))

    def test_an_exporter_that_depmod_has_not_seen(self):
        options = self.installed(made.module(exports={"get": (1, True, "")}))
        unknown = "other: Unknown symbol get (err -2)"
        (found,) = self.log(unknown, *options)
        self.assertEqual((found["cause"], found.commands),
                         ("needs-modules", [f"sudo insmod {options[1]}/{made.TREE}/updates/demo.ko"]))
        (found,) = self.log(f"other: module license 'Own' taints kernel.\n{unknown}", *options)
        self.assertEqual((found["cause"], found.commands), ("gpl-only", []))

    def test_a_symbol_that_this_kernel_exports_to_all(self):
        (found,) = self.log("other: Unknown symbol printk (err -2)", *self.installed(made.module()))
        self.assertIn("from another kernel", found["verdict"])

    def test_who_exports_an_unknown_symbol(self):
        (found,) = self.log("".join(f"other: Unknown symbol {name} (err -2)\n" for name in ("kobject_add", "secret")),
                            *self.installed(made.module()))
        self.assertEqual(found["cause"], "unknown-symbol")
        self.assertEqual([fact["module"] for fact in found.facts("exporter")], ["vmlinux", None])
        (found,) = self.log("other: Unknown symbol kobject_add (err -2)", *self.installed(made.module()))
        self.assertEqual(found["cause"], "gpl-only")

    def test_the_log_of_another_kernel_is_not_held_to_these_files(self):
        options = self.installed(made.module({"printk": 0x12}))
        text = "Linux version {} (user@host) (gcc) #1 SMP\ndemo: disagrees about version of symbol printk"
        self.assertTrue(self.log(text.format(made.RELEASE), *options)[0].facts("version"))
        (found,) = self.log(text.format("6.1.0-9-amd64"), *options)
        self.assertFalse(found.facts("version") or found.facts("file"))
        self.assertIn("--release 6.1.0-9-amd64", found.advice)
        _, found = self.log(f"{MAGIC}\ndemo: disagrees about version of symbol printk", *options)
        self.assertIn("--release 7.3.8+deb13-cloud-amd64", found.advice)

    def test_a_name_that_modprobe_did_not_find(self):
        line = f"modprobe: FATAL: Module helpre not found in directory /lib/modules/{made.RELEASE}"
        self.assertIn("Did you mean helper?", self.log(line, *self.installed(made.module()))[0]["verdict"])


class Input(Checks):
    def test_a_list_of_queries(self):
        options = "--root", self.system(), "--release", made.RELEASE
        self.assertEqual(self.log("# names\nsecret\r\n\nhelper.ko\n", *options, status=None),
                         self.json_lines("why", *options, "secret", "helper.ko", status=None))

    def test_nothing_at_all(self):
        self.refuses("why", *self.bare, "-", stdin="\n", saying=["standard input", "sudo"])

    def test_the_limit(self):
        self.refuses("why", *self.bare, "-", stdin=f"{CUT}\n" * 262145, saying="262144")
