#include "cli/print/fault.h"

#include <inttypes.h>

#include "cli/print/json.h"
#include "cli/print/output.h"

#define VALUE_SIZE 64

static const char *spell_error(struct ksym_arch arch, uint64_t number, char *text)
{
	const char *name = ksym_arch_errno(arch, number).name;

	snprintf(text, VALUE_SIZE, "ERR_PTR(-%s)", name ?: ksym_sprintf("%" PRIu64, number));
	return text;
}

/* Such as "NULL", "ERR_PTR(-ENOENT)" or "LIST_POISON1 + 0x8"; NULL if it may be a pointer. */
static const char *spell_meaning(struct ksym_non_pointer meaning, struct ksym_arch arch, char *text)
{
	if (meaning.kind == KSYM_IS_ERROR)
		return spell_error(arch, meaning.offset, text);
	snprintf(text, VALUE_SIZE, "%s%s", meaning.name ?: "NULL",
		 meaning.offset ? ksym_sprintf(" + 0x%" PRIx64, meaning.offset) : "");
	return meaning.kind ? text : NULL;
}

/* Only the pointer that faulted is explained further. */
static const char *spell_pointer(uint64_t value, struct ksym_arch arch, char *text)
{
	const struct ksym_non_pointer meaning = ksym_non_pointer(arch, value);

	if (meaning.kind && !meaning.offset)
		return spell_meaning(meaning, arch, text);
	snprintf(text, VALUE_SIZE, "0x%" PRIx64, value);
	return text;
}

static void print_value(const struct ksym_fault *fault, struct ksym_arch arch)
{
	char text[VALUE_SIZE];
	const char *meaning = spell_meaning(fault->meaning, arch, text);

	if (fault->container_member)
		print_format(stdout, "container_of(%s, struct %s, %s)", meaning,
			     fault->name.structure, fault->container_member);
	else
		fputs(meaning ?: ksym_sprintf("0x%" PRIx64, fault->value), stdout);
	if (fault->may_be_error)
		printf(" or %s", spell_error(arch, -fault->value, text));
	if (fault->meaning.meaning)
		printf(" (%s)", fault->meaning.meaning);
}

void print_fault_cause(const struct ksym_fault *fault, struct ksym_arch arch, bool is_call)
{
	if (!fault || !*fault->name.pointer) {
		puts(".");
		return;
	}

	const struct ksym_access_name *name = &fault->name;

	if (*name->expression)
		print_format(stdout, ": %s", name->expression);
	else
		print_format(stdout, "%s %s", is_call ? ":" : ", through", name->pointer);
	if (name->keyword)
		print_format(stdout, "%s %s %s", *name->member ? " of" : ", a pointer to",
			     name->keyword, name->structure);
	putchar('.');
	if (fault->has_value) {
		print_format(stdout, " %s is ", name->pointer);
		print_value(fault, arch);
		if (*fault->origin)
			print_format(stdout, ", and %s from %s",
				     fault->is_loaded ? "was loaded" : "came", fault->origin);
		putchar('.');
	} else if (*name->pointer != '&') {
		print_format(stdout, " The registers do not show the value of %s.", name->pointer);
	}
	if (fault->doubt)
		printf(" (unverified: %s)", fault->doubt);
	putchar('\n');
}

static const char *spell_variable(const struct ksym_fault_variable *variable, char *text)
{
	if (variable->is_signed)
		snprintf(text, VALUE_SIZE, "%" PRId64, (int64_t)variable->value);
	else if (variable->is_pointer || variable->value > UINT16_MAX)
		snprintf(text, VALUE_SIZE, "0x%" PRIx64, variable->value);
	else
		snprintf(text, VALUE_SIZE, "%" PRIu64, variable->value);
	return variable->is_pointer && !variable->value ? "NULL" : text;
}

void print_fault_variables(const struct ksym_fault *fault, void (*start)(const char *label))
{
	const char *function = fault && fault->variable_count ?
				       fault->function ?: fault->variables->function :
				       NULL;
	char text[VALUE_SIZE];
	const struct ksym_fault_variable *last = NULL;

	for (size_t i = 0; function && i < fault->variable_count; i++) {
		const struct ksym_fault_variable *variable = &fault->variables[i];

		if (strcmp(variable->function ?: "", function) != 0)
			continue;
		if (!last)
			start("Variables");
		print_format(stdout, "%s%s = %s", last ? ", " : "", variable->name,
			     spell_variable(variable, text));
		last = variable;
	}
	if (last) {
		print_format(stdout, " in %s", function);
		puts(last->is_off_stack ? ", a caller that the stack leaves out" : "");
	}
}

static void print_link(const struct ksym_link *link, struct ksym_arch arch)
{
	KSYM_FREED char *symbol = link->answer.symbol ? ksym_format_answer(&link->answer) : NULL;
	char text[VALUE_SIZE];

	if (!link->source) {
		print_format(stdout, "%s is not known: %s", link->expression, link->why_unknown);
		return;
	}
	print_format(stdout, "%s = %s", link->expression, spell_pointer(link->value, arch, text));
	if (symbol)
		print_format(stdout, " <%s>", symbol);
	if (link->has_changed)
		printf(", but has changed since: the dump has %s",
		       spell_pointer(link->in_dump, arch, text));
}

/* The sentence has given the last pointer's value. */
void print_fault_chain(const struct ksym_fault *fault, struct ksym_arch arch,
		       void (*start)(const char *label))
{
	if (!fault || (fault->chain.count == 1 && !fault->chain.links->has_changed))
		return;
	for (size_t i = 0; i < fault->chain.count; i++) {
		start(i ? "" : "Pointers");
		print_link(&fault->chain.links[i], arch);
		putchar('\n');
	}
}

static void json_link(const struct ksym_link *link)
{
	static const char *const sources[] = {
		[KSYM_IN_REGISTERS] = "registers", [KSYM_IN_MEMORY] = "memory"
	};
	KSYM_FREED char *symbol = link->answer.symbol ? ksym_format_answer(&link->answer) : NULL;

	json_begin_object(NULL);
	json_string("expression", link->expression);
	json_string("value", link->source ? ksym_sprintf("0x%" PRIx64, link->value) : NULL);
	json_string("from", sources[link->source]);
	json_string("symbol", symbol);
	if (link->has_changed)
		json_address("in_dump", link->in_dump);
	if (!link->source)
		json_string("unknown", link->why_unknown);
	json_end_object();
}

static void json_text(const char *key, const char *text)
{
	json_string(key, *text ? text : NULL);
}

void json_fault_cause(const struct ksym_fault *fault, struct ksym_arch arch)
{
	static const struct ksym_fault unknown;
	char text[VALUE_SIZE];

	fault = fault ?: &unknown;
	json_text("pointer", fault->name.pointer);
	json_text("pointer_value",
		  fault->has_value ? ksym_sprintf("0x%" PRIx64, fault->value) : "");
	json_text("struct", fault->name.structure);
	json_text("member", fault->name.member);
	json_text("expression", fault->name.expression);
	json_string("function", fault->function);
	json_text("origin", fault->origin);
	json_string("meaning",
		    fault->may_be_error ? NULL : spell_meaning(fault->meaning, arch, text));
	json_string("container_of", fault->may_be_error ? NULL : fault->container_member);
	if (fault->doubt) {
		json_bool("unverified", true);
		json_string("doubt", fault->doubt);
	}
	json_begin_array("variables");
	for (size_t i = 0; i < fault->variable_count; i++) {
		json_begin_object(NULL);
		json_string("name", fault->variables[i].name);
		json_string("function", fault->variables[i].function);
		json_address("value", fault->variables[i].value);
		json_end_object();
	}
	json_end_array();
	json_begin_array("chain");
	for (size_t i = 0; i < fault->chain.count; i++)
		json_link(&fault->chain.links[i]);
	json_end_array();
}
