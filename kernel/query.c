#include "kernel/query.h"

#include "base/demangle.h"
#include "base/text.h"
#include "modules/find.h"

/* Shorter words of hex digits may well be names. */
#define SHORTEST_BARE_ADDRESS 8

static struct ksym_bytes strip(struct ksym_bytes text, const char *leading, const char *trailing)
{
	while (text.size && strchr(leading, text.data[0]))
		text = ksym_bytes_from(text, 1);
	while (text.size && strchr(trailing, text.data[text.size - 1]))
		text.size--;
	return text;
}

/* "[module]", with a build-id in newer traces, and then perhaps a remark such as "(P)". */
static bool parse_trailer(struct ksym_bytes rest, struct ksym_query *query)
{
	const struct ksym_bytes word = ksym_text_word(&rest);

	if (ksym_bytes_start_with(word, KSYM_LITERAL("[")))
		ksym_module_name(word, query->module);
	return !word.size || strchr("[(", word.data[0]);
}

static bool take_number(struct ksym_bytes *rest, uint64_t *value)
{
	const bool is_hex = ksym_skip(rest, "0x") || ksym_skip(rest, "0X");

	return is_hex ? ksym_parse_hex(ksym_take_run(rest, ksym_is_hex), value) :
			ksym_parse_number(ksym_take_run(rest, ksym_is_digit), value);
}

bool ksym_take_offset(struct ksym_bytes *rest, uint64_t *offset, uint64_t *size)
{
	return take_number(rest, offset) && *offset <= UINT32_MAX &&
	       (!ksym_skip(rest, "/") || !rest->size || take_number(rest, size));
}

static bool parse_offset(struct ksym_bytes *word, struct ksym_query *query)
{
	struct ksym_bytes name = *word, rest = ksym_cut_at_last(&name, '+');

	/* Rust joins traits with " + ". */
	if (name.size == word->size || ksym_bytes_end_with(name, KSYM_LITERAL(" ")))
		return true;
	*word = name;
	return ksym_take_offset(&rest, &query->offset, &query->size) && !rest.size;
}

static bool could_be_name(struct ksym_bytes hex)
{
	if (hex.size < SHORTEST_BARE_ADDRESS)
		return hex.data[0] > '9';
	for (size_t i = 0; i < hex.size; i++)
		if (hex.data[i] <= '9')
			return false;
	return hex.size < 16;
}

/* As in "file.c:687". No name starts with a digit, and no address is so short. */
static bool is_line_number(struct ksym_bytes word)
{
	uint64_t number;

	return word.size < SHORTEST_BARE_ADDRESS && ksym_parse_number(word, &number) &&
	       !ksym_bytes_start_with(word, KSYM_LITERAL("0x"));
}

/* A source file's name ends in a dot and a few letters. */
static bool is_source_file(struct ksym_bytes path)
{
	const struct ksym_bytes ending = ksym_cut_run(&path, ksym_is_word_char);

	return ending.size && !ksym_is_digit(ending.data[0]) && ksym_cut(&path, ".") && path.size;
}

/* A Rust path may hold blanks and brackets, as in "<T as Trait>::name+0x4/0x40 [module]". */
static struct ksym_bytes cut_word(struct ksym_bytes *text)
{
	if (!ksym_find_text(*text, "::").data)
		return strip(ksym_text_word(text), "[<(\"'`", ">]():,;.\"'`");

	const struct ksym_bytes path = ksym_text_trim(*text);
	size_t size = 0;

	for (int depth = 0; size < path.size && (depth > 0 || !ksym_is_blank(path.data[size]));)
		depth += ksym_rust_nesting(path, size++);
	*text = ksym_bytes_from(path, size);
	return ksym_bytes_slice(path, 0, size);
}

static bool parse(struct ksym_bytes text, struct ksym_query *query)
{
	struct ksym_bytes rest = text, word = ksym_text_word(&rest), after = rest;
	const struct ksym_bytes second = ksym_text_word(&after);

	/* A frame may begin with a doubt or its address; only its name holds in any boot. */
	if (second.size && (ksym_bytes_equal(word, KSYM_LITERAL("?")) ||
			    ksym_bytes_end_with(word, KSYM_LITERAL("IP:")) ||
			    ((ksym_bytes_end_with(word, KSYM_LITERAL(">]")) ||
			      ksym_parse_hex(word, &query->address)) &&
			     memchr(second.data, '+', second.size))))
		return parse(rest, query);
	word = cut_word(&text);
	if (!word.size || !parse_trailer(text, query) || !parse_offset(&word, query) || !word.size)
		return false;
	if (!*query->module && ksym_parse_hex(word, &query->address)) {
		query->has_address = true;
		query->address += query->offset;
		if (!could_be_name(word))
			return true;
	}

	/* The colons of a Rust path are not the one that follows a module. */
	const struct ksym_bytes tail = ksym_find_text(word, "::");
	struct ksym_bytes module =
		ksym_bytes_slice(word, 0, word.size - (tail.data ? tail.size + strlen("::") : 0));

	if (ksym_cut_at_last(&module, ':').data) {
		/* x86 prints the code segment there, as in "0010:name". */
		if (!ksym_bytes_start_with(module, KSYM_LITERAL("00")))
			ksym_module_name(module, query->module);
		word = ksym_bytes_from(word, module.size + 1);
		if (is_line_number(word) ||
		    (word.size && ksym_is_digit(word.data[0]) && is_source_file(module)))
			return false;
	}
	if (word.size >= sizeof(query->name) || !word.size)
		return false;
	*(char *)mempcpy(query->name, word.data, word.size) = '\0';

	/* An address with the module that it is in. */
	if (ksym_parse_hex(word, &query->address) && !could_be_name(word)) {
		query->address += query->offset;
		query->has_address = true;
		query->name[0] = '\0';
	}
	return true;
}

static bool is_in_path(uint8_t c)
{
	return c != ':' && c != '#';
}

/*
 * "[MODULE:]FILE:LINE", or "FILE#LLINE" from a link. A compiler adds a column to it, and grep a
 * colon and the line's text.
 */
static bool parse_line(struct ksym_bytes text, struct ksym_query *query)
{
	struct ksym_bytes word = strip(ksym_text_word(&text), "[<(\"'`", ">]),;.\"'`");
	struct ksym_bytes module = { 0 }, file = ksym_take_run(&word, is_in_path);
	uint64_t line;

	if (!is_source_file(file) && ksym_skip(&word, ":")) {
		module = file;
		file = ksym_take_run(&word, is_in_path);
	}
	if (!is_source_file(file) || !(ksym_skip(&word, ":") || ksym_skip(&word, "#L")))
		return false;

	const struct ksym_bytes digits = ksym_take_run(&word, ksym_is_digit);

	if (!is_line_number(digits) || !ksym_parse_number(digits, &line) ||
	    (word.size ? word.data[0] != ':' : !parse_trailer(text, query)))
		return false;
	if (module.size)
		ksym_module_name(module, query->module);
	while (ksym_skip(&file, "./"))
		;
	query->file = file;
	query->line = (uint32_t)line;
	return true;
}

/* Takes "FILE.ko:" off the start. A path may hold blanks and colons. */
static void take_module_path(struct ksym_bytes *text, struct ksym_query *query)
{
	struct ksym_bytes path = *text;

	while (ksym_cut_at_last(&path, ':').data) {
		char ending[sizeof(".ko.debug")] = "";
		const size_t size = ksym_min(path.size, sizeof(ending) - 1);

		memcpy(ending, path.data + path.size - size, size);
		if (ksym_is_module_file(ending) || ksym_ends_with(ending, ".o")) {
			query->module_path = path;
			*text = ksym_bytes_from(*text, path.size + 1);
			return;
		}
	}
}

bool ksym_query_is_address(struct ksym_bytes text, uint64_t *address)
{
	return ksym_parse_hex(text, address) && !could_be_name(text);
}

void ksym_query_parse(const char *text, struct ksym_query *query)
{
	struct ksym_bytes rest = ksym_bytes_slice(ksym_text_unquote(ksym_bytes_of(text)), 0,
						  2 * sizeof(query->name));

	query->name[0] = query->module[0] = '\0';
	query->module_path.size = query->file.size = 0;
	query->address = query->offset = query->size = 0;
	query->has_address = ksym_query_is_address(rest, &query->address);
	if (query->has_address)
		return;

	const bool has_colon = rest.size && memchr(rest.data, ':', rest.size);

	if (has_colon)
		take_module_path(&rest, query);
	if (!((has_colon || ksym_find_text(rest, "#L").data) && parse_line(rest, query)) &&
	    !parse(rest, query)) {
		query->has_address = false;
		query->name[0] = '\0';
	}
	if (query->module_path.size)
		ksym_module_name(query->module_path, query->module);
}
