/* A name: where it is, whether it is exported, and whether it is still in memory. */
#include "explain/private.h"
#include "kernel/exporters.h"

static bool add_clone(void *why, const struct ksym_answer *answer)
{
	explain_clone(why, answer);
	return true;
}

static bool add_size(void *why, const struct ksym_answer *answer)
{
	explain_symbol(why, KSYM_NOTE, "symbol", answer);
	fact_append(why, ", " HEX " bytes long", answer->size);
	fact_number(why, "size", answer->size);
	return true;
}

/* Returns a phrase for the verdict, or NULL if it is not known. */
static const char *explain_export(struct explanation *why, const struct ksym_answer *answer)
{
	struct ksym_exporters *exporters = ksym_kernel_exporters(why->kernel);
	struct ksym_provision provision = { 0 };
	const struct ksym_export *export = &provision.export;
	const bool found =
		ksym_exporters_find_in(exporters, answer->object, answer->symbol, &provision);
	const bool may_be_unlisted = answer->object == why->core ?
					     !exporters->knows_core :
					     lacks_variables(why, answer->object);
	const char *exported = export->gpl_only ? "exported to GPL modules" : "exported";
	const char *how = found ? exported : "not exported";

	if (exporters->failure.status)
		why->failure = exporters->failure;
	if (!found && may_be_unlisted) {
		explain_note(why, "unchecked",
			     "whether it is exported: no table of exports was found");
		return NULL;
	}
	explain_note(why, "export", "%s", how);

	/* Since Linux 7.1, kallsyms no longer tells the two kinds apart. */
	if (provision.name_only && strverscmp(why->release, "7.1") >= 0) {
		fact_append(why, ", perhaps only to GPL modules");
		fact_string(why, "export", NULL);
		return how;
	}
	fact_string(why, "export", !found ? "none" : export->gpl_only ? "gpl" : "any");
	if (export->namespace.size) {
		const char *namespace = explain_keep(why, ksym_text_copy(export->namespace));

		fact_append(why, ", in the namespace %s", namespace);
		fact_string(why, "namespace", namespace);
	}
	if (export->has_crc) {
		fact_append(why, ", with CRC %08" PRIx32, export->crc);
		fact_hex(why, "crc", export->crc);
	}
	return how;
}

static void explain_hidden(struct explanation *why, struct ksym_object *object)
{
	explain_blame(why, KSYM_FAULT, object, KSYM_HIDDEN,
		      "%s is in %s, but its address is hidden:", why->name,
		      explain_object(why, object));
}

static void explain_present(struct explanation *why, const char *module)
{
	const struct ksym_answer *best = why->answers.items;
	const char *name = why->name;

	ksym_each(answer, &why->answers) {
		explain_symbol(why, KSYM_GOOD, "symbol", answer);
		if (best->flags & KSYM_IS_INIT && !(answer->flags & KSYM_IS_INIT))
			best = answer;
	}
	ksym_object_find_stem(best->object, name, add_clone, why);

	const char *home = explain_object(why, best->object), *export = explain_export(why, best);

	explain_probes(why, best, module);

	const char *copies = explain_other_copies(why, best);

	explain_doubt(why, ksym_answer_doubt(best));
	if (ksym_object_kind(best->object) == KSYM_MODULE &&
	    !ksym_object_info(best->object)->is_loaded) {
		explain_unloaded(why, name, best->object);
	} else if (best->flags & KSYM_IS_INIT) {
		explain_fault(
			why, "freed-init",
			"%s belongs to the init sections of %s, which are freed once they have run.",
			name, home);
		explain_fix(why, "to see it run, %s",
			    best->object == why->core ?
				    "boot with initcall_debug or a kprobe_event= parameter" :
				    "set the probe or start the recording before the module loads");
	} else if (best->flags & KSYM_LINK_TIME && ksym_kernel_hides_addresses(why->kernel)) {
		explain_hidden(why, best->object);
	} else {
		explain_verdict(why, KSYM_GOOD, "present", "%s is in %s%s%s.%s", name, home,
				export ? ", and is " : "", export ?: "", copies);
	}
}

void explain_name(struct explanation *why, const char *module)
{
	const struct ksym_answer *first = why->answers.items;
	struct ksym_object *object = first->object ?: why->core;
	const char *name = *why->name ? why->name : why->result.query;

	explain_attempts(why, object, has_names(object) ? KSYM_NOTE : KSYM_FAULT);
	if (first->object && first->symbol && !is_clone(name, first->symbol)) {
		explain_present(why, module);
	} else if (first->reason == KSYM_HIDDEN) {
		explain_hidden(why, object);
	} else if (first->reason == KSYM_OTHER_SIZE || first->reason == KSYM_PAST_END) {
		ksym_object_find(object, name, 0, add_size, why);
		explain_fault(why, ksym_reason_code(first->reason), "%s exists, but %s.", name,
			      ksym_reason_text(first->reason));
		explain_fix(
			why,
			"the trace is likely from another build: name that one with --release, --root or --vmlinux");
	} else if (first->reason == KSYM_NO_SUCH_MODULE) {
		explain_no_module(why, module);
	} else if (has_names(object) && !*why->name) {
		explain_fault(why, ksym_reason_code(first->reason),
			      "%s is in no function of that file's .text.", name);
		explain_fix(why, "give an offset into .text, or NAME+OFFSET for another section");
	} else if (has_names(object)) {
		explain_missing(why, *module ? object : NULL);
	} else {
		explain_blame(why, KSYM_FAULT, object, ksym_object_symbols(object)->failure,
			      "%s cannot be looked up in %s:", name, explain_object(why, object));
	}
}
