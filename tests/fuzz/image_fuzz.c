/* A boot image: its wrappers, its relocations and its banner. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(&lookup_command, "--vmlinux input --no-cache _stext+0x44 _etext");
	fuzz_run(&why_command, "--vmlinux input --no-cache _stext");
	return 0;
}
