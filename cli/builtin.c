#include "cli/builtin.h"

#include "base/text.h"
#include "cli/json.h"

void json_builtin(struct ksym_kernel *kernel, const struct ksym_answer *answer)
{
	const struct ksym_builtin_range *range = ksym_answer_builtin(kernel, answer);

	if (!range)
		return;
	json_begin_array("builtin");
	for (struct ksym_bytes rest = ksym_bytes_of(range->modules); rest.size;)
		json_bytes(NULL, ksym_text_word(&rest));
	json_end_array();
}
