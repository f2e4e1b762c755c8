/* The public decoder: it holds lines back, opens each boot's kernel, and hands the lines out. */
#include "oops/decoder.h"

#include "dump/dump.h"
#include "kernel/config.h"
#include "oops/history.h"
#include "oops/input.h"

/* How far a log is read ahead. */
#define MEMORY_LIMIT (16 * KSYM_MIB)
#define LINE_LIMIT 65536

struct ksym_decoder {
	unsigned int flags;
	ksym_line_fn *each;
	void *context;
	ksym_log_line_fn *read;
	void *read_context;
	bool line_has_kernel;
	struct ksym_arch line_arch;
	size_t line_number;
	struct ksym_store *store;
	struct ksym_log log;
	struct ksym_notes notes;
	char note[KSYM_NOTE_SIZE]; /* a line's warning, and in the end the summary */
	bool out_of_memory;

	/* The kernel, and what it was opened with. The next boot keeps it if that is the same. */
	struct ksym_kernel *kernel;
	struct ksym_boot_record record;
	size_t changed_files;
	bool has_record;
	bool has_unloaded; /* its boot is a dump's, which shows that a module was unloaded */

	/* While the log is that of the options' own boot. */
	bool is_own_log;
	struct ksym_history history;

	size_t boot;
	struct ksym_evidence evidence; /* of that boot */
	struct ksym_resolution resolutions[KSYM_FRAMES_PER_LINE];
	struct ksym_excerpt excerpt;
	struct ksym_log_input input;
};

/* x86 says "disabled" unless it randomises its memory too. */
static bool had_no_kaslr(struct ksym_kernel *kernel, const struct ksym_log_boot *boot)
{
	const struct ksym_arch_info *arch = ksym_arch_info(ksym_kernel_arch(kernel));
	struct ksym_table *core = ksym_object_symbols(ksym_kernel_core(kernel))->table;

	return arch->lacks_kaslr || (boot->says_kaslr_disabled && !arch->denies_kaslr && core &&
				     (ksym_table_find(core, "kernel_randomize_memory", NULL) ||
				      !ksym_table_find(core, "kaslr_get_random_long", NULL)));
}

static bool tell_the_same(const struct ksym_boot_record *a, const struct ksym_boot_record *b)
{
	return !ksym_is_other_build(&a->identity, &b->identity) &&
	       a->identity.build_id.size == b->identity.build_id.size &&
	       strcmp(a->identity.release, b->identity.release) == 0 &&
	       strcmp(a->identity.version, b->identity.version) == 0 &&
	       ksym_kaslr_anchor(&a->kaslr) == ksym_kaslr_anchor(&b->kaslr) &&
	       a->kaslr.has_offset == b->kaslr.has_offset && a->kaslr.offset == b->kaslr.offset &&
	       a->is_in_log_buffer == b->is_in_log_buffer;
}

/* What the log and its frames so far tell of the boot. */
static struct ksym_boot_record describe_boot(const struct ksym_decoder *decoder,
					     const struct ksym_log_boot *boot)
{
	struct ksym_boot_record record = boot->record;

	/* The dump knows the rest. Its build-id settles which files are right. */
	if (decoder->is_own_log) {
		record = (struct ksym_boot_record){
			.identity = ksym_kernel_boot(decoder->kernel)->identity
		};
		ksym_identity_complete(&record.identity, &boot->record.identity, true);
		return record;
	}
	if (record.kaslr.has_offset || decoder->store->options.has_kaslr_offset)
		return record;
	record.kaslr = decoder->evidence.kaslr;
	if (decoder->kernel && decoder->evidence.has_raw_frames &&
	    !ksym_kaslr_anchor(&record.kaslr))
		record.kaslr.has_offset |= had_no_kaslr(decoder->kernel, boot);
	return record;
}

static bool has_unloaded(struct ksym_kernel *kernel)
{
	KSYM_CLEANUP(ksym_kernel_log_release) struct ksym_kernel_log log = { 0 };

	return ksym_store_has_log(ksym_kernel_store(kernel)) &&
	       !ksym_kernel_log(kernel, &log, KSYM_IGNORE) && ksym_log_shows_unloading(&log);
}

/* Opens the kernel anew if other things are known of its boot, or if a file or a module changed. */
static int open_kernel(struct ksym_decoder *decoder, const struct ksym_log_boot *boot,
		       struct ksym_boot_record record, struct ksym_error *err)
{
	const size_t changed_files = ksym_store_count_changed(decoder->store);

	/* The addresses in a text that tells of no boot are looked up like any others. */
	const bool has_record = !decoder->log.finds_words || boot->is_kernel_log ||
				*record.identity.release || record.kaslr.has_offset ||
				ksym_kaslr_anchor(&record.kaslr);
	const struct ksym_setup setup = { .store = decoder->store,
					  .record = has_record ? &record : NULL,
					  .tolerant = true };

	if (!decoder->is_own_log &&
	    (!decoder->kernel || has_record != decoder->has_record ||
	     !tell_the_same(&record, &decoder->record) || changed_files != decoder->changed_files ||
	     ksym_kernel_refresh(decoder->kernel))) {
		ksym_close(KSYM_TAKE(decoder->kernel));
		if (ksym_kernel_open(&setup, &decoder->kernel, err))
			return (int)err->status;
		decoder->record = record;
		decoder->has_record = has_record;
		decoder->changed_files = changed_files;
		decoder->has_unloaded = has_unloaded(decoder->kernel);
	}

	/* --release sets aside what the log says of its build. */
	if (strcmp(record.identity.release, ksym_kernel_release(decoder->kernel)) != 0)
		record.identity = (struct ksym_identity){ .build_id = record.identity.build_id };
	ksym_evidence_use(&decoder->evidence, decoder->kernel, &record.identity);
	return decoder->evidence.out_of_memory ? ksym_fail_memory(err) : 0;
}

/* Every frame is compared with the files before any is decoded. */
static int gather_evidence(struct ksym_decoder *decoder, const struct ksym_log_line *lines,
			   size_t count, struct ksym_error *err)
{
	struct ksym_log_boot *boot = lines->boot;

	if (boot->number != decoder->boot) {
		ksym_evidence_release(&decoder->evidence);
		decoder->boot = boot->number;

		/* A kernel keeps every module that it was asked about. */
		if (decoder->kernel && ksym_kernel_id_limit(decoder->kernel) > KSYM_BUILD_LIMIT)
			ksym_close(KSYM_TAKE(decoder->kernel));
	}
	decoder->evidence.has_dump_ids = decoder->is_own_log;
	for (size_t i = 0; decoder->is_own_log && i < count; i++)
		ksym_history_identify(&decoder->history, decoder->kernel, &lines[i]);
	if (!boot->record.is_in_log_buffer && decoder->store->root->is_host &&
	    !decoder->store->dump)
		boot->record.is_in_log_buffer = ksym_running_kernel_logged(lines, count);

	/* The frames may show the KASLR offset, and with that other files may be chosen. */
	for (int pass = 0; pass < 2; pass++) {
		const struct ksym_boot_record record = describe_boot(decoder, boot);

		if (pass && (decoder->is_own_log || tell_the_same(&record, &decoder->record)))
			break;
		if (open_kernel(decoder, boot, record, err))
			return (int)err->status;
		ksym_evidence_add(&decoder->evidence, lines, count);
	}
	return decoder->evidence.out_of_memory ? ksym_fail_memory(err) : 0;
}

/* An answer comes with its object's doubt, which the log may settle or add to. */
static void mark_answers(const struct ksym_evidence *evidence, const struct ksym_build *build,
			 bool is_refused, struct ksym_resolution *resolution)
{
	struct ksym_decoded_frame *frame = &resolution->frame;

	for (size_t i = 0; i < frame->answer_count; i++) {
		struct ksym_answer *answer = &resolution->answers[i];
		const char *doubt = ksym_answer_doubt(answer);
		const bool doubts_address = doubt && strcmp(doubt, KSYM_DOUBT_BUILD) != 0;

		/* A kernel that names its frames prints "0x..." where nothing was loaded then. */
		const bool was_vacant = evidence->has_named_frames &&
					resolution->printed->is_bare &&
					ksym_object_kind(answer->object) != KSYM_CORE;

		if (is_refused || was_vacant)
			answer->flags |= KSYM_UNVERIFIED | KSYM_CONTRADICTED;
		else if (answer->object == build->object && ksym_match_confirms(build->match) &&
			 !(doubts_address && frame->is_raw))
			answer->flags &= ~(uint32_t)KSYM_UNVERIFIED;
		frame->has_address =
			frame->total == 1 && (!doubts_address || answer->flags & KSYM_LINK_TIME ||
					      answer->address == resolution->query.address);
	}
}

/* The build whose mismatch rules out this one's files: itself, the core's, or NULL. */
static struct ksym_build *find_refusal(struct ksym_build *core, struct ksym_build *build)
{
	if (build->match != KSYM_SAME_BUILD_ID && ksym_match_refuses(core->match))
		return core;
	return ksym_match_refuses(build->match) ? build : NULL;
}

/* Leaves a note if this is the first use of a file that is refused. */
static void note_refusal(struct ksym_decoder *decoder, struct ksym_build *refused)
{
	if (!refused || refused->was_reported || *decoder->note)
		return;
	ksym_notes_refusal(&decoder->notes, &decoder->evidence, refused,
			   decoder->flags & KSYM_DECODE_FORCE, decoder->note);
	refused->was_reported = true;
}

/* A kernel that names its frames prints "0x..." where nothing is loaded. */
static bool may_be_unloaded(const struct ksym_decoder *decoder, const struct ksym_log_frame *pc)
{
	return *pc->unloaded && pc->is_bare && !pc->module.size &&
	       decoder->evidence.has_named_frames &&
	       ksym_arch_may_be_in_module(decoder->line_arch, pc->address, true);
}

/* Another log than the dump's own does not show whether a line is from after the last unloading. */
static void review_by_dump(struct ksym_decoder *decoder, const struct ksym_build *build,
			   struct ksym_resolution *resolution)
{
	if (decoder->is_own_log)
		ksym_history_review(&decoder->history, decoder->line_number, build, resolution);
	else if (decoder->has_unloaded && resolution->frame.is_raw && resolution->answers->module)
		ksym_resolution_mark_unverified(resolution);
}

static void decode_frame(struct ksym_decoder *decoder, const struct ksym_log_frame *printed,
			 struct ksym_resolution *resolution)
{
	struct ksym_evidence *evidence = &decoder->evidence;
	const bool may_be_in_file = ksym_resolution_start(resolution, decoder->kernel, printed);
	struct ksym_build *build = may_be_in_file ? ksym_evidence_find(evidence, resolution) : NULL;
	struct ksym_build *refused = build ? find_refusal(evidence->builds.items, build) : NULL;
	const bool is_forced = decoder->flags & KSYM_DECODE_FORCE;

	if (!build || (refused && !is_forced))
		ksym_resolution_fail(resolution, build ? KSYM_MISMATCH : KSYM_NO_FILE);
	ksym_resolution_finish(resolution);
	resolution->frame.has_address = resolution->query.address;
	resolution->is_identified = build && build->match > KSYM_SAME_CONTENTS;
	if (may_be_unloaded(decoder, printed))
		resolution->frame.unloaded = printed->unloaded;
	if (!build)
		return;
	mark_answers(evidence, build, refused, resolution);
	review_by_dump(decoder, build, resolution);
	if (resolution->frame.was_decoded || resolution->frame.unloaded)
		return;
	if (!refused || is_forced)
		ksym_notes_review(&decoder->notes, evidence, build, resolution);
	note_refusal(decoder, refused);
}

/* False if the word is no symbol's address. `refused` is the build that may be to blame. */
static bool name_word(struct ksym_decoder *decoder, const struct ksym_log_frame *word,
		      struct ksym_resolution *resolution, struct ksym_build **refused)
{
	struct ksym_evidence *evidence = &decoder->evidence;

	ksym_resolution_start(resolution, decoder->kernel, word);

	struct ksym_build *build = ksym_evidence_find(evidence, resolution);

	*refused = NULL;
	if (!build || !resolution->frame.total)
		return false;
	*refused = find_refusal(evidence->builds.items, build);
	mark_answers(evidence, build, *refused, resolution);
	review_by_dump(decoder, build, resolution);
	return !*refused && resolution->frame.total;
}

static bool decode_word(struct ksym_decoder *decoder, const struct ksym_log_frame *word,
			struct ksym_resolution *resolution)
{
	struct ksym_build *refused;

	/* Eight digits are half a pointer of a 64-bit kernel, or just a number. */
	if (word->is_32_bits && ksym_kernel_arch(decoder->kernel).word_size == 8)
		return false;

	const bool is_named = name_word(decoder, word, resolution, &refused);

	ksym_notes_review_word(&decoder->notes, resolution);
	note_refusal(decoder, refused);
	return is_named || (refused && decoder->flags & KSYM_DECODE_FORCE);
}

void ksym_decoder_divert(struct ksym_decoder *decoder, ksym_log_line_fn *read, void *context)
{
	decoder->read = read;
	decoder->read_context = context;
}

struct ksym_memory *ksym_decoder_memory(const struct ksym_decoder *decoder, bool *is_current)
{
	struct ksym_dump *dump = decoder->is_own_log ? decoder->store->dump : NULL;

	*is_current = dump && ksym_history_is_final(&decoder->history, decoder->line_number);
	return dump ? &dump->memory : NULL;
}

const struct ksym_resolution *ksym_decoder_resolve(struct ksym_decoder *decoder,
						   const struct ksym_log_frame *printed)
{
	if (!decoder->line_has_kernel)
		return NULL;
	decode_frame(decoder, printed, decoder->resolutions);
	return decoder->resolutions;
}

const struct ksym_answer *ksym_decoder_name_value(struct ksym_decoder *decoder, uint64_t value)
{
	const struct ksym_log_frame printed = { .address = value, .role = KSYM_PC };
	struct ksym_build *refused;

	return decoder->line_has_kernel &&
			       name_word(decoder, &printed, decoder->resolutions, &refused) ?
		       decoder->resolutions->answers :
		       NULL;
}

static const struct ksym_code_listing *list_code(struct ksym_decoder *decoder,
						 const struct ksym_code_line *code,
						 struct ksym_kernel *kernel)
{
	const struct ksym_arch arch =
		code->arch.machine || !kernel ? code->arch : ksym_kernel_arch(kernel);
	struct ksym_error err;

	if (!ksym_code_line_list(code, arch, &decoder->excerpt, &err))
		return &decoder->excerpt.listing;
	if (!*decoder->notes.disassembly)
		snprintf(decoder->notes.disassembly, KSYM_NOTE_SIZE,
			 "the code is not disassembled: %s", err.message);
	return NULL;
}

/* Hands out the next `size` bytes of a line, with the frames that were decoded in them. */
static void hand_out(struct ksym_decoder *decoder, struct ksym_decoded_line *part, size_t size)
{
	part->size = size;
	part->warning = *decoder->note ? decoder->note : NULL;
	decoder->each(decoder->context, part);
	part->text += size;
	part->frame_count = 0;
	*decoder->note = '\0';
}

static void decode_line(struct ksym_decoder *decoder, const struct ksym_log_line *line,
			struct ksym_kernel *kernel, const char *error)
{
	const bool of_words = decoder->log.finds_words;
	const struct ksym_log_frame *printed = of_words ? line->words : line->frames;
	const size_t count = !kernel || decoder->read ? 0 :
			     of_words		      ? line->word_count :
							line->frame_count;
	const struct ksym_decoded_frame *frames[KSYM_FRAMES_PER_LINE];
	struct ksym_decoded_line part = { .text = (const char *)line->bytes.data,
					  .number = line->number,
					  .boot = line->boot->number,
					  .kernel = kernel,
					  .error = error,
					  .frames = frames,
					  .file = line->file,
					  .is_one_line = line->is_one_line || of_words,
					  .is_in_record = line->is_in_record };
	size_t done = 0;

	*decoder->note = '\0';
	decoder->line_has_kernel = kernel;
	decoder->line_arch = line->boot->arch;
	decoder->line_number = line->number;
	if (decoder->read)
		decoder->read(decoder->read_context, line);
	for (size_t i = 0; i < count; i++) {
		if (part.frame_count == KSYM_FRAMES_PER_LINE) {
			hand_out(decoder, &part, printed[i].start - done);
			done = printed[i].start;
		}

		struct ksym_resolution *resolution = &decoder->resolutions[part.frame_count];

		if (!of_words)
			decode_frame(decoder, &printed[i], resolution);
		else if (!decode_word(decoder, &printed[i], resolution))
			continue;
		resolution->frame.start -= done;
		resolution->frame.end -= done;
		frames[part.frame_count++] = &resolution->frame;
	}
	part.has_code = line->code;
	if (line->code && !line->code->is_listed && decoder->flags & KSYM_DECODE_DISASSEMBLE)
		part.listing = list_code(decoder, line->code, kernel);
	if (line->is_one_line || done)
		decoder->excerpt.listing.prefix_size = 0;
	part.repeats_first_oops = line->repeats_first_oops && !of_words;
	part.record = (const char *)line->record.data;
	part.record_size = line->record.size;
	hand_out(decoder, &part, line->bytes.size - done);
}

/* The lines after the first `count` are only evidence. */
static void decode_lines(struct ksym_decoder *decoder, size_t count)
{
	const struct ksym_log_line *lines = decoder->log.lines.items;

	for (size_t first = 0, end = 0; first < count; first = end) {
		bool needs_kernel = false;
		struct ksym_error err;

		for (; end < decoder->log.lines.count && lines[end].boot == lines[first].boot;
		     end++)
			needs_kernel |= lines[end].frames || lines[end].words ||
					(lines[end].code && !lines[end].code->arch.machine);

		const bool failed =
			needs_kernel && gather_evidence(decoder, lines + first, end - first, &err);

		for (size_t i = first; i < ksym_min(end, count); i++)
			decode_line(decoder, &lines[i],
				    needs_kernel && !failed ? decoder->kernel : NULL,
				    failed ? err.message : NULL);
		decoder->out_of_memory |= decoder->evidence.out_of_memory;
	}
	ksym_log_drop(&decoder->log, count);
}

struct ksym_decoder *ksym_decoder_open(const struct ksym_options *given, unsigned int flags,
				       ksym_line_fn *each, void *context, char *message,
				       size_t message_size)
{
	KSYM_FREED struct ksym_decoder *decoder = calloc(1, sizeof(*decoder));
	struct ksym_options options;
	struct ksym_error err;

	if (!decoder)
		ksym_fail_memory(&err);
	else if (flags & ~(unsigned int)(KSYM_DECODE_DISASSEMBLE | KSYM_DECODE_FORCE |
					 KSYM_DECODE_ADDRESSES))
		ksym_error_set(&err, KSYM_EUNSUPPORTED,
			       "a flag is set that libksym " KSYM_VERSION " does not have");
	else if (!ksym_options_copy(given, &options, &err) &&
		 !ksym_store_open(&options, &decoder->store, &err)) {
		decoder->flags = flags;
		decoder->log.finds_words = flags & KSYM_DECODE_ADDRESSES;
		decoder->input.log = &decoder->log;
		decoder->each = each;
		decoder->context = context;
		return KSYM_TAKE(decoder);
	}
	if (message)
		snprintf(message, message_size, "%s", err.message);
	return NULL;
}

bool ksym_decoder_feed(struct ksym_decoder *decoder, const char *text, size_t size)
{
	struct ksym_bytes rest = { (const uint8_t *)text, size };

	while (!decoder->out_of_memory &&
	       ksym_log_input_step(&decoder->input, &rest, &decoder->out_of_memory))
		while (decoder->log.memory >= MEMORY_LIMIT ||
		       decoder->log.lines.count >= LINE_LIMIT)
			decode_lines(decoder, (decoder->log.lines.count + 1) / 2);
	return !decoder->out_of_memory;
}

static void end_file(struct ksym_decoder *decoder)
{
	decoder->input.reader.at_end = true;
	ksym_decoder_feed(decoder, "", 0);
}

bool ksym_decoder_start_file(struct ksym_decoder *decoder, const char *name, bool is_same_boot)
{
	end_file(decoder);
	decoder->out_of_memory |= !ksym_log_input_start_file(&decoder->input, name, is_same_boot);
	return !decoder->out_of_memory;
}

bool ksym_decoder_has_dump(const struct ksym_decoder *decoder)
{
	return ksym_store_has_log(decoder->store);
}

/* "[    1.500000][    T1] text" loses its second part. */
static bool feed_without_caller(struct ksym_decoder *decoder, struct ksym_bytes line)
{
	struct ksym_bytes rest = ksym_find_text(line, "]");
	const size_t size = line.size - rest.size;

	if (ksym_skip(&rest, "["))
		rest = ksym_find_text(rest, "]");
	return ksym_decoder_feed(decoder, (const char *)line.data, size) &&
	       ksym_decoder_feed(decoder, (const char *)rest.data, rest.size);
}

/* The kernel keeps the callers even if its console shows none. They keep mixed reports apart. */
static bool feed_history(struct ksym_decoder *decoder)
{
	struct ksym_bytes rest = decoder->history.log.dumped.text.bytes, line;
	bool ok = true;

	if (decoder->read || ksym_config_has(decoder->kernel, "CONFIG_PRINTK_CALLER"))
		return ksym_decoder_feed(decoder, (const char *)rest.data, rest.size);
	while (ok && ksym_text_line(&rest, &line))
		ok = feed_without_caller(decoder, line) && ksym_decoder_feed(decoder, "\n", 1);
	return ok;
}

/* Without the core's symbols the modules cannot be listed either, which is no news. */
static void note_gaps(struct ksym_decoder *decoder)
{
	const bool has_symbols = ksym_object_symbols(ksym_kernel_core(decoder->kernel))->table;
	const char *of_modules = has_symbols ? ksym_kernel_lost_modules(decoder->kernel) : NULL;
	const char *of_log = decoder->history.log.dumped.gap;

	snprintf(decoder->input.complaint, sizeof(decoder->input.complaint), "%s%s%s", of_log,
		 *of_log && of_modules ? "; also, " : "", of_modules ?: "");
}

static int feed_own_log(struct ksym_decoder *decoder, struct ksym_error *err)
{
	const struct ksym_setup setup = { .store = decoder->store, .tolerant = true };
	const struct ksym_dump_log *log = &decoder->history.log.dumped;

	if (decoder->kernel || decoder->log.added)
		return ksym_fail(err, KSYM_EKIND, "a dump's log must be the decoder's only input");
	if (ksym_kernel_open(&setup, &decoder->kernel, err) ||
	    ksym_history_read(&decoder->history, decoder->kernel, err))
		return (int)err->status;
	if (!log->text.bytes.size && *log->gap)
		return ksym_fail(err, KSYM_EDAMAGED, "%s: %s", ksym_store_log_file(decoder->store),
				 log->gap);
	note_gaps(decoder);
	decoder->is_own_log = decoder->log.is_one_boot = true;
	if (feed_history(decoder)) {
		end_file(decoder);
		ksym_decoder_flush(decoder);
	}
	decoder->is_own_log = decoder->log.is_one_boot = false;
	return decoder->out_of_memory ? ksym_fail_memory(err) : 0;
}

bool ksym_decoder_feed_dump(struct ksym_decoder *decoder, char *message, size_t message_size)
{
	struct ksym_error err;
	const int rc = feed_own_log(decoder, &err);

	ksym_history_release(&decoder->history);
	if (rc && message)
		snprintf(message, message_size, "%s", err.message);
	return !rc;
}

void ksym_decoder_skip_line(struct ksym_decoder *decoder)
{
	decoder->input.reader.number++;
}

void ksym_decoder_flush(struct ksym_decoder *decoder)
{
	decode_lines(decoder, decoder->log.lines.count);
}

bool ksym_decoder_finish(struct ksym_decoder *decoder, const char **note)
{
	end_file(decoder);
	ksym_decoder_flush(decoder);
	*decoder->note = '\0';
	ksym_notes_summary(&decoder->notes, decoder->input.complaint, decoder->note);
	*note = *decoder->note ? decoder->note : NULL;
	return !decoder->out_of_memory;
}

void ksym_decoder_close(struct ksym_decoder *decoder)
{
	if (!decoder)
		return;
	ksym_evidence_release(&decoder->evidence);
	ksym_close(decoder->kernel);
	ksym_store_free(decoder->store);
	ksym_log_release(&decoder->log);
	ksym_names_release(&decoder->input.files);
	free(decoder);
}
