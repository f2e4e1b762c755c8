/* The records of a saved recording that do not come from the kernel. */
#include <sys/mman.h>

#include "perf/writing.h"

/* Returns where it starts. */
static size_t begin(struct ksym_buffer *out, uint32_t type, uint16_t misc)
{
	const size_t start = out->count;

	ksym_put(out, &(struct perf_event_header){ .type = type, .misc = misc },
		 KSYM_PERF_HEADER_SIZE);
	return start;
}

static void end(struct ksym_buffer *out, size_t start)
{
	ksym_patch(out, start + KSYM_PERF_SIZE_AT, uint16_t, (uint16_t)(out->count - start));
}

/* As the kernel ends a live event's records: with a task, the time, a CPU and an id. */
static void end_at_time(struct ksym_buffer *out, size_t start, uint64_t time)
{
	ksym_put_all(out, uint64_t, 0, time, 0, 0);
	end(out, start);
}

void ksym_synthesize_round(struct ksym_writer *writer)
{
	end(&writer->records, begin(&writer->records, KSYM_PERF_FINISHED_ROUND, 0));
}

void ksym_synthesize_loss(struct ksym_writer *writer, uint64_t samples, uint64_t time)
{
	const size_t start = begin(&writer->records, PERF_RECORD_LOST, 0);

	ksym_put_all(&writer->records, uint64_t, 0, samples);
	end_at_time(&writer->records, start, time);
}

void ksym_synthesize_total_loss(struct ksym_writer *writer, uint64_t records, uint64_t time)
{
	const size_t start = begin(&writer->records, PERF_RECORD_LOST_SAMPLES, 0);

	ksym_put_all(&writer->records, uint64_t, records);
	end_at_time(&writer->records, start, time);
}

void ksym_synthesize_threads(struct ksym_writer *writer, const struct ksym_records *threads)
{
	struct ksym_buffer *out = &writer->records;

	ksym_each(thread, threads) {
		const size_t start = begin(out, PERF_RECORD_COMM, 0);

		ksym_put_all(out, uint32_t, thread->pid, thread->tid);
		ksym_put_padded(out, thread->name);
		end_at_time(out, start, 0);
	}
}

/* Only whether it follows some tasks or all is of use to a reader, so one thread is enough. */
static void put_thread_map(struct ksym_writer *writer)
{
	const struct ksym_numbers *pids = &writer->options->pids;
	const size_t start = begin(&writer->records, KSYM_PERF_THREAD_MAP, 0);

	ksym_put_all(&writer->records, uint64_t, 1, pids->count ? pids->items->first : UINT64_MAX,
		     0, 0);
	end(&writer->records, start);
}

/* ---- The kernel and its modules ---- */

/* Empty if perf has no room for it. */
static struct ksym_build_id build_id_of(struct ksym_object *object)
{
	const struct ksym_build_id *id = ksym_object_build_id(object);

	return id->size <= KSYM_PERF_BUILD_ID_ROOM ? *id : (struct ksym_build_id){ 0 };
}

/* The header has room for one build of each path. */
static void identify(struct ksym_writer *writer, const char *path, const struct ksym_build_id *id)
{
	struct ksym_buffer *out = &writer->build_ids;

	if (!id->size || ksym_names_have(&writer->identified, path))
		return;
	out->failed |= !ksym_names_keep(&writer->identified, ksym_bytes_of(path));

	const size_t start = begin(out, 0, PERF_RECORD_MISC_KERNEL | KSYM_MISC_BUILD_ID_HAS_SIZE);

	ksym_put_all(out, uint32_t, KSYM_UNKNOWN);
	ksym_put(out, id->bytes, KSYM_PERF_BUILD_ID_ROOM);
	ksym_put_all(out, uint8_t, id->size, 0, 0, 0);
	ksym_put_padded(out, path);
	end(out, start);
}

/*
 * A map that comes later carries its own build-id, since a module may come back as another build.
 * The first ones do not, because perf before 5.12 cannot read such a map of the kernel.
 */
static void put_map(struct ksym_buffer *out, const struct ksym_perf_map *map, uint64_t time)
{
	const size_t start = time ? begin(out, PERF_RECORD_MMAP2,
					  PERF_RECORD_MISC_KERNEL | KSYM_MISC_MMAP_HAS_BUILD_ID) :
				    begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	ksym_put_all(out, uint32_t, KSYM_UNKNOWN, 0);
	ksym_put_all(out, uint64_t, map->start, map->size, map->offset);
	if (time) {
		ksym_put_all(out, uint8_t, map->id.size, 0, 0, 0);
		ksym_put(out, map->id.bytes, KSYM_PERF_BUILD_ID_ROOM);
		ksym_put_all(out, uint32_t, PROT_READ | PROT_EXEC, 0);
	}
	ksym_put_padded(out, map->name);
	end_at_time(out, start, time);
}

/* The runtime address, or 0. */
static uint64_t boundary_of(const struct ksym_object_symbols *core, enum ksym_boundary boundary)
{
	uint64_t value;

	if (!core->placement || !core->map.runs.count ||
	    !ksym_table_boundary(core->table, boundary, &value))
		return 0;
	return value + core->map.runs.items->bias;
}

/* The map's name ends with that of a symbol, and its offset is that symbol's address. */
static void put_core(struct ksym_writer *writer)
{
	struct ksym_object *core = ksym_kernel_core(writer->kernel);
	const struct ksym_object_symbols *symbols = ksym_object_symbols(core);
	const uint64_t text = boundary_of(symbols, KSYM_AT_TEXT);
	const uint64_t start = text ?: boundary_of(symbols, KSYM_AT_STEXT);
	const uint64_t stop =
		ksym_max(boundary_of(symbols, KSYM_AT_EDATA), boundary_of(symbols, KSYM_AT_ETEXT));
	const struct ksym_perf_map map = { text ? KSYM_KERNEL_MAP "_text" :
						  KSYM_KERNEL_MAP "_stext",
					   start, (stop ?: UINT64_MAX) - start, start,
					   build_id_of(core) };

	put_map(&writer->records, &map, 0);
	identify(writer, KSYM_KERNEL_MAP, &map.id);
}

/* perf opens a module by this path, if there is one. */
static const char *path_of(struct ksym_kernel *kernel, const char *module)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	const char *path = ksym_finder_listed_path(ksym_kernel_finder(kernel), module);

	return path && *path == '/' && strlen(path) < PATH_MAX &&
			       strcmp(ksym_loaded_name(path), module) == 0 ?
		       path :
		       NULL;
}

static void put_load(struct ksym_writer *writer, struct ksym_object *module, uint64_t time)
{
	const struct ksym_module_entry *entry = &ksym_object_info(module)->entry;

	if (!entry->base)
		return;

	const struct ksym_perf_map map = { path_of(writer->kernel, entry->name) ?:
						   ksym_sprintf("[%s]", entry->name),
					   entry->base, entry->size, .id = build_id_of(module) };

	put_map(&writer->records, &map, time);
	identify(writer, map.name, &map.id);
	writer->records.failed |= !ksym_push(&writer->modules, module);
}

struct symbol {
	const char *name;
	uint64_t start, size;
	uint16_t type, flags;
};

static void put_symbol(struct ksym_buffer *out, const struct symbol *symbol, uint64_t time)
{
	const size_t start = begin(out, PERF_RECORD_KSYMBOL, 0);

	ksym_put_all(out, uint64_t, symbol->start);
	ksym_put_all(out, uint32_t, (uint32_t)symbol->size);
	ksym_put_all(out, uint16_t, symbol->type, symbol->flags);
	ksym_put_padded(out, symbol->name);
	end_at_time(out, start, time);
}

/* perf has no record for this, but drops whichever map is at a symbol that goes away. */
static void put_unload(struct ksym_writer *writer, const struct ksym_module_entry *entry,
		       uint64_t time)
{
	put_symbol(&writer->records,
		   &(struct symbol){ ksym_sprintf("[%s]", entry->name), entry->base, entry->size,
				     PERF_RECORD_KSYMBOL_TYPE_UNKNOWN,
				     PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER },
		   time);
}

static bool is_gone(const struct ksym_object *module)
{
	return !ksym_object_info(module)->is_loaded;
}

static bool gave_memory(const struct ksym_object *module, const struct ksym_module_entry *successor)
{
	return is_gone(module) &&
	       ksym_module_took_memory(successor, &ksym_object_info(module)->entry);
}

static bool gave_name(const struct ksym_object *module, const struct ksym_module_entry *successor)
{
	return is_gone(module) && strcmp(ksym_object_name(module), successor->name) == 0;
}

/* Of the modules that made way for `successor`; or if that is NULL, of all that are gone. */
static void put_unloads(struct ksym_writer *writer, const struct ksym_module_entry *successor,
			uint64_t time)
{
	ksym_each(module, &writer->modules) {
		if (successor ? gave_memory(*module, successor) || gave_name(*module, successor) :
				is_gone(*module)) {
			put_unload(writer, &ksym_object_info(*module)->entry, time);
			*module = NULL;
		}
	}
	ksym_keep_if(module, &writer->modules, *module);
}

struct load {
	struct ksym_object *module;
	uint64_t unload_time, time; /* of the modules that made way for it, and its own */
};

/*
 * Nothing tells when a module came or went, only that it did since the last read. So it is loaded
 * before this read's samples, and unloaded after them. Where one took another's memory, the file
 * has neither until now, so that the samples there get no name.
 */
void ksym_synthesize_module_changes(struct ksym_writer *writer)
{
	const uint64_t before = ksym_max(writer->settled_before + 1, writer->unload_seen_at);
	const uint64_t after = ksym_max(writer->settled + 1, before);
	const uint64_t now = ksym_max(ksym_nanoseconds_now(KSYM_SAMPLE_CLOCK), after);
	KSYM_FREED KSYM_VECTOR(struct load) loads = { 0 };
	struct ksym_object *module;

	if (ksym_first(old, &writer->modules, is_gone(*old)))
		writer->unload_seen_at = now;
	for (size_t i = 1; (module = ksym_object_at(writer->kernel, i)); i++) {
		const struct ksym_object_info *info = ksym_object_info(module);
		struct load load = { module, before, before };

		if (info->id < writer->id_limit)
			continue;
		if (ksym_first(old, &writer->modules, gave_memory(*old, &info->entry)))
			load.time = now;
		else if (!ksym_object_has_searched(module) &&
			 ksym_first(old, &writer->modules, gave_name(*old, &info->entry)))
			load.unload_time = load.time = after; /* as in the live profile */
		writer->records.failed |= !ksym_push(&loads, load);
	}
	ksym_sort_by(&loads, unload_time);
	ksym_each(load, &loads) {
		put_unloads(writer, &ksym_object_info(load->module)->entry, load->unload_time);
		put_load(writer, load->module, load->time);
	}
	put_unloads(writer, NULL, after);
	writer->id_limit = ksym_kernel_id_limit(writer->kernel);
}

/* ---- Generated code ---- */

struct symbols {
	struct symbol *items;
	size_t count, capacity;
	bool failed;
};

static void add_generated(void *context, struct ksym_object *code)
{
	const struct ksym_object_info *info = ksym_object_info(code);
	struct symbols *symbols = context;
	const struct symbol symbol = { info->name, info->entry.base, ksym_generated_reach(code),
				       info->kind == KSYM_BPF ? PERF_RECORD_KSYMBOL_TYPE_BPF :
								KSYM_KSYMBOL_TYPE_OOL,
				       info->entry.size ? 0 : KSYM_KSYMBOL_SIZE_IS_GUESSED };

	symbols->failed |= !ksym_push(symbols, symbol);
}

/* Where a size is guessed, the code ends before the next that is known. */
static void put_generated(struct ksym_writer *writer)
{
	KSYM_FREED struct symbols symbols = { 0 };

	ksym_kernel_each_generated(writer->kernel, add_generated, &symbols);
	ksym_sort_by(&symbols, start);
	writer->records.failed |= symbols.failed;
	ksym_each(symbol, &symbols) {
		if (symbol + 1 < symbols.items + symbols.count)
			symbol->size = ksym_min(symbol->size, symbol[1].start - symbol->start);
		ksym_each(module, &writer->modules)
			symbol->size =
				ksym_min(symbol->size,
					 ksym_object_info(*module)->entry.base - symbol->start);
		if (writer->parser->feed->misses_generated)
			symbol->flags |= KSYM_KSYMBOL_MAY_BE_GONE;
		if (symbol->size)
			put_symbol(&writer->records, symbol, 0);
	}
}

void ksym_synthesize_boot(struct ksym_writer *writer)
{
	struct ksym_object *module;

	put_thread_map(writer);
	put_core(writer);
	for (size_t i = 1; (module = ksym_object_at(writer->kernel, i)); i++)
		put_load(writer, module, 0);
	writer->id_limit = ksym_kernel_id_limit(writer->kernel);
	put_generated(writer);
}
