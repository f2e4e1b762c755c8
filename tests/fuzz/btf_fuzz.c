/* The BTF of a kernel, and the split BTF of a module. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_save("types/sys/kernel/btf/vmlinux", data, size);
	fuzz_run(
		&type_command,
		"--root types --no-cache queue queue_t+0x53 queue.last.when second state TOP queu");
	fuzz_run(&type_command, "--root types --no-cache --json queue+100 zeroed second masks");
	fuzz_save("split/sys/kernel/btf/demo", data, size);
	fuzz_run(&type_command, "--root split --no-cache demo_item demo_item+8 queue");
	return 0;
}
