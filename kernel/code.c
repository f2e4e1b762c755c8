#include "kernel/code.h"

#define FILL_KEPT (4 * KSYM_KIB)

/*
 * In the Arm instruction set most words start with the condition "always"; in Thumb few do.
 * Unlike the low bit of an ELF symbol, that shows in a boot image and in memory too.
 */
static bool looks_like_thumb(struct ksym_bytes code, uint64_t address)
{
	struct ksym_cursor cursor =
		ksym_cursor_at(ksym_bytes_slice(code, 0, 16 * KSYM_KIB), 0, false);
	size_t words = 0, unconditional = 0;

	while (ksym_cursor_left(&cursor) >= 4) {
		uint32_t word = ksym_cursor_u32(&cursor);

		/* A jump table holds addresses, or in a module's file offsets. */
		if (word >> 24 == address >> 24 || word >> 24 == 0)
			continue;
		words++;
		unconditional += word >> 28 == 0xe;
	}
	return address % 4 || unconditional * 3 < words;
}

/* The linker aligns some sections to megabytes, which the symbol before them runs on through. */
static struct ksym_bytes without_long_fill(struct ksym_bytes code)
{
	size_t end = code.size;

	while (end && code.data[end - 1] == code.data[code.size - 1])
		end--;
	return ksym_bytes_slice(code, 0, ksym_round_up(end + FILL_KEPT, 4));
}

/* `bytes` may run on past the function's end. */
static void set_bytes(struct ksym_code *code, struct ksym_bytes bytes, struct ksym_arch arch)
{
	code->bytes = without_long_fill(ksym_bytes_slice(bytes, 0, code->function.size));
	code->arch = arch;
	code->thumb = ksym_arch_info(arch)->has_thumb &&
		      looks_like_thumb(bytes, code->function.address) &&
		      looks_like_thumb(code->bytes, code->function.address);
}

/* 0 if it has been unloaded. Generated code's memory is reused, so ask again who is there now. */
static uint64_t size_in_memory(struct ksym_boot *boot, const struct ksym_answer *function)
{
	const struct ksym_object_info *info = ksym_object_info(function->object);
	const uint64_t unsized = info->kind == KSYM_BPF ? 0 : KSYM_TRAMPOLINE_LIMIT;
	KSYM_FREED struct ksym_generated_list now = { 0 };

	if (info->kind == KSYM_CORE)
		return function->size;
	if (info->kind == KSYM_MODULE)
		return info->is_loaded && info->entry.is_in_memory ? function->size : 0;
	boot->ops->generated(boot, true, &now);
	ksym_each(code, &now)
		if (code->start == function->address && strcmp(code->name, function->symbol) == 0)
			return code->size ?: function->size ?: unsized;
	return 0;
}

static int read_memory(struct ksym_code *code, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(code->kernel));
	struct ksym_boot *boot = ksym_kernel_boot(code->kernel);
	const struct ksym_answer *function = &code->function;

	if (!boot->memory_path)
		return ksym_fail(err, KSYM_ENOENT, "this is not the running kernel");
	if (function->flags & (KSYM_LINK_TIME | KSYM_NO_ADDRESS))
		return ksym_fail(err, KSYM_ENOENT, "its address is not known");
	if (!function->size && !ksym_object_is_generated(function->object))
		return ksym_fail(err, KSYM_ENOENT, "its size is not known");

	const uint64_t held = function->flags & KSYM_IS_INIT ? 0 : size_in_memory(boot, function);
	size_t size = ksym_min(held ?: 1, KSYM_CODE_LIMIT);
	uint8_t *buffer = malloc(size);

	code->storage.bytes = (struct ksym_bytes){ buffer, size };
	if (!buffer || boot->out_of_memory)
		return ksym_fail_memory(err);

	/* A refusal comes first: without the permission, no BPF program has a size either. */
	int rc = boot->ops->read_memory(boot, function->address, buffer, &size, err);

	if (!held && rc != KSYM_EACCES)
		return ksym_fail(err, KSYM_ENOENT, "it has been unloaded");
	if (rc)
		return rc;
	code->function.size = code->storage.bytes.size;
	set_bytes(code, (struct ksym_bytes){ buffer, size }, ksym_kernel_arch(code->kernel));
	code->origin = "memory";
	code->path = boot->memory_path;
	return 0;
}

static bool gather_relocs(struct ksym_code *code, const struct ksym_elf *elf, size_t section)
{
	struct ksym_elf_relocs relocs;
	struct ksym_elf_reloc reloc;

	if (!ksym_elf_relocs_open(elf, section, &relocs) || !ksym_elf_symtab(elf, &code->symtab))
		return true;
	code->has_addends = relocs.has_addends;
	for (size_t i = 0; ksym_elf_reloc_at(&relocs, i, &reloc); i++) {
		reloc.offset -= code->place.offset;
		if (reloc.type && reloc.offset < code->function.size &&
		    !ksym_push(&code->relocs, reloc))
			return false;
	}
	ksym_sort_by(&code->relocs, offset);
	return true;
}

static int read_module(struct ksym_code *code, struct ksym_error *err)
{
	const struct ksym_elf *elf = code->file->elf;
	struct ksym_elf_section section;

	code->origin = "module";
	if (!code->place.section || !ksym_elf_section_named(elf, code->place.section, &section))
		return 0;
	set_bytes(code, ksym_bytes_from(ksym_elf_section_bytes(elf, &section), code->place.offset),
		  elf->identity.arch);
	return gather_relocs(code, elf, section.number) ? 0 : ksym_fail_memory(err);
}

static int read_core(struct ksym_code *code, struct ksym_error *err)
{
	struct ksym_file *file = code->file;
	uint64_t value;
	const int rc = ksym_file_bias(file, ksym_object_symbols(code->function.object)->table,
				      &value, err);

	code->origin = ksym_source_name(file->source);
	code->link_address = value += code->place.offset;
	if (!rc)
		set_bytes(code,
			  file->image ? ksym_image_bytes_at(file->image, value) :
					ksym_elf_bytes_at(file->elf, value),
			  file->identity.arch);
	return rc;
}

static int fail_without_file(const struct ksym_object *object, struct ksym_error *err)
{
	const struct ksym_attempt *tried =
		ksym_attempts_verdict(ksym_object_attempts(object, KSYM_NEED_CODE));

	if (tried && tried->outcome == KSYM_NO_MEMORY)
		return ksym_fail_memory(err);
	if (tried && tried->path)
		return ksym_fail(err, KSYM_ENOENT, "%s: %s", tried->path,
				 tried->detail ?: "holds no code");
	return ksym_fail(err, KSYM_ENOENT, "no %s was found",
			 ksym_object_kind(object) == KSYM_CORE ? "vmlinux or boot image" :
								 ".ko file");
}

/* The file may be overwritten while the code, or a name that it refers to, is still on show. */
static int copy_from_file(struct ksym_code *code, struct ksym_error *err)
{
	struct ksym_bytes *names = &code->symtab.names;
	uint8_t *copy = malloc(code->bytes.size + names->size);

	if (!copy)
		return ksym_fail_memory(err);
	ksym_blob_release(&code->storage);
	code->storage.bytes.data = code->bytes.data =
		memcpy(copy, code->bytes.data, code->bytes.size);
	if (names->size)
		names->data = memcpy(copy + code->bytes.size, names->data, names->size);
	return 0;
}

static int read_file(struct ksym_code *code, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(code->kernel));
	struct ksym_object *object = code->function.object;

	if (ksym_object_is_generated(object))
		return ksym_fail(err, KSYM_ENOENT, "generated code is in no file");
	if (code->function.flags & KSYM_IS_SECTION && ksym_section_is_stubs(code->function.symbol))
		return ksym_fail(err, KSYM_ENOENT, "the module loader writes these stubs");
	code->file = ksym_object_file(object, KSYM_NEED_CODE);
	if (!code->file)
		return fail_without_file(object, err);
	code->path = code->file->path;
	if (!ksym_answer_place(&code->function, &code->place))
		return ksym_fail(err, KSYM_ENOENT, "its place in %s is not known", code->path);
	if ((ksym_object_kind(object) == KSYM_CORE ? read_core : read_module)(code, err) ==
	    KSYM_ENOMEM)
		return KSYM_ENOMEM;
	return code->bytes.size ? copy_from_file(code, err) :
				  ksym_fail(err, KSYM_ENOENT, "%s does not hold it", code->path);
}

int ksym_code_read(struct ksym_kernel *kernel, const struct ksym_answer *answer, bool unpatched,
		   struct ksym_code *code, struct ksym_error *err)
{
	struct ksym_error of_memory, of_file;

	*code = (struct ksym_code){ .kernel = kernel, .function = ksym_answer_moved(answer, 0) };
	if (answer->size > KSYM_CODE_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "it is larger than %zu MiB",
				 KSYM_CODE_LIMIT / KSYM_MIB);
	if (unpatched)
		return read_file(code, err);
	if (!read_memory(code, &of_memory))
		return 0;
	if (of_memory.status == KSYM_ENOMEM)
		return ksym_fail_memory(err);
	if (!read_file(code, &of_file))
		return 0;
	if (!ksym_kernel_boot(kernel)->memory_path && !ksym_object_is_generated(answer->object))
		return ksym_fail(err, of_file.status, "%s", of_file.message);
	return ksym_fail(err, of_file.status, "%s, and %s", of_file.message, of_memory.message);
}

void ksym_code_release(struct ksym_code *code)
{
	ksym_blob_release(&code->storage);
	free(code->relocs.items);
}
