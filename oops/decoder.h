/* The steps from the frames of a log to their names and lines. decoder.c takes them in turn. */
#pragma once

#include "dump/memory.h"
#include "kernel/kernel.h"
#include "kernel/query.h"
#include "oops/log.h"

/* ---- resolve.c: from a frame as the log has it to the places in the code that it may mean ---- */

/* Of functions that share a name and a size, so many are listed. */
#define KSYM_CANDIDATE_LIMIT 16

#define KSYM_SMALLEST_PAGE 4096

struct ksym_resolution {
	struct ksym_kernel *kernel;
	const struct ksym_log_frame *printed;
	struct ksym_query query;
	size_t namesakes; /* functions of that name, whether they fit or not */
	uint64_t other_size; /* that of one which did not fit */
	bool is_elsewhere; /* one is at another place in its page than the frame's address */
	bool is_identified; /* a build-id or the banner confirms the file */

	struct ksym_decoded_frame frame; /* which points to the two below */
	struct ksym_answer answers[KSYM_CANDIDATE_LIMIT];
	struct ksym_frame positions[KSYM_FRAME_LIMIT];
};

/* Starts as a miss. False if it must stay one, because no file can hold the frame. */
bool ksym_resolution_start(struct ksym_resolution *resolution, struct ksym_kernel *kernel,
			   const struct ksym_log_frame *printed);

/* Finds the frame's name in `object`, or else its raw address in any object. */
void ksym_resolution_find(struct ksym_resolution *resolution, struct ksym_object *object);

/* Drops the answers. */
void ksym_resolution_fail(struct ksym_resolution *resolution, enum ksym_reason reason);

void ksym_resolution_mark_unverified(struct ksym_resolution *resolution);

/* Credits the right caller, and finds the source position. */
void ksym_resolution_finish(struct ksym_resolution *resolution);

/* A pager, a mailer or another CPU's message may cut off the last digits of a size. */
bool ksym_size_is_cut_from(uint64_t printed, uint64_t size);

/* ---- live_code.c: comparing a "Code:" line with a file, although the kernel patches code ---- */

enum ksym_live_code {
	KSYM_CODE_UNKNOWN,
	KSYM_CODE_AGREES,
	KSYM_CODE_DIFFERS, /* in a way that no patching explains */
};

/* Whether the code is at hand, and shows that nothing returns to this place. */
bool ksym_follows_no_call(struct ksym_kernel *kernel, const struct ksym_answer *place);

/* `pc` is the place of the marked byte. */
enum ksym_live_code ksym_live_code_compare(struct ksym_kernel *kernel, const struct ksym_answer *pc,
					   const struct ksym_code_line *line);

/* ---- evidence.c: how one boot's frames and code compare with the files ---- */

/* In one boot. Frames of any further modules are left alone. */
#define KSYM_BUILD_LIMIT 4096

/* One build of the core kernel or of a module. */
struct ksym_build {
	char module[KSYM_MODULE_NAME_SIZE]; /* "" for the core kernel */
	struct ksym_build_id build_id;
	bool is_guess; /* the build-id is not the log's, but that of one of several files */
	struct ksym_object *object;

	const struct ksym_table *table; /* the one that the rest is about */
	struct ksym_comparison comparison;
	char query[256]; /* for `ksym why`: the frame of the first size mismatch or missing name */
	enum ksym_match match;
	struct ksym_error why; /* if that is a refusal */
	bool was_reported; /* for the notes */
};

/* Starts zeroed. */
struct ksym_evidence {
	struct ksym_kernel *kernel;
	struct ksym_identity logged; /* what the log itself says of the core kernel */
	KSYM_VECTOR(struct ksym_build) builds; /* the core's is the first; they never move */
	struct ksym_index counted; /* hashes of what has been compared */
	bool has_dump_ids; /* frames have their build-ids from a dump, so none vouches for another
			    */
	bool has_raw_frames, has_named_frames, out_of_memory;

	/* From frames that show both an address and a name; `kaslr` is set once two agree. */
	struct ksym_kaslr kaslr;
	uint64_t bias, bias_seen_at;
};

/* Borrows a kernel of the boot, in place of any other. What is known of unchanged files is kept. */
void ksym_evidence_use(struct ksym_evidence *evidence, struct ksym_kernel *kernel,
		       const struct ksym_identity *logged);

/* Compares the names and sizes of the frames in some lines, and the code at each PC. */
void ksym_evidence_add(struct ksym_evidence *evidence, const struct ksym_log_line *lines,
		       size_t count);

/* Finds a frame in the build that fits best, and returns that; NULL if there are too many. */
struct ksym_build *ksym_evidence_find(struct ksym_evidence *evidence,
				      struct ksym_resolution *resolution);

/* Leaves it zeroed. */
void ksym_evidence_release(struct ksym_evidence *evidence);

/* ---- notes.c: what could not be decoded, gathered for the one line that closes a log ---- */

#define KSYM_NOTE_SIZE (8 * KSYM_KIB)
#define KSYM_NAMED_MODULES 8

/* The first of each kind. Starts zeroed. */
struct ksym_notes {
	char kernel_lines[KSYM_NOTE_SIZE], module_lines[KSYM_NOTE_SIZE];
	char miss[KSYM_NOTE_SIZE], disassembly[KSYM_NOTE_SIZE];
	char modules[KSYM_NAMED_MODULES][KSYM_MODULE_NAME_SIZE]; /* some that lack lines */
	const char *doubt; /* of a word's name */
	bool more_modules, lacks_offset, points_to_why;
};

/* Notes why a frame that was looked for in `build` has no position, if so. */
void ksym_notes_review(struct ksym_notes *notes, const struct ksym_evidence *evidence,
		       const struct ksym_build *build, const struct ksym_resolution *resolution);

/* Notes what keeps the words of a text from being named, or casts doubt on their names. */
void ksym_notes_review_word(struct ksym_notes *notes, const struct ksym_resolution *resolution);

/* These two add to a `note` of KSYM_NOTE_SIZE bytes. */
void ksym_notes_refusal(struct ksym_notes *notes, const struct ksym_evidence *evidence,
			const struct ksym_build *build, bool is_forced, char *note);
void ksym_notes_summary(const struct ksym_notes *notes, const char *of_input, char *note);

/* Counts a line of the file that is not fed. */
void ksym_decoder_skip_line(struct ksym_decoder *decoder);

/* ---- decoder.c: for a reader that needs only some of the frames ---- */

typedef void ksym_log_line_fn(void *context, const struct ksym_log_line *line);

/* `read` gets each line before the decoder's own callback does, which then gets no frames. */
void ksym_decoder_divert(struct ksym_decoder *decoder, ksym_log_line_fn *read, void *context);

/* Whether the options name a dump or a snapshot with a log, for ksym_decoder_feed_dump(). */
bool ksym_decoder_has_dump(const struct ksym_decoder *decoder);

/*
 * The memory of the dump that `read`'s line is from, or NULL. It `is_current` if the kernel did not
 * outlive that line's report.
 */
struct ksym_memory *ksym_decoder_memory(const struct ksym_decoder *decoder, bool *is_current);

/* Only `read` may call these two. A result lasts until the next call; NULL without a kernel. */
const struct ksym_resolution *ksym_decoder_resolve(struct ksym_decoder *decoder,
						   const struct ksym_log_frame *printed);

/* The symbol that a value points into, unless the log speaks against that; else NULL. */
const struct ksym_answer *ksym_decoder_name_value(struct ksym_decoder *decoder, uint64_t value);
