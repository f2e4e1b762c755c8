#include "arch/arch.h"

static const struct ksym_errno_run errno_runs[] = {
	{ 35, 42, 10 },	 { 45, 35, 1 },	  { 46, 37, 1 },    { 50, 52, 6 },   { 59, 59, 13 },
	{ 73, 73, 1 },	 { 74, 72, 1 },	  { 77, 74, 1 },    { 78, 36, 1 },   { 79, 75, 10 },
	{ 89, 38, 1 },	 { 90, 40, 1 },	  { 91, 85, 2 },    { 93, 39, 1 },   { 94, 87, 6 },
	{ 120, 93, 15 }, { 135, 117, 1 }, { 137, 118, 4 },  { 143, 108, 9 }, { 158, 125, 1 },
	{ 159, 123, 2 }, { 161, 126, 8 }, { 1133, 122, 1 }, { 0 },
};

const struct ksym_arch_info ksym_mips = {
	.names = { { "mips", "@(mips?(32r[26])?(el|eb)|4kc-malta)", { EM_MIPS, 4, false } },
		   { "mips64",
		     "@(mips64?(r[26])?(el|eb)|5kc-malta|loongson-3|octeon)",
		     { EM_MIPS, 8, false } } },
	.names_omit_byte_order = true,
	.user_space_is_below = true,
	.oops_labels = { "PrId  : ", "BadVA : " },
	.oops_registers = "hi lo epc ra badva",
	.errno_runs = errno_runs,
	.warns_by_call = true,
};
