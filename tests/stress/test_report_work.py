"""The work of `ksym report`, counted in instructions, grows no faster than its input."""
import re
import types

import machine
from perfdata import Recording
from switches import CONTEXT_SWITCH, Switches


class Work(machine.TestCase):
    def measure(self, recording, *options):
        """The output, and the instructions."""
        counts = self.tmp / "counts"
        done = self.ksym("report", "-i", self.file("perf.data", recording.file()), *self.source(), *options,
                         under=["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"])
        return done.stdout, int(re.search(r"summary: (\d+)", counts.read_text())[1])

    def instructions(self, programs):
        recording = Recording(types.SimpleNamespace(release=self.m.release, name="x86_64-toy"), maps=False)
        recording.map("[kernel.kallsyms]_text", self.m.text, 0x2000, self.m.text)
        for i in range(programs):
            name, start = f"bpf_prog_{i:016x}", self.m.module_area + 256 * (i % 1000)
            recording.ksymbol(name, start, 256, time=10 * i + 1)
            recording.sample(start + 16, time=10 * i + 2)
            recording.ksymbol(name, start, 256, time=10 * i + 3, gone=True)
            if i % 100 == 0:
                recording.round()
        output, instructions = self.measure(recording)
        self.assertEqual(output.count("bpf_prog_"), programs)
        return instructions

    def test_switches_that_no_round_settles(self):
        def instructions(count):
            recording = Switches(types.SimpleNamespace(release=self.m.release, name="x86_64-toy"), maps=False,
                                 flags=[CONTEXT_SWITCH])
            for i in range(1, count):
                recording.switch(i, 1, "S", 0, [self.m.text])
                recording.switch_record(2**60 - i, 2)
                recording.round()
            return self.measure(recording, "--off-cpu")[1]

        self.assertLess(instructions(2500), 7 * instructions(500))

    def test_bpf_programs_that_come_and_go(self):
        self.assertLess(self.instructions(20_000), 6 * self.instructions(4000))
