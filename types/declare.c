/* A type as C declares it. The declarator grows outwards from the name, as one reads it. */
#include "base/text.h"
#include "types/private.h"

/* Parameters that share their types could otherwise double the text at each level. */
#define STEP_LIMIT 4096

struct writer {
	size_t steps;
	struct ksym_error *err;
};

static int declare(struct writer *writer, struct ksym_type type, const char *name, size_t depth,
		   char **text);

/* `next` may have been made from the old text. */
static int replace(struct writer *writer, char **text, char *next)
{
	free(*text);
	*text = next;
	return next ? 0 : ksym_fail_memory(writer->err);
}

static const char *space_before(const char *declarator)
{
	return *declarator && *declarator != '[' ? " " : "";
}

static int add_parameters(struct writer *writer, struct ksym_type function, bool with_names,
			  size_t depth, char **text)
{
	const char *separator = "(";

	ksym_each_member(parameter, function) {
		KSYM_FREED char *own = NULL;
		int rc = declare(writer, parameter.type, with_names ? parameter.name : "", depth,
				 &own);

		if (rc ||
		    (rc = replace(writer, text, ksym_format("%s%s%s", *text, separator, own))))
			return rc;
		separator = ", ";
	}
	if (*separator == '(')
		return replace(writer, text,
			       ksym_format("%s(%s)", *text, function.is_variadic ? "" : "void"));
	return replace(writer, text,
		       ksym_format("%s%s)", *text, function.is_variadic ? ", ..." : ""));
}

static char *format_array(const char *declarator, struct ksym_type array)
{
	return array.length ?
		       ksym_format("%s[%llu]", declarator, (unsigned long long)array.length) :
		       ksym_format("%s[]", declarator);
}

/* Qualifiers wait for the pointer or the name that they apply to: an array passes them on. */
static const char *const qualifiers[] = { "const", "volatile", "restrict", "_Atomic" };

static unsigned int qualifier_bit(const char *name)
{
	for (size_t i = 0; i < KSYM_COUNT(qualifiers); i++)
		if (strcmp(name, qualifiers[i]) == 0)
			return 1U << i;
	return 0;
}

static int add_qualifiers(struct writer *writer, unsigned int *pending, char **text)
{
	int rc = 0;

	for (size_t i = KSYM_COUNT(qualifiers); !rc && i--;)
		if (*pending & 1U << i)
			rc = replace(
				writer, text,
				ksym_format("%s%s%s", qualifiers[i], space_before(*text), *text));
	*pending = 0;
	return rc;
}

static char *format_specifier(struct ksym_type type, const char *declarator)
{
	if (ksym_type_has_body(type))
		return ksym_format("%s %s%s%s", ksym_type_kind_name(type.kind),
				   *type.name ? type.name : "{...}", space_before(declarator),
				   declarator);
	return ksym_format("%s%s%s", type.name, space_before(declarator), declarator);
}

static int declare(struct writer *writer, struct ksym_type type, const char *name, size_t depth,
		   char **text)
{
	unsigned int pending = 0;
	int rc = replace(writer, text, strdup(name));

	for (; !rc; type = ksym_type_target(type)) {
		if (!type.kind || ++depth > KSYM_TYPE_DEPTH_LIMIT || ++writer->steps > STEP_LIMIT)
			return ksym_fail_bad_type(writer->err);
		if ((type.kind == KSYM_TYPE_ARRAY || type.kind == KSYM_TYPE_FUNCTION) &&
		    **text == '*' && (rc = replace(writer, text, ksym_format("(%s)", *text))))
			break;

		switch (type.kind) {
		case KSYM_TYPE_VARIABLE:
			break;
		case KSYM_TYPE_QUALIFIER:
			pending |= qualifier_bit(type.name);
			break;
		case KSYM_TYPE_POINTER:
			rc = add_qualifiers(writer, &pending, text) ?:
				     replace(writer, text, ksym_format("*%s", *text));
			break;
		case KSYM_TYPE_ARRAY:
			rc = replace(writer, text, format_array(*text, type));
			break;
		case KSYM_TYPE_FUNCTION:
			pending = 0;
			rc = add_parameters(writer, type, *name && *type.name, depth, text);
			break;
		default:
			return replace(writer, text, format_specifier(type, *text)) ?:
				       add_qualifiers(writer, &pending, text);
		}
	}
	return rc;
}

int ksym_type_declare(struct ksym_type type, const char *name, char **text, struct ksym_error *err)
{
	KSYM_FREED char *written = NULL;
	int rc = declare(&(struct writer){ .err = err }, type, name, 0, &written);

	if (!rc)
		*text = KSYM_TAKE(written);
	return rc;
}
