/* A module's file: its symbols, sections, .modinfo, imports, exports and relocations. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("tree/demo.ko", data, size);
	fuzz_run(&modules_command,
		 "--root unsigned --modules tree --no-cache --dump --sections demo");
	fuzz_run(&modules_command, "--root machine --no-cache --info tree/demo.ko");
	fuzz_run(&why_command, "--root machine --no-cache tree/demo.ko");
	fuzz_run(&why_command, "--root bare --modules tree --no-cache demo:demo_read");
	fuzz_run(&diff_command,
		 "--root machine --no-cache tree/demo.ko machine --for tree/demo.ko");
	fuzz_run(&diff_command, "--root machine --no-cache --sizes tree/demo.ko machine");
	fuzz_run(&annotate_command,
		 "--root bare --modules tree --no-cache --data-type demo:demo_read");
	return 0;
}
