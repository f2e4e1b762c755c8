/*
 * What the files of explain/ share. None of these functions can fail: an explanation remembers
 * that memory ran out, and is then never handed over.
 */
#pragma once

#include <inttypes.h>

#include "arch/errors.h"
#include "base/text.h"
#include "kernel/config.h"
#include "types/types.h"

#define HEX "0x%" PRIx64
#define INIT_FIX "look for a pointer to __init code or data that outlived it"
#define SIGN_FIX \
	"sign it with the headers' scripts/sign-file and a key that the kernel trusts; mokutil --import enrols one"
#define OTHER_KALLSYMS_FIX \
	"use the kallsyms of the boot in question, or its snapshot, in place of this one"

enum ksym_package {
	KSYM_PACKAGE_IMAGE, /* the boot image and the modules */
	KSYM_PACKAGE_DEBUG,
	KSYM_PACKAGE_HEADERS,
};

struct explanation {
	struct ksym_explanation result;
	struct ksym_kernel *kernel;
	struct ksym_object *core;
	const char *release; /* empty if it is not known */

	struct ksym_loader *loader; /* shared by the queries of one command; may be NULL */
	bool is_about_installed; /* the query names a module, and not a file */

	const char *name; /* that the query asks about */
	KSYM_VECTOR(struct ksym_answer) answers; /* of its lookup: every match, or one miss */

	struct ksym_fact head; /* stands before the first fact */
	struct ksym_fact *fact; /* the last one */
	unsigned int doubts; /* a bit for each kind among the facts */
	const char *condition; /* on which the answers are right, from the first doubt */
	struct ksym_names memory; /* everything that it points to */
	struct ksym_error failure;
};

/* explanation.c. Finishing gives NULL and fills `message` if `why` is NULL or has a failure. */
struct explanation *explain_start(struct ksym_kernel *kernel, const char *query);
struct ksym_explanation *explain_finish(struct explanation *why, char *message, size_t size);

/* Returns its argument, and notes a failure if that is false. */
bool explain_allocated(struct explanation *why, bool allocated);

/* Strings that last as long as the explanation. The first takes `text` over. */
const char *explain_keep(struct explanation *why, char *text);
#define explain_phrase(why, ...) explain_keep(why, ksym_format(__VA_ARGS__))
#define explain_answer(why, answer) explain_keep(why, ksym_format_answer(answer))

/* A Rust symbol's path, or else `symbol` itself. */
const char *explain_demangled(struct explanation *why, const char *symbol);

/* `word` itself, unless it needs quotes. */
const char *explain_shell_word(struct explanation *why, const char *word);

/* These take `text` over. The macros make it from a format. */
void explain_set_verdict(struct explanation *why, enum ksym_grade grade, const char *cause,
			 char *text);
void explain_add_fact(struct explanation *why, enum ksym_grade grade, const char *topic,
		      char *text);
#define explain_verdict(why, grade, cause, ...) \
	explain_set_verdict(why, grade, cause, ksym_format(__VA_ARGS__))
#define explain_fact(why, grade, topic, ...) \
	explain_add_fact(why, grade, topic, ksym_format(__VA_ARGS__))
#define explain_fault(why, ...) explain_verdict(why, KSYM_FAULT, __VA_ARGS__)
#define explain_warning(why, ...) explain_verdict(why, KSYM_WARNING, __VA_ARGS__)
#define explain_note(why, ...) explain_fact(why, KSYM_NOTE, __VA_ARGS__)

/* These add to the last fact: more text, or a field. `text` may be NULL. */
void fact_add_text(struct explanation *why, const char *text);
void fact_string(struct explanation *why, const char *key, const char *text);
void fact_number(struct explanation *why, const char *key, uint64_t number);
void fact_boolean(struct explanation *why, const char *key, bool truth);
void fact_build_id(struct explanation *why, const char *key, const struct ksym_build_id *id);
#define fact_append(why, ...) fact_add_text(why, explain_phrase(why, __VA_ARGS__))
#define fact_hex(why, key, value) fact_string(why, key, explain_phrase(why, HEX, (uint64_t)(value)))

/* Makes a sentence of a phrase in lower case. `command` may be NULL. A repeat is dropped. */
void explain_add_fix(struct explanation *why, const char *command, const char *phrase);
#define explain_command(why, command, ...) \
	explain_add_fix(why, command, explain_phrase(why, __VA_ARGS__))
#define explain_fix(why, ...) explain_command(why, NULL, __VA_ARGS__)

/* evidence.c: facts and fixes that several explanations share. */
void explain_kernel(struct explanation *why);
void explain_attempts(struct explanation *why, struct ksym_object *object, enum ksym_grade failure);
void explain_install(struct explanation *why, enum ksym_package package, const char *purpose);
void explain_make(struct explanation *why, const char *release, const char *variables);
void explain_modprobe(struct explanation *why, const char *module, const char *purpose);
void explain_insmod(struct explanation *why, const char *module, const struct ksym_path *path);

/* A fix that runs `ksym VERB NAME` on the same kernel. */
void explain_suggest(struct explanation *why, const char *verb, const char *name,
		     const char *advice);

/* Adds to the last fact. */
void fact_attempt(struct explanation *why, struct ksym_object *object,
		  const struct ksym_attempt *attempt);

/* The inputs that describe another boot or build, and so were not used. False if there are none. */
bool explain_ignored_inputs(struct explanation *why);

/* Adds nothing for NULL, or for a repeat. */
void explain_doubt(struct explanation *why, const char *doubt);

/* "the module xfs"; and how its addresses were found, such as "by kallsyms". */
const char *explain_object(struct explanation *why, const struct ksym_object *object);
const char *explain_placement(const struct ksym_object *object);

/* causes.c: why an address or an object has no name, in the words of a verdict. Adds the fix. */
struct cause {
	const char *name;
	const char *clause; /* such as "its file is stripped" */
};

struct cause explain_cause(struct explanation *why, struct ksym_object *object,
			   enum ksym_reason reason);

/* A verdict that ends with that clause. */
void explain_add_blame(struct explanation *why, enum ksym_grade grade, struct ksym_object *object,
		       enum ksym_reason reason, const char *opening);
#define explain_blame(why, grade, object, reason, ...) \
	explain_add_blame(why, grade, object, reason, explain_phrase(why, __VA_ARGS__))

/* Adds the fact and the fix for a module whose init or exit has not returned. Else KSYM_GOOD. */
enum ksym_grade explain_unsettled(struct explanation *why, const struct ksym_object *module,
				  struct cause *cause);

/* The attempt at an object's own file that served, or else that best tells why none did. */
const struct ksym_attempt *explain_file_search(const struct ksym_object *object);

/* dump.c: the facts of a dump, or of the log in its snapshot. Sets `cause` unless all is well. */
enum ksym_grade explain_dump(struct explanation *why, struct cause *cause);

/* packages.c: a string to free, empty if there is no such package; NULL if memory ran out. */
char *ksym_install_command(const struct ksym_kernel *kernel, enum ksym_package package);

/* Whether Debian spells a release of its own kernels so. */
bool ksym_is_debian_release(const char *release);

/* value.c and area.c: false unless the value alone shows that it can have no name. */
bool explain_non_pointer(struct explanation *why, uint64_t value);
bool explain_by_area(struct explanation *why, const struct ksym_answer *miss);

/* value.c: such as "ENOENT: No such file or directory". */
const char *explain_errno(struct explanation *why, struct ksym_errno error);

/* missing.c: the verdict on a name that no symbol has, anywhere or in `only`; or no loaded one. */
void explain_missing(struct explanation *why, struct ksym_object *only);
void explain_unloaded(struct explanation *why, const char *name, const struct ksym_object *module);
void explain_no_module(struct explanation *why, const char *name);

/* type.c: where the core's types come from; and the verdict if the name is a type or a constant. */
void explain_type_source(struct explanation *why);
bool explain_as_type(struct explanation *why, const struct ksym_object *only);

/* False unless C's keywords show that the text is a type, as in "struct file". */
bool explain_spelled_type(struct explanation *why, const char *text);

/* "struct net_device", "the function vfs_write". */
const char *explain_type(struct explanation *why, struct ksym_type type);

/* The fact for a symbol; and for one that has the name but for a compiler's suffix, if it is. */
void explain_symbol(struct explanation *why, enum ksym_grade grade, const char *topic,
		    const struct ksym_answer *answer);
bool explain_clone(struct explanation *why, const struct ksym_answer *answer);

/* inlined.c: a fact for one copy of a function. Returns the function that holds it. */
const char *explain_inlined_call(struct explanation *why, struct ksym_object *object,
				 const struct ksym_inlined_call *call);

/* One for each copy in the source file of `function`. Returns a sentence to add, or "". */
const char *explain_other_copies(struct explanation *why, const struct ksym_answer *function);

/* kallsyms names it, or would if addresses were not hidden. */
static inline bool has_names(const struct ksym_object *object)
{
	return ksym_object_symbols(object)->table ||
	       ksym_object_symbols(object)->failure == KSYM_HIDDEN;
}

static inline bool lacks_variables(const struct explanation *why, const struct ksym_object *object)
{
	return ksym_object_symbols(object)->source == KSYM_FROM_KALLSYMS &&
	       ksym_lists_only_functions(why->kernel);
}

/* Whether two names differ only in a compiler's suffix. */
static inline bool is_clone(const char *name, const char *other)
{
	const size_t stem = *name ? 1 + strcspn(name + 1, ".") : 0;

	return strncmp(name, other, stem) == 0 && (!other[stem] || other[stem] == '.') &&
	       strcmp(name, other) != 0;
}

/* For a command that acts on the running kernel, which may not be the one in question. */
static inline const char *where_it_runs(const struct explanation *why)
{
	return ksym_kernel_is_running(why->kernel) ? "" : ", where that kernel runs";
}

/* probe.c: what can attach, if any answer is a function. `module` is as the query has it. */
void explain_probes(struct explanation *why, const struct ksym_answer *best, const char *module);

/* The same for the one function that an address is in, if it is in one. */
void explain_probes_at(struct explanation *why, const struct ksym_answer *answer);

/* address.c, name.c and loader/. `module` may be empty. */
void explain_address(struct explanation *why, const struct ksym_answer *answer);
void explain_name(struct explanation *why, const char *module);
void explain_module_file(struct explanation *why, const struct ksym_path *path);

/* log/verdict.c: false if the text holds no complaint of the module loader. */
bool explain_log_line(struct explanation *why, const char *text);

/* line.c: the verdict on FILE:LINE; and a place's offset and kprobe, added to the last fact. */
void explain_line(struct explanation *why, const char *text);
void fact_kprobe(struct explanation *why, const struct ksym_answer *answer);
