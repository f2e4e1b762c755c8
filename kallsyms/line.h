/* One line of a kallsyms or a System.map. */
#pragma once

#include "base/bytes.h"

struct ksym_kallsyms_line {
	uint64_t address;
	size_t digits;
	char type;
	struct ksym_bytes name;
	struct ksym_bytes owner; /* without its brackets; empty for the core kernel */
};

enum ksym_line_kind {
	KSYM_LINE_SYMBOL,
	KSYM_LINE_EMPTY, /* blank, a comment, or nm's entry for an undefined symbol */
	KSYM_LINE_OTHER,
};

enum ksym_line_kind ksym_kallsyms_parse_line(struct ksym_bytes text,
					     struct ksym_kallsyms_line *line);
