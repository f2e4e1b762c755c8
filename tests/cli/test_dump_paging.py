"""The page tables of each architecture, in made-up dumps. tests/kernels/test_dumps.py reads real ones."""
import harness
import paging
from paging import I386, Arm, Arm64, ArmLpae, Hash, Radix, Riscv, RiscvNapot
from printk import console


class Paging(harness.TestCase):
    def setUp(self):
        super().setUp()
        if "built without" in self.decode(Riscv(), status=None).stderr:
            self.skipTest("ksym was built without libkdumpfile")

    def decode(self, machine, **options):
        return self.ksym("decode", self.file("vmcore", machine.dump()), **options)

    def assert_unread(self, machine, saying):
        done = self.decode(machine, status=2)
        self.assertEqual(done.stdout, "")
        self.assertIn(saying, done.stderr)

    def test_every_form(self):
        machines = {
            "Sv39": Riscv(39), "Sv48": Riscv(48), "Sv57": Riscv(57), "megapage": Riscv(large=2),
            "gigapage": Riscv(large=3), "Svnapot": RiscvNapot(),
            "radix": Radix(), "radix, 2 MiB": Radix(large=2), "radix, 4 KiB": Radix((12, 9, 9, 9, 13)),
            "hash": Hash(), "hash, 4 KiB": Hash((12, 9, 7, 9, 9), 0xc0003d0012345000),
            "arm": Arm(), "section": Arm(large=2), "RAM at 0": Arm(physical=0x200000),
            "RAM above the kernel's addresses": Arm(physical=0xe0200000), "LPAE": ArmLpae(), "block": ArmLpae(2),
            "i386": I386(), "VMSPLIT_3G_OPT": I386(0xb0000000), "VMSPLIT_2G_OPT": I386(0x78000000), "arm64": Arm64()}
        for name, machine in machines.items():
            with self.subTest(name):
                self.assertEqual(self.decode(machine).stdout, console(1, paging.MESSAGE))

    def test_an_empty_entry(self):
        for machine in Riscv(), Radix(), Hash(), Arm(), ArmLpae():
            with self.subTest(machine):
                machine.write(machine.last_entry, bytes(machine.entry_size))
                self.assert_unread(machine, f"{machine.vmalloc:#x} is not mapped")

    def test_the_high_bits_of_an_address_count(self):
        for machine, wrong in (Riscv(39), Riscv.vmalloc - (1 << 39)), (Radix(), Radix.vmalloc + (1 << 60)):
            with self.subTest(machine):
                machine.point_to_log(wrong)
                self.assert_unread(machine, f"{wrong:#x} is not mapped")

    def test_a_pointer_that_may_have_a_tag(self):
        machine = Arm64()
        machine.point_to_log(machine.vmalloc - (9 << 56))
        self.assert_unread(machine, "whether its top byte is a tag")

    def test_tables_of_another_form_than_vmcoreinfo_says(self):
        machine = Riscv(48)
        machine.info["NUMBER(VA_BITS)"] = 39
        self.assert_unread(machine, "of a form that ksym does not know (riscv64)")

    def test_ppc64_cannot_give_qemu_its_note(self):
        for machine in Radix(), Hash():
            machine.keep_note(0x30000, 0x9000000)
            machine.info["OSRELEASE"] = "of an earlier boot"
            machine.keep_note(0x40000, 0x8000000)
            machine.info.clear()
            # QEMU 7.2 writes big-endian headers for a little-endian guest.
            for order in "<>":
                self.assertEqual(self.ksym("decode", self.file("vmcore", machine.dump(order))).stdout,
                                 console(1, paging.MESSAGE))

    def test_hash_tables_from_before_linux_5_2(self):
        self.assert_unread(Hash(vmalloc=0xd000000012340000), "cannot follow this dump's page tables (ppc64le)")

    def test_what_only_the_hash_table_maps(self):
        self.assert_unread(Hash(vmalloc=0xc00c000000010000), "only the MMU's hash table")

    def test_a_32_bit_kernel_must_be_in_one_place(self):
        machine = Arm()
        machine.ram |= Arm(physical=0x70200000).ram
        self.assert_unread(machine, "the page tables of more than one kernel")
        machine = Arm()
        machine.ram = {address: page for address, page in machine.ram.items() if address >= 0x80000000}
        self.assert_unread(machine, "the page tables of no kernel")
