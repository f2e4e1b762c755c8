"""`ksym report --off-cpu`, on recordings whose sleeps are known to the nanosecond."""
import re

import perfdata
from perfdata import SECOND, WRITE_BACKWARD, Event, small, tally
from switches import CONTEXT_SWITCH, OUT, PREEMPT, STATES_OF_4_9, Switches

SCHEDULER = "perf_trace_sched_switch", "__schedule", "schedule"
NAP = *SCHEDULER, "do_nanosleep", "hrtimer_nanosleep", "do_syscall_64"
LOCK = *SCHEDULER, "schedule_preempt_disabled", "mutex_lock", "xfs:xlog_cil_commit", "vfs_write"
READ = *SCHEDULER, "pipe_read", "vfs_read"
MS = 10**6


class Sleeps(perfdata.TestCase):
    def event(self, recording, *options):
        (event,) = self.report(recording, "--off-cpu", *options)["events"]
        return event

    def times(self, recording, *options, by="symbol"):
        return tally(self.event(recording, *options)["rows"], by, "period")

    def two_tasks(self, **options):
        """cp naps for 3 s and then for 1 s. tar waits 6 s for a lock."""
        recording = Switches(self.lab, **options)
        recording.comm(10, "cp")
        recording.comm(20, "tar")
        for second, *switch in [(1, 10, "S", 20, NAP), (2, 20, "D", 0, LOCK), (4, 0, "R", 10), (5, 10, "S", 0, NAP),
                                (6, 0, "R", 10), (8, 10, "+", 20), (9, 20, "R", 10)]:
            recording.switch(second * SECOND, *switch)
        return recording


class Pairing(Sleeps):
    BOTH = {"hrtimer_nanosleep": 4 * SECOND, "xlog_cil_commit": 6 * SECOND}

    def test_the_recordings_own_format_says_where_the_fields_are(self):
        for options in {}, dict(order=">"), dict(long="i"), dict(common=12), dict(states=STATES_OF_4_9):
            self.assertEqual(self.times(self.two_tasks(**options)), self.BOTH, options)

    def test_on_a_pipe_the_format_follows_a_record(self):
        recording = self.two_tasks()
        data = recording.tracing_data().ljust(200000, b"\0")
        recording.records.insert(0, recording.record(66, recording.pack("II", len(data), 0)) + data)
        recording.features = super(Switches, recording).features
        (event,) = self.json("report", "--off-cpu", "-i", "-", "--root", self.lab.root,
                             stdin=recording.pipe())["events"]
        self.assertEqual(tally(event["rows"], field="period"), self.BOTH)

    def test_only_a_task_that_cannot_run_and_is_alive_is_blocked(self):
        for options, dead in ({}, "XZ"), (dict(states=STATES_OF_4_9), "XZx"):
            recording = Switches(self.lab, **options)
            for pid, state in enumerate(recording.states, 1):
                recording.switch(100 * pid, pid, state, 0, NAP)
                recording.switch(100 * pid + 7, 0, "R", pid)
            self.assertEqual(self.times(recording, "-s", "pid", by="pid"), {
                pid: 7 for pid, state in enumerate(recording.states, 1) if state not in f"R+{dead}"})

    def test_a_task_wakes_on_a_cpu_whose_records_come_first(self):
        recording = Switches(self.lab)
        recording.switch(50, 0, "R", 10, cpu=1)
        recording.switch(60, 10, "S", 0, READ, cpu=1)
        recording.round()
        recording.switch(10, 10, "S", 0, NAP)
        recording.switch(65, 0, "R", 10)
        recording.round()
        self.assertEqual(self.times(recording, "-s", "cpu,sym", by=("cpu", "symbol")),
                         {(0, "hrtimer_nanosleep"): 40, (1, "pipe_read"): 5})
        self.assertEqual(self.times(recording, "-C", "0"), {"hrtimer_nanosleep": 40})

    def test_a_sleep_that_outlasts_the_recording_counts_up_to_its_end(self):
        recording = Switches(self.lab, Event())
        recording.switch(10, 10, "S", 20, READ)
        recording.switch(20, 20, "Z", 0)
        recording.sample("vfs_write", event=1, time=100, pid=30, cpu=1)
        self.assertEqual(self.times(recording), {"pipe_read": 90})
        self.assertEqual(self.event(recording)["unfinished_sleeps"], 1)
        self.assertIn("Still blocked at the end: 1", self.text(recording, "--off-cpu"))

    def test_a_pid_namespace_has_other_numbers_and_hides_other_tasks(self):
        recording = Switches(self.lab)
        recording.switch(10, 5001, "S", 77, NAP, pid=1)
        recording.switch(20, 77, "S", 0, READ, pid=0)
        recording.switch(40, 0, "R", 5001)
        recording.switch(50, 5001, "R", 77, pid=1)
        self.assertEqual(self.times(recording, "-s", "pid", by="pid"), {1: 30})

    def test_lost_records_may_hide_a_wake_up(self):
        recording = Switches(self.lab)
        recording.switch(10, 10, "S", 20, NAP)
        recording.switch(30, 30, "R", 0, cpu=1)
        recording.switch(40, 20, "S", 0, LOCK)
        recording.switch(500, 0, "R", 10)
        recording.round()
        recording.round()
        recording.lose(600, cpu=1)
        recording.switch(700, 10, "S", 20, READ)
        recording.switch(703, 20, "R", 10)
        self.assertEqual(self.times(recording), {"hrtimer_nanosleep": 20, "pipe_read": 3})
        self.assertEqual(self.event(recording)["cut_sleeps"], 2)

    def test_so_may_those_that_only_perfs_last_count_tells_of(self):
        recording = Switches(self.lab)
        recording.switch(10, 10, "S", 20, NAP)
        recording.switch(30, 30, "R", 0, cpu=1)
        recording.switch(900, 20, "R", 0)
        recording.change(13, recording.pack("Q", 5))
        self.assertEqual(self.times(recording), {"hrtimer_nanosleep": 20})

    def test_a_loss_on_an_unknown_cpu_spares_what_came_before_any_buffer_could_be_full(self):
        for last in (2, "QQ", 100, 5), (13, "Q", 5):
            recording = Switches(self.lab)
            recording.events = [Event("context-switches", "ip tid time callchain", 1, flags=[CONTEXT_SWITCH], config=3)]
            recording.follow(10)
            for start, end, stack in (10, 110, NAP), *((t, t + 1, LOCK) for t in range(200, 400, 2)), (400, 9000, READ):
                recording.sample(stack[0], stack[1:], pid=10, time=start)
                recording.switch_record(end, 10)
            recording.change(last[0], recording.pack(*last[1:]), time=9001)
            data = recording.file(more_features={7: recording.pack("II", 2, 2)})
            times = self.times(data)
            self.assertEqual((times["hrtimer_nanosleep"], times.get("pipe_read")), (100, None))
            self.assertIn("--sample-cpu", self.ksym(*self.arguments(data, "--off-cpu")).stderr)
            self.assertNotIn("/proc/PID/stack", self.text(recording, "--off-cpu"))

    def test_an_unseen_wake_up_came_after_the_cpus_last_switch(self):
        recording = self.two_tasks()
        recording.switch(10 * SECOND, 10, "S", 20, READ)
        recording.switch(11 * SECOND, 20, "R", 30)
        recording.switch(99 * SECOND, 10, "R", 20)
        self.assertEqual(self.times(recording), self.BOTH | {"pipe_read": SECOND})
        self.assertEqual(self.event(recording)["unpaired_sleeps"], 1)
        self.assertIn("woken without a record: 1",
                      self.ksym(*self.arguments(recording, "--off-cpu", "--folded")).stderr)

    def test_switch_records_tell_of_returns_preemptions_and_exits(self):
        recording = Switches(self.lab)
        recording.events = [Event("context-switches", period=1, flags=[CONTEXT_SWITCH], config=3)]
        recording.follow(10)
        for time, stack, flags in (100, NAP, OUT), (200, LOCK, OUT | PREEMPT), (300, READ, OUT):
            recording.sample(stack[0], stack[1:], pid=10, time=time)
            recording.switch_record(time, 10, flags)
            recording.switch_record(time + time // 10, 10, cpu=1)
        recording.exit(400, 10)
        recording.sample("schedule", ["do_exit"], pid=10, time=410)
        recording.fork(10, 1, 900)
        recording.switch_record(910, 10)
        recording.sample(NAP[0], NAP[1:], pid=10, time=920)
        recording.exit(925, 11)
        recording.sample("schedule", ["do_exit"], pid=11, time=926)
        recording.switch_record(927, 12)
        self.assertEqual(self.times(recording), {"hrtimer_nanosleep": 17, "pipe_read": 30})


class Views(Sleeps):
    def table(self, *options):
        return [line.split() for line in self.text(self.two_tasks(), "--off-cpu", *options).splitlines()]

    def test_a_sleep_counts_for_its_wait_channel(self):
        self.assertEqual([" ".join(row) for row in self.table()], [
            "off-cpu: 10000.000 ms blocked in 3 sleeps, 0 of them unresolved; 0 records lost",
            "Unverified: vmlinux, xfs (no build-id)", "",
            "Blocked Time Sleeps Module Symbol",
            "60.00% 6000.000 ms 1 xfs xlog_cil_commit",
            "40.00% 4000.000 ms 2 vmlinux hrtimer_nanosleep"])
        self.assertEqual(self.times(self.two_tasks(), "-d", "xfs", "-s", "comm", by="comm"), {"tar": 6 * SECOND})
        self.assertEqual(self.event(self.two_tasks())["unit"], "nanoseconds")

    def test_a_wait_channel_without_a_name_is_unresolved(self):
        recording = Switches(self.lab)
        recording.switch(10, 10, "S", 0, [*SCHEDULER, 0xffffffffe0000000, "vfs_read"])
        recording.switch(20, 0, "R", 10)
        self.assertEqual(sum(self.event(recording)["unresolved"].values()), 1)

    def test_children_include_the_way_of_waiting(self):
        self.assertIn("60.00% 0.00% 6000.000 ms 1 vmlinux mutex_lock".split(), self.table("--children"))
        rows = self.event(self.two_tasks(), "--children", "-s", "module")["rows"]
        self.assertEqual([(row["object"], row["percent"], row["children"]["percent"]) for row in rows],
                         [("vmlinux", 40, 100), ("xfs", 60, 60)])

    def test_callers_start_at_the_wait_channel(self):
        rows = self.event(self.two_tasks(), "--callers")["rows"]
        self.assertEqual([(row["callers"][0]["symbol"], row["callers"][0]["period"]) for row in rows],
                         [("vfs_write", 6 * SECOND), ("do_syscall_64", 4 * SECOND)])

    def test_max_stack_counts_from_the_wait_channel(self):
        self.assertEqual(self.times(self.two_tasks(), "--max-stack", 2, "--callers"), Pairing.BOTH)
        self.assertEqual([row[0] for row in self.table("--folded", "--max-stack", 1)],
                         ["xlog_cil_commit;mutex_lock;schedule_preempt_disabled;schedule",
                          "hrtimer_nanosleep;do_nanosleep;schedule"])

    def test_stacks_match_wherever_the_switch_was_sampled(self):
        paths = []
        for skipped in 0, 1, 2:
            recording = Switches(self.lab)
            recording.switch(10, 10, "S", 0, READ[skipped:])
            recording.switch(30, 0, "R", 10)
            paths.append(self.file(f"{skipped}.data", recording.file()))
            self.assertEqual(self.text(recording, "--off-cpu", "--folded", "--diff", paths[0]),
                             "vfs_read;pipe_read;schedule 20 20\n")

    def test_without_the_option_there_is_a_hint(self):
        recording = Switches(self.lab)
        recording.events = [Event("context-switches", period=1, flags=[CONTEXT_SWITCH], config=3)]
        recording.sample(NAP[0], NAP[1:], pid=10, time=10)
        self.assertIn("--off-cpu", self.ksym(*self.arguments(recording)).stderr)
        self.assertNotIn("--off-cpu", self.ksym(*self.arguments(recording, "--off-cpu")).stderr)

    def test_stacks_go_on_to_the_scheduler_and_weigh_their_time(self):
        self.assertEqual(self.table("--folded", "-c", "cp"), [[";".join(reversed(NAP[2:])), str(4 * SECOND)]])
        self.assertIn("mutex_lock [vmlinux]\n60.00%, 6000.000 ms",
                      self.text(self.two_tasks(), "--off-cpu", "--flamegraph", "-"))

    def test_a_time_range_takes_its_part_of_each_sleep(self):
        self.assertEqual(self.times(self.two_tasks(), "--time", "3,5.5", "--time", "2.5,3.5", "--time", "7,"),
                         {"hrtimer_nanosleep": 2000 * MS, "xlog_cil_commit": 4000 * MS})

    def test_diff(self):
        base = Switches(self.lab)
        base.switch(SECOND, 10, "S", 0, NAP)
        base.switch(3 * SECOND, 0, "R", 10)
        self.assertIn("-60.00% 100.00% 40.00% 2000.000 ms 4000.000 ms vmlinux hrtimer_nanosleep".split(),
                      self.table("--diff", self.file("base.data", base.file())))


class Refusals(Sleeps):
    def refused(self, data, saying, *options):
        self.refuses(*self.arguments(data, "--off-cpu", *options), saying=saying)

    def test_each_says_what_to_record(self):
        self.refused(small(self.lab), "perf record -e sched:sched_switch -g")
        self.refused(small(self.lab, Event("offcpu-time")), "no kernel stacks")
        self.refused(self.two_tasks().file(killed=True), "interrupted")
        self.refused(self.two_tasks(flags=[WRITE_BACKWARD]), "--overwrite")
        self.refused(self.two_tasks(), "does not go with", "-e", "cycles")
        recording = self.two_tasks()
        self.refused(recording.file(more_features={7: recording.pack("II", 4, 4)}), "1 of 4 CPUs")
        recording.events[0].period = 10
        self.refused(recording, "-c 1")

    def test_one_tasks_switches_do_not_show_its_returns(self):
        for says_so, sleeps in (True, 1), (False, 3):
            recording = Switches(self.lab)
            if says_so:
                recording.follow(10)
            for time in range(1, 1 + sleeps):
                recording.switch(time, 10, "S", 0, NAP)
            self.refused(recording, "add --switch-events")

    def test_a_kernel_whose_switch_records_do_not_mark_preemptions(self):
        recording = self.two_tasks(flags=[CONTEXT_SWITCH])
        recording.release = "4.16.18"
        self.event(recording)
        recording.events = [Event("context-switches", period=1, flags=[CONTEXT_SWITCH], config=3)]
        self.refused(recording, "before Linux 4.17")

    def test_a_format_that_does_not_fit_the_samples(self):
        data = self.two_tasks().file()
        self.refused(re.sub(rb"offset:56", b"offset:99", data), "shorter than its fields")
        self.refused(data.replace(b"prev_state;", b"prev_other;"), "--switch-events")
