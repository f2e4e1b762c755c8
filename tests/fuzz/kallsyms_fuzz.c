/* The text of a kallsyms or a System.map. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(
		&lookup_command,
		"--kallsyms input 0xffffffff83401104 0xffffffffc0010084 0xffffffffc0018002 0xc3401104 second+0x200 demo:demo_read 0");
	fuzz_run(&modules_command, "--kallsyms input --root machine --no-cache --dump --sections");
	return 0;
}
