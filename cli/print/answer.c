#include "cli/print/answer.h"

#include <inttypes.h>

#include "base/digits.h"
#include "cli/open.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

unsigned int address_digits(struct ksym_kernel *kernel, const struct ksym_object *object)
{
	return ksym_address_size(kernel, object) == 4 ? 8 : 16;
}

void print_address(FILE *out, struct ksym_kernel *kernel, uint64_t address)
{
	putc_unlocked('0', out);
	putc_unlocked('x', out);
	print_hex(out, address, address_digits(kernel, NULL));
}

void print_answer(FILE *out, const struct ksym_answer *answer)
{
	print_and_free(out, ksym_format_answer(answer));
}

void print_address_and_answer(FILE *out, struct ksym_kernel *kernel,
			      const struct ksym_answer *answer)
{
	char line[256];
	char *end = ksym_put_hex(stpcpy(line, "0x"), answer->address, address_digits(kernel, NULL));

	*end++ = ' ';

	const size_t used = (size_t)(end - line), room = sizeof(line) - used;
	const size_t length = ksym_write_answer(answer, end, room);

	ksym_write_printable(out, (struct ksym_bytes){ (const uint8_t *)line,
						       used + (length < room ? length : 0) });
	if (length >= room)
		print_answer(out, answer);
}

static void json_flag(const char *key, const struct ksym_answer *answer, enum ksym_answer_flag flag)
{
	if (answer->flags & flag)
		json_bool(key, true);
}

void json_answer(const struct ksym_answer *answer)
{
	const char *name = answer->symbol ? readable_name(answer->symbol) : NULL;

	if (answer->flags & KSYM_NO_ADDRESS) {
		json_null("address");
	} else if (answer->flags & KSYM_LINK_TIME && answer->module && answer->section) {
		json_string("address", ksym_sprintf("%.200s+0x%" PRIx64, answer->section,
						    answer->section_offset));
	} else {
		json_address("address", answer->address);
	}
	json_string("symbol", name);
	if (name != answer->symbol)
		json_string("mangled", answer->symbol);
	if (name)
		json_number("offset", answer->offset);
	if (name && answer->size)
		json_number("size", answer->size);
	else if (name)
		json_null("size");
	json_string("module", answer->module);
	if (answer->section)
		json_string("section", answer->section);
	if (!name) {
		json_string("reason", ksym_reason_text(answer->reason));
		json_string("reason_code", ksym_reason_code(answer->reason));
	}
	json_flag("link_time", answer, KSYM_LINK_TIME);
	json_flag("no_base", answer, KSYM_NO_BASE);
	json_flag("absolute", answer, KSYM_IS_ABSOLUTE);
	json_flag("init", answer, KSYM_IS_INIT);
	json_flag("unverified", answer, KSYM_UNVERIFIED);
	if (ksym_answer_doubt(answer))
		json_string("doubt", ksym_answer_doubt(answer));
}

void json_builtin(struct ksym_kernel *kernel, const struct ksym_answer *answer)
{
	const char *modules = ksym_builtin_modules(kernel, answer);

	if (!modules)
		return;
	json_begin_array("builtin");
	for (struct ksym_bytes rest = ksym_bytes_of(modules); rest.size;)
		json_bytes(NULL, ksym_text_word(&rest));
	json_end_array();
}

/* A user address or a typing error gives way to whatever miss comes after it. */
static bool teaches_little(const struct ksym_answer *miss)
{
	return miss->reason == KSYM_NOT_KERNEL || miss->reason == KSYM_BAD_QUERY;
}

void misses_add(struct misses *misses, const struct ksym_answer *answer, const char *query)
{
	if (misses->count++ && (!teaches_little(&misses->first) || teaches_little(answer)))
		return;
	misses->first = *answer;
	if (query)
		snprintf(misses->query, sizeof(misses->query), "%s", query);
	else
		snprintf(misses->query, sizeof(misses->query), "0x%" PRIx64, answer->address);
}

void advise(struct ksym_kernel *kernel, struct ksym_object *object, enum ksym_reason reason)
{
	KSYM_FREED char *advice = ksym_advise(kernel, object, reason);

	for (char *rest = advice, *line; (line = strsep(&rest, "\n"));)
		cli_warn("%s", line);
}

void misses_advise(const struct misses *misses, struct ksym_kernel *kernel)
{
	if (!misses->count)
		return;
	advise(kernel, misses->first.object, misses->first.reason);
	if (misses->first.reason != KSYM_BAD_QUERY)
		cli_warn("for the cause and the fix, run 'ksym why %s'%s", misses->query,
			 cli_has_sources() ? " with the same options" : "");
}
