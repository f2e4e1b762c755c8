#include "kernel/log.h"

#include <stdio.h>

#include "base/input.h"
#include "base/text.h"
#include "dump/dump.h"
#include "kernel/query.h"
#include "root/archive.h"

/* The first member of a tar starts with its name. */
bool ksym_looks_like_snapshot(struct ksym_bytes start)
{
	return ksym_bytes_start_with(start, KSYM_LITERAL(KSYM_SNAPSHOT_MANIFEST "\0"));
}

bool ksym_is_snapshot(const char *path)
{
	struct ksym_bytes start;
	struct stat status;
	int fd = -1;

	/* Opening a FIFO, even briefly, would disturb its writer. */
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    ksym_open_regular(path, &fd, KSYM_IGNORE))
		return false;

	KSYM_CLEANUP(ksym_input_freep) struct ksym_input *input = ksym_input_new(fd);

	return input && !ksym_input_peek(input, KSYM_PEEK_LIMIT, &start, KSYM_IGNORE) &&
	       ksym_looks_like_snapshot(start);
}

/* Only the first root describes the boot. */
static struct ksym_path *locate_in_snapshot(const struct ksym_store *store, const char *member)
{
	return store->root->is_host ?
		       NULL :
		       ksym_root_locate_in(store->root, 0, ksym_sprintf("/%s", member));
}

bool ksym_store_has_log(const struct ksym_store *store)
{
	KSYM_FREED struct ksym_path *path = locate_in_snapshot(store, KSYM_SNAPSHOT_LOG);

	return store->dump || path;
}

const char *ksym_store_log_file(const struct ksym_store *store)
{
	if (store->dump)
		return store->dump->path;
	return store->root_paths.count ? store->root_paths.items[0] : "/";
}

/* The variable is an array, or from Linux 6.0 a struct that starts with one. */
static void read_last_unloaded(struct ksym_kernel *kernel, char name[static KSYM_MODULE_NAME_SIZE])
{
	struct ksym_memory *memory = &ksym_kernel_store(kernel)->dump->memory;
	struct ksym_answer variable = { 0 };
	char bytes[KSYM_MODULE_NAME_SIZE];

	ksym_object_find(ksym_kernel_core(kernel), "last_unloaded_module", 0, ksym_keep_first,
			 &variable);
	if (!variable.symbol || variable.flags & (KSYM_LINK_TIME | KSYM_NO_ADDRESS) ||
	    ksym_memory_string(memory, variable.address, bytes, sizeof(bytes), KSYM_IGNORE))
		return;

	struct ksym_bytes rest = ksym_bytes_of(bytes);

	ksym_take_run(&rest, ksym_is_word_char);
	if (!rest.size)
		snprintf(name, KSYM_MODULE_NAME_SIZE, "%s", *bytes ? bytes : KSYM_NONE_UNLOADED);
}

static void copy_setting(struct ksym_bytes manifest, const char *key, char *to, size_t size)
{
	const struct ksym_bytes value = ksym_setting(manifest, key);

	if (value.size)
		snprintf(to, size, "%.*s", (int)ksym_min(value.size, size), value.data);
}

static int read_snapshot(const struct ksym_store *store, struct ksym_kernel_log *log,
			 struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *text = locate_in_snapshot(store, KSYM_SNAPSHOT_LOG);
	KSYM_FREED struct ksym_path *path = locate_in_snapshot(store, KSYM_SNAPSHOT_MANIFEST);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob manifest = { 0 };
	uint64_t whole_from;

	if (!text || !path)
		return ksym_fail(err, KSYM_ENOENT,
				 "%s: holds no log; only a snapshot of a dump does",
				 ksym_store_log_file(store));
	if (ksym_path_read(path, &manifest, err))
		return ksym_fail_in(err, path->shown);
	copy_setting(manifest.bytes, KSYM_SNAPSHOT_LOG_GAP, log->dumped.gap,
		     sizeof(log->dumped.gap));
	copy_setting(manifest.bytes, KSYM_SNAPSHOT_UNLOADED, log->last_unloaded,
		     sizeof(log->last_unloaded));
	if (ksym_parse_number(ksym_setting(manifest.bytes, KSYM_SNAPSHOT_LOG_WHOLE), &whole_from))
		log->dumped.whole_from = ksym_min(whole_from, SIZE_MAX);
	return ksym_path_read(text, &log->dumped.text, err) ? ksym_fail_in(err, text->shown) : 0;
}

int ksym_kernel_log(struct ksym_kernel *kernel, struct ksym_kernel_log *log, struct ksym_error *err)
{
	struct ksym_store *store = ksym_kernel_store(kernel);
	KSYM_LOCK(store);

	*log = (struct ksym_kernel_log){ 0 };
	if (!store->dump)
		return read_snapshot(store, log, err);
	if (ksym_dump_log(&store->dump->memory, &log->dumped, err))
		return ksym_fail_in(err,
				    ksym_sprintf("%s: cannot read the log", store->dump->path));
	read_last_unloaded(kernel, log->last_unloaded);
	return 0;
}
