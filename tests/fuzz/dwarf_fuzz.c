/* The DWARF of a vmlinux. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("input", data, size);
	fuzz_run(&lookup_command,
		 "--vmlinux input --no-cache -l _stext+4 _stext+0x20 _stext+0x48 _stext+0x90");
	fuzz_run(&type_command, "--vmlinux input --no-cache u32 inner_helper linux_banner+4 twin");
	fuzz_run(&lookup_command, "--vmlinux input --no-cache main.c:8 linux/toy.h:9 entry.S:1");
	return 0;
}
