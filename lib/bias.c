#include "lib/bias.h"

#include "elf/symbols.h"

static int read_landmarks(const struct ksym_file *file, struct ksym_table **out,
			  struct ksym_error *err)
{
	if (file->image)
		return ksym_image_table(file->image, out, err);
	*out = ksym_elf_table_near(file->elf, &(struct ksym_focus){ "_stext", 0 }, 1);
	return *out ? 0 : ksym_elf_table(file->elf, out, err);
}

int ksym_file_bias(const struct ksym_object *object, const struct ksym_file *file, uint64_t *bias,
		   struct ksym_error *err)
{
	KSYM_OWNED(ksym_table) table = NULL;
	uint64_t ours, theirs;

	*bias = 0;
	if (object->kind != KSYM_CORE || !object->table ||
	    (file->image ? object->source == KSYM_FROM_IMAGE :
			   !object->table->header->identity.relative))
		return 0;

	int rc = read_landmarks(file, &table, err);

	if (rc)
		return rc;
	if (!ksym_table_landmark(object->table, KSYM_AT_STEXT, &ours) ||
	    !ksym_table_landmark(table, KSYM_AT_STEXT, &theirs))
		return ksym_fail(err, KSYM_EKIND, "has no _stext to match the kernel's names by");
	*bias = theirs - ours;
	return 0;
}
