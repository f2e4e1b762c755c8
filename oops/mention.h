/* The places where one line of a log mentions kernel code, whatever comes before them. */
#pragma once

#include "base/buildid.h"

/* Any more in one line are left alone. */
#define KSYM_MENTION_LIMIT 8

/* What the words around a mention say that it is. */
enum ksym_role {
	KSYM_IN_PROSE, /* "BUG: KASAN: ... in f+0x1a/0x90" */
	KSYM_IN_TRACE,
	KSYM_UNRELIABLE, /* a word on the stack that only looks like a return address */
	KSYM_PC,
	KSYM_LINK_REGISTER,
	KSYM_WARNING_SITE,
};

/* Bytes of a line. */
struct ksym_stretch {
	uint32_t start, end;
};

static inline struct ksym_bytes ksym_stretch_of(struct ksym_bytes line, struct ksym_stretch stretch)
{
	return ksym_bytes_slice(line, stretch.start, stretch.end - stretch.start);
}

/* "f+0x1a/0x90 [module]", an address, or an address and then such a name. */
struct ksym_mention {
	struct ksym_stretch whole; /* the name and the module; without a name, the address */
	struct ksym_stretch name, module; /* either may be empty */
	uint64_t address, offset, size; /* the address and the size are 0 if they are not shown */
	struct ksym_build_id build_id; /* the module's */
	enum ksym_role role;
	bool is_decoded; /* a source position follows already */
};

/* `text` is trimmed at its end, and has no colour codes. Returns how many it found. */
size_t ksym_mentions_find(struct ksym_bytes text,
			  struct ksym_mention mentions[static KSYM_MENTION_LIMIT]);

/* Sets the module and its build-id, if the line holds only those. */
bool ksym_mention_read_module(struct ksym_bytes text, struct ksym_mention *mention);
