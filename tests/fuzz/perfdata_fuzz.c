/* A perf.data recording, or a list of addresses. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const views[] = {
		"-i input --root machine --children --sort comm,pid,cpu,module,symbol",
		"-i input --root machine --callers --json",
		"-i input --root machine --folded --time 10%-90%",
		"-i input --root machine --flamegraph /dev/stdout",
		"-i input --root machine --off-cpu --children --sort comm,symbol",
		"-i input --root machine --no-idle --diff input --folded --flamegraph /dev/null",
	};

	fuzz_save("input", data, size);
	fuzz_run(&report_command, views[size / 8 % KSYM_COUNT(views)]);
	return 0;
}
