/*
 * libksym turns Linux kernel addresses into names and source lines.
 *
 * Threads: any number may use one kernel at once, until one of them closes it.
 * Lifetime: every const pointer that the library returns is valid until ksym_close().
 * Strings come from files as they are, and may hold any bytes but NUL.
 */
#ifndef KSYM_H
#define KSYM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KSYM_PUBLIC __attribute__((visibility("default")))

#define KSYM_FRAME_LIMIT 128 /* no source position has more frames */
#define KSYM_PREFETCH_LIMIT 32 /* see ksym_prefetch() */

/* One boot of one kernel. */
struct ksym_kernel;

/* The core kernel, a module, a BPF program or a trampoline. */
struct ksym_object;

/* Where symbols come from. With nothing set but `size`, from the running kernel. */
struct ksym_options {
	size_t size; /* sizeof(struct ksym_options), so that fields can be added */
	const char *const *roots; /* another machine's files; ends with NULL */
	const char *kallsyms; /* a saved kallsyms or a System.map */
	const char *release; /* another installed kernel, or one of several in the roots */
	const char *vmlinux; /* a vmlinux or a boot image */
	const char *const *module_dirs; /* more trees of .ko and debug files; ends with NULL */
	uint64_t kaslr_offset;
	bool has_kaslr_offset;
	bool no_cache;
	bool debuginfod; /* ask the servers in $DEBUGINFOD_URLS for files that are missing */

	/* Called during a download; `total` is 0 if it is not known. May be NULL. */
	void (*progress)(void *context, const char *what, uint64_t done, uint64_t total);
	void *progress_context;

	const char *const *source_dirs; /* trees of source files; ends with NULL */

	/*
	 * If set, the only queries that ksym_find() will be given; ends with NULL. A few are
	 * answered sooner that way. Any other query or listing then fails with KSYM_BAD_QUERY.
	 */
	const char *const *only_queries;

	const char *const *symvers; /* more Module.symvers, for ksym_explain(); ends with NULL */

	/* `vmlinux` may name a .ko file. ksym_find() then looks there, unless a query names
	 * another. */
	bool allow_module;

	/* A crash dump, whose boot is then the one that is meant. The roots give only files. */
	const char *vmcore;
};

/* Why there is no answer. */
enum ksym_reason {
	KSYM_RESOLVED,
	KSYM_HIDDEN, /* the kernel shows this user only zeros for its addresses */
	KSYM_NOT_KERNEL, /* the address is outside the kernel's part of the address space */
	KSYM_NO_MAP, /* it is in neither the core kernel nor any module */
	KSYM_GAP, /* it is in or next to an object, but no symbol covers it */
	KSYM_FREED_INIT, /* it was a module's init code or data, which is gone */
	KSYM_NO_FILE, /* nothing that holds the object's symbols was found */
	KSYM_MISMATCH, /* the only file found is from another build */
	KSYM_STRIPPED, /* the only file found has no symbols */
	KSYM_BAD_FILE, /* the only file found is damaged or unreadable */
	KSYM_NO_OFFSET, /* the KASLR offset is not known */
	KSYM_NO_DATA_SYMBOLS, /* it is data, and kallsyms lists only functions */
	KSYM_UNPLACED, /* where this part of the module was loaded is not known */
	KSYM_NO_SUCH_NAME,
	KSYM_NO_SUCH_MODULE,
	KSYM_OTHER_SIZE, /* the name exists, but not with the size that was given */
	KSYM_PAST_END, /* the offset that was given is past the symbol's end */
	KSYM_BAD_QUERY, /* the text is neither an address nor a name */
	KSYM_NO_DWARF, /* for lines: no file with debug information was found */
	KSYM_NO_LINE, /* for lines: the debug information does not cover the address */
	KSYM_AMBIGUOUS, /* files of several builds were found, and nothing tells which ran */
	KSYM_NO_MEMORY, /* memory ran out, so the true answer is not known */
	KSYM_NO_SUCH_FILE, /* for FILE:LINE: no code was found that is from such a source file */
	KSYM_AMBIGUOUS_FILE, /* for FILE:LINE: the paths of several end that way */
	KSYM_NO_MODULE_FILE, /* for FILE.ko:NAME: there is nothing at that path */
};

enum ksym_answer_flag {
	/* `address` is a link address, or in a module the offset into `section`. */
	KSYM_LINK_TIME = 1 << 0,
	/* `symbol` is a section's name, because no symbol covers the address. */
	KSYM_IS_SECTION = 1 << 1,
	/* `address` is a value that KASLR does not move, such as a per-cpu offset. */
	KSYM_IS_ABSOLUTE = 1 << 2,
	/* The symbol is init code or data, which the kernel frees after use. */
	KSYM_IS_INIT = 1 << 3,
	/* `size` runs past the symbol's section, so it depends on how the module was laid out. */
	KSYM_LOOSE_SIZE = 1 << 4,
	/* Nothing confirms that the name is right; ksym_answer_doubt() says what is missing. */
	KSYM_UNVERIFIED = 1 << 5,
	/* `address` means nothing: it is hidden, or a name was not found. */
	KSYM_NO_ADDRESS = 1 << 6,
	/* With KSYM_LINK_TIME: the link address is not known, so `address` counts from zero. */
	KSYM_NO_BASE = 1 << 7,
	/* With KSYM_UNVERIFIED, for a frame of a log: the log speaks against this answer. */
	KSYM_CONTRADICTED = 1 << 8,
};

/* What the kernel's %pS would print, or the reason why there is nothing to print. */
struct ksym_answer {
	uint64_t address;
	const char *symbol; /* NULL for a miss */
	uint64_t offset;
	uint64_t size; /* the distance to the next symbol; 0 if it is not known */
	const char *module; /* NULL for the core kernel; set for a miss too if it is known */
	const char *section; /* NULL if it is not known */
	uint64_t section_offset;
	struct ksym_object *object; /* NULL if the address is in none */
	uint32_t symbol_id; /* with `object`, tells apart symbols that share a name */
	uint32_t flags;
	enum ksym_reason reason;
	char type; /* the letter that kallsyms shows */
};

/* One level of a source position. */
struct ksym_frame {
	const char *function; /* NULL if it is not known */
	const char *file; /* relative to the kernel tree, where it is in one */
	uint32_t line;
};

enum ksym_query_flag {
	/* The address is a return address: answer for the call before it. */
	KSYM_RETURN_ADDRESS = 1 << 0,
	/* The address is a link address of the core kernel, as if KASLR had not moved it. */
	KSYM_LINK_ADDRESS = 1 << 1,
	/* If no symbol has a bare name, the compiler's copies of it answer, such as NAME.isra.0. */
	KSYM_OR_CLONES = 1 << 2,
};

/* From the best to the worst. */
enum ksym_grade {
	KSYM_NOTE,
	KSYM_GOOD,
	KSYM_WARNING,
	KSYM_FAULT,
};

/* The library allocates the next five, so later versions can add members at their ends. */

/* What a program would otherwise have to pick out of a fact's text. */
struct ksym_field {
	struct ksym_field *next;
	const char *key;
	const char *text; /* NULL for a number, or if it is not known */
	uint64_t number;
	bool is_number;
	bool is_boolean; /* the number is 1 for true, or 0 for false */
};

struct ksym_fact {
	struct ksym_fact *next;
	const char *topic, *text;
	struct ksym_field *fields;
	enum ksym_grade status;
	bool is_minor; /* a short listing can leave it out */
};

struct ksym_fix {
	struct ksym_fix *next;
	const char *text;
	const char *command; /* for a shell; may be NULL */
};

struct ksym_explanation {
	const char *query;
	const char *kind; /* "address", "name" or "module" */
	const char *cause; /* a stable word for scripts, such as "inlined" */
	const char *verdict; /* a sentence or two */
	struct ksym_fact *facts;
	struct ksym_fix *fixes;
	enum ksym_grade status;
};

/* One place where the code of a source line starts, or a miss. */
struct ksym_line_match {
	struct ksym_answer answer;
	const char *file; /* as a frame would name it; NULL for a miss */
	uint32_t line;
	bool is_nearest; /* the line that was asked for has no code, so this is another */
	struct ksym_object *unread; /* if set, its debug information might have given more places */
	const char *const *candidates; /* for KSYM_AMBIGUOUS_FILE: the paths that fit */
	size_t candidate_count;
};

/* These return false to stop. A match lasts until then, and so does its array of candidates. */
typedef bool ksym_line_match_fn(void *context, const struct ksym_line_match *match);
typedef bool ksym_answer_fn(void *context, const struct ksym_answer *answer);

typedef void ksym_object_fn(void *context, struct ksym_object *object);

/* Reads only cheap metadata. On failure returns NULL, and the cause in `message`. */
KSYM_PUBLIC struct ksym_kernel *ksym_open(const struct ksym_options *options, char *message,
					  size_t message_size);
KSYM_PUBLIC void ksym_close(struct ksym_kernel *kernel);

/* True if the address has a name; `answer` is filled either way. */
KSYM_PUBLIC bool ksym_lookup(struct ksym_kernel *kernel, uint64_t address, unsigned int flags,
			     struct ksym_answer *answer);

/* Fills an answer for each address, in their order. Returns how many have a name. */
KSYM_PUBLIC size_t ksym_lookup_many(struct ksym_kernel *kernel, const uint64_t *addresses,
				    size_t count, unsigned int flags, struct ksym_answer *answers);

/*
 * True if the `size` bytes of a query are just an address, which ksym_find() would answer as
 * ksym_lookup() does. Many of those are answered sooner by ksym_lookup_many().
 */
KSYM_PUBLIC bool ksym_parse_address(struct ksym_kernel *kernel, const char *query, size_t size,
				    uint64_t *address);

/*
 * Answers an address or "[MODULE:]NAME[+OFFSET[/SIZE]] [[MODULE]]", as people paste them. Calls
 * `each` for every match, or once with a miss. Returns the number of matches. MODULE may be the
 * path of a .ko file.
 */
KSYM_PUBLIC size_t ksym_find(struct ksym_kernel *kernel, const char *query, unsigned int flags,
			     ksym_answer_fn *each, void *context);

/*
 * Answers "[MODULE:]FILE:LINE", where FILE is any trailing part of a path. Calls `each` for every
 * place, or once with a miss. Returns false, with no call, for any other kind of query. ksym_find()
 * gives the same answers, but does not tell if they are for the nearest line.
 */
KSYM_PUBLIC bool ksym_find_line(struct ksym_kernel *kernel, const char *query,
				ksym_line_match_fn *each, void *context);

/*
 * An answer's place as a kprobe takes it, such as "xfs:xfs_file_open+0x20": a string to free. NULL
 * if there is no such form, or if memory ran out.
 */
KSYM_PUBLIC char *ksym_format_kprobe(const struct ksym_answer *answer);

/*
 * The source position of an answer: the innermost inlined function first, the function that
 * holds the code last. Stores at most `capacity` frames, and their number in `count`.
 */
KSYM_PUBLIC enum ksym_reason ksym_lines(struct ksym_kernel *kernel,
					const struct ksym_answer *answer, unsigned int flags,
					struct ksym_frame *frames, size_t capacity, size_t *count);

/*
 * Speeds up ksym_lines() in a batch: these addresses are the next to be asked about. It reads the
 * core kernel's DWARF for all of them, on all cores, and brings what the first KSYM_PREFETCH_LIMIT
 * need into the processor's cache. So give it the whole batch once, and then each group in turn.
 */
KSYM_PUBLIC void ksym_prefetch(struct ksym_kernel *kernel, const uint64_t *addresses, size_t count);

/* Why an answer is KSYM_UNVERIFIED, as a phrase such as "no build-id"; NULL if it is not. */
KSYM_PUBLIC const char *ksym_answer_doubt(const struct ksym_answer *answer);

/* Whether an answer is in code. Its `type` cannot tell: some kernels give variables a "T". */
KSYM_PUBLIC bool ksym_answer_is_function(const struct ksym_answer *answer);

/* The built-in modules that hold an answer's address, separated by spaces; or NULL. */
KSYM_PUBLIC const char *ksym_builtin_modules(struct ksym_kernel *kernel,
					     const struct ksym_answer *answer);

/*
 * For an answer inside a variable: the first member that holds its byte, as a string to free such
 * as "se.vruntime", and the offset into that. Returns how many members share the byte, as in a
 * union; 0 and a NULL name if none is known; -1 if memory ran out.
 */
KSYM_PUBLIC int ksym_member_at(const struct ksym_answer *answer, char **name, uint64_t *offset);

/*
 * One line, counted from 1 and without its ending, of a file that a frame of `answer` names. It is
 * `*length` bytes long, and no NUL ends it. NULL if the file or the line was not found.
 */
KSYM_PUBLIC const char *ksym_source_line(struct ksym_kernel *kernel,
					 const struct ksym_answer *answer, const char *file,
					 uint32_t line, size_t *length);

/*
 * "vfs_write+0x28e/0x450 [module]" with Rust names demangled, or "?? (reason)": a string to free,
 * or NULL if memory ran out.
 */
KSYM_PUBLIC char *ksym_format_answer(const struct ksym_answer *answer);

/*
 * The same into a buffer. Returns the text's length; or, having written nothing, a size above
 * `size` that is enough.
 */
KSYM_PUBLIC size_t ksym_write_answer(const struct ksym_answer *answer, char *buffer, size_t size);

/*
 * What the user can do about a miss, or with KSYM_NO_DWARF about an object that has no lines: a
 * string to free, with a line for each piece of advice, or NULL. `object` may be NULL.
 */
KSYM_PUBLIC char *ksym_advise(struct ksym_kernel *kernel, struct ksym_object *object,
			      enum ksym_reason reason);

/*
 * Why an address or a name is found or not, whether a module or a .ko file will load, or what a
 * message of the module loader means. The caller frees the result, which outlives the kernel. On
 * failure returns NULL, and the cause in `message`.
 */
KSYM_PUBLIC struct ksym_explanation *ksym_explain(struct ksym_kernel *kernel, const char *query,
						  char *message, size_t message_size);
KSYM_PUBLIC void ksym_explanation_free(struct ksym_explanation *explanation);

/* The bytes in a pointer of the object, or of the kernel if that is NULL; 0 if it is not known. */
KSYM_PUBLIC unsigned int ksym_address_size(struct ksym_kernel *kernel,
					   const struct ksym_object *object);

/*
 * Calls `each` for the objects of a name: "vmlinux", a module whether loaded or not, the path of a
 * .ko file, or generated code such as "bpf". NULL means the core kernel, the loaded modules and
 * all generated code. If there is none, returns false, and the cause in `message`.
 */
KSYM_PUBLIC bool ksym_find_objects(struct ksym_kernel *kernel, const char *name,
				   ksym_object_fn *each, void *context, char *message,
				   size_t message_size);

/* The core kernel at index 0, then the loaded modules; NULL past the last. */
KSYM_PUBLIC struct ksym_object *ksym_object_at(struct ksym_kernel *kernel, size_t index);

/* Why a damaged dump does not give all of its modules and generated code; else NULL. */
KSYM_PUBLIC const char *ksym_missing_objects(struct ksym_kernel *kernel);

/* "vmlinux" for the core kernel. */
KSYM_PUBLIC const char *ksym_object_name(const struct ksym_object *object);

/*
 * Calls `each` for every symbol in address order, aliases too; or says why there are none. With
 * KSYM_HIDDEN it still gives the names, marked KSYM_NO_ADDRESS.
 */
KSYM_PUBLIC enum ksym_reason ksym_symbols(struct ksym_kernel *kernel, struct ksym_object *object,
					  ksym_answer_fn *each, void *context);

/* A short phrase, such as "not a kernel address". */
KSYM_PUBLIC const char *ksym_reason_text(enum ksym_reason reason);

/* A stable word for scripts, such as "not-kernel". */
KSYM_PUBLIC const char *ksym_reason_code(enum ksym_reason reason);

/*
 * Decoding a log. One thread at a time may use a decoder. The library allocates the structs below,
 * and may add fields at their ends. They and all that they point to last until the callback
 * returns.
 */
struct ksym_decoder;

/* A line that has more is handed out in parts. */
#define KSYM_FRAMES_PER_LINE 8

/* What the words around a frame say that it is. */
enum ksym_frame_role {
	KSYM_IN_PROSE, /* "BUG: KASAN: ... in f+0x1a/0x90" */
	KSYM_IN_TRACE,
	KSYM_UNRELIABLE, /* a word on the stack that only looks like a return address */
	KSYM_PC,
	KSYM_LINK_REGISTER,
	KSYM_WARNING_SITE,
};

struct ksym_decoded_frame {
	size_t start, end; /* of "f+0x1a/0x90 [module]", or of a raw address, in the line */
	enum ksym_frame_role role;
	unsigned int flags; /* for ksym_lines(): KSYM_RETURN_ADDRESS or 0 */
	bool is_raw; /* the log has no name for it */
	bool is_renamed; /* it is a return address, and the log names the function after the call */
	bool was_decoded; /* the log has its source position already */
	bool has_address; /* the first answer's address is the frame's */

	/* The functions that fit, of `total` in all. If there are none, answers[0] is the miss. */
	const struct ksym_answer *answers;
	size_t answer_count, total;

	/* As from ksym_lines(); none if the answers differ in it. */
	const struct ksym_frame *positions;
	size_t position_count;
	enum ksym_reason position_reason;

	/* For a PC where no module was loaded: the one that was unloaded last. Else NULL. */
	const char *unloaded;
};

/* The instructions of a "Code:" line, each as "-0x7 | 74 05    je +0x0". */
struct ksym_code_listing {
	const char *const *rows;
	size_t row_count;
	size_t fault_row; /* SIZE_MAX if the line marks none */
	size_t prefix_size; /* of the line, before "Code:" */
	bool is_user; /* it is the code of the program that entered the kernel */
};

struct ksym_decoded_line {
	const char *text; /* with its ending, and no NUL; a long line may come in parts */
	size_t size;
	size_t number; /* from 1 */
	size_t boot; /* grows at each reboot */
	struct ksym_kernel *kernel; /* that boot's; may be NULL if the line has no frames */
	const char *error; /* why that could not be opened, so that no frames are given; or NULL */
	const char *warning; /* at the first frame of a file that the log contradicts; or NULL */
	const struct ksym_decoded_frame *const *frames;
	size_t frame_count;
	bool has_code;
	const struct ksym_code_listing *listing; /* with KSYM_DECODE_DISASSEMBLE; or NULL */
	const char *file; /* in which `number` counts, if the log is made of several; or NULL */
	bool is_one_line; /* it is more than a prefix and a frame, so no other line should copy it
			   */
	bool repeats_first_oops; /* x86 prints that PC again after each later oops; it is no frame
				  */

	/* `text` is from the MESSAGE of journalctl -o json. Its last line has the whole record. */
	bool is_in_record;
	const char *record;
	size_t record_size;
};

enum ksym_decoder_flag {
	KSYM_DECODE_DISASSEMBLE = 1 << 0,
	/* Use files even if sizes or code in the log differ. The answers are KSYM_CONTRADICTED. */
	KSYM_DECODE_FORCE = 1 << 1,
	/* In place of the frames, give each word that is the address of a symbol, with no position.
	 */
	KSYM_DECODE_ADDRESSES = 1 << 2,
};

typedef void ksym_line_fn(void *context, const struct ksym_decoded_line *line);

/* `each` gets every line of the log, in order. Fails as ksym_open() does. */
KSYM_PUBLIC struct ksym_decoder *ksym_decoder_open(const struct ksym_options *options,
						   unsigned int flags, ksym_line_fn *each,
						   void *context, char *message,
						   size_t message_size);
KSYM_PUBLIC void ksym_decoder_close(struct ksym_decoder *decoder);

/* Takes the next piece of the log, cut anywhere. False if memory ran out. */
KSYM_PUBLIC bool ksym_decoder_feed(struct ksym_decoder *decoder, const char *text, size_t size);

/*
 * For a log in several files: ends any file before, and counts lines from 1 again. Unless
 * `is_same_boot`, a new boot begins. False if memory ran out.
 */
KSYM_PUBLIC bool ksym_decoder_start_file(struct ksym_decoder *decoder, const char *name,
					 bool is_same_boot);

/*
 * In place of any other input: the log in the dump that the options name, or in their snapshot of a
 * dump. Fails as ksym_open() does.
 */
KSYM_PUBLIC bool ksym_decoder_feed_dump(struct ksym_decoder *decoder, char *message,
					size_t message_size);

/* Lines are held back, since later ones may explain them. This hands out all that are whole. */
KSYM_PUBLIC void ksym_decoder_flush(struct ksym_decoder *decoder);

/* Ends the log. `*note` is one line on what was missing, or NULL. False if memory ran out. */
KSYM_PUBLIC bool ksym_decoder_finish(struct ksym_decoder *decoder, const char **note);

#ifdef __cplusplus
}
#endif

#endif
