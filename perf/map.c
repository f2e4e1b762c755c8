/* The records that say where the kernel or a module is mapped. */
#include "perf/private.h"

struct ksym_perf_map ksym_perf_map_read(struct ksym_perf_record *raw)
{
	struct ksym_cursor *body = &raw->body;
	struct ksym_perf_map map = { 0 };

	ksym_cursor_u64(body);
	map.start = ksym_cursor_u64(body);
	map.size = ksym_cursor_u64(body);
	map.offset = ksym_cursor_u64(body);
	if (raw->type == PERF_RECORD_MMAP2) {
		const struct ksym_bytes file = ksym_cursor_take(body, 32);

		if (raw->misc & KSYM_MISC_MMAP_HAS_BUILD_ID && file.size)
			map.id = ksym_build_id_from_bytes(ksym_bytes_slice(
				file, 4, ksym_min(file.data[0], KSYM_PERF_BUILD_ID_ROOM)));
	}
	map.name = ksym_cursor_string(body);
	return map;
}

bool ksym_perf_is_module(const char *name)
{
	const char *suffix = strstr(basename(name), ".ko");

	return name[0] == '[' ? !ksym_starts_with(name, KSYM_KERNEL_MAP) :
				suffix && (!suffix[3] || suffix[3] == '.');
}
