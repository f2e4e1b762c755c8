#include "base/demangle.h"

#include <setjmp.h>

#include "base/text.h"

/* Bounds the work for each candidate in a long line. */
#define GROUP_LIMIT 512

int ksym_rust_nesting(struct ksym_bytes path, size_t at)
{
	const uint8_t c = path.data[at];
	const bool is_arrow = at && path.data[at - 1] == '-';

	return (c == '<' || c == '{') - (c == '}' || (c == '>' && !is_arrow));
}

size_t ksym_rust_group_size(struct ksym_bytes path)
{
	int depth = 0;

	for (size_t size = 1; size <= ksym_min(path.size, GROUP_LIMIT); size++)
		if ((depth += ksym_rust_nesting(path, path.size - size)) >= 0)
			return size > 1 ? size : 0;
	return 0;
}

#ifdef KSYM_WITHOUT_libiberty

char *ksym_demangle(const char *name)
{
	(void)name;
	return NULL;
}

#else

/* Debian keeps libiberty's headers in a folder, and Red Hat does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define DEMANGLED_LIMIT (16 * KSYM_KIB)

struct demangled {
	char text[DEMANGLED_LIMIT];
	size_t size;
	jmp_buf too_long;
};

static void append(const char *part, size_t size, void *context)
{
	struct demangled *name = context;

	/* Back-references let a short name expand without end, and this is the only way to stop. */
	if (size >= sizeof(name->text) - name->size)
		longjmp(name->too_long, 1);
	if (size) /* An empty identifier comes as NULL. */
		memcpy(name->text + name->size, part, size);
	name->size += size;
}

static bool demangle_into(const char *mangled, struct demangled *name)
{
	name->size = 0;
	if (setjmp(name->too_long))
		return false;
	return rust_demangle_callback(mangled, DMGL_NO_OPTS, append, name);
}

char *ksym_demangle(const char *name)
{
	struct demangled result;

	if (name[0] != '_' || (name[1] != 'R' && !ksym_starts_with(name, "_ZN")) ||
	    !demangle_into(name, &result))
		return NULL;
	return strndup(result.text, result.size);
}

#endif

bool ksym_rust_is_named(const char *symbol, const char *name)
{
	KSYM_FREED char *demangled = ksym_demangle(symbol);

	if (!demangled || strcmp(demangled, name) == 0)
		return demangled;

	struct ksym_bytes path = ksym_bytes_of(demangled);

	if (ksym_ends_with(demangled, ">"))
		path.size -= ksym_rust_group_size(path);
	ksym_cut(&path, "::");
	return ksym_cut(&path, name) && (!path.size || ksym_cut(&path, "::"));
}
