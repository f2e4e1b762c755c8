/* Paths as real builds record them, and the DWARF of this very program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "dwarf/private.h"

static void paths_are_relative_to_the_tree(void **state)
{
	static const struct {
		const char *compiled_in, *headers;
		struct ksym_source_file file;
		const char *wanted;
	} cases[] = {
		{ "/linux", "./include/uapi/asm-generic", { "fs/xfs/.", "a.h" }, "fs/xfs/a.h" },
		{ "/linux", "./include/linux", { "/linux", "mm/../lib/a.c" }, "lib/a.c" },
		{ "/linux/out", "../include/linux", { "../mm", "a.c" }, "mm/a.c" },
		{ "/out", "/linux/include/linux", { "/linux/mm", "a.c" }, "mm/a.c" },
		{ "/out", "/linux/include/linux", { "/", "linux/mm/a.c" }, "mm/a.c" },
		{ "/linux/out", "/linux/include/linux", { "/linux/out/lib", "a.h" }, "lib/a.h" },
		{ "debian/build", "include/linux", { "debian/build", "init/a.c" }, "init/a.c" },
		{ "/out", "/linux/include/linux", { "/linux-mod/fs", "a.c" }, "/linux-mod/fs/a.c" },
		{ "/out", NULL, { "/home/arch/linux/arch/x86/lib", "a.S" }, "arch/x86/lib/a.S" },
		{ "/out", NULL, { "/var/lib/linux/lib/crypto/x86", "a.S" }, "lib/crypto/x86/a.S" },
		{ "/out",
		  NULL,
		  { "/src/rust/library/core", "a.rs" },
		  "/src/rust/library/core/a.rs" },
	};
	char buffer[PATH_MAX];
	struct ksym_tree tree;

	(void)state;
	for (size_t i = 0; i < KSYM_COUNT(cases); i++) {
		struct ksym_source_file files[] = { cases[i].file,
						    { cases[i].headers, "types.h" } };

		ksym_tree_find(&tree, cases[i].compiled_in,
			       &(struct ksym_source_files){ files, cases[i].headers ? 2 : 1, 0 });
		assert_string_equal(ksym_tree_path(&tree, cases[i].file, buffer), cases[i].wanted);
	}
}

static volatile uint32_t call_line;

static inline __attribute__((always_inline)) void innermost(uint32_t line)
{
	call_line = line;
}

static inline __attribute__((always_inline)) void in_between(void)
{
	innermost(__LINE__);
}

static bool keep_call(void *kept, const struct ksym_inlined_call *call)
{
	*(struct ksym_inlined_call *)kept = *call;
	return true;
}

static void inlined_calls_are_found_by_name(void **state)
{
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_CLEANUP(ksym_line_table_freep) struct ksym_line_table *table = NULL;
	struct ksym_inlined_call call = { 0 };
	struct ksym_error err;
	struct ksym_blob file;

	(void)state;
	in_between();
	assert_int_equal(ksym_blob_read("/proc/self/exe", &file, &err), 0);
	assert_int_equal(ksym_elf_open(file, &elf, &err), 0);
	assert_int_equal(ksym_line_table_open(elf, NULL, &(struct ksym_path){ 0 }, &table, &err),
			 0);
	assert_int_equal(ksym_line_table_inlined(table, __func__, keep_call, &call, &err), 0);
	assert_null(call.holder);
	assert_int_equal(ksym_line_table_inlined(table, "innermost", keep_call, &call, &err), 0);
	assert_string_equal(call.holder, __func__);
	assert_string_equal(call.file, __FILE__);
	assert_int_equal(call.line, call_line);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_relative_to_the_tree),
		cmocka_unit_test(inlined_calls_are_found_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
