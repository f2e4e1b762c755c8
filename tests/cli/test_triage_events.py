"""Which lines `ksym triage` takes for one event, on logs that follow the kernel's format strings."""
import decoding
import toy
from cli.test_triage import TestCase, symbols
from reporting import task, timed, trace

WARNING = "WARNING: CPU: 0 PID: 7 at drivers/x.c:12 culprit+0x10/0x80\n"
END = "---[ end trace 0000000000000000 ]---\n"


def said_by(caller, text, seconds=12):
    return "".join(f"[{seconds:5}.000000][{caller:>6}] {line}\n" for line in text.splitlines())


class Headers(TestCase):
    def test_kinds(self):
        for header, kind, subject in (
                ("BUG: unable to handle page fault for address: ffff888000001000", "page-fault", "Page fault"),
                ("BUG: Unable to handle kernel data access on write at 0xdead0000", "page-fault", "Page fault"),
                ("Unable to handle kernel write to read-only memory at virtual address ffff8000", "page-fault",
                 "Page fault"),
                ("CPU 1 Unable to handle kernel paging request at virtual address 00000008, era == 9, ra == 9",
                 "null-dereference", "NULL pointer dereference"),
                ("Oops: segment-related general protection fault: 0018 [#1] SMP", "general-protection",
                 "General protection fault"),
                ("Oops: general protection fault, kernel NULL pointer dereference 0x18: 0000 [#1] SMP",
                 "null-dereference", "NULL pointer dereference"),
                ("Oops: divide error: 0000 [#1] SMP NOPTI", "oops", "Oops: divide error"),
                ("Internal error: Oops - Undefined instruction: 0000000002000000 [#1] SMP", "oops",
                 "Oops: Undefined instruction"),
                ("Oops: Exception in kernel mode, sig: 4 [#1]", "oops", "Oops: Exception in kernel mode"),
                ("illegal operation: 0001 ilc:1 [#1] SMP", "oops", "Oops: illegal operation"),
                ("Oops - illegal instruction [#1]", "oops", "Oops: illegal instruction"),
                ("Kernel ade access[#1]:", "oops", "Oops: Kernel ade access"),
                ("Insufficient stack space to handle exception!", "stack-overflow", "Stack overflow"),
                ("watchdog: CPU1: Watchdog detected hard LOCKUP on cpu 0", "hard-lockup", "Hard lockup"),
                ("watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [kworker/0:1:7]", "soft-lockup", "Soft lockup"),
                ("INFO: task sh:7 blocked in I/O wait for more than 120 seconds.", "hung-task", "Hung task"),
                ("BUG: sleeping function called from invalid context at mm/slab.h:7", "sleeping-while-atomic",
                 "Sleeping while atomic"),
                ("BUG: scheduling while atomic: swapper/0/7/0x00000002", "scheduling-while-atomic",
                 "Scheduling while atomic"),
                ("BUG: spinlock bad magic on CPU#0, sh/7", "bug", "BUG: spinlock bad magic"),
                ("BUG: Bad page state in process sh  pfn:00af0", "bad-page", "Bad page: state"),
                ("WARNING: possible recursive locking detected", "lockdep", "Lockdep: recursive locking"),
                ("WARNING: suspicious RCU usage", "lockdep", "Lockdep: suspicious RCU usage"),
                ("[ BUG: Invalid wait context ]", "lockdep", "Lockdep: Invalid wait context"),
                ("usercopy: Kernel memory exposure attempt detected from SLUB object 'x' (offset 0, size 9)!",
                 "usercopy", "Bad user copy: exposure")):
            with self.subTest(header):
                entry = self.entry(header + "\n" + task() + trace("dump_stack_lvl", "culprit", "caller"))
                self.assertEqual((entry["kind"], entry["title"], entry["pid"]), (kind, f"{subject} in culprit", 7))

    def test_what_is_no_report(self):
        log = ("Subject: BUG: KASAN: use-after-free in f\nWARNING: CPU vulnerable to Spectre\nsee [#1]\n"
               "WARNING: The mand mount option has been deprecated\nusb 1-1: BUG: bad descriptor\n"
               "Jan  2 08:26:36 host app[3]: BUG: lost my socket\nsh[7]: segfault at 0 ip 1 sp 2 error 4\n"
               "BUG: Bad page state: 12 messages suppressed\nNMI backtrace for cpu 0\n" + task() + trace("f", "g"))
        self.assertEqual(self.ksym("triage", "--json", stdin=log).stdout, "")
        self.assertIn("has no header", self.ksym("triage", stdin=log).stderr)
        self.assertIn("No oops", self.ksym("triage", stdin=log.partition("Call Trace")[0]).stdout)
        self.ksym("triage", stdin="")

    def test_unusable_input(self):
        self.refuses("triage", self.tmp / "absent", saying="absent")
        self.refuses("triage", "--frames", "0", saying="--frames")

    def test_control_codes_stay_text(self):
        self.assertNotIn("\033]", self.text("BUG: \033]0;x\a\n" + task(comm="\033]0;x\a") + trace("f")))


class Events(TestCase):
    def test_panic_on_warn_before_the_stack(self):
        entry = self.entry(WARNING + "Kernel panic - not syncing: panic_on_warn set ...\n" + task() +
                           trace("dump_stack", "panic", "__warn", "asm_exc_invalid_op") +
                           "RIP: 0010:culprit+0x10/0x80\nRAX: 0000000000000005\n caller+0x10/0x80\n")
        self.assertEqual((symbols(entry), entry["panic"], entry["registers"][0]["value"]),
                         (["culprit", "caller"], "panic_on_warn set ...", "0x5"))

    def test_a_panic_for_another_reason_is_its_own(self):
        for reason in "Attempted to kill init! exitcode=0x00000100", "Out of memory", "hung_task: blocked tasks":
            log = WARNING + task() + trace("culprit") + END + f"Kernel panic - not syncing: {reason}\n"
            self.assertEqual([entry["kind"] for entry in self.entries(log)], ["panic", "warning"])

    def test_the_stack_protector_names_its_function(self):
        entry = self.entry("Kernel panic - not syncing: stack-protector: Kernel stack is corrupted in: f+0x10/0x80\n" +
                           task() + trace("panic", "__stack_chk_fail", "f", "g"))
        self.assertEqual(entry["title"], "Kernel panic: stack-protector: Kernel stack is corrupted in f")

    def test_a_header_that_mail_has_wrapped(self):
        header = "Oops: general protection fault, probably for non-canonical address 0xdead000000000108: 0000 [#1] SMP"
        for word in "address", "0xdead", "0000 [":
            entry = self.entry(header.replace(" " + word, "\n" + word) + "\nRIP: 0010:f+0x10/0x80\n")
            self.assertEqual((entry["title"], entry["fault"]["address"]),
                             ("General protection fault in f", "0xdead000000000108"), word)

    def test_a_lone_bug_does_not_take_the_next_warning(self):
        bug, warning = "BUG: Bad rss-counter state mm:00ab val:1\n", WARNING + task() + trace("culprit")
        self.assertEqual(len(self.entries(said_by("T7", bug) + said_by("T7", warning, seconds=13))), 2)
        self.assertEqual(len(self.entries(said_by("T7", bug + warning))), 1)

    def test_the_end_of_a_panic_counts_only_alone(self):
        start, end = "Kernel panic - not syncing: No init\n", "---[ end Kernel panic - not syncing: No init ]---\n"
        for log in start + end, start + decoding.OFFSET_LINE + end, end:
            self.assertEqual([self.entry(log)[key] for key in ("title", "count")], ["Kernel panic: No init", 1])

    def test_a_stalled_cpu_gives_its_own_stack(self):
        log = (said_by("C0", "rcu: INFO: rcu_sched detected stalls on CPUs/tasks:\nrcu: \t2-...0: (1 GPs behind)") +
               said_by("C1", "NMI backtrace for cpu 1\n" + task(5, cpu=1) + trace("bystander")) +
               said_by("C2", "NMI backtrace for cpu 2\n" + task(9, cpu=2) + trace("culprit")) +
               said_by("C0", "rcu: rcu_sched kthread starved for 9 jiffies!\n" + trace("rcu_gp_kthread") +
                       "Kernel panic - not syncing: RCU Stall"))
        entry = self.entry(log)
        self.assertEqual((symbols(entry), entry["pid"], entry["panic"]), (["culprit"], 9, "RCU Stall"))

    def test_a_stall_is_where_the_interrupt_came_and_not_in_rcus_thread(self):
        entry = self.entry("rcu: INFO: rcu_sched self-detected stall on CPU\nrcu: \t0-....: (9 ticks this GP)\n"
                           "rcu: rcu_sched kthread starved for 9 jiffies!\nrcu: RCU grace-period kthread stack dump:\n"
                           "task:rcu_sched state:I stack:0 pid:14\n" + trace("rcu_gp_kthread") +
                           "NMI backtrace for cpu 0\n" + task() + trace("dump_stack", "update_process_times") +
                           "RIP: 0010:culprit+0x10/0x80\n caller+0x10/0x80\n")
        self.assertEqual((symbols(entry), entry["pid"]), (["culprit", "caller"], 7))

    def test_a_later_stack_is_not_given_to_a_header_that_lost_its_own(self):
        header = said_by("C0", "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [sh:7]")
        for later in (said_by("C0", task(8) + trace("other")), said_by("C0", trace("other"), seconds=99),
                      said_by("T0", task() + trace("other"))):
            self.assertEqual(self.entry(header + later)["frames"], [])

    def test_mixed_warnings_without_caller_ids_borrow_nothing(self):
        log = (WARNING + "WARNING: CPU: 1 PID: 8 at drivers/y.c:3 other+0x10/0x80\n" + task(8, cpu=1) + task() +
               "RIP: 0010:culprit+0x10/0x80\n" + trace("caller"))
        self.assertEqual([symbols(entry) for entry in self.entries(log)], [["culprit"], ["other"]])

    def test_the_link_register_shows_who_called_null(self):
        entry = self.entry("Unable to handle kernel NULL pointer dereference at virtual address 0000000000000000\n"
                           "Internal error: Oops: 0000000086000004 [#1] SMP\n" + task() +
                           "pstate: 60400005\npc : 0x0\nlr : culprit+0x10/0x80\n" + trace("caller"))
        self.assertEqual((symbols(entry), entry["fault"]["access"]), ([None, "culprit", "caller"], "execute"))

    def test_kasan_keeps_the_objects_stacks_apart(self):
        entry = self.entry("BUG: KASAN: slab-use-after-free in culprit+0x10/0x80\n"
                           "Write of size 8 at addr ffff888000001008 by task kworker/0:1/7\n" + task() +
                           trace("kasan_report", "culprit") + "Allocated by task 3:\n maker+0x1/0x8\n"
                           "Freed by task 4:\n freer+0x1/0x8\nLast potentially related work creation:\n work+0x1/0x8\n"
                           "The buggy address is located 8 bytes inside of\n freed 32-byte region [ff00, ff20)\n")
        self.assertEqual([symbols(entry, stack) for stack in ("frames", "allocated", "freed")],
                         [["kasan_report", "culprit"], ["maker"], ["freer"]])
        self.assertEqual(entry["message"], "The buggy address is located 8 bytes inside of the freed 32-byte region.")

    def test_stale_frames_and_suffixes(self):
        logs = [WARNING + task() + trace(*frames) + END for frames in (
            ("culprit", "a"), ("culprit", "? stale", "a"), ("culprit", "b"))]
        entries = self.entries("".join(logs) + logs[0].replace("culprit", "culprit.isra.0"))
        self.assertEqual([entry["count"] for entry in entries], [2, 1, 1])
        self.assertEqual({entry["signature"] for entry in entries}, {"warning:culprit"})

    def test_more_tasks_at_once_than_the_limit(self):
        log = "".join(said_by(f"T{pid}", WARNING + task() + trace("culprit")) for pid in range(1000))
        self.assertEqual([self.entry(log)[key] for key in ("count", "log_line")], [1000, 1])


class Tasks(TestCase):
    def stacks(self, log):
        return [(entry["pid"], symbols(entry)) for entry in self.entries(log, "--all")]

    def test_a_name_with_a_slash(self):
        for end in "", ", 00000000deadbeef":
            entry = self.entry(f"BUG: rwlock bad magic on CPU#0, kworker/0:1/7{end}\n" + task() + trace("f"))
            self.assertEqual((entry["comm"], entry["pid"], symbols(entry)), ("kworker/0:1", 7, ["f"]))

    def test_the_idle_task_of_another_cpu(self):
        log = "watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [swapper/1:0]\n" + task(0, cpu=2) + trace("other")
        self.assertEqual(self.stacks(log), [(0, [])])

    def test_kcsan_names_the_task_of_the_stack_that_is_shown(self):
        entry = self.entry("BUG: KCSAN: data-race in f / g\nwrite to 0xffff8880 of 4 bytes by task 5 on cpu 1:\n"
                           " f+0x1/0x8\nread to 0xffff8880 of 4 bytes by task 7 on cpu 0:\n g+0x1/0x8\n" + task())
        self.assertEqual((symbols(entry), entry["pid"], entry["cpu"], entry["comm"]), (["f"], 5, 1, None))

    def test_stacks_in_turn_without_caller_ids(self):
        headers = "".join(f"BUG: scheduling while atomic: sh/{pid}/0x00000002\n" for pid in (7, 8))
        seven, eight, other = task(7) + trace("f"), task(8) + trace("g"), task(9) + trace("h")
        for rest in seven + eight, eight + seven, other + seven + other + eight:
            self.assertEqual(self.stacks(headers + rest), [(7, ["f"]), (8, ["g"])])
        self.assertEqual(self.stacks(headers + task(7) + task(8) + trace("f") + trace("g")), [(7, []), (8, [])])
        self.assertEqual(self.stacks(headers + other + task(7) + " h2+0x1/0x8\n" + trace("f")), [(7, []), (8, [])])

    def test_a_drivers_line_within_a_stack(self):
        log = WARNING + task() + trace("culprit") + "eth0: ring state:\n caller+0x1/0x8\n"
        self.assertEqual(self.stacks(log), [(7, ["culprit", "caller"])])

    def test_each_cpu_of_a_stall(self):
        header = ("rcu: INFO: rcu_sched detected stalls on CPUs/tasks:\nrcu: \t1-...0: (1 GPs behind)\n"
                  "rcu: \t3-...0: (1 GPs behind)\n")
        dumps = [(cpu, f"NMI backtrace for cpu {cpu}\n" + task(10 + cpu, cpu=cpu) + trace(f"f{cpu}"))
                 for cpu in (1, 2, 3, 3)]
        for log in (header + "".join(dump for _, dump in dumps),
                    said_by("C0", header) + "".join(said_by(f"C{cpu}", dump) for cpu, dump in dumps)):
            self.assertEqual(self.stacks(log), [(11, ["f1"]), (13, ["f3"])])

    def test_the_cpu_where_rcus_thread_starves(self):
        entry = self.entry("rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:\nrcu: rcu_preempt kthread starved "
                           "for 9 jiffies! g1 f0x0 RCU_GP_WAIT_FQS(5) ->state=0x0 ->cpu=0\n"
                           "task:rcu_preempt state:R stack:0 pid:16\n" + trace("rcu_gp_kthread") +
                           "rcu: Stack dump where RCU GP kthread last ran:\n" + task() +
                           "RIP: 0010:__sanitizer_cov_trace_pc+0x8/0x80\n" + trace("culprit"))
        self.assertEqual((entry["title"], entry["pid"]), ("RCU stall in culprit", 7))

    def test_a_stall_on_arm64_before_linux_6_1(self):
        entry = self.entry("rcu: INFO: rcu_sched self-detected stall on CPU\nrcu: \t0-....: (9 ticks this GP)\n"
                           "Task dump for CPU 0:\ntask:sh state:R running task stack: 0 pid: 7 ppid: 1\n" +
                           trace("dump_backtrace", "rcu_dump_cpu_stacks", "gic_handle_irq", "el1_irq", "culprit"))
        self.assertEqual(entry["title"], "RCU stall in culprit")

    def test_two_faults_at_once_without_caller_ids(self):
        def entries(*addresses):
            log = "".join(f"Unable to handle kernel paging request at virtual address {a}\n" for a in addresses)
            log += "Internal error: Oops: 96000004 [#1] SMP\n" + task() + "pc : f+0x10/0x80\n"
            return [(entry["fault"]["address"], symbols(entry))
                    for entry in self.entries(timed(log), "--all")]

        self.assertEqual(entries("dead0000", "beef0000"), [("0xdead0000", []), ("0xbeef0000", []), (None, ["f"])])
        self.assertEqual(entries("dead0000", "dead0000")[1], ("0xdead0000", ["f"]))

    def test_slubs_free_counts_only_after_the_allocation(self):
        for age, freed in (3, ["freer"]), (90, []):
            entry = self.entry("BUG kmalloc-32 (Not tainted): Poison overwritten\n"
                               "Allocated in maker+0x1/0x8 age=5 cpu=0 pid=7\n maker+0x1/0x8\n"
                               f"Freed in freer+0x1/0x8 age={age} cpu=0 pid=7\n freer+0x1/0x8\n" + task() + trace("f"))
            self.assertEqual((symbols(entry), symbols(entry, "freed") if "freed" in entry else []), (["f"], freed))

    def test_a_report_that_never_ends(self):
        log = "INFO: task sh:7 blocked for more than 120 seconds.\n" + "Modules linked in:\n" * 10000 + trace("f")
        self.assertEqual(self.stacks(log), [(7, [])])

    def test_init_that_exits_after_the_oops_of_another_task(self):
        for pid, kinds in (1, ["oops"]), (7, ["oops", "panic"]):
            log = ("divide error: 0000 [#1]\n" + task(pid) + trace("f") + END +
                   "Kernel panic - not syncing: Attempted to kill init! exitcode=0x0000000b\n")
            self.assertEqual([entry["kind"] for entry in self.entries(log)], kinds)


class Repeats(TestCase):
    def counts(self, *lockups):
        log = "".join(said_by("C0", f"watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [sh:{pid}]\n" + task(pid) +
                              f"RIP: 0010:{pc}/0x80\n" + trace(*callers), seconds)
                      for seconds, pid, pc, *callers in lockups)
        return [entry["count"] for entry in self.entries(log)]

    def test_a_lockup_anywhere_in_its_function(self):
        self.assertEqual(self.counts((10, 7, "loop+0x1", "a"), (500, 8, "loop+0x9", "a"),
                                     (900, 9, "_raw_spin_lock+0x4", "loop", "a"), (990, 7, "loop+0x1", "b")), [3, 1])

    def test_a_task_that_is_still_stuck(self):
        self.assertEqual(self.counts((10, 7, "f+0x1", "loop"), (38, 7, "g+0x1", "loop"), (66, 7, "loop+0x1"),
                                     (70, 8, "h+0x1", "loop"), (500, 7, "other+0x1")), [3, 1, 1])

    def test_a_bad_timer_is_its_owners_bug(self):
        entry = self.entry("BUG: kernel NULL pointer dereference, address: 0000000000000008\n"
                           "RIP: 0010:__mod_timer+0x1/0x80\n" + trace("mod_timer", "culprit", "caller"))
        self.assertEqual(entry["signature"], "null-dereference:culprit:caller")

    def test_a_tasks_name_is_no_part_of_a_signature(self):
        line = "BUG: Bad rss-counter state mm:00ab type:MM_ANONPAGES val:1 Comm:{} Pid:{}\n"
        self.assertEqual(self.entry(line.format("sh", 7) + line.format("cat", 8))["count"], 2)

    def test_the_summary(self):
        log = WARNING + task() + trace("culprit") + END + "Kernel panic - not syncing: Out of memory\n"
        self.assertEqual(self.text(log).splitlines()[-3:], [
            "2 reports in 2 entries.",
            "The earliest in the log is entry 2 (WARNING in culprit). It may have caused later ones.",
            "In the end the kernel panicked: see entry 1."])


class WithFiles(decoding.TestCase):
    def oops(self, rax=0):
        return (decoding.BANNER + "BUG: kernel NULL pointer dereference, address: 0000000000000020\n"
                f"Oops: 0000 [#1]\nRIP: 0010:{self.frame}\nRAX: {rax:016x} RBX: 0000000000000020\n"
                f"Call Trace:\n {self.frame}\n")

    def triage(self, log):
        return self.json_lines("triage", "--root", self.build.root, stdin=log, status=1)

    def test_lines_outlast_their_boot(self):
        other = decoding.BANNER + WARNING + decoding.OFFSET_LINE.replace("0x24", "0x26")
        frame = self.triage(self.oops() + decoding.OFFSET_LINE + other)[0]["frames"][0]
        self.assertEqual(toy.frames_in(frame), toy.frames_of(4))

    def test_a_register_is_named_only_if_the_offset_is_known(self):
        log = self.oops(self.address)
        for ending, expected in (decoding.OFFSET_LINE, self.frame), ("", None):
            self.assertEqual([register["symbol"] for register in self.triage(log + ending)[0]["registers"]],
                             [expected, None])

    def test_files_of_another_build_name_nothing(self):
        log = self.oops(self.address).replace(self.frame, self.frame + "1") + decoding.OFFSET_LINE
        (entry,) = self.triage(log)
        self.assertEqual((entry["frames"][0]["frames"], entry["registers"][0]["symbol"]), ([], None))
