/* Where an address lies, and why it has the name that it has, or none. */
#include "explain/private.h"
#include "kernel/query.h"
#include "modules/installed.h"

static void explain_location(struct explanation *why, const struct ksym_answer *answer)
{
	explain_note(why, "location", "%s", explain_object(why, answer->object));
	if (answer->section)
		fact_append(why, ", section %s", answer->section);
	if (ksym_object_symbols(answer->object)->table)
		fact_append(why, ", placed %s", explain_placement(answer->object));
	fact_string(why, "module", answer->module);
	fact_string(why, "section", answer->section);
	fact_string(why, "symbol", answer->symbol);
	if (answer->symbol)
		fact_number(why, "offset", answer->offset);
}

static void explain_file_offset(struct explanation *why, const struct ksym_file *file,
				const struct ksym_elf_section *section, uint64_t offset)
{
	const uint64_t start = section->header.sh_offset;

	explain_note(why, "arithmetic", "%s+" HEX, section->name, offset);
	if (section->header.sh_type == SHT_NOBITS) {
		fact_append(why, " has no bytes in %s", file->path);
		return;
	}
	fact_append(why, " + section start " HEX " = file offset " HEX " in %s%s", start,
		    start + offset, file->path,
		    file->was_packed || file->image ? ", once unpacked" : "");
	fact_hex(why, "file_offset", start + offset);
	fact_string(why, "path", file->path);
}

static void explain_core_arithmetic(struct explanation *why, const struct ksym_answer *answer)
{
	const struct ksym_file *file = ksym_object_file(why->core, KSYM_NEED_CODE);
	const struct ksym_elf *elf = !file ? NULL : file->elf ?: file->image->elf;
	struct ksym_elf_section section;
	uint64_t link = answer->address, offset;

	if (!(answer->flags & (KSYM_LINK_TIME | KSYM_IS_ABSOLUTE))) {
		if (!ksym_kernel_offset(why->kernel, &offset))
			return;
		link -= offset;
		explain_note(why, "arithmetic", HEX " - KASLR offset " HEX " = link address " HEX,
			     answer->address, offset, link);
		fact_hex(why, "kaslr_offset", offset);
		fact_hex(why, "link_address", link);
	}
	for (size_t i = 1; elf && ksym_elf_section_at(elf, i, &section); i++)
		if (section.header.sh_flags & SHF_ALLOC &&
		    link - section.header.sh_addr < section.header.sh_size)
			explain_file_offset(why, file, &section, link - section.header.sh_addr);
}

static void explain_arithmetic(struct explanation *why, const struct ksym_answer *answer)
{
	const struct ksym_file *file = ksym_object_file(answer->object, KSYM_NEED_CODE);
	struct ksym_elf_section section;
	struct ksym_place place;

	if (answer->object == why->core)
		explain_core_arithmetic(why, answer);
	if (!ksym_answer_place(answer, &place) || !place.section)
		return;
	if (!(answer->flags & KSYM_LINK_TIME)) {
		explain_note(why, "arithmetic", HEX " - section address " HEX " = %s+" HEX,
			     answer->address, answer->address - place.offset, place.section,
			     place.offset);
		fact_string(why, "section", place.section);
		fact_hex(why, "section_offset", place.offset);
	}
	if (file && file->elf && ksym_elf_section_named(file->elf, place.section, &section))
		explain_file_offset(why, file, &section, place.offset);
}

static bool agree(const struct ksym_answer *a, const struct ksym_answer *b)
{
	return strcmp(a->symbol, b->symbol) == 0 && a->offset == b->offset;
}

static const char *source_of(const struct ksym_answer *answer)
{
	return ksym_source_name(ksym_object_symbols(answer->object)->source);
}

static void explain_opinion(struct explanation *why, enum ksym_grade grade,
			    const struct ksym_answer *answer)
{
	explain_fact(why, grade, "opinion", "%s says %s", source_of(answer),
		     explain_answer(why, answer));
	fact_string(why, "source", source_of(answer));
	fact_string(why, "symbol", answer->symbol);
	fact_number(why, "offset", answer->offset);
}

/* It shares the store, so it reads nothing again. NULL if it cannot be opened. */
static struct ksym_kernel *open_second(struct explanation *why, struct ksym_setup setup)
{
	struct ksym_kernel *second = NULL;
	struct ksym_error err;

	setup.store = ksym_kernel_store(why->kernel);
	setup.tolerant = true;
	explain_allocated(why,
			  setup.boot && ksym_kernel_open(&setup, &second, &err) != KSYM_ENOMEM);
	return second;
}

/* What a tool that trusted a file from another build would print. */
static void compare_refused(struct explanation *why, const struct ksym_answer *answer,
			    struct ksym_file *refused)
{
	KSYM_CLEANUP(ksym_boot_freep)
	struct ksym_boot *no_boot = ksym_boot_from_record(&(struct ksym_boot_record){ 0 });
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *alone = NULL;
	struct ksym_answer second = { 0 };
	struct ksym_object *module;
	struct ksym_place place;
	uint64_t text;

	if (!refused || !ksym_answer_place(answer, &place))
		return;
	if (answer->object != why->core) {
		if (!ksym_kernel_module_file(why->kernel, refused, &module, KSYM_IGNORE))
			ksym_object_lookup(module, place, &second);
	} else if (ksym_table_boundary(ksym_object_symbols(why->core)->table, KSYM_AT_STEXT,
				       &text)) {
		alone = open_second(why,
				    (struct ksym_setup){ .vmlinux = refused, .boot = no_boot });
		if (alone)
			ksym_object_find(ksym_kernel_core(alone), "_stext", 0, ksym_keep_first,
					 &second);
		if (second.symbol)
			ksym_lookup(alone, second.address + place.offset - text, KSYM_LINK_ADDRESS,
				    &second);
	}
	if (second.symbol && !agree(answer, &second)) {
		explain_opinion(why, KSYM_GOOD, answer);
		explain_opinion(why, KSYM_WARNING, &second);
	}
}

/* The same lookup from the other kind of source. True if that gives another name. */
static bool sources_disagree(struct explanation *why, const struct ksym_answer *answer)
{
	const bool from_kallsyms =
		ksym_object_symbols(answer->object)->source == KSYM_FROM_KALLSYMS;
	const struct ksym_setup setup = { .boot = ksym_kernel_boot(why->kernel),
					  .names_from = from_kallsyms ? KSYM_ONLY_FILES :
									KSYM_ONLY_KALLSYMS };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *other = open_second(why, setup);
	struct ksym_answer second;

	if (!other || !ksym_lookup(other, answer->address, 0, &second) ||
	    (second.flags | answer->flags) & (KSYM_LINK_TIME | KSYM_IS_SECTION) ||
	    ksym_object_is_generated(second.object))
		return false;
	if (agree(answer, &second)) {
		explain_fact(why, KSYM_GOOD, "agreement", "kallsyms and the %s give the same name",
			     source_of(from_kallsyms ? &second : answer));
		return false;
	}
	explain_opinion(why, KSYM_WARNING, answer);
	explain_opinion(why, KSYM_WARNING, &second);
	return true;
}

/* kallsyms does as well as a file, so a missing one matters only where others are installed. */
static bool file_matters(const struct explanation *why, const struct ksym_object *object,
			 enum ksym_reason file)
{
	if (file != KSYM_NO_FILE)
		return file != KSYM_RESOLVED;
	return ksym_object_kind(object) == KSYM_MODULE && ksym_kernel_boot(why->kernel)->procfs &&
	       ksym_any_modules_installed(ksym_kernel_root(why->kernel));
}

static void explain_hit(struct explanation *why, const struct ksym_answer *answer)
{
	struct ksym_object *object = answer->object;
	const struct ksym_attempt *file = explain_file_search(object);
	const bool blames_file = file_matters(why, object, file->outcome);
	const bool is_in_named_file = answer->module && ksym_object_info(object)->given_path;
	const char *name =
		explain_phrase(why, HEX " is %s", answer->address, explain_answer(why, answer));
	const char *home = explain_object(why, object);
	const char *found = explain_phrase(why, "%s, in %s", name, home);

	explain_location(why, answer);
	explain_attempts(why, object, blames_file ? KSYM_WARNING : KSYM_NOTE);
	explain_arithmetic(why, answer);
	explain_probes_at(why, answer);
	if (file->outcome == KSYM_MISMATCH)
		compare_refused(why, answer, file->file);
	explain_doubt(why, ksym_answer_doubt(answer));
	if (!ksym_object_is_generated(object) && sources_disagree(why, answer)) {
		explain_fault(why, "sources-disagree", "%s, but kallsyms and the file disagree.",
			      found);
		explain_fix(
			why,
			"trust kallsyms if it is from this boot, and check that the file and any --kaslr-offset belong to it");
	} else if (blames_file) {
		explain_blame(why, KSYM_WARNING, object, file->outcome,
			      "%s by %s, but %s needs attention:", name, source_of(answer), home);
	} else if (answer->flags & KSYM_LINK_TIME && !is_in_named_file) {
		explain_warning(why, "link-time",
				"%s, if it is a link address: the KASLR offset is not known.",
				found);
		explain_fix(why, KSYM_KASLR_ADVICE);
	} else if (answer->flags & KSYM_IS_INIT) {
		explain_warning(why, "freed-init",
				"%s's init sections, which are freed once they have run.", found);
		explain_fix(why, "if the address was seen after that, " INIT_FIX);
	} else if (answer->flags & KSYM_IS_SECTION && answer->type == 'd' &&
		   lacks_variables(why, object)) {
		explain_warning(
			why, "no-data-symbols",
			"%s. Without CONFIG_KALLSYMS_ALL, only its file names its variables.",
			found);
		explain_install(why, KSYM_PACKAGE_IMAGE, "for that file");
	} else if (why->condition) {
		explain_warning(why, "unverified", "%s, if %s.", found, why->condition);
	} else if (answer->flags & KSYM_IS_SECTION) {
		explain_verdict(why, KSYM_GOOD, "section",
				"%s. No symbol covers it, so it is named after its section.",
				found);
	} else {
		explain_verdict(why, KSYM_GOOD, "resolved", "%s.", found);
	}
}

static void explain_miss(struct explanation *why, const struct ksym_answer *miss)
{
	struct ksym_object *object = miss->object ?: why->core;
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const bool is_inside = miss->object && (object != why->core || symbols->placement);
	const struct ksym_place place = { miss->section, miss->section_offset };
	struct ksym_answer former;

	if (is_inside)
		explain_location(why, miss);
	explain_attempts(why, object, symbols->table ? KSYM_NOTE : KSYM_FAULT);
	if (is_inside && symbols->table)
		explain_arithmetic(why, miss);
	if (miss->reason == KSYM_FREED_INIT && place.section &&
	    ksym_object_lookup(object, place, &former)) {
		explain_note(why, "formerly", "%s", explain_answer(why, &former));
		fact_string(why, "symbol", former.symbol);
	}
	if (is_inside)
		explain_blame(why, KSYM_FAULT, object, miss->reason,
			      HEX " belongs to %s, but has no name:", miss->address,
			      explain_object(why, object));
	else
		explain_blame(why, KSYM_FAULT, object, miss->reason,
			      HEX " cannot be named:", miss->address);
}

void explain_address(struct explanation *why, const struct ksym_answer *answer)
{
	const bool is_in_module = answer->object && answer->object != why->core;

	if (answer->symbol)
		explain_hit(why, answer);
	else if (is_in_module ||
		 !(explain_non_pointer(why, answer->address) || explain_by_area(why, answer)))
		explain_miss(why, answer);
}
