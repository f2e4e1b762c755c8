/* A boot image: its wrappers, its relocations, its banner and its exports. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(&lookup_command, "--vmlinux input --no-cache _stext+0x44 _etext");
	fuzz_run(&why_command, "--vmlinux input --no-cache _stext");
	fuzz_run(&diff_command, "--no-cache input machine");
	return 0;
}
