/* The frames, facts and code of a kernel log. */
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const arguments[] = {
		"input --root toy --json",
		"input --root machine",
		"input --root machine --addresses",
		"dmesg-efi-1 dmesg-efi-2 dmesg-efi-3.enc.z --root toy",
	};

	fuzz_save("input", data, size);
	fuzz_save("dmesg-efi-1", data, size / 2);
	fuzz_save("dmesg-efi-2", data + size / 4, size - size / 4);
	fuzz_save("dmesg-efi-3.enc.z", data, size);
	fuzz_run(&decode_command, arguments[size % KSYM_COUNT(arguments)]);
	return 0;
}
