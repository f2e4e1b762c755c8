/* Values that point nowhere: error codes, poisons, NULL and per-cpu offsets. */
#include "arch/values.h"
#include "explain/private.h"

static void note_value(struct explanation *why, const char *name, const char *key, uint64_t number)
{
	explain_note(why, "value", "%s", name ?: "an error without a known name");
	fact_string(why, "name", name);
	fact_number(why, key, number);
	why->fact->is_minor = true;
}

/* Returns "NAME + OFFSET", for the verdict. */
static const char *note_place(struct explanation *why, const char *name, uint64_t offset)
{
	note_value(why, name, "offset", offset);
	return offset ? explain_phrase(why, "%s + " HEX, name, offset) : name;
}

const char *explain_errno(struct explanation *why, struct ksym_errno error)
{
	if (error.on_host)
		return explain_phrase(why, "%s: %s", error.name, strerror(error.on_host));
	return error.name		   ?:
		       error.is_unassigned ? "an unassigned error" :
					     "whose name is not known";
}

static void explain_error(struct explanation *why, uint64_t value, uint64_t number,
			  struct ksym_arch arch)
{
	const struct ksym_errno error = ksym_arch_errno(arch, number);

	note_value(why, error.name, "error", number);
	explain_fault(why, "error-code", HEX " is the error code -%" PRIu64 ", %s.", value, number,
		      explain_errno(why, error));
	explain_fix(
		why,
		"look for a result that was used without an IS_ERR() check. If a field was read through it, the error is lower by that field's offset");
}

/* Until Linux 6.15, x86-64 links its per-cpu variables from 0. */
static bool explain_per_cpu(struct explanation *why, uint64_t value)
{
	struct ksym_table *table = ksym_object_symbols(why->core)->table;
	const struct ksym_symbol *end =
		table ? ksym_table_find(table, "__per_cpu_end", NULL) : NULL;
	const uint32_t after = end ? ksym_table_seek(table, KSYM_ABSOLUTE, value + 1) : 0;

	if (!after || end->section != KSYM_ABSOLUTE || value >= end->value ||
	    table->symbols[after - 1].section != KSYM_ABSOLUTE)
		return false;

	const uint64_t start = table->symbols[after - 1].value;
	const uint32_t name = table->symbols[ksym_table_seek(table, KSYM_ABSOLUTE, start)].name;

	explain_fault(why, "per-cpu",
		      HEX " is not a kernel address, but fits the per-cpu offset %s.", value,
		      note_place(why, ksym_table_string(table, name), value - start));
	explain_fix(
		why,
		"each CPU's copy lies that far from its own base (GS). Look for a missing this_cpu_ptr() or per_cpu_ptr(), or else a NULL pointer to something large");
	return true;
}

bool explain_non_pointer(struct explanation *why, uint64_t value)
{
	const struct ksym_arch arch = ksym_kernel_arch(why->kernel);
	const struct ksym_non_pointer found = ksym_non_pointer(arch, value);

	if (found.kind == KSYM_IS_ERROR) {
		explain_error(why, value, found.offset, arch);
	} else if (found.kind == KSYM_IS_POISON) {
		explain_fault(
			why, "poison", HEX " is the poison %s: %s.%s", value,
			note_place(why, found.name, found.offset), found.meaning,
			value > UINT32_MAX ? "" : " With only 32 bits, that may be a coincidence.");
		explain_fix(
			why,
			"look for a use after free or removal; a kernel with KASAN shows where it happened");
	} else if (!value) {
		explain_fault(why, "null", "0x0 is NULL.");
		explain_fix(
			why,
			"look for a NULL pointer that was followed or called. If the kernel printed it for an address, kernel.kptr_restrict may have hidden that");
	} else if (found.kind == KSYM_IS_NULL) {
		explain_fault(why, "null", HEX " is NULL plus %" PRIu64 " byte%s.", value, value,
			      plural(value));
		explain_fix(why,
			    "look for the field at offset %" PRIu64
			    " of a structure whose pointer was NULL%s",
			    value, value == 0x10 ? ", or for the result of kmalloc(0)" : "");
	} else {
		return value <= UINT32_MAX && explain_per_cpu(why, value);
	}
	return true;
}
