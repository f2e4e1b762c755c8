"""The log in a dump: both forms of the kernel's buffer, damage to them, and the ways to name a dump."""
import gzip
import lzma
import os
import random
import shutil
import tarfile

import dumps
import harness
import printk
import synthetic
from printk import PAGE, Records, Ring, console

OOPS = [b"BUG: kernel NULL pointer dereference, address: 0000000000000010", b"Oops: 0000 [#1] SMP",
        b"RIP: 0010:first_fault+0x11/0x20", b"Call Trace:", b" its_caller+0x5/0x10"]


def fill(buffer, count):
    """Records of many lengths. Returns {number: its lines} for those that the buffer still holds."""
    texts = [(1 + i * 370001, b"record %d%s" % (i, b"." * (i * 37 % 301)) + b"\n  more" * (i % 3))
             for i in range(count)]
    added = {buffer.add(time, text): console(time, text) for time, text in texts}
    return {number: lines for number, lines in added.items() if buffer.holds(number)}


class DumpLog(harness.TestCase):
    def save(self, content, name="vmcore"):
        harness.write_files(self.tmp, {name: content})
        return self.tmp / name

    def decode(self, buffer, **options):
        return self.ksym("decode", self.save(buffer.dump(**options)))

    def assert_log(self, buffer, lines, lacks=None, **options):
        done = self.decode(buffer, **options)
        self.assertEqual(done.stdout, "".join(lines))
        self.assertRegex(done.stderr, lacks) if lacks else self.assertNotIn("the log", done.stderr)


class Buffers(DumpLog):
    def test_every_word_size_and_byte_order(self):
        for arch in "x86_64", "s390x", "i386", "armeb":
            for count in 3, 400:
                for buffer in Ring(arch), Ring(arch, 5), Records(arch), Records(arch, name="log", alignment=8):
                    with self.subTest(arch, count=count, buffer=buffer):
                        held = fill(buffer, count)
                        self.assertEqual(len(held) < count, count > 3)
                        self.assert_log(buffer, held.values())

    def test_a_block_that_ends_with_the_ring(self):
        for fills_the_end in False, True:
            ring = Ring(count_bits=5, size_bits=12, fills_the_end=fills_the_end)
            texts = [b"%d" % i * 1016 for i in range(5)]
            numbers = [ring.add(1, text) for text in texts]
            self.assertEqual(ring.blocks[numbers[3]][1] == ring.data, not fills_the_end)
            self.assert_log(ring, [console(1, text) for text, number in zip(texts, numbers) if ring.holds(number)])

    def test_records_at_the_moment_of_the_crash(self):
        ring = Ring()
        ring.add(1, b"")
        ring.add(2, b"being continued", state=printk.RESERVED)
        ring.add(0, b"has no time yet", state=printk.RESERVED)
        ring.add(4, b"may go on", state=printk.COMMITTED)
        lines = console(1, b""), console(2, b"being continued"), console(4, b"may go on")
        self.assert_log(ring, lines, "lacks 1 record that the kernel was writing")
        ring.set_ends(ring.head + 1, ring.tail)
        self.assert_log(ring, lines, "lacks 2 records that the kernel was writing")

    def test_a_record_that_found_no_room(self):
        ring = Ring()
        ring.add(1, None)
        ring.add(2, b"next")
        self.assert_log(ring, [console(2, b"next")], "lacks 1 record: the kernel had no room")

    def test_text_stays_text(self):
        for buffer in Ring(), Records():
            buffer.add(1, "a\x1b[2J\r[    9.000000] b\tc é".encode() + b"\xff")
            self.assert_log(buffer, ["[    0.000001] a\\x1b[2J\\x0d[    9.000000] b\tc é\\xff\n"])

    def test_callers_are_shown_if_the_console_had_them(self):
        harness.write_files(self.tmp, {"root/boot/config-6.12.0-none": "CONFIG_PRINTK_CALLER=y\n"})
        for buffer in Ring(), Records(has_callers=True):
            buffer.add(1, b"task", caller=123)
            buffer.add(2, b"interrupt", caller=printk.CPU | 2)
            self.assert_log(buffer, [console(1, b"task"), console(2, b"interrupt")])
            self.assertEqual(self.ksym("decode", "--root", self.tmp / "root", self.tmp / "vmcore").stdout,
                             console(1, b"task", "[  T123]") + console(2, b"interrupt", "[    C2]"))

    def test_callers_keep_mixed_reports_apart(self):
        ring = Ring()
        for line in OOPS:
            ring.add(1, line, caller=1)
            ring.add(1, line.replace(b"first", b"second").replace(b"its", b"other"), caller=2)
        entries = self.json_lines("triage", self.save(ring.dump()), status=1)
        self.assertEqual([[frame["symbol"] for frame in entry["frames"]] for entry in entries],
                         [["first_fault", "its_caller"], ["second_fault", "other_caller"]])

    def test_the_log_is_one_boot_whatever_it_says(self):
        ring = Ring()
        for time, line in enumerate([*OOPS, b"Linux version 5.4.0 (a@b) (gcc) #1", *OOPS]):
            ring.add(time + (100000000 if time < len(OOPS) else 0), line)
        entries = self.json_lines("triage", "--all", self.save(ring.dump()), status=1)
        self.assertEqual([entry["first"] for entry in entries], [True, False])


class Damage(DumpLog):
    def test_a_missing_page_of_text(self):
        ring = Ring()
        held = fill(ring, 400)
        done = self.decode(ring, filtered=[ring.data + PAGE])
        kept = [lines for lines in held.values() if lines in done.stdout]
        self.assertEqual(done.stdout, "".join(kept))
        self.assertLessEqual({lines for number, lines in held.items()
                              if not PAGE - 400 < ring.blocks[number][1] - ring.data < 2 * PAGE}, set(kept))
        self.assertRegex(done.stderr, f"lacks {len(held) - len(kept)} records: 0x.* was filtered out")
        log = self.json("doctor", self.tmp / "vmcore", status=1)["evidence"]
        self.assertEqual([(fact["lines"], fact["whole"]) for fact in log if fact["topic"] == "log"],
                         [(done.stdout.count("\n"), False)])

    def test_old_records_go_on_after_a_missing_page(self):
        records = Records()
        held = fill(records, 400)
        done = self.decode(records, filtered=[2 * PAGE])
        kept = [lines for lines in held.values() if lines in done.stdout]
        self.assertEqual(done.stdout, "".join(kept))
        self.assertLessEqual({lines for number, lines in held.items()
                              if not PAGE - 400 < records.starts[number] < 2 * PAGE}, set(kept))
        self.assertRegex(done.stderr, r"lacks about 4\d\d\d bytes: 0x.* was filtered out")

    def test_damaged_descriptors(self):
        ring = Ring()
        held = fill(ring, 20)
        other_id, other_text, too_long = list(held)[5:8]
        ring.put(ring.descriptor(other_id), "L", 0x4141414141414141)
        ring.put(ring.blocks[other_text][1], "L", 7)
        ring.put(ring.infos + too_long % ring.count * ring.INFO_SIZE + 16, "H", 0xffff)
        self.assert_log(ring, [lines for number, lines in held.items() if not other_id <= number <= too_long],
                        "lacks 3 records: the buffer is damaged")

    def test_a_damaged_head_or_tail(self):
        ring = Ring()
        held = fill(ring, 400)
        for ends in (ring.head, 0x12345678), (0x12345678, ring.tail):
            ring.set_ends(*ends)
            self.assert_log(ring, held.values(), "first or last record is not known")

    def test_modules_that_are_lost(self):
        dumps.skip_without_libraries(self)
        kernel, ring = dumps.Kernel(), Ring()
        ring.add(1, b"text")
        link = kernel.structs["second"] + dumps.LIST
        kernel.put(link, dumps.words(link, link))
        content = ring.dump(more={dumps.DATA: kernel.memory + bytes(PAGE)}, **kernel.info)
        done = self.ksym("decode", self.save(content))
        self.assertEqual(done.stdout, console(1, b"text"))
        self.assertIn("modules are missing", done.stderr)

    def test_a_log_with_no_readable_record(self):
        ring = Ring()
        ring.add(1, None)
        self.refuses("triage", self.save(ring.dump()), saying=["vmcore: ", "the log lacks"])

    def test_no_buffer(self):
        ring = Ring()
        self.refuses("decode", self.save(ring.dump(filtered=[0])), saying="vmcore: cannot read the log: 0x")
        del ring.info["OFFSET(printk_info.text_len)"]
        self.refuses("triage", self.save(ring.dump()), saying="VMCOREINFO lacks printk_info.text_len")

    def test_a_log_past_the_limit_keeps_its_end(self):
        ring = Ring(count_bits=11, size_bits=21)
        for time in range(1800):
            ring.add(time, b"\n" * 1000)
        ring.add(2000, b"the end")
        self.ksym("snapshot", "--vmcore", self.save(ring.dump()), "-o", self.tmp / "saved.tar")
        with tarfile.open(self.tmp / "saved.tar") as archive:
            text = archive.extractfile("dump/dmesg").read()
            self.assertIn(b"oldest records are left out", archive.extractfile("ksym-snapshot").read())
        self.assertTrue(31 << 20 < len(text) <= 32 << 20 and text.startswith(b"[") and text.endswith(b"the end\n"))

    def test_noise(self):
        chance = random.Random(1)
        for buffer in [kind() for kind in (Ring, Records) for _ in range(10)]:
            fill(buffer, 200)
            for _ in range(40):
                buffer.memory[chance.randrange(chance.choice([200, len(buffer.memory), len(buffer.memory)]))] ^= 0x81
            for line in self.ksym("decode", self.save(buffer.dump()), status=(0, 2)).stdout.split("\n")[:-1]:
                self.assertRegex(line, r"^\[ *\d+\.\d{6}\] [^\x00-\x08\x0a-\x1f]*$")


class Inputs(DumpLog):
    def setUp(self):
        self.ring = Ring()
        for line in OOPS:
            self.ring.add(5, line)
        self.log = "".join(console(5, line) for line in OOPS)
        self.dump = self.save(self.ring.dump())

    def test_with_no_operand_the_log_is_the_dumps(self):
        self.assertEqual(self.ksym("decode", "--vmcore", self.dump).stdout, self.log)
        (entry,) = self.json_lines("triage", "--vmcore", self.dump, status=1)
        self.assertEqual((entry["signature"], entry["log_line"]), ("null-dereference:first_fault:its_caller", 1))

    def test_another_log(self):
        other = self.save("other\n", "other.log")
        self.assertEqual(self.ksym("decode", "--vmcore", self.dump, other).stdout, "other\n")
        self.assertEqual(self.ksym("decode", "--vmcore", self.dump, "-", stdin="other\n").stdout, "other\n")
        done = self.ksym("decode", "--vmcore", self.dump, under=("sh", "-c", 'exec "$@" <"$0"', other))
        self.assertEqual(done.stdout, self.log)
        self.assertIn("add '-'", done.stderr)

    def test_a_dump_must_be_a_plain_file_and_alone(self):
        content = self.dump.read_bytes()
        for command in "decode", "triage":
            self.assertIn(b"crash dump, which cannot be read from a pipe",
                          self.ksym(command, stdin=content, status=2).stderr)
            self.refuses(command, self.dump, self.dump, saying="name its file alone")
            self.refuses(command, "--vmcore", self.dump, self.save(content, "second"), saying="leave out --vmcore")
        for command in "decode", "triage", "doctor":
            for compress in gzip.compress, lzma.compress:
                self.refuses(command, self.save(compress(content), "packed"), saying="unpack")

    def test_doctor(self):
        self.save(self.ring.dump(KERNELOFFSET="2ee00000", **{"BUILD-ID": "ab" * 20}))
        for arguments in [self.dump], ["--vmcore", self.dump]:
            found = self.json("doctor", *arguments, status=1)
            facts = {fact["topic"]: fact for fact in found["evidence"]}
            self.assertEqual([facts["dump"][key] for key in ("format", "build_id", "kaslr_offset")],
                             ["ELF", "ab" * 20, "0x2ee00000"])
            self.assertEqual((facts["kernel"]["release"], facts["log"]["lines"]), ("6.12.0-none", len(OOPS)))
            self.assertIn("--vmlinux", facts["dump-modules"]["text"])

    def test_a_snapshot_has_the_log_and_no_other_memory(self):
        self.ring.add(6, None)
        self.save(self.ring.dump(more={0xffff888002000000: b"a secret".ljust(PAGE)}))
        snapshot = self.tmp / "saved.tar.gz"
        self.assertIn("--vmlinux", self.ksym("snapshot", "--vmcore", self.dump, "-o", snapshot).stderr)
        self.assertEqual(os.stat(snapshot).st_mode & 0o777, 0o600)
        self.assertNotIn(b"secret", gzip.decompress(snapshot.read_bytes()))
        self.ksym("snapshot", "--root", snapshot, "-o", self.tmp / "again.tar")
        for arguments in [snapshot], ["--root", snapshot], [self.tmp / "again.tar"]:
            done = self.ksym("decode", *arguments)
            self.assertEqual(done.stdout, self.log)
            self.assertIn("lacks 1 record", done.stderr)
            self.assertEqual(len(self.json_lines("triage", *arguments, status=1)), 1)
        self.assertEqual(self.ksym("decode", "--root", snapshot, stdin="other\n").stdout, "other\n")

    def test_a_snapshot_answers_as_its_dump_does(self):
        dumps.skip_without_libraries(self)
        kernel = dumps.Kernel()
        self.save(self.ring.dump(more={dumps.DATA: kernel.memory + bytes(PAGE)}, **kernel.info))
        self.ksym("snapshot", "--vmcore", self.dump, "-o", self.tmp / "saved.tar")
        start, size, program = dumps.BPF_PROGRAM
        source = "--root", self.tmp / "saved.tar"
        answers = self.json_lines("lookup", *source, *map(hex, (dumps.TEXT + 0x104, start + 4)))
        self.assertEqual([(answer["symbol"], answer["size"], answer.get("unverified", False)) for answer in answers],
                         [("vfs_read", 0x80, False), (program, size, False)])
        modules = self.json_lines("modules", *source)
        self.assertEqual({module["name"]: (module["address"], module["build_id"]) for module in modules},
                         {name: (hex(base), dumps.module_build_id(name).hex()) for name, base in dumps.MODULES.items()})
        self.assertEqual(self.json("type", *source, "first:first_state")["size"], 4)

    def test_a_snapshot_without_symbols_keeps_where_the_kernel_was(self):
        vmlinux = synthetic.Elf(build_id=b"1" * 20)
        vmlinux.section(".text", 0x100, address=0xffffffff81000000)
        for name, offset in ("_stext", 0), ("probe", 0x10), ("_etext", 0x100):
            vmlinux.symbol(name, ".text", offset)
        self.save(self.ring.dump(**{"BUILD-ID": "31" * 20, "SYMBOL(_stext)": "ffffffff83000000"}))
        self.ksym("snapshot", "--vmcore", self.dump, "-o", self.tmp / "saved.tar")
        given = "--root", self.tmp / "saved.tar", "-k", self.save(vmlinux, "vmlinux")
        self.assertEqual(self.json("lookup", *given, "0xffffffff83000014")["symbol"], "probe")
        self.assertIn("could not all be listed", self.ksym("lookup", *given, "0xffffffffc0001000", status=1).stderr)
        self.refuses("lookup", *given, "--kaslr-offset", "0x200000", "probe", saying="another boot")

    def test_a_snapshot_of_a_running_kernel_has_no_log(self):
        self.refuses("decode", harness.LAB.parent / "cli/snapshot-1.tar.gz", saying="holds no log")


class EarlierModules(harness.TestCase):
    """A capture stands for the snapshot of a dump, whose log starts with a report that the kernel outlived."""

    def entries(self, last_unloaded, listed="lab_mod(OE)"):
        lab = harness.capture("x86_64-6.12")
        address = lab.address("lab_oops", "lab_mod")
        size = min(symbol.address for symbol in lab.symbols if symbol.address > address) - address
        report = ["Oops: 0000 [#1] SMP", f"RIP: 0010:lab_oops+0x13/{size:#x} [lab_mod]", f"RAX: {address:016x}",
                  "Call Trace:", f" {address + 5:#x}"]
        lines = [*report, f"Modules linked in: {listed} loop", "---[ end trace 0000000000000000 ]---", *report[:3]]
        root = self.tmp / "root"
        if not root.exists():
            shutil.copytree(lab.root, root, symlinks=True)
        harness.write_files(root, {"ksym-snapshot": f"format=1\nlast_unloaded={last_unloaded}\n",
                                   "dump/dmesg": "".join(console(1, line.encode()) for line in lines)})
        earlier, last = self.json_lines("triage", "--all", "--root", root, status=1)
        self.assertEqual(self.facts(last), (hex(address + 0x13), False, "lab_oops", False))
        return earlier, last

    def facts(self, entry):
        pc, (register,) = entry["frames"][0], entry["registers"]
        return (pc["address"], pc.get("unverified", False), register["symbol"] and register["symbol"].partition("+")[0],
                register.get("unverified", False))

    def test_a_module_that_stayed(self):
        earlier, last = self.entries("-")
        self.assertEqual(self.facts(earlier), self.facts(last))

    def test_a_module_that_may_have_failed_to_load(self):
        for listed in "lab_mod(OE+)", "xfs":
            earlier, _ = self.entries("-", listed)
            self.assertEqual(self.facts(earlier), (None, False, "lab_oops", True))
            self.assertIsNone(earlier["frames"][1]["symbol"])

    def test_a_raw_address_gets_no_name_where_unloading_is_not_known(self):
        self.assertEqual(self.facts(self.entries("")[0]), (None, False, None, False))

    def test_a_module_that_may_have_been_loaded_again(self):
        for last_unloaded in "lab_mod", "dummy":
            self.assertEqual(self.facts(self.entries(last_unloaded)[0]), (None, True, None, False))

    def test_another_log_of_a_boot_that_unloaded(self):
        """Only on arm64 does the KASLR offset prove that a log is of the same boot."""
        lab = harness.capture("arm64-6.12")
        address = lab.address("xfs_fs_fill_super", "xfs")
        size = min(symbol.address for symbol in lab.symbols if symbol.address > address) - address
        build_id = (lab.root / "sys/module/xfs/notes/.note.gnu.build-id").read_bytes()[16:].hex()
        log = [line for line in (lab.dir / "console.log").read_text().splitlines() if "Linux version" in line]
        log += [f" xfs_fs_fill_super+0x4/{size:#x} [xfs {build_id}]", f"at {address:#x}"]
        log += [line for line in (lab.dir / "console.log").read_text().splitlines() if "Kernel Offset" in line]
        root = shutil.copytree(lab.root, self.tmp / "root", symlinks=True)
        for last_unloaded, is_unverified in ("-", False), ("dummy", True):
            harness.write_files(root, {"ksym-snapshot": f"format=1\nlast_unloaded={last_unloaded}\n",
                                       "dump/dmesg": "\n"})
            (word,) = self.json_lines("decode", "--addresses", "--root", root, stdin="\n".join(log))
            self.assertEqual((word["symbol"], word.get("unverified", False)), ("xfs_fs_fill_super", is_unverified))
