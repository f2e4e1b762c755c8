#include "kallsyms/kallsyms.h"

#include "base/hash.h"
#include "base/text.h"

/* Lines of anything else that may come before the first symbol, such as a title or a prompt. */
#define PREAMBLE_LIMIT 100
#define DEBIAN_PLACEHOLDER "The real System.map"
/* A shorter list without _etext was picked by hand, not cut off. */
#define EXCERPT_LIMIT 100
#define OWNER_LIMIT 65536
#define OWNER_NAME_LIMIT 63

#define fail(kallsyms, ...) ksym_fail(&(kallsyms)->failure, __VA_ARGS__)

struct line {
	uint64_t address;
	size_t digits;
	char type;
	struct ksym_bytes name;
	struct ksym_bytes owner; /* without its brackets; empty for the core kernel */
};

enum line_kind {
	LINE_SYMBOL,
	LINE_EMPTY, /* blank, a comment, or nm's entry for an undefined symbol */
	LINE_OTHER,
};

static bool is_type(struct ksym_bytes word)
{
	return word.size == 1 && (((word.data[0] | 0x20) >= 'a' && (word.data[0] | 0x20) <= 'z') ||
				  word.data[0] == '?');
}

static enum line_kind parse_line(struct ksym_bytes text, struct line *line)
{
	text = ksym_text_unquote(text);
	if (!text.size || text.data[0] == '#')
		return LINE_EMPTY;

	const struct ksym_bytes address = ksym_text_word(&text), type = ksym_text_word(&text);

	line->name = ksym_text_word(&text);
	if (is_type(address) && strchr("Uwv", address.data[0]) && type.size && !line->name.size)
		return LINE_EMPTY;
	if (!ksym_parse_hex(address, &line->address) || !is_type(type) || !line->name.size ||
	    memchr(line->name.data, '\0', line->name.size))
		return LINE_OTHER;
	line->digits = address.size;
	line->type = (char)type.data[0];
	line->owner = ksym_text_word(&text);
	if (!line->owner.size)
		return LINE_SYMBOL;
	if (text.size || !ksym_skip(&line->owner, "[") || !ksym_cut(&line->owner, "]"))
		return LINE_OTHER;
	return line->owner.size ? LINE_SYMBOL : LINE_OTHER;
}

int ksym_kallsyms_open(struct ksym_input *input, bool from_kernel, struct ksym_kallsyms **out,
		       struct ksym_error *err)
{
	struct ksym_kallsyms *kallsyms = input ? calloc(1, sizeof(*kallsyms)) : NULL;

	if (!kallsyms) {
		ksym_input_free(input);
		return ksym_fail_memory(err);
	}
	input->is_kept = true;
	kallsyms->reader.input = input;
	kallsyms->from_kernel = from_kernel;
	kallsyms->core.builder.ranking = KSYM_RANK_KALLSYMS;
	*out = kallsyms;
	return 0;
}

static void release_part(struct ksym_kallsyms_part *part)
{
	ksym_builder_release(&part->builder);
	ksym_table_free(part->table);
}

void ksym_kallsyms_free(struct ksym_kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	release_part(&kallsyms->core);
	ksym_each(part, &kallsyms->modules)
		release_part(part);
	ksym_names_release(&kallsyms->strings);
	ksym_input_free(kallsyms->reader.input);
	free(kallsyms->owners.slots);
	free(kallsyms->modules.items);
	free(kallsyms->jits.items);
	free(kallsyms);
}

struct ksym_kallsyms_part *ksym_kallsyms_module(struct ksym_kallsyms *kallsyms,
						struct ksym_bytes name)
{
	struct ksym_probe probe = ksym_index_probe(&kallsyms->owners, ksym_hash_bytes(name));

	for (size_t at; ksym_probe_next(&probe, &at);)
		if (ksym_bytes_equal(ksym_bytes_of(kallsyms->modules.items[at].owner), name))
			return &kallsyms->modules.items[at];
	return NULL;
}

/* NULL on a failure. */
static struct ksym_kallsyms_part *add_module(struct ksym_kallsyms *kallsyms, struct ksym_bytes name)
{
	const size_t at = kallsyms->modules.count;
	const struct ksym_kallsyms_part part = { ksym_names_keep(&kallsyms->strings, name),
						 .builder.ranking = KSYM_RANK_MODULE };

	if (at == OWNER_LIMIT || name.size > OWNER_NAME_LIMIT || memchr(name.data, '\0', name.size))
		ksym_error_set(
			&kallsyms->failure, KSYM_ELIMIT,
			"line %zu is past the limit of %d modules, or of %d characters in a module's name",
			kallsyms->reader.number, OWNER_LIMIT, OWNER_NAME_LIMIT);
	else if (!part.owner || !ksym_push(&kallsyms->modules, part) ||
		 !ksym_index_add(&kallsyms->owners, ksym_hash_bytes(name), at))
		ksym_fail_memory(&kallsyms->failure);
	return kallsyms->failure.status ? NULL : &kallsyms->modules.items[at];
}

static void add_symbol(struct ksym_kallsyms_part *part, const struct line *line, bool absolute)
{
	const struct ksym_symbol symbol = { line->address, absolute ? KSYM_ABSOLUTE : KSYM_LINKED,
					    .type = line->type };

	ksym_builder_add(&part->builder, symbol, line->name);
}

static int add_owned(struct ksym_kallsyms *kallsyms, const struct line *line)
{
	static const char *const generators[] = { KSYM_OWNER_BPF, KSYM_OWNER_FTRACE,
						  KSYM_OWNER_KPROBES };
	struct ksym_kallsyms_part *part = ksym_kallsyms_module(kallsyms, line->owner);

	for (size_t i = 0; !part && i < KSYM_COUNT(generators); i++) {
		if (!ksym_bytes_equal(line->owner, ksym_bytes_of(generators[i])))
			continue;

		const char *name = ksym_names_keep(&kallsyms->strings, line->name);
		const struct ksym_kallsyms_jit jit = { line->address, name, generators[i] };

		if (!name || !ksym_push(&kallsyms->jits, jit))
			return ksym_fail_memory(&kallsyms->failure);
		return 0;
	}
	if (!part && !(part = add_module(kallsyms, line->owner)))
		return (int)kallsyms->failure.status;
	part->has_this_module |= ksym_bytes_equal(line->name, KSYM_LITERAL("__this_module"));
	add_symbol(part, line, (line->type | 0x20) == 'a' || !line->address);
	return 0;
}

/* Per-cpu offsets are typed A in kallsyms, and as data in a System.map and before Linux 3.15. */
static bool is_absolute(const struct ksym_kallsyms *kallsyms, const struct line *line)
{
	const bool is_small = line->address < KSYM_MIB;

	if (!line->address || (line->digits >= 16 && is_small && (line->type | 0x20) != 't'))
		return true;
	if ((line->type | 0x20) != 'a')
		return false;

	/* One that lies in the kernel has slid with it, and must not reach the cache as it is. */
	return !kallsyms->boundaries[KSYM_AT_STEXT] ||
	       line->address < kallsyms->boundaries[KSYM_AT_STEXT];
}

static void add_core(struct ksym_kallsyms *kallsyms, const struct line *line)
{
	const enum ksym_boundary boundary = ksym_boundary_named(line->name);
	const uint64_t text = kallsyms->boundaries[KSYM_AT_STEXT];

	kallsyms->core_symbols++;
	kallsyms->static_variables += line->type == 'd';
	if (boundary < KSYM_BOUNDARIES)
		kallsyms->boundaries[boundary] = line->address;
	if (boundary == KSYM_AT_STEXT && !line->address)
		kallsyms->hidden = true;
	if (text && !kallsyms->second && line->address > text)
		kallsyms->second = line->address;
	if (!kallsyms->from_kernel) {
		const uint8_t rank = ksym_ranking_of(line->type, line->name);

		kallsyms->in_link_order |= line->address &&
					   line->address == kallsyms->previous.address &&
					   rank < kallsyms->previous.rank;
		kallsyms->is_shuffled |=
			line->address < kallsyms->previous.address || kallsyms->previous.has_owner;
		kallsyms->previous.rank = rank;
	}
	if (!kallsyms->core.table)
		add_symbol(&kallsyms->core, line, is_absolute(kallsyms, line));
}

static int fail_not_kallsyms(struct ksym_kallsyms *kallsyms, const char *why)
{
	return fail(kallsyms, KSYM_EKIND, "is not a kallsyms or System.map file: %s", why);
}

static int fail_truncated(struct ksym_kallsyms *kallsyms)
{
	return fail(kallsyms, KSYM_EDAMAGED, "is truncated in line %zu", kallsyms->reader.number);
}

static int fail_stray_line(struct ksym_kallsyms *kallsyms)
{
	return fail(kallsyms, KSYM_EDAMAGED, "line %zu is not ADDRESS TYPE NAME [MODULE]",
		    kallsyms->stray_line);
}

static int skip_preamble(struct ksym_kallsyms *kallsyms, struct ksym_bytes text)
{
	if (memchr(text.data, '\0', text.size))
		return fail_not_kallsyms(kallsyms, "it is binary, or UTF-16 text");
	if (ksym_find_text(text, DEBIAN_PLACEHOLDER).data)
		return fail(
			kallsyms, KSYM_EKIND,
			"is Debian's placeholder: the real System.map is in the kernel's -dbg package");
	if (kallsyms->reader.number > PREAMBLE_LIMIT || kallsyms->reader.cut)
		return fail_not_kallsyms(kallsyms, "its lines are not ADDRESS TYPE NAME");
	return 0;
}

/* Text after the list is harmless. Inside it, a lost line would give its addresses a wrong name. */
static int skip_stray_line(struct ksym_kallsyms *kallsyms, struct ksym_bytes text)
{
	uint64_t address;

	if (!kallsyms->stray_line)
		kallsyms->stray_line = kallsyms->reader.number;
	if (kallsyms->reader.cut ||
	    kallsyms->reader.number - kallsyms->stray_line >= PREAMBLE_LIMIT)
		return fail_stray_line(kallsyms);
	if (!ksym_has_line_end(text) && ksym_parse_hex(ksym_text_word(&text), &address))
		return fail_truncated(kallsyms);
	return 0;
}

static int add_line(struct ksym_kallsyms *kallsyms, struct ksym_bytes text)
{
	struct line line;
	enum line_kind kind = kallsyms->reader.cut ? LINE_OTHER : parse_line(text, &line);

	if (kind == LINE_EMPTY)
		return 0;
	if (kind != LINE_SYMBOL)
		return kallsyms->symbols ? skip_stray_line(kallsyms, text) :
					   skip_preamble(kallsyms, text);
	if (kallsyms->stray_line)
		return fail_stray_line(kallsyms);
	if (line.name.size > KSYM_NAME_LIMIT)
		return fail(kallsyms, KSYM_ELIMIT, "line %zu has a name past the limit of %d bytes",
			    kallsyms->reader.number, KSYM_NAME_LIMIT);
	if (!line.owner.size && kallsyms->boundaries[KSYM_AT_STEXT] &&
	    kallsyms->boundaries[KSYM_AT_STEXT] != line.address &&
	    ksym_bytes_equal(line.name, KSYM_LITERAL("_stext")))
		return fail(kallsyms, KSYM_EDAMAGED,
			    "holds two lists: line %zu has a second _stext",
			    kallsyms->reader.number);
	if (++kallsyms->symbols > KSYM_SYMBOL_LIMIT)
		return fail(kallsyms, KSYM_ELIMIT, "is past the limit of %zu symbols",
			    KSYM_SYMBOL_LIMIT);
	if (!line.owner.size)
		add_core(kallsyms, &line);
	else if (add_owned(kallsyms, &line))
		return (int)kallsyms->failure.status;
	kallsyms->word_size = line.digits > 10 || kallsyms->word_size == 8 ? 8 : 4;
	kallsyms->any_address |= line.address != 0;
	kallsyms->any_local |= !line.owner.size && line.type == 't';
	kallsyms->lacks_line_end = !ksym_has_line_end(text);
	kallsyms->lost_owner = kallsyms->previous.has_owner && !line.owner.size;
	kallsyms->previous.address = line.address;
	kallsyms->previous.has_owner = line.owner.size > 0;
	return 0;
}

/* A symbol that was still to come where the list stops, or NULL. */
static const char *missing_at_end(const struct ksym_kallsyms *kallsyms)
{
	const uint64_t *boundaries = kallsyms->boundaries;
	const size_t modules = kallsyms->modules.count;

	if (!boundaries[KSYM_AT_STEXT])
		return NULL;
	if (!boundaries[KSYM_AT_ETEXT] &&
	    (kallsyms->lacks_line_end || kallsyms->symbols > EXCERPT_LIMIT))
		return "_etext";

	/* The kernel lists these two only if it lists variables. */
	if (kallsyms->from_kernel || kallsyms->static_variables <= EXCERPT_LIMIT)
		return NULL;
	if (!modules)
		return boundaries[KSYM_AT_END] ? NULL : "_end";
	return kallsyms->modules.items[modules - 1].has_this_module ? NULL :
								      "a module's __this_module";
}

static int finish(struct ksym_kallsyms *kallsyms)
{
	const uint64_t *boundaries = kallsyms->boundaries;

	if (kallsyms->reader.failure.status)
		return ksym_fail_as(&kallsyms->failure, &kallsyms->reader.failure);
	if (!kallsyms->reader.number)
		return fail(kallsyms, KSYM_EKIND, "is empty");
	if (!kallsyms->symbols)
		return fail_not_kallsyms(kallsyms, "no line is ADDRESS TYPE NAME");
	if (missing_at_end(kallsyms))
		return fail(kallsyms, KSYM_EDAMAGED, "is truncated: it ends at line %zu, before %s",
			    kallsyms->reader.number, missing_at_end(kallsyms));
	if (kallsyms->core_symbols > EXCERPT_LIMIT && !boundaries[KSYM_AT_STEXT] &&
	    !boundaries[KSYM_AT_TEXT] && kallsyms->any_address && !kallsyms->hidden)
		return fail(
			kallsyms, KSYM_EDAMAGED,
			"is an excerpt, with no _stext: the symbols left out would be misnamed");
	if (kallsyms->core_symbols > EXCERPT_LIMIT && !kallsyms->any_local)
		return fail(
			kallsyms, KSYM_EDAMAGED,
			"is an excerpt, with no static functions: those left out would be misnamed");
	if (kallsyms->lacks_line_end && kallsyms->lost_owner)
		return fail_truncated(kallsyms);
	kallsyms->hidden |= !kallsyms->any_address;
	kallsyms->is_excerpt = !boundaries[KSYM_AT_STEXT] || !boundaries[KSYM_AT_ETEXT];
	if ((kallsyms->in_link_order || kallsyms->is_shuffled) && !kallsyms->core.table)
		ksym_builder_rerank(&kallsyms->core.builder);
	kallsyms->in_link_order &= !kallsyms->is_shuffled;
	kallsyms->stage = KSYM_KALLSYMS_WHOLE;
	return 0;
}

bool ksym_kallsyms_read(struct ksym_kallsyms *kallsyms, enum ksym_kallsyms_stage stage)
{
	struct ksym_bytes text;

	while (kallsyms->stage < stage && !kallsyms->failure.status) {
		if (!ksym_reader_next(&kallsyms->reader, &text))
			finish(kallsyms);
		else if (add_line(kallsyms, text))
			break;
		else if (kallsyms->from_kernel && kallsyms->previous.has_owner)
			kallsyms->stage = KSYM_KALLSYMS_CORE;
		else if (kallsyms->stage < KSYM_KALLSYMS_HEAD &&
			 (kallsyms->second || kallsyms->hidden))
			kallsyms->stage = KSYM_KALLSYMS_HEAD;
	}
	return !kallsyms->failure.status;
}

struct ksym_table *ksym_kallsyms_table(struct ksym_kallsyms *kallsyms,
				       struct ksym_kallsyms_part *part)
{
	const struct ksym_identity identity = { .arch.word_size = kallsyms->word_size,
						.relative = !kallsyms->at_link_time };

	if (part->table || part->has_failed)
		return part->table;
	if (!kallsyms->at_link_time)
		part->origin = ksym_builder_rebase(&part->builder);
	part->has_failed =
		ksym_builder_freeze(&part->builder, &identity, &part->table, &kallsyms->failure);
	return part->table;
}
