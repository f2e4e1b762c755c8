/* A function's parameters and variables, with those of inlined calls, and where they are kept. */
#pragma once

#include "arch/arch.h"
#include "types/types.h"

/* A function, an inlined call or a block. The first is the function itself. */
struct ksym_local_scope {
	const char *function;
	uint32_t depth; /* how many inlined calls it is in */
	uint32_t first_range, end_range;
};

struct ksym_local {
	const char *name;
	struct ksym_type type;
	uint32_t scope;
	bool is_static, is_parameter;
};

/* These are the addresses that the DWARF uses. */
struct ksym_code_range {
	uint64_t start, end;
};

/* There, the variable is base + offset; or if it `is_loaded`, the word at that plus `addend`. */
struct ksym_local_place {
	struct ksym_code_range range;
	uint32_t local;
	enum {
		KSYM_IN_REGISTER,
		KSYM_AT_ENTRY, /* what the register held when the function was entered */
	} base;
	uint8_t reg;
	bool is_loaded;
	bool is_in_memory; /* base + offset is its address */
	int64_t offset, addend;
	uint64_t piece; /* where in the variable this part of it starts */
};

struct ksym_call_site {
	uint64_t return_address;
	uint64_t callee; /* for ksym_dwarf_type_at() */
};

/* Starts zeroed. */
struct ksym_locals {
	struct ksym_types *types;
	uint64_t unit; /* the offset of its first entry; 0 without DWARF */
	KSYM_VECTOR(struct ksym_local_scope) scopes;
	KSYM_VECTOR(struct ksym_code_range) ranges;
	KSYM_VECTOR(struct ksym_local) list;
	KSYM_VECTOR(struct ksym_local_place) locations;
	KSYM_VECTOR(struct ksym_call_site) calls;
};

/*
 * Those of the function at `address`, in the unit at this offset of .debug_info. KSYM_ENOENT if
 * there is none. Locations that take more than an addition and a load are left out.
 */
int ksym_locals_from_dwarf(struct ksym_locals *locals, struct ksym_types *dwarf, uint64_t unit,
			   uint64_t address, struct ksym_error *err);

/* The parameters that a call passes in registers. False if memory ran out. */
bool ksym_locals_from_prototype(struct ksym_locals *locals, struct ksym_type function,
				const struct ksym_arch_registers *registers);
void ksym_locals_release(struct ksym_locals *locals);

bool ksym_scope_holds(const struct ksym_locals *locals, uint32_t scope, uint64_t address);

/* What a name means in the function's file; KSYM_TYPE_NONE if it is not known. */
struct ksym_type ksym_locals_find(const struct ksym_locals *locals, enum ksym_type_kind kind,
				  const char *name);
