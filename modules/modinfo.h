/* What a module says of itself, as modinfo shows it. */
#pragma once

#include "base/names.h"
#include "elf/file.h"

struct ksym_modinfo_field {
	const char *key, *value;
};

KSYM_NAMED_VECTOR(ksym_modinfo_fields, struct ksym_modinfo_field);

struct ksym_parameter {
	const char *name;
	const char *type, *description; /* either may be NULL */
};

/* Starts zeroed. */
struct ksym_modinfo {
	struct ksym_modinfo_fields fields; /* in the module's order; a key may repeat */
	KSYM_VECTOR(struct ksym_parameter) parameters;
	struct ksym_modinfo_fields signature; /* sig_id, signer and so on */
	struct ksym_names strings;
};

/* Far above the 110 or so of the most tunable driver. */
#define KSYM_PARAMETER_LIMIT 4096

/*
 * Reads a .modinfo section, where `prefix` is empty; or one module's share of
 * modules.builtin.modinfo, whose entries start with "MODULE.". Errors do not name the file.
 */
int ksym_modinfo_parse(struct ksym_bytes text, const char *prefix, struct ksym_modinfo *info,
		       struct ksym_error *err);
void ksym_modinfo_release(struct ksym_modinfo *info);

/* kmod.c: fills `signature`, unless libkmod cannot read it. Fails only if memory runs out. */
int ksym_kmod_signature(const struct ksym_elf *module, struct ksym_modinfo *info,
			struct ksym_error *err);
