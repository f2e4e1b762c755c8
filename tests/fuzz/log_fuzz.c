/* The frames, facts and code of a kernel log. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(&decode_command, size % 2 ? "input --root machine" : "input --root toy --json");
	return 0;
}
