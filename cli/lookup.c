/* ksym lookup: addresses and names, from the command line or as they arrive on stdin. */
#include <poll.h>

#include "cli/open.h"
#include "cli/print/answer.h"
#include "cli/print/frames.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "kernel/kernel.h"
#include "kernel/query.h"

enum {
	OPT_LINES,
	OPT_MEMBERS,
	OPT_RETURN,
	OPT_SOURCE,
	OPT_SOURCE_DIR
};

static const struct cli_option options[] = {
	[OPT_LINES] = { "lines", 'l', NULL, "add file, line and inlined functions" },
	[OPT_MEMBERS] = { "members", 0, NULL, "name variables' members for standard input too" },
	[OPT_RETURN] = { "return", 0, NULL, "queries are return addresses, as in a trace" },
	[OPT_SOURCE] = { CLI_SOURCE_OPTION },
	[OPT_SOURCE_DIR] = { CLI_SOURCE_DIR_OPTION },
};

struct lookup {
	struct ksym_kernel *kernel;
	unsigned int flags;
	bool json, lines;
	struct ksym_kernel *sources;
	const char *query;
	char *line; /* room for a query from standard input */
	bool members, out_of_memory;

	/* Of the answer that is being shown. */
	char *member;
	uint64_t member_offset;
	int member_count;

	const struct ksym_line_match *match; /* while FILE:LINE is being answered */
	struct misses misses;
	struct ksym_object *lacks_dwarf; /* the first that does */
};

static void print_member(const struct lookup *lookup)
{
	print_format(stdout, " (member: %s", lookup->member);
	if (lookup->member_offset)
		printf("+0x%llx", (unsigned long long)lookup->member_offset);
	if (lookup->member_count > 1)
		printf(", or %d more", lookup->member_count - 1);
	putchar(')');
}

static void print_where_and_what(const struct lookup *lookup, const struct ksym_answer *answer)
{
	if (answer->flags & KSYM_NO_ADDRESS) {
		print_text(stdout, lookup->query);
	} else if (answer->flags & KSYM_LINK_TIME && answer->module) {
		print_text(stdout, answer->section ?: answer->module);
		fputs("+0x", stdout);
		print_hex(stdout, answer->address, 1);
	} else {
		print_address_and_answer(stdout, lookup->kernel, answer);
		return;
	}
	putchar_unlocked(' ');
	print_answer(stdout, answer);
}

static void print_match(const struct ksym_line_match *match)
{
	KSYM_FREED char *kprobe = ksym_format_kprobe(&match->answer);

	if (match->is_nearest)
		print_format(stdout, " (nearest line with code: %s:%u)", match->file, match->line);
	if (kprobe)
		print_format(stdout, " (kprobe: %s%s)", kprobe,
			     match->answer.flags & KSYM_IS_INIT ? ", in init code" : "");
	for (size_t i = 0; i < match->candidate_count; i++) {
		fputs("\n    ", stdout);
		print_text(stdout, match->candidates[i]);
	}
}

static void json_match(const struct ksym_line_match *match)
{
	KSYM_FREED char *kprobe = ksym_format_kprobe(&match->answer);

	if (match->file) {
		json_string("file", match->file);
		json_number("line", match->line);
		json_bool("nearest", match->is_nearest);
		json_string("kprobe", kprobe);
	}
	if (!match->candidate_count)
		return;
	json_begin_array("candidates");
	for (size_t i = 0; i < match->candidate_count; i++)
		json_string(NULL, match->candidates[i]);
	json_end_array();
}

/* `frames` and `hint` may be NULL. */
static void show_text(const struct lookup *lookup, const struct ksym_answer *answer,
		      const struct frames *frames, const struct ksym_answer *hint)
{
	print_where_and_what(lookup, answer);
	if (lookup->member)
		print_member(lookup);
	if (answer->flags & KSYM_LINK_TIME)
		fputs_unlocked(answer->flags & KSYM_NO_BASE ? " (link time, from an unknown base)" :
							      " (link time)",
			       stdout);
	if (answer->flags & KSYM_IS_ABSOLUTE)
		fputs_unlocked(" (per-cpu offset or constant)", stdout);
	if (answer->flags & KSYM_UNVERIFIED)
		printf(" (unverified: %s)", ksym_answer_doubt(answer));
	if (lookup->match)
		print_match(lookup->match);
	if (hint) {
		fputs("; as a link address this is ", stdout);
		print_answer(stdout, hint);
	}
	putchar_unlocked('\n');
	if (frames)
		print_frames(frames, lookup->sources);
}

static void show_json(const struct lookup *lookup, const struct ksym_answer *answer,
		      const struct frames *frames, const struct ksym_answer *hint)
{
	json_begin_object(NULL);
	json_string("query", lookup->query);
	json_answer(answer);
	json_builtin(lookup->kernel, answer);
	if (lookup->member)
		json_string("member", lookup->member);
	if (lookup->match)
		json_match(lookup->match);
	if (frames)
		json_frames(frames, lookup->sources);
	if (hint) {
		json_begin_object("as_link_address");
		json_answer(hint);
		json_end_object();
	}
	json_end_object();
}

static bool show(void *context, const struct ksym_answer *answer)
{
	struct lookup *lookup = context;
	const bool has_address = !(answer->flags & KSYM_NO_ADDRESS);
	struct ksym_answer hint;
	struct frames frames;

	if (!answer->symbol)
		misses_add(&lookup->misses, answer, has_address ? NULL : lookup->query);
	if (lookup->lines &&
	    !frames_find(&frames, lookup->kernel, answer, lookup->match ? 0 : lookup->flags) &&
	    answer->symbol && (frames.reason == KSYM_NO_DWARF || frames.reason == KSYM_BAD_FILE))
		lookup->lacks_dwarf = lookup->lacks_dwarf ?: answer->object;

	/* An address from a disassembly of vmlinux, say, which KASLR has since moved. */
	const bool has_hint =
		!answer->symbol && has_address && !answer->module &&
		ksym_find(lookup->kernel, lookup->query, KSYM_LINK_ADDRESS, ksym_keep_first, &hint);

	if (lookup->members && answer->offset)
		lookup->member_count =
			ksym_member_at(answer, &lookup->member, &lookup->member_offset);
	lookup->out_of_memory |= lookup->member_count < 0;
	if (lookup->json)
		show_json(lookup, answer, lookup->lines ? &frames : NULL, has_hint ? &hint : NULL);
	else
		show_text(lookup, answer, lookup->lines ? &frames : NULL, has_hint ? &hint : NULL);
	free(KSYM_TAKE(lookup->member));
	return true;
}

static bool show_match(void *context, const struct ksym_line_match *match)
{
	struct lookup *lookup = context;

	lookup->lacks_dwarf = lookup->lacks_dwarf ?: match->unread;
	lookup->match = match;
	return show(lookup, &match->answer);
}

static void answer_query(struct lookup *lookup, const char *query)
{
	lookup->query = query;
	lookup->match = NULL;
	if (!ksym_find_line(lookup->kernel, query, show_match, lookup))
		ksym_find(lookup->kernel, query, lookup->flags, show, lookup);
}

static void flush_answers(void)
{
	fflush(stdout);
}

static const char *keep_line(struct lookup *lookup, struct ksym_bytes line)
{
	*(char *)mempcpy(lookup->line, line.data, line.size) = '\0';
	return lookup->line;
}

/* Enough to keep all cores busy with reading their DWARF. */
#define BATCH_LIMIT 4096

/* Addresses that have arrived and wait their turn. Their text is in the reader's buffer. */
struct batch {
	struct ksym_bytes queries[BATCH_LIMIT];
	uint64_t addresses[BATCH_LIMIT];
	size_t count;
};

static void answer_part(struct lookup *lookup, const struct batch *batch, size_t first)
{
	const size_t count = ksym_min(batch->count - first, KSYM_PREFETCH_LIMIT);
	struct ksym_answer answers[KSYM_PREFETCH_LIMIT];

	ksym_lookup_many(lookup->kernel, batch->addresses + first, count, lookup->flags, answers);
	if (lookup->lines)
		ksym_prefetch(lookup->kernel, batch->addresses + first, count);
	lookup->match = NULL;
	for (size_t i = 0; i < count; i++) {
		if (lookup->json || !answers[i].symbol)
			lookup->query = keep_line(lookup, batch->queries[first + i]);
		show(lookup, &answers[i]);
	}
}

static void answer_batch(struct lookup *lookup, struct batch *batch)
{
	if (lookup->lines && batch->count > KSYM_PREFETCH_LIMIT)
		ksym_prefetch(lookup->kernel, batch->addresses, batch->count);
	for (size_t first = 0; first < batch->count; first += KSYM_PREFETCH_LIMIT)
		answer_part(lookup, batch, first);
	batch->count = 0;
}

/* Takes a line with its ending, unless it is more than an address. */
static bool add_to_batch(struct lookup *lookup, struct batch *batch, struct ksym_bytes line)
{
	ksym_cut_run(&line, ksym_is_blank);
	if (!ksym_parse_address(lookup->kernel, (const char *)line.data, line.size,
				&batch->addresses[batch->count]))
		return false;
	batch->queries[batch->count++] = line;
	if (batch->count == BATCH_LIMIT)
		answer_batch(lookup, batch);
	return true;
}

static int answer_line(struct lookup *lookup, const struct ksym_reader *reader,
		       struct ksym_bytes line)
{
	if (memchr(line.data, '\0', line.size))
		return cli_fail("standard input: line %zu is binary, or UTF-16 text",
				reader->number);
	if (reader->cut)
		return cli_fail("standard input: line %zu is longer than the limit of %zu bytes",
				reader->number, KSYM_LINE_LIMIT);
	line = ksym_text_trim(line);
	if (line.size && line.data[0] != '#')
		answer_query(lookup, keep_line(lookup, line));
	return EXIT_DONE;
}

static int answer_stdin(struct lookup *lookup, struct ksym_input *input)
{
	KSYM_FREED struct ksym_reader *reader = ksym_reader_new(input);
	KSYM_FREED char *text = lookup->line = malloc(KSYM_LINE_LIMIT + 1);
	KSYM_FREED struct batch *batch = calloc(1, sizeof(*batch));
	struct ksym_bytes line;

	if (!reader || !text || !batch)
		return cli_fail("out of memory");
	input->before_read = flush_answers;
	while (!ferror_unlocked(stdout)) {
		/* Whoever writes the next line may be waiting for these answers. */
		if (!ksym_reader_take(reader, &line)) {
			answer_batch(lookup, batch);
			if (!ksym_reader_next(reader, &line))
				break;
		}
		if (!reader->cut && add_to_batch(lookup, batch, line))
			continue;
		answer_batch(lookup, batch);
		if (answer_line(lookup, reader, line))
			return EXIT_UNUSABLE;
	}
	return reader->failure.status ? cli_fail("standard input: %s", reader->failure.message) :
					EXIT_DONE;
}

/* Lists the queries of an input that has all arrived, if it is short. None is consumed. */
static int list_short_input(struct ksym_input *input, struct ksym_names *queries)
{
	struct pollfd writer = { input->fd, 0, 0 };
	struct ksym_bytes text, line;
	struct ksym_error err;
	struct stat status;

	if (fstat(input->fd, &status) ||
	    !(S_ISREG(status.st_mode) || (poll(&writer, 1, 0) > 0 && writer.revents == POLLHUP)))
		return EXIT_DONE;
	if (ksym_input_peek(input, KSYM_PEEK_LIMIT, &text, &err))
		return cli_fail("standard input: %s", err.message);
	while (text.size < KSYM_PEEK_LIMIT && ksym_text_line(&text, &line))
		if (!ksym_names_keep(queries, ksym_text_trim(line)))
			return cli_fail("out of memory");
	return ksym_push(queries, NULL) ? EXIT_DONE : cli_fail("out of memory");
}

static int run(const struct cli *cli)
{
	struct lookup lookup = { .lines = cli_flag(cli, OPT_LINES) || cli_flag(cli, OPT_SOURCE),
				 .json = cli_flag(cli, OPT_JSON),
				 .flags = KSYM_OR_CLONES |
					  (cli_flag(cli, OPT_RETURN) ? KSYM_RETURN_ADDRESS : 0U) };

	/* For the running kernel's names alone, a whole table in the cache pays off next time. */
	const bool is_one_off =
		lookup.lines || cli_flag(cli, OPT_VMLINUX) || cli_flag(cli, OPT_NO_CACHE);
	KSYM_CLEANUP(ksym_input_freep)
	struct ksym_input *input = cli->operand_count ? NULL : ksym_input_new(dup(STDIN_FILENO));
	KSYM_CLEANUP(ksym_names_release) struct ksym_names arrived = { 0 };

	if (!cli->operand_count && !input)
		return cli_fail("out of memory");
	if (input && is_one_off && lookup.lines && list_short_input(input, &arrived))
		return EXIT_UNUSABLE;

	char *const *queries = input ? arrived.items : cli->operands;
	KSYM_CLEANUP(ksym_kernel_freep)
	struct ksym_kernel *kernel = cli_open_kernel(cli, is_one_off ? queries : NULL);

	/* A remark is not worth slowing a batch, or downloading a debug file. */
	lookup.members = cli_flag(cli, OPT_MEMBERS) ||
			 (cli->operand_count && (lookup.lines || !cli_flag(cli, OPT_DEBUGINFOD)));
	lookup.kernel = kernel;
	lookup.sources = cli_flag(cli, OPT_SOURCE) ? kernel : NULL;
	if (!kernel || (input && answer_stdin(&lookup, input)))
		return EXIT_UNUSABLE;
	for (char **query = cli->operands; *query; query++)
		answer_query(&lookup, *query);
	if (lookup.out_of_memory)
		return cli_fail("out of memory");
	misses_advise(&lookup.misses, kernel);
	if (lookup.lacks_dwarf)
		advise(kernel, lookup.lacks_dwarf, KSYM_NO_DWARF);
	return lookup.misses.count || lookup.lacks_dwarf ? EXIT_UNRESOLVED : EXIT_DONE;
}

const struct cli_command lookup_command = {
	.name = "lookup",
	.summary = "turn addresses into names and source lines, and names into addresses",
	.operands = "[QUERY]...",
	.description =
		"Answers each query as the kernel's %pS would. A query is an address, NAME,\n"
		"NAME+OFFSET[/SIZE], or a name with its module: xfs:NAME, 'NAME [xfs]' or\n"
		"FILE.ko:NAME. FILE:LINE gives each place where that line's code starts, for a\n"
		"kprobe. With no query, they are read from standard input, one a line, and\n"
		"answered as they arrive. Exits with 1 if any is unresolved.\n",
	.examples = "  sudo ksym lookup 0xffffffff8ec49bae\n"
		    "  ksym lookup -l vfs_write+0x28e/0x450\n"
		    "  ksym lookup -k vmlinux --kaslr-offset 0x2ee00000 ffffffffb0249bae\n"
		    "  ksym lookup fs/read_write.c:740\n"
		    "  ksym lookup -l ./driver.ko:probe+0x30\n"
		    "  ksym lookup --kallsyms saved-kallsyms --json < addresses.txt\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.allows_module = true,
	.run = run,
};
