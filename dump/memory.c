#include "dump/memory.h"

#include "base/text.h"

int ksym_memory_integer(struct ksym_memory *memory, uint64_t address, size_t size, uint64_t *value,
			struct ksym_error *err)
{
	const bool big_endian = memory->arch.big_endian;
	uint8_t bytes[sizeof(*value)] = { 0 };

	size = ksym_min(size, sizeof(bytes));

	const int rc = ksym_memory_read(memory, address,
					bytes + (big_endian ? sizeof(bytes) - size : 0), size, err);

	*value = rc ? 0 :
		      ksym_word_at((struct ksym_bytes){ bytes, sizeof(bytes) }, 0, 8, big_endian);
	return rc;
}

int ksym_memory_word(struct ksym_memory *memory, uint64_t address, uint64_t *value,
		     struct ksym_error *err)
{
	return ksym_memory_integer(memory, address, memory->arch.word_size, value, err);
}

int ksym_memory_string(struct ksym_memory *memory, uint64_t address, char *text, size_t size,
		       struct ksym_error *err)
{
	size_t got = size - 1;
	struct ksym_error why;
	const int rc = ksym_memory_read_some(memory, address, text, &got, &why);

	/* A string may end just before a page that is missing. */
	text[got] = '\0';
	if (!rc || strlen(text) < got)
		return 0;
	*text = '\0';
	*err = why;
	return rc;
}

int ksym_memory_copy(struct ksym_memory *memory, uint64_t address, size_t size,
		     struct ksym_blob *copy, struct ksym_error *err)
{
	KSYM_FREED uint8_t *buffer = malloc(size ?: 1);
	const int rc = buffer ? ksym_memory_read(memory, address, buffer, size, err) :
				ksym_fail_memory(err);

	if (!rc)
		*copy = (struct ksym_blob){ { KSYM_TAKE(buffer), size }, KSYM_BLOB_HEAP };
	return rc;
}

struct ksym_bytes ksym_vmcoreinfo_text(const struct ksym_memory *memory, const char *key)
{
	return ksym_setting(memory->vmcoreinfo, key);
}

uint64_t ksym_vmcoreinfo_page_size(const struct ksym_memory *memory)
{
	uint64_t size;

	if (!ksym_parse_number(ksym_vmcoreinfo_text(memory, "PAGESIZE"), &size) ||
	    size < SMALLEST_PAGE || size > KSYM_MIB || size & (size - 1))
		return SMALLEST_PAGE;
	return size;
}

bool ksym_vmcoreinfo_hex(const struct ksym_memory *memory, const char *key, uint64_t *value)
{
	uint64_t parsed;

	if (!ksym_parse_hex(ksym_vmcoreinfo_text(memory, key), &parsed))
		return false;
	*value = parsed;
	return true;
}

/* The kernel prints these as signed decimals, or with "0x". */
static bool find_number(const struct ksym_memory *memory, const char *kind, const char *name,
			uint64_t *value)
{
	struct ksym_bytes text = ksym_vmcoreinfo_text(memory, ksym_sprintf("%s(%s)", kind, name));
	const bool is_negative = ksym_skip(&text, "-");
	uint64_t parsed;

	if (!ksym_parse_number(text, &parsed))
		return false;
	*value = is_negative ? -parsed : parsed;
	return true;
}

bool ksym_vmcoreinfo_symbol(const struct ksym_memory *memory, const char *name, uint64_t *value)
{
	return ksym_vmcoreinfo_hex(memory, ksym_sprintf("SYMBOL(%s)", name), value);
}

bool ksym_vmcoreinfo_size(const struct ksym_memory *memory, const char *type, uint64_t *value)
{
	return find_number(memory, "SIZE", type, value);
}

bool ksym_vmcoreinfo_number(const struct ksym_memory *memory, const char *name, uint64_t *value)
{
	return find_number(memory, "NUMBER", name, value);
}

bool ksym_vmcoreinfo_offset(const struct ksym_memory *memory, const char *member, uint64_t *value)
{
	return find_number(memory, "OFFSET", member, value);
}
