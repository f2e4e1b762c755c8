/* A module's BTF, which continues the kernel's and is checked against it. */
#include "explain/loader/check.h"

void check_btf(struct module_check *check)
{
	if (ksym_elf_bytes_named(check->elf, ".BTF").size)
		skip(check, "its BTF");
}
