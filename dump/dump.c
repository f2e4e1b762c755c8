#include "base/decompress.h"
#include "dump/private.h"

struct dump {
	struct ksym_dump dump;
	struct dump_file file;
	struct dump_format *format;
	struct dump_paging *paging; /* NULL if the file has only virtual addresses */
	pthread_mutex_t lock; /* over those three */
};

static bool is_elf_core(struct ksym_bytes start)
{
	if (start.size < KSYM_DUMP_MAGIC_SIZE ||
	    !ksym_bytes_start_with(start, KSYM_LITERAL(ELFMAG)))
		return false;

	struct ksym_cursor type = ksym_cursor_at(start, offsetof(Elf64_Ehdr, e_type),
						 start.data[EI_DATA] == ELFDATA2MSB);

	return ksym_cursor_u16(&type) == ET_CORE;
}

bool ksym_looks_like_dump(struct ksym_bytes start)
{
	return is_elf_core(start) || ksym_bytes_start_with(start, KSYM_LITERAL(KDUMP_MAGIC)) ||
	       ksym_bytes_start_with(start, KSYM_LITERAL(FLATTENED_MAGIC "\0"));
}

bool ksym_is_dump(const char *path)
{
	uint8_t start[KSYM_DUMP_MAGIC_SIZE];
	KSYM_CLOSED int fd = -1;
	struct stat status;

	/* Opening a FIFO, even briefly, would disturb its writer. */
	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !ksym_open_regular(path, &fd, KSYM_IGNORE) &&
	       pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       ksym_looks_like_dump((struct ksym_bytes){ start, sizeof(start) });
}

static int read_in_page(struct dump *dump, uint64_t address, void *buffer, size_t size,
			struct ksym_error *err)
{
	struct dump_format *format = dump->format;
	uint64_t physical;

	if (!format->read_physical)
		return format->read_virtual(format, address, buffer, size, err);
	if (!dump->paging)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "is in a dump that " KSYM_NO_VMCOREINFO);

	const int rc = ksym_paging_translate(dump->paging, address, &physical, err);

	if (!rc)
		return format->read_physical(format, physical, buffer, size, err);

	/* /proc/vmcore gives the virtual addresses of the kernel's image and of the direct map. */
	if (rc == KSYM_EUNSUPPORTED && format->read_virtual &&
	    !format->read_virtual(format, address, buffer, size, KSYM_IGNORE))
		return 0;
	return rc;
}

static int read_memory(struct ksym_memory *memory, uint64_t address, void *buffer, size_t *size,
		       struct ksym_error *err)
{
	struct dump *dump = (struct dump *)memory;
	struct ksym_error why;
	KSYM_HOLD(&dump->lock);

	for (size_t done = 0, part; done < *size; done += part) {
		const uint64_t at = address + done;

		part = ksym_part_in_page(at, *size - done);

		const int rc = (done ? 0 : ksym_dump_file_check(&dump->file, &why)) ?:
				       read_in_page(dump, at, (uint8_t *)buffer + done, part, &why);

		if (!rc)
			continue;
		*size = done;
		if (rc == KSYM_ENOMEM)
			return ksym_fail_memory(err);
		return ksym_fail(err, (enum ksym_status)rc, "0x%" PRIx64 " %s", at, why.message);
	}
	return 0;
}

static int open_format(struct dump *dump, struct ksym_error *err)
{
	const bool is_flattened = dump->file.is_flattened;
	uint8_t magic[KSYM_DUMP_MAGIC_SIZE] = { 0 };
	const struct ksym_bytes start = { magic, sizeof(magic) };

	if (ksym_dump_file_read(&dump->file, 0, magic, sizeof(magic), err) && is_flattened)
		return fail_headers(err);
	if (is_elf_core(start)) {
		dump->dump.format = is_flattened ? "flattened ELF" : "ELF";
		return ksym_dump_open_elf(&dump->file, &dump->format, err);
	}
	if (ksym_bytes_start_with(start, KSYM_LITERAL(KDUMP_MAGIC))) {
		dump->dump.format = is_flattened ? "flattened kdump" : "kdump";
		return ksym_dump_open_kdump(&dump->file, &dump->format, err);
	}
	if (ksym_compressor_name(start))
		return ksym_fail(err, KSYM_EKIND,
				 "is compressed with %s; a dump must be unpacked first",
				 ksym_compressor_name(start));
	return ksym_fail(err, KSYM_EKIND, "is not a crash dump in the ELF or the kdump format");
}

static int describe_memory(struct dump *dump, struct ksym_error *err)
{
	struct ksym_memory *memory = &dump->dump.memory;
	struct dump_format *format = dump->format;

	if (!format->vmcoreinfo.bytes.size && format->read_physical &&
	    ksym_dump_recover_vmcoreinfo(format, err))
		return (int)err->status;
	memory->read = read_memory;
	memory->vmcoreinfo = format->vmcoreinfo.bytes;

	/* QEMU's kdump header names no machine, and a 32-bit kernel's dump may be of 64 bits. */
	format->arch.machine = ksym_vmcoreinfo_machine(memory) ?: format->arch.machine;
	if (format->arch.machine == EM_386 || format->arch.machine == EM_ARM)
		format->arch.word_size = 4;
	memory->arch = format->arch;
	if (!format->read_physical && !format->read_virtual)
		return fail_headers(err);
	if (!format->read_physical || !memory->vmcoreinfo.size)
		return 0;
	return ksym_paging_open(format, memory, &dump->paging, err);
}

int ksym_dump_open(const char *path, struct ksym_dump **out, struct ksym_error *err)
{
	struct dump *dump = calloc(1, sizeof(*dump));
	KSYM_CLEANUP(ksym_dump_freep) struct ksym_dump *owner = dump ? &dump->dump : NULL;

	if (!dump)
		return ksym_fail_memory(err);
	pthread_mutex_init(&dump->lock, NULL);
	if (ksym_dump_file_open(path, &dump->file, err) || open_format(dump, err) ||
	    describe_memory(dump, err))
		return (int)err->status;
	owner->path = strdup(path);
	if (!owner->path)
		return ksym_fail_memory(err);
	*out = KSYM_TAKE(owner);
	return 0;
}

void ksym_dump_free(struct ksym_dump *dump)
{
	struct dump *whole = (struct dump *)dump;

	if (!dump)
		return;
	ksym_paging_free(whole->paging);
	if (whole->format) {
		ksym_blob_release(&whole->format->vmcoreinfo);
		whole->format->free(whole->format);
	}
	ksym_dump_file_close(&whole->file);
	pthread_mutex_destroy(&whole->lock);
	free(dump->path);
	free(dump);
}
