/*
 * The lockless ring buffer of kernel/printk/printk_ringbuffer.c. Each record has an id, which
 * chooses a descriptor and an entry of a parallel array. The descriptor points into a ring of text.
 */
#include "base/text.h"
#include "dump/log_buffers.h"

/* As many as a buffer of KSYM_DUMP_LOG_LIMIT has. */
#define DESCRIPTOR_LIMIT (KSYM_DUMP_LOG_LIMIT / 32)

/* The kernel's limits are lower. */
#define STRUCT_LIMIT 512
#define TEXT_LIMIT 8192

/* Positions with the low bit set lead to no text. This one stands for an empty line. */
#define EMPTY_LINE 3

/* The top two bits of a descriptor's first word. A committed record may yet be continued. */
enum state {
	RESERVED,
	COMMITTED,
	FINALIZED,
	REUSABLE,
};

struct ring {
	struct log_reader *reader;
	size_t word_size;
	uint64_t word_mask, id_mask;

	/* The layout of a record's two structs. */
	uint64_t descriptor_size, state_at, block_at, begin_at, next_at;
	uint64_t info_size, time_at, length_at, caller_at;

	uint64_t descriptors, infos, data; /* addresses */
	uint64_t count, data_size, head, tail;

	size_t lost, unfinished;
	struct ksym_error first_loss;
	uint8_t block[8 + TEXT_LIMIT];
};

static int fail_damaged(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "the buffer is damaged");
}

static uint64_t word_at(const struct ring *ring, struct ksym_bytes bytes, uint64_t offset)
{
	return ksym_log_reader_field(ring->reader, bytes, offset, ring->word_size);
}

static int read_layout(struct ring *ring, struct ksym_error *err)
{
	const struct log_fact facts[] = {
		{ ksym_vmcoreinfo_size, "prb_desc", &ring->descriptor_size },
		{ ksym_vmcoreinfo_offset, "prb_desc.state_var", &ring->state_at },
		{ ksym_vmcoreinfo_offset, "prb_desc.text_blk_lpos", &ring->block_at },
		{ ksym_vmcoreinfo_offset, "prb_data_blk_lpos.begin", &ring->begin_at },
		{ ksym_vmcoreinfo_offset, "prb_data_blk_lpos.next", &ring->next_at },
		{ ksym_vmcoreinfo_size, "printk_info", &ring->info_size },
		{ ksym_vmcoreinfo_offset, "printk_info.ts_nsec", &ring->time_at },
		{ ksym_vmcoreinfo_offset, "printk_info.text_len", &ring->length_at },
		{ ksym_vmcoreinfo_offset, "printk_info.caller_id", &ring->caller_at },
	};

	if (ksym_log_reader_facts(ring->reader, facts, KSYM_COUNT(facts), err))
		return (int)err->status;
	if (ring->descriptor_size > STRUCT_LIMIT || ring->info_size > STRUCT_LIMIT)
		return ksym_fail(err, KSYM_EDAMAGED, "VMCOREINFO gives its records an absurd size");
	return 0;
}

static int read_rings(struct ring *ring, struct ksym_error *err)
{
	struct ksym_memory *memory = ring->reader->memory;
	uint64_t pointer, size, descriptor_ring, data_ring, count_bits, size_bits;
	uint64_t descriptors, infos, head, tail, data;
	const struct log_fact facts[] = {
		{ ksym_vmcoreinfo_symbol, "prb", &pointer },
		{ ksym_vmcoreinfo_size, "printk_ringbuffer", &size },
		{ ksym_vmcoreinfo_offset, "printk_ringbuffer.desc_ring", &descriptor_ring },
		{ ksym_vmcoreinfo_offset, "printk_ringbuffer.text_data_ring", &data_ring },
		{ ksym_vmcoreinfo_offset, "prb_desc_ring.count_bits", &count_bits },
		{ ksym_vmcoreinfo_offset, "prb_desc_ring.descs", &descriptors },
		{ ksym_vmcoreinfo_offset, "prb_desc_ring.infos", &infos },
		{ ksym_vmcoreinfo_offset, "prb_desc_ring.head_id", &head },
		{ ksym_vmcoreinfo_offset, "prb_desc_ring.tail_id", &tail },
		{ ksym_vmcoreinfo_offset, "prb_data_ring.size_bits", &size_bits },
		{ ksym_vmcoreinfo_offset, "prb_data_ring.data", &data },
	};
	uint8_t buffer[STRUCT_LIMIT];

	if (ksym_log_reader_facts(ring->reader, facts, KSYM_COUNT(facts), err))
		return (int)err->status;

	const struct ksym_bytes rings = { buffer, ksym_min(size, sizeof(buffer)) };

	if (ksym_memory_word(memory, pointer, &pointer, err) ||
	    ksym_memory_read(memory, pointer, buffer, rings.size, err))
		return (int)err->status;
	count_bits = ksym_log_reader_field(ring->reader, rings, descriptor_ring + count_bits, 4);
	size_bits = ksym_log_reader_field(ring->reader, rings, data_ring + size_bits, 4);
	if (!count_bits || count_bits >= size_bits || size_bits > 31)
		return fail_damaged(err);
	ring->count = 1ULL << count_bits;
	ring->data_size = 1ULL << size_bits;
	ring->descriptors = word_at(ring, rings, descriptor_ring + descriptors);
	ring->infos = word_at(ring, rings, descriptor_ring + infos);
	ring->head = word_at(ring, rings, descriptor_ring + head) & ring->id_mask;
	ring->tail = word_at(ring, rings, descriptor_ring + tail) & ring->id_mask;
	ring->data = word_at(ring, rings, data_ring + data);
	return 0;
}

struct descriptor {
	uint64_t id, begin, next;
	enum state state;
};

static int read_descriptor(const struct ring *ring, uint64_t id, struct descriptor *descriptor,
			   struct ksym_error *err)
{
	uint8_t buffer[STRUCT_LIMIT];
	const struct ksym_bytes bytes = { buffer, (size_t)ring->descriptor_size };

	if (ksym_memory_read(ring->reader->memory,
			     ring->descriptors + id % ring->count * bytes.size, buffer, bytes.size,
			     err))
		return (int)err->status;

	const uint64_t word = word_at(ring, bytes, ring->state_at);

	*descriptor = (struct descriptor){ word & ring->id_mask,
					   word_at(ring, bytes, ring->block_at + ring->begin_at),
					   word_at(ring, bytes, ring->block_at + ring->next_at),
					   (enum state)(word >> (8 * ring->word_size - 2)) };
	return 0;
}

/* Positions count on through every round. A block that would not fit is at the start instead. */
static int read_text(struct ring *ring, const struct descriptor *descriptor, size_t length,
		     struct ksym_bytes *text, struct ksym_error *err)
{
	const uint64_t span = (descriptor->next - descriptor->begin) & ring->word_mask;
	const uint64_t to_end = ring->data_size - descriptor->begin % ring->data_size;
	const bool wraps = span > to_end;
	const struct ksym_bytes block = { ring->block, ring->word_size + length };

	*text = (struct ksym_bytes){ 0 };
	if (descriptor->begin == EMPTY_LINE && descriptor->next == EMPTY_LINE)
		return 0;
	if (descriptor->begin & descriptor->next & 1)
		return ksym_fail(err, KSYM_ENOENT, "the kernel had no room for the text");
	if (span > ring->data_size || block.size > (wraps ? span - to_end : span) ||
	    length > TEXT_LIMIT)
		return fail_damaged(err);
	if (ksym_memory_read(ring->reader->memory,
			     ring->data + (wraps ? 0 : ring->data_size - to_end), ring->block,
			     block.size, err))
		return (int)err->status;
	*text = ksym_bytes_from(block, ring->word_size);
	return word_at(ring, block, 0) == descriptor->id ? 0 : fail_damaged(err);
}

static int read_record(struct ring *ring, const struct descriptor *descriptor,
		       struct log_record *record, struct ksym_error *err)
{
	const struct log_reader *reader = ring->reader;
	uint8_t buffer[STRUCT_LIMIT];
	const struct ksym_bytes info = { buffer, (size_t)ring->info_size };

	if (ksym_memory_read(reader->memory, ring->infos + descriptor->id % ring->count * info.size,
			     buffer, info.size, err))
		return (int)err->status;
	record->time = ksym_log_reader_field(reader, info, ring->time_at, 8);
	record->caller = (uint32_t)ksym_log_reader_field(reader, info, ring->caller_at, 4);
	return read_text(ring, descriptor,
			 (size_t)ksym_log_reader_field(reader, info, ring->length_at, 2),
			 &record->text, err);
}

/* False once the log is full. */
static bool add_record(struct ring *ring, uint64_t id)
{
	struct log_record record = { .has_caller = true };
	struct descriptor descriptor = { 0 };
	struct ksym_error err;
	int rc = read_descriptor(ring, id, &descriptor, &err);
	const bool is_there = !rc && descriptor.id == id;

	/* The kernel has given its text up to newer records. */
	if (is_there && descriptor.state == REUSABLE)
		return true;

	/* A writer moves the head before it takes the descriptor, and sets the time last. */
	const bool is_open = is_there ? descriptor.state == RESERVED : !rc && id == ring->head;

	if (!rc)
		rc = is_there ? read_record(ring, &descriptor, &record, &err) : fail_damaged(&err);
	if (is_open && (rc || !record.time || !record.text.size)) {
		ring->unfinished++;
		return true;
	}
	if (!rc)
		return ksym_log_reader_add(ring->reader, &record);
	if (!ring->lost++)
		ring->first_loss = err;
	ksym_log_reader_lose(ring->reader);
	return true;
}

/* If the head and the tail are too far apart, the one that its descriptor confirms is right. */
static void repair_ends(struct ring *ring)
{
	struct descriptor head = { 0 };

	if (((ring->head - ring->tail) & ring->id_mask) < ring->count)
		return;
	if (!read_descriptor(ring, ring->head, &head, KSYM_IGNORE) && head.id == ring->head)
		ring->tail = (ring->head - (ring->count - 1)) & ring->id_mask;
	else
		ring->head = (ring->tail + (ring->count - 1)) & ring->id_mask;
	ksym_log_reader_gap(ring->reader, "the log's first or last record is not known");
}

int ksym_log_ring_read(struct log_reader *reader, struct ksym_error *err)
{
	const uint64_t word_mask = reader->memory->arch.word_size == 8 ? UINT64_MAX : UINT32_MAX;
	struct ring ring = { reader, reader->memory->arch.word_size, word_mask,
			     .id_mask = word_mask >> 2 };
	uint64_t done = 0;

	if (read_layout(&ring, err) || read_rings(&ring, err))
		return (int)err->status;
	repair_ends(&ring);

	const uint64_t total = ((ring.head - ring.tail) & ring.id_mask) + 1;

	while (done < ksym_min(total, DESCRIPTOR_LIMIT) &&
	       add_record(&ring, (ring.head - done) & ring.id_mask))
		done++;
	if (done == DESCRIPTOR_LIMIT && done < total)
		ksym_log_reader_stop_at_limit(reader);
	if (ring.lost)
		ksym_log_reader_gap(reader, "the log lacks %zu record%s: %s", ring.lost,
				    plural(ring.lost), ring.first_loss.message);
	if (ring.unfinished)
		ksym_log_reader_gap(reader,
				    "the log lacks %zu record%s that the kernel was writing",
				    ring.unfinished, plural(ring.unfinished));
	return 0;
}
