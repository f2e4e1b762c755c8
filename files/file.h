/*
 * One version of one file: a vmlinux, a boot image, a module or a list of symbols. Each part of it
 * is read when it is first wanted, and only once. Errors do not name the path.
 */
#pragma once

#include "dwarf/lines.h"
#include "files/attempts.h"
#include "kallsyms/kallsyms.h"
#include "modules/exports.h"
#include "modules/signature.h"
#include "vmlinux/image.h"

/* One object may need three files: a stripped .ko has no DWARF, and a .ko.debug has no code. */
enum ksym_need {
	KSYM_NEED_SYMBOLS,
	KSYM_NEED_DWARF,
	KSYM_NEED_CODE, /* for a module, also its relocations and .modinfo */
	KSYM_NEED_EXPORTS, /* as for code, but the file may be left unopened */
	KSYM_NEEDS,
};

struct ksym_file {
	struct ksym_path *location;
	const char *path; /* as users should see it; part of `location` */
	struct ksym_cache *cache; /* borrowed; may be NULL */
	bool is_given; /* by the user, so that it may be a pipe */
	struct ksym_error *failure; /* set if it could not be opened */

	/* Once it is identified. A vmlinux tells its banner only along with its table. */
	enum ksym_source source;
	struct ksym_identity identity;
	bool was_packed;

	/* While it is open, one of these is set. */
	struct ksym_elf *elf;
	struct ksym_image *image;
	struct ksym_kallsyms *kallsyms;
	bool is_mapped; /* so its bytes change if the file is written */
	bool stays_open; /* others point into its bytes */

	struct ksym_table *table;
	struct ksym_line_table *lines;

	/* Once it has met KSYM_NEED_EXPORTS. */
	struct ksym_exports exports; /* their strings lie in `export_storage` */
	struct ksym_blob export_storage;
	const char *vermagic; /* of a kernel, or of a module that was built with one; or NULL */
	bool is_proprietary;

	/* Once it has been asked what can be probed: see probe/marks.h. */
	struct ksym_bytes probe_marks;
	struct ksym_blob probe_storage;
};

/* Reads nothing. NULL if `path` is, or if memory ran out. */
struct ksym_file *ksym_file_new(const struct ksym_path *path, struct ksym_cache *cache);
void ksym_file_free(struct ksym_file *file);
KSYM_DEFINE_FREEP(ksym_file);

/* A new file, opened by ksym_file_read(). */
int ksym_file_open(const struct ksym_path *path, struct ksym_file **out, struct ksym_error *err);

/*
 * Opens an ELF file or a boot image, compressed or not. If it is open already, checks that it has
 * not been written since, so call this before each use of its bytes.
 */
int ksym_file_read(struct ksym_file *file, struct ksym_error *err);

/* Whether it has been replaced or written since it was first met. */
bool ksym_file_has_changed(const struct ksym_file *file);

/* Frees its bytes, unless it stays open. All that was learnt from them remains. */
void ksym_file_close(struct ksym_file *file);

/*
 * Sets the source and the identity, without opening the file if its table is in the cache. The
 * build-id that it is expected to have names the entry there, and may be unknown.
 */
int ksym_file_identify(struct ksym_file *file, const struct ksym_build_id *expected,
		       struct ksym_error *err);

/*
 * A table for the caller to free; KSYM_ENOENT if the file is stripped. With `places`, it may be
 * right only at those.
 */
int ksym_file_table(struct ksym_file *file, const struct ksym_build_id *expected,
		    const struct ksym_focus *places, size_t place_count, struct ksym_table **out,
		    struct ksym_error *err);

/* What is added to a value of another table of the same kernel to give its place in this file. */
int ksym_file_bias(struct ksym_file *file, const struct ksym_table *table, uint64_t *bias,
		   struct ksym_error *err);

/* Opens a kallsyms or a System.map, and reads it as far as `stage`. */
int ksym_file_read_kallsyms(struct ksym_file *file, enum ksym_kallsyms_stage stage,
			    struct ksym_error *err);

/* Sets `exports`, for an open file that has code. `want` is the build that it is of. */
int ksym_file_read_exports(struct ksym_file *file, const struct ksym_identity *want,
			   struct ksym_error *err);

/* A kernel's, from the cache: unpacking a boot image takes far longer than all the rest. */
bool ksym_file_recall_exports(struct ksym_file *file, const struct ksym_identity *want);

/* Adds those that are built into a kernel, which has this build-id if that is known. */
int ksym_file_add_keys(struct ksym_file *file, const struct ksym_build_id *build_id,
		       struct ksym_keyring *keyring, struct ksym_error *err);

/* From the names in kallsyms or System.map, which show no CRCs and no namespaces. */
bool ksym_exports_of_table(struct ksym_table *table, struct ksym_exports *exports);

/* The cache's entry for its table. */
struct ksym_cache_key ksym_file_key(const struct ksym_file *file, enum ksym_source source,
				    const struct ksym_build_id *build_id);
