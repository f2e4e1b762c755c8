"""What can be probed in kernels that are configured, or damaged, as none of the lab's is."""
import explanations
from machine import Machine

REFUSAL = b"Could not probe notrace function %ps\n"
FEATURES = "ftrace_location", "kprobe_dispatcher", "kprobe_ftrace_handler", "vprintk_emit"


class Probes(explanations.TestCase):
    def fact(self, name, features=FEATURES, refusal=REFUSAL, sites=(0,), sites_size=8, cause="present", status=0):
        """Of the machine's functions, `first` has a call site and `third` is on the blacklist."""
        machine = Machine()
        elf, text = machine.vmlinux, machine.link + 0x1000
        elf.section(".text", b"\x55" * 0x1000, text)  # push %rbp
        banner = f"Linux version {machine.release} (lab) #1 SMP\n\0".encode()
        elf.section(".rodata", banner + refusal, machine.link + 0x2000)
        elf.section(".init.data", elf.pack("WW", *(text + site for site in sites), text + 0x180), machine.link + 0x4800)
        for symbol, offset in {"__start_mcount_loc": 0, "__stop_mcount_loc": sites_size, "__start_kprobe_blacklist": 8,
                               "__stop_kprobe_blacklist": 16, "__start___jump_table": 16,
                               "__stop___jump_table": 16}.items():
            elf.symbol(symbol, ".init.data", offset, kind="notype")
        for i, symbol in enumerate(features):
            elf.symbol(symbol, ".text", 0x800 + 0x10 * i)
        return self.why(name, "--vmlinux", self.file("vmlinux", elf), cause=cause, status=status).fact("probe")

    def probe(self, *arguments, **options):
        fact = self.fact(*arguments, **options)
        return [(fact[kind], fact[f"{kind}_reason"]) for kind in ("ftrace", "kprobe")]

    def test_the_tables_decide(self):
        self.assertEqual(self.probe("first"), [(True, None), (True, None)])
        self.assertEqual(self.probe("second"), [(False, "notrace"), (False, "notrace")])
        self.assertEqual(self.probe("third"), [(False, "notrace"), (False, "blacklist")])

    def test_an_address_is_not_advised_if_every_namesake_is_notrace(self):
        for name, words in ("second", "all that have it are notrace"), ("first", "give the probe an address"):
            self.assertIn(words, self.fact(name, (*FEATURES, "count_symbols", name))["text"])

    def test_an_address_chooses_among_namesakes(self):
        features, text = (*FEATURES, "count_symbols", "first"), Machine().link + 0x1000
        for offset, wanted in (4, (True, None)), (0x854, (False, "notrace")):
            self.assertEqual(self.probe(hex(text + offset), features, cause="link-time", status=None), [wanted] * 2)

    def test_kallsyms_alone_shows_what_the_kernel_was_built_without(self):
        machine = Machine()
        machine.vmlinux.symbol("ftrace_location", ".text", 0x800)
        fact = self.why("first", "--root", self.root(machine.files("vmlinux")), cause="present", status=0).fact("probe")
        self.assertEqual([(fact[kind], fact[f"{kind}_reason"]) for kind in ("ftrace", "kprobe", "fentry")],
                         [(None, "no-file"), (False, "config"), (False, "no-btf")])

    def test_kprobe_events_on_notrace(self):
        self.assertEqual(self.probe("second", refusal=b""), [(False, "notrace"), (True, None)])
        self.assertEqual(self.probe("third", refusal=b"")[1], (False, "blacklist"))

    def test_without_printk_that_option_cannot_be_told(self):
        self.assertEqual(self.probe("second", FEATURES[:-1], refusal=b"")[1], (None, "notrace"))

    def test_built_without_ftrace_or_kprobes(self):
        self.assertEqual(self.probe("second", FEATURES[1:]), [(False, "config"), (True, None)])
        self.assertEqual(self.probe("first", FEATURES[:1]), [(True, None), (False, "config")])

    def test_the_site_of_an_overridden_weak_function(self):
        self.assertEqual(self.probe("first", sites=[0x50]), [(True, "stale-site"), (True, None)])
        self.assertEqual(self.probe("first", (*FEATURES, "ftrace_check_work_func"), sites=[0x50]),
                         [(False, "notrace"), (True, None)])

    def test_a_damaged_table_gives_no_verdict(self):
        for damage in {"sites": [0x100000]}, {"sites_size": 0x100}:
            self.assertEqual(self.probe("first", **damage), [(None, "no-table"), (None, "no-table")], damage)
