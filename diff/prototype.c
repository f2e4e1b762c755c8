#include "diff/prototype.h"

#include "base/hash.h"
#include "base/text.h"

/* gcc says "long unsigned int", and clang "unsigned long". */
static uint64_t digest_number(const char *name)
{
	struct ksym_bytes rest = ksym_bytes_of(name);
	uint64_t sum = 0;

	for (struct ksym_bytes word; (word = ksym_text_word(&rest)).size;)
		if (!ksym_bytes_equal(word, KSYM_LITERAL("int")))
			sum += ksym_hash_bytes(word);
	return sum;
}

/* A caller cannot tell whether a parameter itself is const. */
static struct ksym_type unqualified(struct ksym_type type)
{
	while (type.kind == KSYM_TYPE_QUALIFIER)
		type = ksym_type_target(type);
	return type;
}

/* It takes the steps that ksym_type_declare() did, so that has shown that they end. */
static uint64_t digest_of(struct ksym_type type)
{
	uint64_t digest = type.kind;

	switch (type.kind) {
	case KSYM_TYPE_INTEGER:
		return ksym_hash_word(digest, digest_number(type.name));
	case KSYM_TYPE_FUNCTION:
		ksym_each_member(parameter, type)
			digest = ksym_hash_word(digest, digest_of(unqualified(parameter.type)));
		return ksym_hash_word(digest + type.is_variadic,
				      digest_of(unqualified(ksym_type_target(type))));
	case KSYM_TYPE_QUALIFIER:
		/* A sum, since qualifiers come in any order. */
		return ksym_hash_string(type.name) + digest_of(ksym_type_target(type));
	case KSYM_TYPE_POINTER:
	case KSYM_TYPE_ARRAY:
		return ksym_hash_word(ksym_hash_word(digest, type.length),
				      digest_of(ksym_type_target(type)));
	default:
		return ksym_hash_word(digest, ksym_hash_string(type.name));
	}
}

int ksym_declaration(struct ksym_type type, const char *name, char **text, uint64_t *digest,
		     struct ksym_error *err)
{
	const int rc = ksym_type_declare(type, name, text, err);

	if (!rc)
		*digest = digest_of(type);
	return rc;
}
