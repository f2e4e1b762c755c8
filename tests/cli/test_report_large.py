"""`ksym report` reads a large file in chunks, on all cores. The result is that of reading it record by record."""
import os
import random
from collections import Counter

import perfdata
from perfdata import SECOND, Event, Recording, tally

JIT = 0xffffffffc0100000
FREE = 0xffffffffc4000000  # No module of the capture is there.
ROUNDS = 40
ONE_CORE = "taskset", "-c", min(os.sched_getaffinity(0))
FUNCTIONS = "vfs_read", "vfs_write", "ksys_read", "ksys_write", "kernel_read", "xfs:xlog_cil_commit"
MMAP2, KSYMBOL, AUXTRACE, USER_RECORD = 10, 17, 71, 90


def program(second):
    return f"bpf_prog_{second:016x}_p"


class LargeFiles(perfdata.TestCase):
    def recording(self, order="<", between=lambda recording: None):
        """In each second, the task has a new name and the address a new program. Both are told a round late."""
        recording, dice, self.wanted = Recording(self.lab, Event(), order=order), random.Random(1), Counter()
        for second in range(1, ROUNDS + 1):
            for step in range(1, 60):
                where, times = dice.choice([JIT + 8, *FUNCTIONS]), dice.randrange(1, 60)
                recording.sample(where, dice.sample(FUNCTIONS, dice.randrange(5)), times=times,
                                 time=second * SECOND + step)
                name = program(second) if where == JIT + 8 else where.rpartition(":")[2]
                self.wanted[f"task{second}", name] += times
            between(recording)
            recording.round()
            recording.comm(1, f"task{second}", time=second * SECOND)
            recording.ksymbol(program(second - 1), JIT, 64, time=second * SECOND - 1, gone=True)
            recording.ksymbol(program(second), JIT, 64, time=second * SECOND)
        self.assertGreater(sum(map(len, recording.records)), 5 << 20)
        return recording

    def check_counts(self, data):
        arguments = self.arguments(data, "--sort", "comm,symbol")
        for under in (), ONE_CORE:
            (event,) = self.json(*arguments, under=under)["events"]
            self.assertEqual(tally(event["rows"], ("comm", "symbol")), dict(self.wanted))

    def test_changes_apply_at_their_time(self):
        for order in "<>":
            with self.subTest(order):
                self.check_counts(self.recording(order))

    def test_a_module_is_named_only_while_it_is_loaded(self):
        rows = map(str.split, (self.lab.root / "proc/modules").read_text().splitlines())
        base, size = next((int(row[5], 16), int(row[1])) for row in rows if row[0] == "xfs")
        recording, name = Recording(self.lab), perfdata.padded("[xfs]")
        inside = recording.address("xfs:xlog_cil_commit") - base + FREE
        recording.round()
        for second in range(1, ROUNDS + 1):
            recording.sample(inside, time=second * SECOND + 1, times=1000)
            recording.sample(inside, time=second * SECOND + 3, times=700)
            recording.round()
            recording.change(MMAP2, recording.pack("iIQQQ32x", -1, 0, FREE, size, 0) + name, perfdata.KERNEL,
                             time=second * SECOND)
            recording.change(KSYMBOL, recording.pack("QIHH", FREE, size, 0, 1) + name, time=second * SECOND + 2)
        for under in (), ONE_CORE:
            (event,) = self.json(*self.arguments(recording), under=under)["events"]
            self.assertEqual(tally(event["rows"]), {"xlog_cil_commit": ROUNDS * 1000, None: ROUNDS * 700})

    def test_data_that_looks_like_records_is_not_counted(self):
        decoys = Recording(self.lab, maps=False)
        decoys.sample("schedule", times=600)
        data = b"".join(decoys.records)

        def hide_samples(recording):
            recording.add(USER_RECORD, data)
            recording.records.append(recording.record(AUXTRACE, recording.pack("Q32x", 2 * len(data))) + 2 * data)

        self.check_counts(self.recording(between=hide_samples))

    def test_records_of_any_size(self):
        self.check_counts(self.recording(between=lambda recording: recording.add(USER_RECORD, bytes(3))))

    def test_every_view_is_the_same_on_one_core_and_from_a_pipe(self):
        recording = self.recording()
        for options in [], ["--children"], ["--folded"], ["--callers"], ["--time", "10,20", "--sort", "comm"]:
            with self.subTest(options):
                arguments = self.arguments(recording, *options)
                output = self.ksym(*arguments).stdout
                self.assertEqual(self.ksym(*arguments, under=ONE_CORE).stdout, output)
                self.assertEqual(self.ksym("report", "-i", "-", "--root", self.lab.root, *options,
                                           stdin=recording.pipe()).stdout.decode(), output)

    def test_a_file_that_ends_within_a_record(self):
        recording = self.recording()
        recording.sample("schedule", time=(ROUNDS + 1) * SECOND)
        self.check_counts(recording.file(killed=True)[:-20])

    def test_damage_is_found_at_its_byte(self):
        recording = self.recording()
        short = recording.record(9, recording.pack("QQ", 100, 0x1122334455667788), perfdata.KERNEL)
        recording.records.insert(len(recording.records) * 3 // 4, short)
        data = recording.file()
        self.refuses(*self.arguments(data), saying=[f"damaged at byte {data.index(short)}", "shorter"])
