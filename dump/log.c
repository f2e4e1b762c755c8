#include "dump/log_buffers.h"

int ksym_dump_log(struct ksym_memory *memory, struct ksym_dump_log *log, struct ksym_error *err)
{
	struct log_reader reader = { memory, .log = log, .whole_size = SIZE_MAX };
	uint64_t address;
	int rc;

	*log = (struct ksym_dump_log){ 0 };
	if (ksym_vmcoreinfo_symbol(memory, "prb", &address))
		rc = ksym_log_ring_read(&reader, err);
	else if (ksym_vmcoreinfo_symbol(memory, "log_first_idx", &address))
		rc = ksym_log_records_read(&reader, err);
	else if (ksym_vmcoreinfo_symbol(memory, "log_end", &address))
		rc = ksym_fail(err, KSYM_EUNSUPPORTED, "its kernel is older than Linux 3.5");
	else
		rc = ksym_fail(err, KSYM_ENOENT, "VMCOREINFO does not say where it is");
	ksym_log_reader_reverse(&reader, 0);
	log->text.bytes = (struct ksym_bytes){ reader.reversed.items, reader.reversed.count };
	log->whole_from =
		reader.reversed.count - ksym_min(reader.whole_size, reader.reversed.count);
	return reader.out_of_memory ? ksym_fail_memory(err) : rc;
}
