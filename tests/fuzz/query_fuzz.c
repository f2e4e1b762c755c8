/* A query, as typed or pasted. */
#include <stdio.h>

#include "base/demangle.h"
#include "base/text.h"
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	KSYM_FREED char *query = ksym_text_copy((struct ksym_bytes){ data, size });
	if (query)
		free(ksym_demangle(query));
	fuzz_save("input", data, size);
	if (!freopen("input", "r", stdin))
		abort();
	fuzz_run(&lookup_command, size % 2 ? "--root machine" : "--root machine --return --json");
	return 0;
}
