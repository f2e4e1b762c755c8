/*
 * The walkers of dump/, over memory that the input supplies: a VMCOREINFO, a NUL, and the bytes at
 * the address that its line START gives. An input that is an ELF dump goes to the commands instead.
 */
#include <inttypes.h>

#include "dump/core.h"
#include "dump/dump.h"
#include "dump/generated.h"
#include "dump/log.h"
#include "dump/modules.h"
#include "tests/fuzz/command.h"

struct input {
	struct ksym_memory memory;
	struct ksym_bytes data;
	uint64_t start;
};

static int read_input(struct ksym_memory *memory, uint64_t address, void *buffer, size_t *size,
		      struct ksym_error *err)
{
	const struct input *input = (struct input *)memory;
	struct ksym_bytes rest = ksym_bytes_from(input->data, address - input->start);
	const size_t wanted = *size;

	*size = ksym_bytes_move(&rest, buffer, wanted);
	if (*size == wanted)
		return 0;
	return ksym_fail(err, KSYM_NOT_MAPPED, "0x%" PRIx64 " is not mapped", address + *size);
}

static void walk_module(const struct ksym_walk *start, const struct ksym_module_entry *entry)
{
	KSYM_CLEANUP(ksym_module_sysfs_release) struct ksym_module_sysfs sysfs = { 0 };
	struct ksym_walk walk = ksym_walk_branch(start);
	const struct ksym_lvalue module = ksym_walk_struct(&walk, "module", entry->this_module);
	uint64_t origin;

	ksym_dump_sections(&walk, module, &sysfs);
	ksym_module_sysfs_finish(&sysfs, entry, 4 * KSYM_KIB);
	ksym_dump_build_id(walk.memory, &sysfs.sections);
	walk = ksym_walk_branch(start);
	ksym_table_free(ksym_dump_module_symbols(&walk, module, &origin));
	walk = ksym_walk_branch(start);

	struct ksym_blob btf = ksym_dump_module_btf(&walk, module);

	ksym_blob_release(&btf);
}

static void walk_all(struct ksym_memory *memory)
{
	KSYM_CLEANUP(ksym_dump_generated_release) struct ksym_dump_generated generated = { 0 };
	KSYM_CLEANUP(ksym_dump_log_release) struct ksym_dump_log log = { 0 };
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob btf = { 0 };
	KSYM_FREED struct ksym_module_list modules = { 0 };
	struct ksym_walk walk = { .memory = memory };

	ksym_dump_identity(memory, &(struct ksym_identity){ 0 }, KSYM_IGNORE);
	ksym_dump_log(memory, &log, KSYM_IGNORE);
	if (!ksym_dump_kallsyms(memory, &walk.table, &walk.origin, KSYM_IGNORE) &&
	    !ksym_dump_btf(&walk, &btf, KSYM_IGNORE) &&
	    !ksym_btf_open(btf.bytes, &walk.types, KSYM_IGNORE)) {
		ksym_dump_modules(&walk, &modules);
		ksym_each(entry, &modules)
			walk_module(&walk, entry);
		ksym_dump_generated(&walk, &generated);
	}
	ksym_types_free(walk.types);
	ksym_table_free(walk.table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct ksym_bytes whole = { data, size };
	const size_t length = strnlen((const char *)data, size);
	struct input input = { { read_input, { EM_X86_64, 8, false }, { data, length } },
			       ksym_bytes_from(whole, length + 1),
			       0 };

	if (!ksym_looks_like_dump(whole)) {
		ksym_vmcoreinfo_hex(&input.memory, "START", &input.start);
		walk_all(&input.memory);
		input.memory.arch = (struct ksym_arch){ EM_PPC, 4, true };
		walk_all(&input.memory);
	} else if (!ksym_find_text(whole, "KDUMP").data) { /* that would fuzz libkdumpfile */
		fuzz_save("input", data, size);
		fuzz_run(&lookup_command,
			 "--vmcore input 0xffffffff83400104 0xffffffffc0010004 0xffffffffc0100041");
		fuzz_run(&modules_command, "--vmcore input --dump --sections");
		fuzz_run(&decode_command, "--vmcore input");
	}
	return 0;
}
