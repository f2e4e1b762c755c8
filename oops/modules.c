/* The entries of a report's list of modules. */
#include "oops/log.h"

static bool is_flag(uint8_t c)
{
	return (c >= 'A' && c <= 'Z') || c == '+' || c == '-';
}

bool ksym_log_take_module(struct ksym_bytes *text, struct ksym_log_module *module)
{
	*module = (struct ksym_log_module){ .is_unloaded = ksym_skip(text, "[last unloaded: ") };
	module->name = ksym_take_run(text, ksym_is_word_char);
	if (ksym_skip(text, "(")) {
		module->flags = ksym_take_run(text, is_flag);
		if (!ksym_skip(text, ")"))
			return false;
	}
	return module->name.size && module->name.size < KSYM_MODULE_NAME_SIZE &&
	       (!module->is_unloaded || ksym_skip(text, "]")) &&
	       (!text->size || ksym_skip(text, " "));
}
