/* Answers and reasons in words. */
#include "base/demangle.h"
#include "base/digits.h"
#include "kernel/private.h"

static const struct {
	const char *code, *text;
} reasons[] = {
	[KSYM_RESOLVED] = { "resolved", "resolved" },
	[KSYM_HIDDEN] = { "hidden", "kernel addresses are hidden" },
	[KSYM_NOT_KERNEL] = { "not-kernel", "not a kernel address" },
	[KSYM_NO_MAP] = { "no-map", "in neither the kernel nor a known module" },
	[KSYM_GAP] = { "gap", "in a gap that no symbol covers" },
	[KSYM_FREED_INIT] = { "freed-init", "freed init code" },
	[KSYM_NO_FILE] = { "no-file", "no file with symbols was found" },
	[KSYM_MISMATCH] = { "mismatch", "the symbols found are from another build" },
	[KSYM_STRIPPED] = { "stripped", "the file found is stripped" },
	[KSYM_BAD_FILE] = { "bad-file", "the file found is unusable" },
	[KSYM_NO_OFFSET] = { "no-offset", "KASLR offset unknown" },
	[KSYM_NO_DATA_SYMBOLS] = { "no-data-symbols",
				   "kernel data, and kallsyms lists only functions" },
	[KSYM_UNPLACED] = { "unplaced", "in a module section whose address is unknown" },
	[KSYM_NO_SUCH_NAME] = { "no-such-name", "no such symbol" },
	[KSYM_NO_SUCH_MODULE] = { "no-such-module", "no such module" },
	[KSYM_OTHER_SIZE] = { "other-size", "the symbol has another size in this build" },
	[KSYM_PAST_END] = { "past-end", "the offset is past the end of the symbol" },
	[KSYM_BAD_QUERY] = { "bad-query", "not an address or NAME[+OFFSET[/SIZE]]" },
	[KSYM_NO_DWARF] = { "no-dwarf", "no debug information was found" },
	[KSYM_NO_LINE] = { "no-line", "the debug information has no line for it" },
	[KSYM_AMBIGUOUS] = { "ambiguous",
			     "several builds were found, and nothing tells which ran" },
	[KSYM_NO_MEMORY] = { "no-memory", "out of memory" },
	[KSYM_NO_SUCH_FILE] = { "no-such-file", "found no code from a source file of that name" },
	[KSYM_AMBIGUOUS_FILE] = { "ambiguous-file", "several source files have that name" },
	[KSYM_NO_MODULE_FILE] = { "no-module-file", "the file does not exist" },
};

const char *ksym_reason_text(enum ksym_reason reason)
{
	return reason < KSYM_COUNT(reasons) ? reasons[reason].text : "unknown";
}

const char *ksym_reason_code(enum ksym_reason reason)
{
	return reason < KSYM_COUNT(reasons) ? reasons[reason].code : "unknown";
}

const char *ksym_answer_doubt(const struct ksym_answer *answer)
{
	if (!(answer->flags & KSYM_UNVERIFIED) || !answer->object)
		return NULL;
	if (answer->flags & KSYM_CONTRADICTED)
		return KSYM_DOUBT_LOG;
	return ksym_object_symbols(answer->object)->doubt			 ?:
		       ksym_object_is_generated(answer->object) && !answer->size ? KSYM_DOUBT_SIZE :
										   KSYM_DOUBT_TIME;
}

static bool has_tag(const struct ksym_answer *answer)
{
	/* %pS gives BPF code none. */
	return answer->module && !(answer->object && ksym_object_is_generated(answer->object) &&
				   strcmp(answer->module, KSYM_OWNER_BPF) == 0);
}

static const char *miss_text(const struct ksym_answer *answer)
{
	const bool is_listed = answer->reason == KSYM_HIDDEN && answer->flags & KSYM_NO_ADDRESS;

	return is_listed ? "exists, but its address is hidden" : ksym_reason_text(answer->reason);
}

size_t ksym_write_answer(const struct ksym_answer *answer, char *buffer, size_t size)
{
	KSYM_FREED char *demangled = answer->symbol ? ksym_demangle(answer->symbol) : NULL;
	const char *words = demangled ?: answer->symbol ?: miss_text(answer);
	const char *tag = has_tag(answer) ? answer->module : NULL;
	const size_t length = strlen(words);
	const size_t room = length + (tag ? strlen(tag) : 0) +
			    sizeof("+0x0123456789abcdef/0x0123456789abcdef []");
	char *end;

	if (room > size)
		return room;
	if (answer->symbol)
		end = ksym_put_hex(stpcpy(mempcpy(buffer, words, length), "+0x"), answer->offset,
				   1);
	else
		end = stpcpy(stpcpy(stpcpy(buffer, "?? ("), words), ")");
	if (answer->symbol && answer->size)
		end = ksym_put_hex(stpcpy(end, "/0x"), answer->size, 1);
	if (tag)
		end = stpcpy(stpcpy(stpcpy(end, " ["), tag), "]");
	*end = '\0';
	return (size_t)(end - buffer);
}

char *ksym_format_answer(const struct ksym_answer *answer)
{
	const size_t size = ksym_write_answer(answer, &(char){ 0 }, 0);
	KSYM_FREED char *text = malloc(size);

	return text && ksym_write_answer(answer, text, size) < size ? KSYM_TAKE(text) : NULL;
}
