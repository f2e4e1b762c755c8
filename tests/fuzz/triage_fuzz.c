/* The reports of a kernel log. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(&triage_command, size % 2 ? "input --root machine" : "input --root toy --json");
	return 0;
}
