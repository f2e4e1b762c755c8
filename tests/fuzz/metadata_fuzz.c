/* What a root says of its modules. The first byte chooses the file. */
#include "base/blob.h"
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = {
		"machine/proc/modules",
		"machine/proc/version",
		"machine/sys/kernel/notes",
		"machine/sys/module/demo/sections/.text",
		"machine/sys/module/demo/sections/.data",
		"machine/sys/module/demo/notes/.note.gnu.build-id",
		"machine/lib/modules/6.12.0-test/modules.builtin.ranges",
		"machine/lib/modules/6.12.0-test/build/Module.symvers",
		"machine/etc/os-release",
		"machine/lib/modules/6.12.0-test/modules.symbols",
	};

	if (!size)
		return 0;

	const char *path = paths[data[0] % KSYM_COUNT(paths)];
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob original = { 0 };
	struct ksym_error err;

	if (ksym_blob_read(path, &original, &err))
		abort();
	fuzz_save(path, data + 1, size - 1);
	fuzz_run(&lookup_command,
		 "--root machine --json 0xffffffffc0010084 0xffffffffc0018002 0xffffffff83401104");
	fuzz_run(&modules_command, "--root machine --sections");
	fuzz_run(&why_command, "--root machine demo");
	fuzz_run(&diff_command, "machine machine");
	fuzz_run(&doctor_command, "--root machine");
	fuzz_save(path, original.bytes.data, original.bytes.size);
	return 0;
}
