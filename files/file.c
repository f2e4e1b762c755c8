#include "files/file.h"

#include <fcntl.h>

#include "modules/find.h"
#include "symtab/cache.h"
#include "vmlinux/find.h"

/* Not by .interp, which a relocatable ppc64 kernel has too. */
static bool is_user_program(const struct ksym_elf *elf)
{
	struct ksym_elf_section section;

	return ksym_elf_section_named(elf, ".gnu.version_r", &section) ||
	       ksym_elf_section_named(elf, ".note.ABI-tag", &section);
}

static int open_elf(struct ksym_file *file, struct ksym_blob *content, struct ksym_error *err)
{
	struct ksym_elf_symtab symtab;

	if (ksym_elf_open(ksym_blob_take(content), &file->elf, err))
		return (int)err->status;
	if (is_user_program(file->elf))
		return ksym_fail(err, KSYM_EKIND,
				 "is a user-space program or library, not a kernel or a module");
	if (ksym_is_btf_only(file->elf))
		return ksym_fail(
			err, KSYM_EKIND,
			"holds only BTF type information, for building modules: it is not a kernel");
	if (!file->elf->relocatable && !ksym_elf_symtab(file->elf, &symtab) &&
	    !file->identity.has_dwarf) {
		*content = ksym_blob_take(&file->elf->storage);
		ksym_elf_free(KSYM_TAKE(file->elf));
	}
	return 0;
}

static int read_unpacked(struct ksym_file *file, struct ksym_blob *content, struct ksym_error *err)
{
	if (ksym_path_map(file->location, content, err))
		return (int)err->status;
	if (!content->bytes.size)
		return ksym_fail(err, KSYM_EKIND, "is empty");
	file->was_packed = ksym_compressor_name(content->bytes);
	file->is_mapped = !file->was_packed && content->kind == KSYM_BLOB_FILE;
	return ksym_blob_unpack(content, KSYM_UNPACKED_LIMIT, err);
}

static void set_identity(struct ksym_file *file, enum ksym_source source,
			 const struct ksym_identity *identity)
{
	file->source = source;
	file->identity = *identity;
	file->identity.lacks_build_id = source != KSYM_FROM_IMAGE && !identity->build_id.size;
}

/* Stricter than ksym_path_map(): it also notices a copy that kept the old size and date. */
bool ksym_file_has_changed(const struct ksym_file *file)
{
	KSYM_FREED struct ksym_path *now =
		file->location->member ? NULL : ksym_path_new(file->path);

	return now && now->stamp != file->location->stamp;
}

static int open_content(struct ksym_file *file, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob content = { 0 };
	int rc = read_unpacked(file, &content, err);

	if (!rc && file->source && (!file->location->stamp || ksym_file_has_changed(file)))
		rc = ksym_fail_changed(err);
	if (!rc && (ksym_bytes_start_with(content.bytes, KSYM_LITERAL("\x9f\xeb\x01")) ||
		    ksym_bytes_start_with(content.bytes, KSYM_LITERAL("\xeb\x9f\x01"))))
		rc = ksym_fail(
			err, KSYM_EKIND,
			"is raw BTF, not a kernel: ksym reads that only as sys/kernel/btf/vmlinux of a --root");
	if (!rc && (ksym_elf_has_magic(content.bytes) || ksym_is_module_file(file->path)))
		rc = open_elf(file, &content, err);
	if (!rc && !file->elf)
		rc = ksym_image_open(ksym_blob_take(&content), &file->image, err);
	if (rc || file->table)
		return rc;
	if (file->elf)
		set_identity(file, file->elf->relocatable ? KSYM_FROM_KO : KSYM_FROM_VMLINUX,
			     &file->elf->identity);
	else
		set_identity(file, KSYM_FROM_IMAGE, &file->image->identity);
	return 0;
}

static int keep_failure(struct ksym_file *file, const struct ksym_error *err)
{
	if (err->status != KSYM_ENOMEM && (file->failure = malloc(sizeof(*err))))
		*file->failure = *err;
	ksym_file_close(file);
	return (int)err->status;
}

int ksym_file_read(struct ksym_file *file, struct ksym_error *err)
{
	if (file->failure)
		return ksym_fail_as(err, file->failure);
	if (!file->elf && !file->image ? open_content(file, err) :
					 file->is_mapped && ksym_path_check(file->location, err))
		return keep_failure(file, err);
	return 0;
}

struct ksym_file *ksym_file_new(const struct ksym_path *path, struct ksym_cache *cache)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = calloc(1, sizeof(*file));

	if (!file || !path || !(file->location = ksym_path_copy(path)))
		return NULL;
	file->path = file->location->shown;
	file->cache = cache;
	return KSYM_TAKE(file);
}

int ksym_file_open(const struct ksym_path *path, struct ksym_file **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = ksym_file_new(path, NULL);
	int rc = file ? ksym_file_read(file, err) : ksym_fail_memory(err);

	if (!rc)
		*out = KSYM_TAKE(file);
	return rc;
}

void ksym_file_close(struct ksym_file *file)
{
	if (file->stays_open)
		return;
	ksym_elf_free(KSYM_TAKE(file->elf));
	ksym_image_free(KSYM_TAKE(file->image));
}

void ksym_file_free(struct ksym_file *file)
{
	if (!file)
		return;
	ksym_line_table_free(file->lines);
	ksym_table_free(file->table);
	ksym_kallsyms_free(file->kallsyms);
	ksym_elf_free(file->elf);
	ksym_image_free(file->image);
	ksym_blob_release(&file->export_storage);
	ksym_blob_release(&file->probe_storage);
	free(file->exports.items);
	free(file->failure);
	free(file->location);
	free(file);
}

struct ksym_cache_key ksym_file_key(const struct ksym_file *file, enum ksym_source source,
				    const struct ksym_build_id *build_id)
{
	static const char *const kinds[] = { [KSYM_FROM_KALLSYMS] = "kallsyms-3",
					     [KSYM_FROM_VMLINUX] = "vmlinux-4",
					     [KSYM_FROM_IMAGE] = "image-4",
					     [KSYM_FROM_KO] = "module-3" };

	return (struct ksym_cache_key){ *build_id, file->path, kinds[source],
					file->location->stamp };
}

/* An entry bears the file's stamp, so finding one proves what the file holds. */
static bool read_cached_table(struct ksym_file *file, enum ksym_source source,
			      const struct ksym_build_id *build_id)
{
	const struct ksym_cache_key key = ksym_file_key(file, source, build_id);

	file->table = key.stamp ? ksym_cache_read_table(file->cache, &key) : NULL;
	if (file->table)
		set_identity(file, source, &file->table->header->identity);
	return file->table;
}

int ksym_file_identify(struct ksym_file *file, const struct ksym_build_id *expected,
		       struct ksym_error *err)
{
	if (file->source || read_cached_table(file, KSYM_FROM_KO, expected) ||
	    read_cached_table(file, KSYM_FROM_VMLINUX, expected) ||
	    read_cached_table(file, KSYM_FROM_IMAGE, expected))
		return 0;
	return ksym_file_read(file, err);
}

static int build_table(struct ksym_file *file, const struct ksym_build_id *name,
		       struct ksym_error *err)
{
	const struct ksym_cache_key key = ksym_file_key(file, file->source, name);
	int rc = file->elf ? ksym_elf_table(file->elf, &file->table, err) :
			     ksym_image_table(file->image, &file->table, err);

	if (rc)
		return rc;

	/* It may have been written while the table was being built. */
	if ((rc = ksym_file_read(file, err))) {
		ksym_table_free(KSYM_TAKE(file->table));
		return rc;
	}
	set_identity(file, file->source, &file->table->header->identity);
	ksym_cache_write(file->cache, &key, &file->table->image, 1);
	return 0;
}

int ksym_file_table(struct ksym_file *file, const struct ksym_build_id *expected,
		    const struct ksym_focus *places, size_t place_count, struct ksym_table **out,
		    struct ksym_error *err)
{
	if (!file->table && ksym_file_read(file, err))
		return (int)err->status;

	/* A plain ELF file tells its build-id at no cost, so that can name its entry. */
	if (!file->table && file->elf && !file->was_packed && file->identity.build_id.size) {
		expected = &file->elf->identity.build_id;
		read_cached_table(file, file->source, expected);
	}

	/* An image that was first opened for its code has not been sought in the cache yet. */
	if (!file->table && file->image)
		read_cached_table(file, file->source, expected);
	if (!file->table && file->elf && place_count &&
	    (*out = ksym_elf_table_near(file->elf, places, place_count))) {
		set_identity(file, file->source, &(*out)->header->identity);
		return 0;
	}
	if (!file->table && build_table(file, expected, err))
		return (int)err->status;
	*out = ksym_table_share(file->table);
	return 0;
}

/* That is zero, unless one of the two has no link addresses. */
int ksym_file_bias(struct ksym_file *file, const struct ksym_table *table, uint64_t *bias,
		   struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *own = NULL;
	uint64_t ours, theirs;

	*bias = 0;
	if (file->source == KSYM_FROM_KO || (file->elf && !table->header->identity.relative))
		return 0;

	int rc = ksym_file_table(file, &file->identity.build_id,
				 &(struct ksym_focus){ "_stext", 0 }, 1, &own, err);

	if (!own || own == table)
		return rc;
	if (!ksym_table_boundary(table, KSYM_AT_STEXT, &theirs) ||
	    !ksym_table_boundary(own, KSYM_AT_STEXT, &ours))
		return ksym_fail(err, KSYM_EKIND, "has no _stext to match the kernel's names by");
	*bias = ours - theirs;
	return 0;
}

static int open_kallsyms(struct ksym_file *file, struct ksym_error *err)
{
	const bool from_kernel = strcmp(file->path, "/proc/kallsyms") == 0;
	struct ksym_input *input = NULL;

	if (!file->is_given)
		return ksym_path_input(file->location, &input, err) ?:
			       ksym_kallsyms_open(input, from_kernel, &file->kallsyms, err);

	const int fd = open(file->path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? ksym_fail_errno(err, NULL) :
			ksym_kallsyms_open(ksym_input_new(fd), false, &file->kallsyms, err);
}

int ksym_file_read_kallsyms(struct ksym_file *file, enum ksym_kallsyms_stage stage,
			    struct ksym_error *err)
{
	if (file->failure)
		return ksym_fail_as(err, file->failure);
	if (!file->kallsyms && open_kallsyms(file, err))
		return keep_failure(file, err);

	struct ksym_kallsyms *kallsyms = file->kallsyms;
	const bool reads_on = kallsyms->stage < stage;

	/* If it was overwritten since the last stage, the rest is of another boot. */
	if (ksym_kallsyms_read(kallsyms, stage) &&
	    !(reads_on && ksym_path_check(file->location, &kallsyms->failure)))
		return 0;
	return ksym_fail_as(err, &kallsyms->failure);
}
