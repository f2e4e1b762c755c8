/* A cache entry whose seal is intact, so that only bounds checks stand in its way. */
#include "dwarf/private.h"
#include "files/file.h"
#include "tests/fuzz/command.h"

#define VMLINUX "toy/vmlinux"

/* The first byte chooses between the symbol table and the line index. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_error err;

	if (!size)
		return 0;
	KSYM_FREED struct ksym_path *path = ksym_path_new(VMLINUX);

	if (ksym_file_open(path, &file, &err))
		abort();

	struct ksym_cache *cache = ksym_cache_open();
	struct ksym_cache_key table =
		ksym_file_key(file, KSYM_FROM_VMLINUX, &file->identity.build_id);
	struct ksym_cache_key lines = table;

	lines.kind = KSYM_LINE_INDEX_KIND;
	ksym_cache_write(cache, data[0] % 2 ? &lines : &table,
			 &(struct ksym_bytes){ data + 1, size - 1 }, 1);
	ksym_cache_write(cache, data[0] % 2 ? &table : &lines, NULL, 0);
	free(cache);
	fuzz_run(&lookup_command,
		 "--vmlinux " VMLINUX " -l _stext+4 _stext+0x20 _stext+0x48 _stext+0x90");
	fuzz_run(&modules_command, "--vmlinux " VMLINUX " --dump --sections");
	return 0;
}
