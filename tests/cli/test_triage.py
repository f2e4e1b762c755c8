"""`ksym triage` on the consoles of real kernels. What happened in each is known from how it was provoked."""
import re

import harness
import reporting
from reporting import lab_log, messages, part

PROVOKED = "arm64", "armhf", "i386", "ppc64el", "riscv64", "s390x"

# tests/lab/guest/init-mishaps: each thread's name, the kind of its report, and how often it runs.
MISHAPS = {
    "warn": ("warning", 3), "message": ("warning", 2), "refcount": ("refcount", 1),
    "redzone": ("slab-corruption", 1), "hang": ("hung-task", 1), "null": ("null-dereference", 2),
    "wild": ("general-protection", 1), "call": ("null-dereference", 1), "lock": ("null-dereference", 1),
    "bug": ("bug", 1), "list": ("list-corruption", 1),
}


def symbols(entry, stack="frames"):
    return [frame["symbol"] for frame in entry[stack]]


def registers(entry):
    return {register["name"]: int(register["value"], 16) for register in entry["registers"]}


class TestCase(harness.TestCase):
    def entries(self, log, *options):
        return self.json_lines("triage", "--root", self.root(), *options, stdin=log, status=1)

    def entry(self, log, *options):
        (entry,) = self.entries(log, *options)
        return entry

    def text(self, log, *options):
        return self.ksym("triage", "--root", self.root(), *options, stdin=log, status=1).stdout


class Architectures(TestCase):
    def test_two_warnings_and_a_fatal_oops(self):
        for name in PROVOKED:
            with self.subTest(name):
                oops, refcount, warning = self.entries(lab_log(name))
                self.assertEqual([oops["kind"], refcount["kind"], warning["kind"]],
                                 ["page-fault" if name == "s390x" else "null-dereference", "refcount", "warning"])
                self.assertEqual([entry["first"] for entry in (oops, refcount, warning)], [False, False, True])
                self.assertEqual((oops["comm"], oops["pid"], oops["taints"]), ("swapper/0", 1, ["earlier warning"]))
                self.assertEqual(symbols(oops)[:2], ["kobject_put", "device_add"])
                self.assertEqual([frame["return_address"] for frame in oops["frames"][:2]], [False, True])
                self.assertIn("Attempted to kill init", oops["panic"])
                self.assertEqual((warning["title"], warning["signature"], warning["taints"]),
                                 ("WARNING in kobject_put", "warning:kobject_put", []))
                self.assertIn("is not initialized", warning["message"])

    def test_the_register_of_the_first_argument_holds_the_bad_pointer(self):
        for name, register, count in (("arm64", "x19", 32), ("armhf", "r0", 14), ("i386", "eax", 11),
                                      ("ppc64el", "r3", 38), ("riscv64", "a0", 35), ("s390x", "r2", 16)):
            with self.subTest(name):
                found = registers(self.entries(lab_log(name))[0])
                self.assertEqual((found[register], len(found)), (0x7000000000 if name == "s390x" else 0x20, count))

    def test_the_access(self):
        # 0x20 plus the offset of kobject's state_initialized. s390 shows only the page.
        for name, address in ("arm64", "0x5c"), ("armhf", "0x40"), ("i386", "0x40"), ("ppc64el", "0x5c"), (
                "riscv64", "0x5c"), ("s390x", None):
            fault = self.entries(lab_log(name))[0]["fault"]
            self.assertEqual((fault["address"], fault["access"]), (address, address and "read"), name)

    def test_the_link_register(self):
        for name in "arm64", "armhf", "ppc64el", "riscv64":
            self.assertEqual(self.entries(lab_log(name))[0]["link"]["symbol"], "device_add", name)

    def test_every_capture_ends_in_its_panic_and_its_dump_of_tasks_is_no_report(self):
        signatures = set()
        for name in harness.CAPTURES:
            log = (harness.capture(name).dir / "console.log").read_text(errors="replace")
            entries = self.entries(log)
            self.assertEqual([entry["kind"] for entry in entries],
                             ["null-dereference", "panic", "warning"] if "lab_oops" in log else ["panic"], name)
            self.assertNotIn(None, symbols(entries[0]), name)
            signatures |= {entry["signature"] for entry in entries}
        self.assertEqual(len(signatures), 3, signatures)


class Mishaps(TestCase):
    def by_thread(self, name):
        return {entry["comm"]: entry for entry in self.entries(lab_log(name))}

    def test_each_is_told_once_and_blames_its_function(self):
        for name in "x86_64-5.10", "x86_64-7.3":
            entries = self.entries(lab_log(name))
            for thread, expected in MISHAPS.items():
                with self.subTest(name=name, thread=thread):
                    (entry,) = (entry for entry in entries if entry["comm"] == thread)
                    self.assertEqual((entry["kind"], entry["count"]), expected)
                    self.assertTrue(entry["title"].endswith(f" mishap_{thread} [mishaps]"), entry["title"])
                    self.assertEqual([(module["name"], module["flags"][0], module["in_stack"])
                                      for module in entry["modules"]], [("mishaps", "out-of-tree", True)])
            self.assertEqual({(entry["kind"], symbols(entry)[0]) for entry in entries if entry["comm"] == "spin"},
                             {("soft-lockup", "mishap_spin"), ("rcu-stall", "mishap_spin")})

    def test_signatures_agree_between_kernels_and_differ_between_bugs(self):
        old, new = ({thread: found[thread]["signature"] for thread in MISHAPS if thread != "redzone"}
                    for found in map(self.by_thread, ("x86_64-5.10", "x86_64-7.3")))
        self.assertEqual(old, new)
        self.assertEqual(len(set(old.values())), len(old))

    def test_the_first_oops_is_not_taken_for_a_later_one(self):
        entries = self.by_thread("x86_64-7.3")
        self.assertEqual(symbols(entries["wild"])[:2], ["mishap_wild", "run_mishap"])
        self.assertEqual(registers(entries["wild"])["rax"], 0x6b6b6b6b6b6b6b6b)
        self.assertEqual([(entries[thread]["fault"]["address"], entries[thread]["fault"]["access"])
                          for thread in ("null", "wild", "call")],
                         [("0x18", "write"), ("0x6b6b6b6b6b6b6b6b", "read"), ("0x0", "execute")])

    def test_a_helper_is_named_with_its_caller(self):
        self.assertEqual(self.by_thread("x86_64-7.3")["lock"]["title"],
                         "NULL pointer dereference in mutex_lock, called from mishap_lock [mishaps]")

    def test_checks_that_only_the_newer_kernel_has(self):
        entries = self.by_thread("x86_64-7.3")
        self.assertEqual((entries["index"]["kind"], entries["index"]["message"]),
                         ("ubsan", "index 4 is out of range for type 'int [4]'"))
        freed = entries["freed"]
        self.assertEqual(freed["title"], "KFENCE: use-after-free read in mishap_freed [mishaps]")
        self.assertTrue("mishap_freed" in symbols(freed, "allocated") and "mishap_freed" in symbols(freed, "freed"))

    def test_a_stack_overflow_and_its_panic(self):
        entry = self.by_thread("x86_64-5.10")["recurse"]
        self.assertEqual((entry["kind"], entry["panic"]), ("stack-overflow", "Fatal exception in interrupt"))

    def test_the_timer_of_an_unloaded_module(self):
        log = lab_log("x86_64-7.3")
        (entry,) = (entry for entry in self.entries(log) if entry["panic"])
        self.assertEqual([(module["name"], module["suspect"]) for module in entry["modules"]], [("mishaps", True)])
        self.assertIn("suspect mishaps", self.text(log))

    def test_an_unloaded_module_is_no_suspect_for_a_null_pointer(self):
        log = part(lab_log("x86_64-7.3"), "address: 0000000000000000").replace("mishaps(OE)", "[last unloaded: m]")
        self.assertEqual([(module["unloaded"], module["suspect"]) for module in self.entry(log)["modules"]],
                         [(True, False)])

    def test_oopses_come_first_and_warnings_last(self):
        entries = self.entries(lab_log("x86_64-7.3"))
        oopses = [entry["oops"] for entry in entries]
        self.assertEqual(oopses, sorted(oopses, reverse=True))
        self.assertEqual([entry["comm"] for entry in entries[-2:]], ["warn", "message"])
        self.assertEqual([entry["comm"] for entry in entries if entry["first"]], ["warn"])

    def test_all_lists_each_in_the_order_of_the_log(self):
        log = lab_log("x86_64-7.3")
        each = self.entries(log, "--all")
        self.assertEqual([entry["comm"] for entry in each[:5]], ["warn", "message", "warn", "warn", "message"])
        self.assertEqual(len(each), sum(entry["count"] for entry in self.entries(log)))
        self.assertIn("WARNING: ", log.splitlines()[each[0]["log_line"] - 1])

    def test_the_text(self):
        log = lab_log("x86_64-7.3")
        times = re.findall(r"\[ *(\d+\.\d\d)\d+\] WARNING: .* at mishap_warn", log)
        text = self.text(log)
        self.assertRegex(text, rf"(?m)^\d+\. WARNING in mishap_warn \[mishaps\]: 3 times, from {times[0]} s to "
                               rf"{times[2]} s, first in warn \(pid \d+\)$")
        self.assertIn("Taints     out-of-tree module, unsigned module\n", text)
        self.assertGreater(self.text(log, "--frames", "99").count("ret_from_fork"), text.count("ret_from_fork") + 9)


class Forms(TestCase):
    """However a log was saved, its reports are the same."""

    def essence(self, log):
        return [(entry["title"], entry["count"], entry["pid"], entry["fault"], entry["registers"], symbols(entry))
                for entry in self.entries(log)]

    def test_prefixes(self):
        for name in "x86_64-7.3", "s390x", "ppc64el":
            expected = self.essence(lab_log(name))
            for prefix in ("", "<4>[   12.500000] ", "Jan  2 08:26:36 host kernel: ", "> > ", "kernel: ",
                           "[Sat Jan  2 08:26:36 2027] ", "2027-01-02T08:26:36,123456+00:00 ", "4,120,12500000,-;",
                           "kern  :warn  : [   12.500000] ", "[   12.500000][ T1200] ",
                           "2027-01-02T08:26:36.123456+00:00 host kernel: [   12.500000] "):
                with self.subTest(name=name, prefix=prefix):
                    log = "".join(f"{prefix}{line}\n" for line in messages(lab_log(name)))
                    self.assertEqual(self.essence(log), expected)

    def test_line_ends_blanks_and_colours(self):
        log = lab_log("x86_64-7.3").replace("\r", "")
        for changed in (log.replace("\n", "\r\n"), log.replace("\n", "\n\n"), "\ufeffMy log:\n" + log,
                        log.replace("\t", "    "), re.sub(" +", " ", log), log.replace("] ", "]\033[31m ")):
            self.assertEqual(self.essence(changed), self.essence(log))

    def test_binary_data_is_no_log(self):
        """Such as a dump whose header is lost, which holds the kernel's format strings."""
        noise, log = bytes(range(256)) * 20000, lab_log("x86_64-7.3").encode()
        self.refuses("triage", self.file("vmcore", noise + b"\nWARNING: CPU: 0 PID: 1 at %s\n"),
                     saying="is binary data")
        self.refuses("triage", self.file("vmcore", bytes(1 << 20)), saying="holds only zeros")
        wanted = self.ksym("triage", "--json", self.file("log", log), status=1).stdout.count("\n")
        after_a_crash = self.file("log", bytes(1 << 20) + noise[:5000] + b"\n" + log)
        self.assertEqual(self.ksym("triage", "--json", after_a_crash, status=1).stdout.count("\n"), wanted)

    def test_reports_of_several_tasks_line_by_line_in_turn(self):
        log = lab_log("x86_64-7.3")
        parts = [part(log, start) for start in ("mishaps.c:21", "0000000000000018", "non-canonical", "list_del corr")]
        streams = [[f"[   12.500000][  T{number + 1}] {line}\n" for line in messages(text)]
                   for number, text in enumerate(parts)]
        mixed = "".join(stream[i] for i in range(99) for stream in streams if i < len(stream))
        self.assertCountEqual(self.essence(mixed), [entry for text in parts for entry in self.essence(text)])

    def test_two_boots_share_entries(self):
        entries = self.entries(lab_log("arm64") * 2)
        self.assertEqual([entry["count"] for entry in entries], [2, 2, 2])
        self.assertRegex(self.text(lab_log("arm64") * 2), r"2 times, from line \d+ to line \d+")


class Public(TestCase):
    def test_titles(self):
        for name, kind, title in (
                ("kasan", "kasan", "KASAN: slab-use-after-free in __mutex_lock"),
                ("kmsan", "kmsan", "KMSAN: uninit-value in virtqueue_add"),
                ("shadow", "null-dereference",
                 "NULL pointer dereference in __lock_acquire, called from add_wait_queue"),
                ("lockdep", "lockdep", "Lockdep: circular locking dependency"),
                ("cfi", "cfi", "CFI failure in syscall_trace_enter"),
                ("mips", "page-fault", "Page fault in kthread_data"),
                ("loongarch", "oops", "Oops in copy_page_to_iter"),
                ("rcu", "rcu-stall", "RCU stall in arch_cpu_idle")):
            with self.subTest(name):
                entry = self.entry(reporting.PUBLIC[name])
                self.assertEqual((entry["kind"], entry["title"]), (kind, title))

    def test_details(self):
        kasan, kmsan, lockdep, mips, loongarch = (self.entry(reporting.PUBLIC[name]) for name in (
            "kasan", "kmsan", "lockdep", "mips", "loongarch"))
        self.assertEqual([kasan["fault"][key] for key in ("address", "access", "size")],
                         ["0xff110001148d0034", "read", 4])
        self.assertEqual((kasan["comm"], kasan["pid"], kmsan["comm"]), ("venom-agent", 1101, "kworker/1:1H"))
        self.assertEqual(symbols(kmsan), ["virtqueue_add", "blk_mq_sched_dispatch_requests"])
        self.assertEqual((lockdep["message"], lockdep["frames"], lockdep["pid"]),
                         ("It takes css_set_lock while it holds &sighand->siglock", [], 2587))
        self.assertEqual((registers(mips)["$6"], registers(mips)["$25"]), (0xffd23940, 0x80041714))
        self.assertEqual((symbols(loongarch), loongarch["panic"], registers(loongarch)["badv"]),
                         (["copy_page_to_iter", "sk_msg_recvmsg"], "Fatal exception", 0x40))
