/* Answers, misses, explanations and maps, printed the same way by every command. */
#pragma once

#include <stdio.h>

#include "include/ksym.h"

/* The hex digits of a pointer of the kernel, or of `object` if that is set and tells. */
unsigned int address_digits(struct ksym_kernel *kernel, const struct ksym_object *object);

/* "0xffffffff81000000", as wide as the kernel's pointers. */
void print_address(FILE *out, struct ksym_kernel *kernel, uint64_t address);

/* "vfs_write+0x28e/0x450 [module]", or "?? (reason)". */
void print_answer(FILE *out, const struct ksym_answer *answer);

/* The fields of an answer, into the JSON object that is open. */
void json_answer(const struct ksym_answer *answer);

/* Adds "builtin", if the answer is in built-in modules. */
void json_builtin(struct ksym_kernel *kernel, const struct ksym_answer *answer);

/* Remembers the first miss of a run, so that advice is given once. Start it zeroed. */
struct misses {
	size_t count;
	struct ksym_answer first;
	char query[128];
};

/* `query` is what to pass to `ksym why`; NULL means the answer's address. */
void misses_add(struct misses *misses, const struct ksym_answer *answer, const char *query);

/* On stderr: the cause, if one file or setting is to blame, and a pointer to `ksym why`. */
void misses_advise(const struct misses *misses, struct ksym_kernel *kernel);

/* What ksym_advise() says, on stderr. */
void advise(struct ksym_kernel *kernel, struct ksym_object *object, enum ksym_reason reason);

/* explanation.c: returns the exit status. Text shows only a topic's first facts, unless `all`. */
int explanation_print(const struct ksym_explanation *why, bool json, bool all);

/* map.c: an object's map, as indented text or as fields of the open JSON object. */
void dump_sections(struct ksym_kernel *kernel, struct ksym_object *object, bool json);
void dump_symbols(struct ksym_kernel *kernel, struct ksym_object *object, bool json);

/* With a space between. It takes one write, which counts in a large batch. */
void print_address_and_answer(FILE *out, struct ksym_kernel *kernel,
			      const struct ksym_answer *answer);
