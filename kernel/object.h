/* An object: the core kernel, a module, or code that the kernel generated. */
#pragma once

#include "files/file.h"
#include "files/match.h"
#include "modules/list.h"

#define KSYM_REASON_COUNT (KSYM_NO_MODULE_FILE + 1)
#define KSYM_TRAMPOLINE_LIMIT (4 * KSYM_KIB) /* stands in for a size that is not known */

enum ksym_object_kind {
	KSYM_CORE,
	KSYM_MODULE,
	KSYM_BPF,
	KSYM_TRAMPOLINE, /* BPF's, ftrace's or kprobes' */
};

/* What is known of it from the start. */
struct ksym_object_info {
	enum ksym_object_kind kind;
	uint32_t id; /* unique in its kernel */
	const char *name;
	bool is_loaded; /* in the boot that the kernel stands for */
	struct ksym_module_entry entry; /* for generated code, just its start and size */
	const char *generator; /* a KSYM_OWNER_ name */
	const struct ksym_path *given_path; /* a file that the user named for it */
};

const struct ksym_object_info *ksym_object_info(const struct ksym_object *object);

static inline enum ksym_object_kind ksym_object_kind(const struct ksym_object *object)
{
	return ksym_object_info(object)->kind;
}

static inline bool ksym_object_is_generated(const struct ksym_object *object)
{
	return ksym_object_kind(object) > KSYM_MODULE;
}

static inline bool ksym_object_is_out_of_tree(const struct ksym_object *object)
{
	return strchr(ksym_object_info(object)->entry.taints, 'O');
}

/* How the addresses in an object's map were found. */
enum ksym_placement {
	KSYM_NOT_PLACED, /* they are link addresses, or for a module made up */
	KSYM_BY_OFFSET,
	KSYM_BY_KALLSYMS,
	KSYM_BY_SYSFS,
	KSYM_BY_ANCHORS,
	KSYM_BY_LAYOUT,
	KSYM_BY_RECORD,
	KSYM_BY_DUMP,
};

/* Every doubt that an answer can have. explain_doubt() has the fix for each. */
#define KSYM_DOUBT_BUILD "no build-id"
#define KSYM_DOUBT_EXCERPT "kallsyms is incomplete"
#define KSYM_DOUBT_BOOT "the addresses may be another boot's"
#define KSYM_DOUBT_ROOT "the root holds another build"
#define KSYM_DOUBT_LOG "the log contradicts it"
#define KSYM_DOUBT_TIME "other code may have been there at the time"
#define KSYM_DOUBT_SIZE "its size is not known"

/* What names it. */
struct ksym_object_symbols {
	enum ksym_reason failure; /* if set, the rest is empty */
	enum ksym_source source;
	enum ksym_placement placement;
	const char *path;
	const struct ksym_file *file; /* at that path; NULL if the boot lists them */
	struct ksym_identity identity; /* of the source */
	const char *doubt; /* why its answers are unverified, as a phrase; NULL if they are not */
	bool lacks_only_build_id; /* one that matched would remove the doubt */
	struct ksym_table *table; /* NULL for generated code */
	struct ksym_map map;
	struct ksym_map link_map; /* of a loaded module's file, for sections that have no address */
};

/* Searches for them at the first call. They never change afterwards. */
const struct ksym_object_symbols *ksym_object_symbols(const struct ksym_object *object);

/* Whether exactly one of those has this name. False too if that cannot be told. */
bool ksym_object_has_one(struct ksym_object *object, const char *name);

/* Whether that call would return at once. */
bool ksym_object_has_searched(const struct ksym_object *object);

/* The build-id of what ran; else that of the symbols in use; else unknown. */
const struct ksym_build_id *ksym_object_build_id(struct ksym_object *object);

/* A loaded module's sections as the boot shows them, freed ones too. */
const struct ksym_placements *ksym_object_sections(struct ksym_object *object);

/*
 * The first file that belongs to the object and has its DWARF or its code, or NULL. Ask again for
 * each use of the code: the answer becomes NULL if the file is overwritten.
 */
struct ksym_file *ksym_object_file(struct ksym_object *object, enum ksym_need need);

/* All that the search for a need tried. Read those for DWARF under the store's lock. */
const struct ksym_attempts *ksym_object_attempts(const struct ksym_object *object,
						 enum ksym_need need);

/* Where a byte is in an object's files. */
struct ksym_place {
	const char *section; /* NULL in the core kernel */
	uint64_t offset; /* into that section, or else the value in the core's table */
};

/*
 * The place of an answer's address. For the core, it is a link address if the table is from a
 * vmlinux. False if it cannot be told.
 */
bool ksym_answer_place(const struct ksym_answer *answer, struct ksym_place *place);

/* The reverse: what is at a place, whether the object is loaded or not. True if it has a name. */
bool ksym_object_lookup(struct ksym_object *object, struct ksym_place place,
			struct ksym_answer *answer);

/* Calls `each` for every symbol of this name in the object, `offset` bytes into it. */
size_t ksym_object_find(struct ksym_object *object, const char *name, uint64_t offset,
			ksym_answer_fn *each, void *context);

/* The same for every name that is this one but for a suffix, such as ".cold"; and for this one. */
void ksym_object_find_stem(struct ksym_object *object, const char *name, ksym_answer_fn *each,
			   void *context);

/* The answer for another byte of the same symbol. */
static inline struct ksym_answer ksym_answer_moved(const struct ksym_answer *answer,
						   uint64_t offset)
{
	struct ksym_answer moved = *answer;

	moved.address += offset - answer->offset;
	moved.section_offset += offset - answer->offset;
	moved.offset = offset;
	return moved;
}

/* Whether the kernel could have printed this size for the answer's symbol. */
bool ksym_answer_has_size(const struct ksym_answer *answer, uint64_t size);

/* Turns the answer for the byte before a return address into that for the address itself. */
void ksym_answer_step_forward(struct ksym_answer *answer);
