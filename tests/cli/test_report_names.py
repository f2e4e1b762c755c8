"""`ksym report` gives each sample the right name, or says why it has none."""
import functools
import re
from collections import Counter, defaultdict

import harness
import perfdata
from perfdata import Recording, tally

JIT = 0xffffffffc0100000
IN_SCRIPT = re.compile(r"\t *([0-9a-f]+) (\S+?)(\+0x\w+)? \((.*)\)")


@functools.cache
def script_samples(capture):
    """Each kernel sample of `perf script`: its comm, thread and CPU, and its kernel frames from the innermost out."""
    core = [symbol for symbol in capture.symbols if not symbol.module]
    ends_at = {after.address: symbol.name for symbol, after in zip(core, core[1:]) if symbol.address < after.address}
    lowest_module = min(int(line.split()[5], 16) for line in (capture.root / "proc/modules").read_text().splitlines())
    samples, comms = [], {}
    for sample in (capture.dir / "perf/callgraph.script").read_text().strip("\n").split("\n\n"):
        head, *lines = sample.splitlines()
        comm, tid, cpu = re.match(r"\s*(.*?) +(-?\d+) \[(\d+)\]", head).groups()
        # perf 7 forgets a thread's name at its exit record, while the thread still runs.
        comm = comms[tid] = comms.get(tid, comm) if comm == f":{tid}" else comm
        frames, names = [IN_SCRIPT.match(line).groups() for line in lines], []
        for address, name, offset, file in frames:
            if int(address, 16) < 4096:
                continue  # A small number on the stack: perf names it after a module section that it put at 0.
            # Past the first, an unnamed frame may be the kernel's or not: the script does not say.
            is_in_plt = not names and file == "[unknown]" and int(address, 16) >> 24 == lowest_module >> 24
            if is_in_plt or re.search(r"\.ko|^bpf_prog|^\[(?!unknown|vdso|sigpage|vectors|stack)", file):
                # perf is wrong here: sys_exit_group() ends with its call, and the next function makes no such call.
                is_past_end = (names[-1:], offset) == (["do_group_exit"], "+0x0")
                names.append(ends_at[int(address, 16)] if is_past_end else name)
            elif not names:
                break
        if names:
            samples.append((comm, int(tid), int(cpu), names))
    return samples


class AgainstPerf(harness.TestCase):
    def report(self, capture, *options):
        return "report", "-i", capture.dir / "perf/callgraph.data", "--root", capture.root, *options

    def test_the_labs_check(self):
        output = harness.shell(harness.LAB / "check", harness.KSYM, "report", "x86_64-6.12", "s390x-6.1",
                               env=self.environment(KSYM_LAB=self.tmp))
        self.assertRegex(output, r"report: \d+ passed, 0 failed")

    def test_folded_stacks(self):
        for capture in map(harness.capture, harness.RECORDED):
            at, alias = defaultdict(list), {}
            for symbol in capture.symbols:
                if symbol.name[0] != "$" and symbol.name not in ("init_module", "cleanup_module"):
                    at[symbol.address].append(symbol.name)
            for names in at.values():
                first = min(alias.get(name, name) for name in names)
                alias.update(dict.fromkeys(names, first))

            def plain(names):
                # Without unnamed frames. No module unloads in a recording: perf's cleanup_module is the PLT after it.
                return tuple(alias.get(name, name) for name in names
                             if name[0] not in "[." and name != "cleanup_module")

            wanted = Counter(plain(reversed(sample[3])) for sample in script_samples(capture))
            got = Counter()
            for line in self.ksym(*self.report(capture, "--folded")).stdout.splitlines():
                stack, count = line.split()
                got[plain(stack.split(";"))] += int(count)
            with self.subTest(capture.name):
                self.assertGreater(len(wanted), 100)
                self.assertEqual((got - wanted, wanted - got), (Counter(), Counter()))

    def test_commands_threads_and_cpus(self):
        for capture in map(harness.capture, harness.RECORDED):
            wanted = Counter(sample[:3] for sample in script_samples(capture))
            (event,) = self.json(*self.report(capture, "--sort", "comm,tid,cpu"))["events"]
            for row in event["rows"]:
                row["tid"] = -1 if row["tid"] is None else row["tid"]
            with self.subTest(capture.name):
                self.assertEqual(tally(event["rows"], ("comm", "tid", "cpu")), dict(wanted))

    def test_a_plt_is_not_cleanup_module(self):
        capture = harness.capture("arm64-6.12")
        by_perf = sum(sample[3][:1] == ["cleanup_module"] for sample in script_samples(capture))
        counts = tally(self.json(*self.report(capture))["events"][0]["rows"])
        self.assertGreater(by_perf, 0)
        self.assertEqual((counts.get("cleanup_module"), counts[".plt"]), (None, by_perf))


class OverTime(perfdata.TestCase):
    def test_programs_take_each_others_place(self):
        recording = Recording(self.lab)
        # One CPU's samples come a round before the other CPU's changes that precede them.
        for time, times in (5, 1), (15, 2), (25, 3), (35, 4):
            recording.sample(JIT + 8, time=time, times=times)
            recording.sample("vfs_read", [JIT + 8], time=time, times=times)
        recording.round()
        recording.ksymbol("bpf_trampoline_7", JIT, 64, time=30, bpf=False)
        recording.ksymbol("bpf_prog_0123456789abcdef_a", JIT, 64, time=10)
        recording.ksymbol("bpf_prog_0123456789abcdef_a", JIT, 64, time=20, gone=True)
        recording.round()
        self.assertEqual(self.counts(recording),
                         {None: 4, "bpf_prog_0123456789abcdef_a": 2, "bpf_trampoline_7": 4, "vfs_read": 10})
        self.assertEqual(sorted(self.text(recording, "--folded", "-S", "vfs_read").splitlines()),
                         ["[unknown];vfs_read 4", "bpf_prog_0123456789abcdef_a;vfs_read 2",
                          "bpf_trampoline_7;vfs_read 4"])

    def test_stale_bytes_after_a_programs_record_are_not_its_time(self):
        """The kernel leaves them if another event, such as another perf's, heard of the program first."""
        brief, usual = perfdata.Event(fields="identifier ip tid time"), perfdata.Event()
        for events in [usual], [brief, usual], [usual, brief]:
            for stale in b"", bytes(8), bytes(32), b"\x7f" * 24, b"\x7f" * 96:
                with self.subTest(events=events, stale=stale):
                    recording, how = Recording(self.lab, *events), dict(event=len(events) - 1, stale=stale)
                    for name, time, times in ("bpf_prog_a", 10, 1), ("bpf_prog_bbbbbbb", 20, 2):
                        recording.ksymbol(name, JIT, 64, time=time, **how)
                        recording.sample(JIT, time=time + 1, times=times)
                        recording.ksymbol(name, JIT, 64, time=time + 2, gone=True, **how)
                    recording.sample("vfs_read", time=30)
                    self.assertEqual(self.counts(recording), {"bpf_prog_a": 1, "bpf_prog_bbbbbbb": 2, "vfs_read": 1})

    def test_order_holds_in_a_file_that_is_read_while_the_table_loads(self):
        recording = Recording(self.lab)
        for time in range(10, 60, 10):
            recording.sample(JIT, ["vfs_read"], time=time + 1, times=50_000)
            recording.round()
            recording.ksymbol(f"bpf_prog_{time}", JIT, 64, time=time)
            recording.ksymbol(f"bpf_prog_{time}", JIT, 64, time=time + 2, gone=True)
        recording.sample("vfs_read", time=60)
        self.assertEqual(self.counts(recording),
                         {f"bpf_prog_{time}": 50_000 for time in range(10, 60, 10)} | {"vfs_read": 1})

    def test_thousands_of_programs(self):
        recording = Recording(self.lab)
        for i in range(3000):
            recording.ksymbol(f"bpf_prog_{i}", JIT, 64, time=10 * i + 1)
            recording.sample(JIT, time=10 * i + 2)
            recording.sample("vfs_read", time=10 * i + 2)
            recording.ksymbol(f"bpf_prog_{i}", JIT, 64, time=10 * i + 3, gone=True)
        self.assertEqual(self.counts(recording), {f"bpf_prog_{i}": 1 for i in range(3000)} | {"vfs_read": 3000})

    def test_a_command_is_inherited_and_changes_at_exec(self):
        recording = Recording(self.lab)
        recording.comm(5, "sh")
        for time, times in (15, 1), (25, 2):
            recording.sample("vfs_read", pid=6, time=time, times=times)
        recording.sample("vfs_read", pid=0, time=1, times=4)
        recording.round()
        recording.comm(6, "cp", time=20)
        recording.fork(6, parent=5, time=10)
        self.assertEqual(self.counts(recording, "--sort", "comm", by="comm"), {"sh": 1, "cp": 2, "swapper": 4})


class Names(perfdata.TestCase):
    def test_functions_of_one_name_stay_apart(self):
        functions = defaultdict(list)
        for symbol, after in zip(self.lab.symbols, self.lab.symbols[1:]):
            if symbol.type == "t" and not symbol.module and after.address > symbol.address + 16:
                functions[symbol.name].append(symbol.address)
        name, (first, second) = next(item for item in functions.items() if len(item[1]) == 2)
        recording = Recording(self.lab)
        recording.sample(first + 1, times=2)
        recording.sample(second + 1)
        rows = self.report(recording)["events"][0]["rows"]
        self.assertEqual([(row["symbol"], row["samples"]) for row in rows], [(name, 2), (name, 1)])
        self.assertEqual(self.text(recording).count(f"{name} (size 0x"), 2)

    def test_a_return_address_at_the_start_of_a_function(self):
        after = self.lab.address("vfs_read")
        before = [symbol for symbol in self.lab.symbols if symbol.address < after and not symbol.module][-1]
        for callee, caller in ("do_exit", before.name), ("asm_sysvec_apic_timer_interrupt", "vfs_read"):
            recording = Recording(self.lab)
            recording.sample(callee, [after])
            self.assertEqual(self.text(recording, "--folded"), f"{caller};{callee} 1\n")

    def test_unresolved_samples_keep_their_address_and_reason(self):
        recording = Recording(self.lab)
        recording.sample(JIT, times=2)
        recording.sample(0x401000)
        recording.sample("vfs_read")
        (event,) = self.report(recording)["events"]
        self.assertEqual(event["unresolved"], {"no-map": 2, "not-kernel": 1})
        self.assertEqual([row.get("address") for row in event["rows"] if not row["symbol"]], [hex(JIT), "0x401000"])
        done = self.ksym(*self.arguments(recording))
        self.assertRegex(done.stdout, rf"(?s)3 of them unresolved.*1 \(not a kernel address\).*50.00% +2 .* {JIT:#x}")
        self.assertEqual(done.stderr.count("ksym why"), 1)
        self.assertNotIn(f"{JIT:x}", self.text(recording, "--folded") + self.text(recording, "--flamegraph", "-"))

    def test_another_boot_uses_its_own_addresses(self):
        slide, xfs = 0x2000000, self.lab.address("xlog_cil_commit", "xfs")
        recording = Recording(self.lab, maps=False)
        text = self.lab.address("_text") + slide
        recording.map("[kernel.kallsyms]_text", text, 1 << 24, text)
        recording.sample(self.lab.address("vfs_read") + slide + 4, times=3)
        recording.sample(self.lab.address("vfs_write") + 4)
        recording.sample(xfs)
        self.assertEqual(self.counts(recording), {"vfs_read": 3, None: 2})

    def test_hidden_addresses_are_not_made_up_from_todays(self):
        for hidden in False, True:
            recording = Recording(self.lab, maps=False)
            if hidden:
                recording.map("[kernel.kallsyms]_text", 0, 0, 0)
            recording.sample("vfs_read")
            self.assertEqual(self.counts(recording), {None: 1})

    def test_a_build_id_that_differs_is_refused(self):
        other = bytes(range(20))
        in_header, in_map = Recording(self.lab), Recording(self.lab, maps=False)
        in_header.build_ids["[kernel.kallsyms]"] = other
        in_map.maps(build_id=other)
        for recording in in_header, in_map:
            recording.sample("vfs_read")
            self.assertEqual(self.counts(recording), {None: 1})
            self.assertIn(other.hex(), self.ksym(*self.arguments(recording)).stderr)

    def test_a_build_id_that_follows_a_pipes_first_sample(self):
        def pipe(path, build_id):
            recording = Recording(self.lab, maps=False)
            recording.maps(slide=1 << 25)
            recording.sample(self.lab.address("vfs_read") + (1 << 25))
            recording.sample("xfs:xlog_cil_commit")
            recording.add(67, recording.pack("i20sB3x", -1, build_id, 20) + perfdata.padded(path), 1 | 1 << 15)
            return recording.pipe()

        other = bytes(range(20))
        for path in "[kernel.kallsyms]", "/lib/modules/x/xfs.ko.xz":
            self.refuses(*self.arguments(pipe(path, other)), saying=other.hex())
        right = (self.lab.root / "sys/module/xfs/notes/.note.gnu.build-id").read_bytes()[-20:]
        self.assertEqual(self.report(pipe("/lib/modules/x/xfs.ko.xz", right))["unverified"], ["vmlinux"])

    def test_a_rebuilt_module_is_refused_alone(self):
        recording = Recording(self.lab)
        recording.build_ids["/lib/modules/x/xfs.ko.xz"] = bytes(range(20))
        recording.sample("xfs:xlog_cil_commit")
        recording.sample("vfs_read")
        self.assertEqual(self.counts(recording, by=("module", "symbol")), {("xfs", None): 1, (None, "vfs_read"): 1})

    def test_a_match_without_a_build_id_is_unverified(self):
        recording = Recording(self.lab, maps=False)
        recording.maps(slide=1 << 25)
        recording.sample(self.lab.address("vfs_read") + (1 << 25))
        self.assertIn("unverified", self.ksym(*self.arguments(recording.pipe())).stderr)
        self.assertEqual(self.report(recording.pipe())["unverified"], ["vmlinux"])
        self.assertNotIn("vmlinux", self.report(self.lab.dir / "perf/flat.data")["unverified"])

    def test_only_modules_with_samples_are_read(self):
        recording = Recording(self.lab)
        recording.sample("vfs_read", ["xfs:xlog_cil_commit"])
        recording.sample("lab_mod:lab_spin")
        paths = self.opened(*self.arguments(recording))
        self.assertEqual({match[1] for path in paths if (match := re.search(r"/sys/module/(\w+)/sections", path))}
                         - {"lab_mod"}, set())
        self.assertEqual([path for path in paths if ".ko" in path and "lab-mod" not in path], [])
