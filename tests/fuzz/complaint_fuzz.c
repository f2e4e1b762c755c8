/* What a log says of modules that would not load. */
#include <stdio.h>

#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	if (!freopen("input", "r", stdin))
		abort();
	fuzz_run(&why_command, size % 2 ? "--root machine -" : "--root machine --json -");
	return 0;
}
