/*
 * Whether a compressed module can be unpacked. Since version 31, kmod leaves that to a kernel that
 * was built for the same compressor, and the kernel's decoders know only part of each format.
 */
#include "base/decompress.h"
#include "explain/loader/check.h"

/* Each returns what the kernel's decoder lacks, or NULL. */
static const char *xz_obstacle(struct module_check *check, struct ksym_bytes packed)
{
	static const char *const branch_filters[] = {
		[4] = "X86",	  [5] = "POWERPC", [6] = "IA64",   [7] = "ARM",
		[8] = "ARMTHUMB", [9] = "SPARC",   [10] = "ARM64", [11] = "RISCV",
	};
	enum {
		CHECK_TYPE = 7,
		BLOCK_FLAGS = 13,
		CRC32 = 1,
		CRC64 = 4,
		LZMA2 = 0x21
	};
	struct ksym_cursor cursor = ksym_cursor_at(packed, CHECK_TYPE, false);
	const uint8_t check_type = ksym_cursor_u8(&cursor);

	if (check_type > CRC32)
		return check_type == CRC64 ? "xz's default check, CRC64" : "the check SHA-256";

	/* The first block's flags count its filters, and announce two sizes of varying length. */
	cursor = ksym_cursor_at(packed, BLOCK_FLAGS, false);

	const uint8_t flags = ksym_cursor_u8(&cursor);

	for (int sizes = !!(flags & 0x40) + !!(flags & 0x80); sizes;)
		sizes -= !(ksym_cursor_u8(&cursor) & 0x80);

	const uint8_t first = ksym_cursor_u8(&cursor);

	if (first == LZMA2)
		return NULL;
	if ((flags & 3) > 1 || first >= KSYM_COUNT(branch_filters) || !branch_filters[first] ||
	    ksym_cursor_u8(&cursor) ||
	    kernel_setting(check, ksym_sprintf("CONFIG_XZ_DEC_%s", branch_filters[first])) !=
		    SETTING_ON)
		return "these filters of xz";
	return NULL;
}

static const char *gzip_obstacle(struct module_check *check, struct ksym_bytes packed)
{
	enum {
		FLAGS = 3,
		HEADER_CRC = 2,
		EXTRA = 4,
		COMMENT = 16
	};
	struct ksym_cursor cursor = ksym_cursor_at(packed, FLAGS, false);

	(void)check;
	return ksym_cursor_u8(&cursor) & (HEADER_CRC | EXTRA | COMMENT) ?
		       "a gzip header with more than a name in it" :
		       NULL;
}

static const struct format {
	const char *name, *option;
	const char *lacking; /* in what `kmod --version` prints */
	const char *(*obstacle)(struct module_check *check, struct ksym_bytes packed);
	const char *unpack, *pack;
} formats[] = {
	{ "xz", "CONFIG_MODULE_COMPRESS_XZ", " -XZ ", xz_obstacle, "xz -d",
	  "xz --check=crc32 --lzma2=dict=1MiB" },
	{ "gzip", "CONFIG_MODULE_COMPRESS_GZIP", " -ZLIB ", gzip_obstacle, "gzip -d", "gzip -n" },
	{ "zstd", "CONFIG_MODULE_COMPRESS_ZSTD", .lacking = "-ZSTD " },
};

/* The system's own program, which may be for another machine and so is read, not run. */
static struct ksym_blob read_kmod(const struct module_check *check)
{
	const struct ksym_root *root = ksym_kernel_root(check->why->kernel);
	struct ksym_blob program = { 0 };

	if (ksym_root_read(root, "/usr/bin/kmod", &program, KSYM_IGNORE))
		ksym_root_read(root, "/bin/kmod", &program, KSYM_IGNORE);
	return program;
}

static void check_kernels_decoder(struct module_check *check, const struct format *format,
				  struct ksym_bytes packed)
{
	const char *obstacle = format->obstacle ? format->obstacle(check, packed) : NULL;

	if (!obstacle)
		return;

	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob kmod = read_kmod(check);

	refuse(check, "the kernel unpacks it, and does not know %s", obstacle);
	if (kmod.bytes.size && !ksym_find_text(kmod.bytes, "/sys/module/compression").data) {
		check->why->fact->status = KSYM_WARNING;
		fact_append(check->why,
			    "; but this system's kmod is older than 31, and unpacks it first");
	}
	explain_repack(check, format->unpack, format->pack);
}

static void check_kmods_decoder(struct module_check *check, const struct format *format)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob kmod = read_kmod(check);

	if (!kmod.bytes.size) {
		skip(check, explain_phrase(check->why, "whether kmod can unpack %s", format->name));
	} else if (ksym_find_text(kmod.bytes, format->lacking).data) {
		refuse(check, "neither the kernel nor this system's kmod unpacks %s", format->name);
		explain_fix(check->why, "unpack the file");
	}
}

void check_packing(struct module_check *check)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };
	const struct ksym_path *path = check->file->location;

	/* insmod cannot be given a pipe, so what it held does not matter. */
	if (!check->file->was_packed || !path->stamp)
		return;
	if (ksym_path_map(path, &file, &check->why->failure)) {
		ksym_error_prefix(&check->why->failure, path->shown);
		return;
	}

	const char *name = ksym_compressor_name(file.bytes) ?: "this format";

	for (const struct format *format = formats; format < formats + KSYM_COUNT(formats);
	     format++) {
		if (strcmp(format->name, name) != 0)
			continue;
		if (kernel_setting(check, "CONFIG_MODULE_DECOMPRESS") == SETTING_ON &&
		    kernel_setting(check, format->option) == SETTING_ON)
			check_kernels_decoder(check, format, file.bytes);
		else
			check_kmods_decoder(check, format);
		return;
	}
	refuse(check, "neither the kernel nor kmod unpacks %s", name);
	explain_fix(check->why, "unpack the file");
}
