"""Running ksym under a cap on its memory and on its processor time.

The time is far above what a job needs: it stops a hang or a quadratic loop, and measures no speed.
"""
import harness

MIB = 1 << 20


class TestCase(harness.TestCase):
    def capped(self, *arguments, memory=512, seconds=60, before=(), **options):
        """`memory` is in MiB of heap and private mappings; `before` is a command that runs the rest."""
        caps = "prlimit", f"--data={memory * MIB}", f"--cpu={seconds}", "--core=0"
        return self.ksym(*arguments, under=(*before, *caps), timeout=900, **options)

    def piped(self, producer):
        """For `before`: ksym reads what a shell command writes."""
        return "sh", "-c", f'{producer} | "$@"', "sh"
