"""What `top` refuses before it samples. The rest needs root: see tests/kernels/test_top.py."""
import harness


class Usage(harness.TestCase):
    def test_bad_values_are_named(self):
        for option, value in (("--delay", 0), ("--iterations", 0), ("--freq", "fast"), ("--cpu", "3-"),
                              ("--attach", "me")):
            with self.subTest(option):
                self.refuses("top", option, value, saying=option)

    def test_an_operand(self):
        self.refuses("top", "vfs_write", saying="vfs_write")

    def test_an_unknown_event(self):
        self.refuses("top", "-n", 1, "-e", "no-such-event", saying="no-such-event")
