#include <ctype.h>

#include "base/decompress.h"
#include "vmlinux/private.h"

#define NESTING_LIMIT 4
#define DECOMPRESSOR_LIMIT (8 * KSYM_MIB) /* before a payload: code, and s390's relocations */
#define ATTEMPT_LIMIT 32
#define PE_MACHINE_LOONGARCH64 0x6264

/* Fields of the file's header. */
#define LE32(job, offset) ksym_u32_at((job)->file, offset, false)
#define BE32(job, offset) ksym_u32_at((job)->file, offset, true)

struct unpacking {
	struct ksym_bytes file;
	struct ksym_blob inner; /* stays empty if the file is the kernel itself */
	struct ksym_arch *arch;
	struct ksym_error *err;
};

static bool has_at(struct ksym_bytes file, uint64_t offset, struct ksym_bytes magic)
{
	return ksym_bytes_start_with(ksym_bytes_from(file, offset), magic);
}

struct ksym_bytes ksym_image_banner(struct ksym_bytes kernel)
{
	const struct ksym_bytes lead = KSYM_LITERAL("Linux version ");
	const uint8_t *found;

	while (kernel.size && (found = memmem(kernel.data, kernel.size, lead.data, lead.size))) {
		size_t length = 0; /* of the release */

		kernel = ksym_bytes_from(kernel, (size_t)(found - kernel.data) + lead.size);
		while (length < ksym_min(kernel.size, KSYM_RELEASE_SIZE - 1) &&
		       isgraph(kernel.data[length]))
			length++;

		/* A log quotes the banner too, but does not end it as a C string. */
		struct ksym_bytes line = ksym_bytes_slice(kernel, length, 512);

		if (length && isdigit(kernel.data[0]) && has_at(line, 0, KSYM_LITERAL(" (")) &&
		    memmem(line.data, line.size, "\n", 2))
			return (struct ksym_bytes){ found, lead.size + kernel.size };
	}
	return (struct ksym_bytes){ 0 };
}

static int need_size(const struct unpacking *job, uint64_t size)
{
	if (job->file.size >= size)
		return 0;
	return ksym_fail(job->err, KSYM_EDAMAGED, "is truncated: it has %zu bytes and needs %llu",
			 job->file.size, (unsigned long long)size);
}

static int take_payload(struct unpacking *job, uint64_t offset, uint64_t size)
{
	struct ksym_bytes payload = ksym_bytes_slice(job->file, offset, size);

	if (need_size(job, offset + size))
		return KSYM_EDAMAGED;
	if (ksym_compressor_name(payload))
		return ksym_decompress(payload, KSYM_IMAGE_LIMIT, &job->inner, job->err);
	if (!payload.size)
		return ksym_fail(job->err, KSYM_EDAMAGED, "is damaged: its payload is empty");

	void *copy = malloc(payload.size);

	if (!copy)
		return ksym_fail_memory(job->err);
	job->inner.bytes =
		(struct ksym_bytes){ memcpy(copy, payload.data, payload.size), payload.size };
	return 0;
}

/* LZMA's magic is common in any table of numbers, but kbuild's also leaves its size unknown. */
static bool may_start_payload(struct ksym_bytes bytes)
{
	const char *compressor = ksym_compressor_name(bytes);

	return compressor &&
	       (strcmp(compressor, "lzma") != 0 || ksym_u32_at(bytes, 9, false) == UINT32_MAX);
}

/* No header says where the payload is, and the decompressor before it holds its magic too. */
static int search_payload(struct unpacking *job)
{
	const size_t end = ksym_min(job->file.size, DECOMPRESSOR_LIMIT);

	for (size_t at = 0, attempts = 0; at < end && attempts < ATTEMPT_LIMIT; at++) {
		struct ksym_bytes rest = ksym_bytes_from(job->file, at);

		if (!may_start_payload(rest))
			continue;

		int rc = ksym_decompress(rest, KSYM_IMAGE_LIMIT, &job->inner, job->err);

		if (rc ? rc != KSYM_EDAMAGED : ksym_image_banner(job->inner.bytes).size > 0)
			return rc;
		ksym_blob_release(&job->inner);
		attempts++;
	}
	return ksym_fail(job->err, KSYM_EDAMAGED,
			 "is truncated or damaged: the kernel in it cannot be unpacked");
}

static int open_bzimage(struct unpacking *job)
{
	const uint64_t setup_sectors = job->file.data[0x1f1] ?: 4;

	return take_payload(job, (setup_sectors + 1) * 512 + LE32(job, 0x248), LE32(job, 0x24c));
}

static int open_zboot(struct unpacking *job)
{
	return take_payload(job, LE32(job, 8), LE32(job, 12));
}

/* One of several files lists their sizes, ended by a zero, and the kernel comes first. */
static int open_uimage(struct unpacking *job)
{
	const uint8_t several_files = 4;
	struct ksym_cursor sizes = ksym_cursor_at(job->file, 64, true);

	if ((BE32(job, 28) >> 8 & 0xff) != several_files)
		return take_payload(job, 64, BE32(job, 12));
	while (ksym_cursor_u32(&sizes))
		;
	return take_payload(job, sizes.position, BE32(job, 64));
}

static int open_fit(struct unpacking *job)
{
	struct ksym_fit_node kernel;

	if (need_size(job, BE32(job, 4)) || ksym_fit_find_kernel(job->file, &kernel, job->err))
		return (int)job->err->status;
	return take_payload(job, kernel.offset, kernel.size);
}

/* The header takes a page, whose size it states unless it is of version 3 or 4. */
static int open_android(struct unpacking *job)
{
	const uint32_t version = LE32(job, 40), size = LE32(job, 8);

	if (!size)
		return ksym_fail(job->err, KSYM_EKIND, "is an Android image that holds no kernel");
	return take_payload(job, version == 3 || version == 4 ? 4096 : LE32(job, 36), size);
}

/* The device trees that follow the kernel do no harm. */
static int open_qualcomm(struct unpacking *job)
{
	return take_payload(job, 20, ksym_bytes_from(job->file, 20).size);
}

/* A unified kernel image holds a boot image as a section; any EFI file tells its own length. */
static int open_efi(struct unpacking *job)
{
	const uint64_t header = LE32(job, 0x3c);
	uint64_t section = header + 24 + (uint16_t)LE32(job, header + 20), end = 0;

	if (!has_at(job->file, 0, KSYM_LITERAL("MZ")) ||
	    !has_at(job->file, header, KSYM_LITERAL("PE\0\0")))
		return 0;
	if ((uint16_t)LE32(job, header + 4) == PE_MACHINE_LOONGARCH64)
		*job->arch = ksym_arch_from_name("loongarch64");
	for (uint32_t left = LE32(job, header + 4) >> 16; left--; section += 40) {
		const uint64_t size = LE32(job, section + 16), offset = LE32(job, section + 20);

		if (has_at(job->file, section, KSYM_LITERAL(".linux\0")))
			return take_payload(job, offset, size);
		end = ksym_max(end, offset + size);
	}
	return need_size(job, end);
}

static int open_arm64(struct unpacking *job)
{
	*job->arch = ksym_arch_from_name(job->file.data[24] & 1 ? "aarch64_be" : "aarch64");
	return open_efi(job);
}

static int open_riscv(struct unpacking *job)
{
	/* A 32-bit kernel asks to be loaded at 4 MiB, a 64-bit one at 2 MiB. */
	bool is_32_bit = LE32(job, 8) == 4 * KSYM_MIB;

	*job->arch = ksym_arch_from_name(is_32_bit ? "riscv32" : "riscv64");
	return open_efi(job);
}

static int open_zimage(struct unpacking *job)
{
	uint32_t size = LE32(job, 0x2c) - LE32(job, 0x28);
	bool big_endian = BE32(job, 0x30) == 0x04030201;

	*job->arch = ksym_arch_from_name(big_endian ? "armeb" : "arm");
	return need_size(job, size) ?: search_payload(job);
}

/* The same header starts a compressed image and a plain one. */
static int open_s390(struct unpacking *job)
{
	int rc = search_payload(job);

	*job->arch = ksym_arch_from_name("s390x");
	return rc && ksym_image_banner(job->file).size ? 0 : rc;
}

/* The vmlinuz of MIPS is a small program that holds the packed kernel; any other is the kernel. */
static int open_elf(struct unpacking *job)
{
	const uint8_t word_size = (uint8_t)LE32(job, EI_CLASS) == ELFCLASS64 ? 8 : 4;
	const bool big_endian = (uint8_t)LE32(job, EI_DATA) == ELFDATA2MSB;
	struct ksym_cursor header =
		ksym_cursor_at(job->file, offsetof(Elf32_Ehdr, e_machine), big_endian);
	const struct ksym_arch arch = { ksym_cursor_u16(&header), word_size, big_endian };

	if (ksym_arch_info(arch) != &ksym_mips || ksym_image_banner(job->file).size)
		return 0;
	*job->arch = arch;
	return search_payload(job);
}

/* A snapshot may hold a kernel and its banner, but is not one. */
static int refuse_tar(struct unpacking *job)
{
	return ksym_fail(job->err, KSYM_EKIND, "is a tar archive, not a kernel: give it to --root");
}

static const struct wrapper {
	size_t offset;
	struct ksym_bytes magic;
	int (*open)(struct unpacking *job);
} wrappers[] = {
	{ 0, { KSYM_BYTES(ELFMAG) }, open_elf },
	{ 257, { KSYM_BYTES("ustar") }, refuse_tar },
	{ 0, { KSYM_BYTES("ANDROID!") }, open_android },
	{ 0, { KSYM_BYTES("UNCOMPRESSED_IMG") }, open_qualcomm },
	{ 0, { KSYM_BYTES("\x27\x05\x19\x56") }, open_uimage },
	{ 0, { KSYM_BYTES("\xd0\x0d\xfe\xed") }, open_fit },
	{ 0x202, { KSYM_BYTES("HdrS") }, open_bzimage },
	{ 4, { KSYM_BYTES("zimg") }, open_zboot },
	{ 0x38, { KSYM_BYTES("ARMd") }, open_arm64 },
	{ 0x38, { KSYM_BYTES("RSC\5") }, open_riscv },
	{ 0x30, { KSYM_BYTES("RISCV\0\0\0") }, open_riscv },
	{ 0x24, { KSYM_BYTES("\x18\x28\x6f\x01") }, open_zimage },
	{ 0x10008, { KSYM_BYTES("S390EP") }, open_s390 },
	{ 0, { KSYM_BYTES("MZ") }, open_efi },
};

static int open_wrapper(struct unpacking *job)
{
	for (size_t i = 0; i < KSYM_COUNT(wrappers); i++)
		if (has_at(job->file, wrappers[i].offset, wrappers[i].magic))
			return wrappers[i].open(job);
	return ksym_compressor_name(job->file) ? take_payload(job, 0, job->file.size) : 0;
}

int ksym_image_unpack(struct ksym_blob *file, struct ksym_arch *arch, struct ksym_error *err)
{
	for (int depth = 0; depth <= NESTING_LIMIT; depth++) {
		struct unpacking job = { .file = file->bytes, .arch = arch, .err = err };
		int rc = open_wrapper(&job);

		if (rc || !job.inner.bytes.size)
			return rc;
		ksym_blob_release(file);
		*file = job.inner;
	}
	return ksym_fail(err, KSYM_ELIMIT, "is packed more than %d times over", NESTING_LIMIT);
}
