"""Go's own pprof, as the reader of what `ksym report --pprof` writes."""
import re
from collections import Counter

import harness


def run(*arguments):
    return harness.shell("go", "tool", "pprof", *arguments, env=harness.environment(harness.shared_folder() / "go"))


def top(*arguments, column="flat", value="samples"):
    """The value of each function; or with "-lines" of each "FUNCTION FILE:LINE"."""
    text = run("-top", "-nodefraction=0", "-nodecount=1000000", f"-sample_index={value}",
               *["-unit=ns"] * (value != "samples"), *arguments)
    counts = Counter()
    for flat, cum, name in re.findall(r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*?)(?: \(.*inline\))?$",
                                      text):
        counts[name] += int(flat if column == "flat" else cum)
    return +counts
