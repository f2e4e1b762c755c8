#include "base/decompress.h"

#define ZLIB_CONST
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/library.h"
#include "base/parallel.h"

#define XZ_DICTIONARY_LIMIT (512 * KSYM_MIB) /* kbuild asks for at most 128 MiB */
#define ZSTD_DICTIONARY_LIMIT (128 * KSYM_MIB) /* libzstd's own */
#define HUGE_PAGE (2 * KSYM_MIB)
#define USUAL_RATIO 8
#define STEP (8 * KSYM_MIB) /* of output between checks; also a block of LZ4's legacy format */

#define LIBLZMA(X) X(lzma_auto_decoder) X(lzma_code) X(lzma_end)
KSYM_LIBRARY(lzma, "liblzma.so.5", "xz", LIBLZMA);

#define LIBZSTD(X)               \
	X(ZSTD_createDStream)    \
	X(ZSTD_decompressStream) \
	X(ZSTD_freeDStream)      \
	X(ZSTD_getErrorCode)     \
	X(ZSTD_decompress) X(ZSTD_getFrameContentSize) X(ZSTD_findFrameCompressedSize)
KSYM_LIBRARY(zstd, "libzstd.so.1", "zstd", LIBZSTD);

#define LIBLZ4(X)                          \
	X(LZ4F_createDecompressionContext) \
	X(LZ4F_decompress)                 \
	X(LZ4F_freeDecompressionContext)   \
	X(LZ4F_isError) X(LZ4_decompress_safe)
KSYM_LIBRARY(lz4, "liblz4.so.1", "lz4", LIBLZ4);

struct step {
	struct ksym_bytes packed;
	uint8_t *to;
	size_t room;

	size_t consumed, produced;
	bool ends_stream, is_damaged;
};

struct state {
	struct ksym_unpacker unpacker;
	int (*step)(struct state *state, struct step *step, struct ksym_error *err);

	z_stream gzip;
	lzma_stream xz;
	ZSTD_DStream *zstd;
	LZ4F_dctx *lz4;
};

int ksym_check_expansion(const char *compressor, uint64_t packed, uint64_t unpacked,
			 struct ksym_error *err)
{
	if (unpacked <= ksym_plausible_expansion(packed))
		return 0;
	return ksym_fail(err, KSYM_ELIMIT,
			 "is a decompression bomb: %llu bytes of %s expand past %llu MiB",
			 (unsigned long long)packed, compressor,
			 (unsigned long long)ksym_plausible_expansion(packed) / KSYM_MIB);
}

int ksym_fail_packed(const char *compressor, bool is_truncated, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "the %s data is %s", compressor,
			 is_truncated ? "truncated" : "damaged");
}

static int fail_dictionary(size_t limit, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_ELIMIT, "asks for a dictionary past the limit of %zu MiB",
			 limit / KSYM_MIB);
}

static int step_gzip(struct state *state, struct step *step, struct ksym_error *err)
{
	z_stream *stream = &state->gzip;

	/* The reset fails before the first stream, when there is no state yet. */
	if (!state->unpacker.in_stream && inflateReset(stream) != Z_OK &&
	    inflateInit2(stream, 16 + MAX_WBITS) != Z_OK)
		return ksym_fail_memory(err);
	stream->next_in = step->packed.data;
	stream->avail_in = (uInt)ksym_min(step->packed.size, UINT32_MAX);
	stream->next_out = step->to;
	stream->avail_out = (uInt)ksym_min(step->room, UINT32_MAX);

	const int status = inflate(stream, Z_NO_FLUSH);

	if (status == Z_MEM_ERROR)
		return ksym_fail_memory(err);
	step->consumed = (size_t)(stream->next_in - step->packed.data);
	step->produced = (size_t)(stream->next_out - step->to);
	step->ends_stream = status == Z_STREAM_END;
	step->is_damaged = !step->ends_stream && status != Z_OK && status != Z_BUF_ERROR;
	return 0;
}

static int step_xz(struct state *state, struct step *step, struct ksym_error *err)
{
	lzma_stream *stream = &state->xz;

	if (!state->unpacker.in_stream &&
	    lzma.lzma_auto_decoder(stream, XZ_DICTIONARY_LIMIT, 0) != LZMA_OK)
		return ksym_fail_memory(err);
	stream->next_in = step->packed.data;
	stream->avail_in = step->packed.size;
	stream->next_out = step->to;
	stream->avail_out = step->room;

	const lzma_ret status = lzma.lzma_code(stream, LZMA_RUN);

	if (status == LZMA_MEM_ERROR)
		return ksym_fail_memory(err);
	if (status == LZMA_MEMLIMIT_ERROR)
		return fail_dictionary(XZ_DICTIONARY_LIMIT, err);
	if (status == LZMA_OPTIONS_ERROR)
		return ksym_fail(err, KSYM_EUNSUPPORTED,
				 "uses an xz filter that this machine's liblzma does not have");
	step->consumed = step->packed.size - stream->avail_in;
	step->produced = step->room - stream->avail_out;
	step->ends_stream = status == LZMA_STREAM_END;
	step->is_damaged = !step->ends_stream && status != LZMA_OK && status != LZMA_BUF_ERROR;
	return 0;
}

static int step_zstd(struct state *state, struct step *step, struct ksym_error *err)
{
	ZSTD_inBuffer in = { step->packed.data, step->packed.size, 0 };
	ZSTD_outBuffer out = { step->to, step->room, 0 };

	if (!state->zstd && !(state->zstd = zstd.ZSTD_createDStream()))
		return ksym_fail_memory(err);

	const size_t wanted = zstd.ZSTD_decompressStream(state->zstd, &out, &in);
	const ZSTD_ErrorCode status = zstd.ZSTD_getErrorCode(wanted);

	if (status == ZSTD_error_memory_allocation)
		return ksym_fail_memory(err);
	if (status == ZSTD_error_frameParameter_windowTooLarge)
		return fail_dictionary(ZSTD_DICTIONARY_LIMIT, err);
	step->consumed = in.pos;
	step->produced = out.pos;
	step->ends_stream = !wanted;
	step->is_damaged = status != ZSTD_error_no_error;
	return 0;
}

static int step_lz4(struct state *state, struct step *step, struct ksym_error *err)
{
	if (!state->lz4 &&
	    lz4.LZ4F_isError(lz4.LZ4F_createDecompressionContext(&state->lz4, LZ4F_VERSION)))
		return ksym_fail_memory(err);
	step->consumed = step->packed.size;
	step->produced = step->room;

	const size_t wanted = lz4.LZ4F_decompress(state->lz4, step->to, &step->produced,
						  step->packed.data, &step->consumed, NULL);

	step->ends_stream = !wanted;
	step->is_damaged = lz4.LZ4F_isError(wanted);
	return 0;
}

/* The output is a mapping: it grows without copying, and pages cost nothing until written. */
struct job {
	const char *compressor;
	struct ksym_bytes packed;
	uint8_t *out;
	size_t size, capacity, limit;
	struct ksym_error *err;
};

static int reserve(struct job *job, uint64_t wanted)
{
	if (wanted <= job->capacity)
		return 0;

	const size_t capacity = ksym_min(
		ksym_round_up(wanted, wanted < HUGE_PAGE ? 64 * KSYM_KIB : HUGE_PAGE), SIZE_MAX);
	void *out = job->out ? mremap(job->out, job->capacity, capacity, MREMAP_MAYMOVE) :
			       mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (out == MAP_FAILED)
		return ksym_fail_memory(job->err);
	/* With small pages, the page faults would add half again to the time of decompression. */
	if (capacity > HUGE_PAGE)
		madvise(out, capacity, MADV_HUGEPAGE);
	job->out = out;
	job->capacity = capacity;
	return 0;
}

/* Whether `consumed` bytes may expand to `size`. */
static int check_size(const struct job *job, uint64_t consumed, uint64_t size)
{
	if (size > job->limit && size <= ksym_plausible_expansion(consumed))
		return ksym_fail(job->err, KSYM_ELIMIT, "expands past the limit of %zu MiB",
				 job->limit / KSYM_MIB);
	return ksym_check_expansion(job->compressor, consumed, size, job->err);
}

static int make_room(struct job *job, uint64_t consumed)
{
	int rc = check_size(job, consumed, job->size);

	if (rc || job->size < job->capacity)
		return rc;
	return reserve(job, ksym_min(ksym_max(2 * (uint64_t)job->size,
					      USUAL_RATIO * (uint64_t)job->packed.size),
				     job->limit + 1));
}

/* In one call: streaming would copy everything through a window of up to 128 MiB. */
static int expand_zstd(struct job *job)
{
	size_t frame = zstd.ZSTD_findFrameCompressedSize(job->packed.data, job->packed.size);
	ZSTD_ErrorCode status = zstd.ZSTD_getErrorCode(frame);
	int rc;

	if (status)
		return ksym_fail_packed(job->compressor, status == ZSTD_error_srcSize_wrong,
					job->err);

	const uint64_t most = ksym_min(job->limit, ksym_plausible_expansion(frame));
	const uint64_t declared = zstd.ZSTD_getFrameContentSize(job->packed.data, frame);

	for (uint64_t guess = declared <= most ? declared + 1 : USUAL_RATIO * (uint64_t)frame;
	     !(rc = reserve(job, ksym_min(guess, most) + 1)); guess = 4 * (uint64_t)job->capacity) {
		size_t size =
			zstd.ZSTD_decompress(job->out, job->capacity, job->packed.data, frame);

		status = zstd.ZSTD_getErrorCode(size);
		if (status != ZSTD_error_dstSize_tooSmall) {
			job->size = status ? 0 : size;
			return status ? ksym_fail_packed(job->compressor, false, job->err) : 0;
		}
		if (job->capacity > most)
			return check_size(job, frame, job->capacity);
	}
	return rc;
}

/* Blocks of legacy LZ4 do not depend on each other, so several are unpacked at once. */
struct lz4_blocks {
	struct ksym_bytes packed[8];
	int sizes[8]; /* 0 or less if it is damaged */
	size_t count, next;
	uint8_t *out;
};

static void expand_block(void *context, size_t i)
{
	struct lz4_blocks *blocks = context;

	blocks->sizes[i] = lz4.LZ4_decompress_safe((const char *)blocks->packed[i].data,
						   (char *)blocks->out + i * STEP,
						   (int)blocks->packed[i].size, STEP);
}

/* `first`, and whatever looks like more blocks after it. */
static int expand_blocks(struct job *job, struct ksym_bytes first, struct ksym_cursor rest,
			 struct lz4_blocks *blocks)
{
	*blocks = (struct lz4_blocks){ .packed[0] = first, .count = 1 };
	while (blocks->count < KSYM_COUNT(blocks->packed) &&
	       job->size + blocks->count * STEP <
		       ksym_min(job->limit, ksym_plausible_expansion(rest.position))) {
		const struct ksym_bytes block = ksym_cursor_take(&rest, ksym_cursor_u32(&rest));

		if (!block.size || block.size > LZ4_COMPRESSBOUND(STEP))
			break;
		blocks->packed[blocks->count++] = block;
	}
	if (reserve(job, (uint64_t)job->size + blocks->count * STEP))
		return KSYM_ENOMEM;
	blocks->out = job->out + job->size;
	ksym_in_parallel(blocks->count, expand_block, blocks);
	return 0;
}

/* Legacy LZ4 has no end mark: a short block ends it, or the unpacked size if that was appended. */
static int expand_legacy_lz4(struct job *job)
{
	struct ksym_cursor cursor = ksym_cursor_at(job->packed, 4, false);
	struct lz4_blocks blocks = { 0 };
	int rc = 0;

	while (!rc && job->size % STEP == 0 && (!job->size || ksym_cursor_left(&cursor))) {
		uint32_t size = ksym_cursor_u32(&cursor);

		if (job->size && size == job->size &&
		    size > ksym_min(ksym_cursor_left(&cursor), LZ4_COMPRESSBOUND(STEP)))
			break;
		if (size > LZ4_COMPRESSBOUND(STEP))
			return ksym_fail_packed(job->compressor, false, job->err);

		struct ksym_bytes block = ksym_cursor_take(&cursor, size);

		if (cursor.overrun)
			return ksym_fail_packed(job->compressor, true, job->err);
		if ((rc = make_room(job, cursor.position)) ||
		    (blocks.next == blocks.count &&
		     (rc = expand_blocks(job, block, cursor, &blocks))))
			break;

		const int got = blocks.sizes[blocks.next++];

		if (got <= 0)
			return ksym_fail_packed(job->compressor, false, job->err);
		job->size += (size_t)got;
	}
	return rc;
}

static const struct compressor {
	const char *name;
	struct ksym_bytes magic; /* "?" stands for any byte */
	int (*load)(struct ksym_error *err);
	int (*step)(struct state *state, struct step *step, struct ksym_error *err);
	int (*expand)(struct job *job); /* for a whole stream, in place of steps */
} compressors[] = {
	{ "gzip", { KSYM_BYTES("\x1f\x8b\x08") }, NULL, step_gzip, NULL },
	{ "xz", { KSYM_BYTES("\3757zXZ\0") }, lzma_load, step_xz, NULL },
	{ "lzma", { KSYM_BYTES("\x5d\0\0") }, lzma_load, step_xz, NULL },
	{ "zstd", { KSYM_BYTES("\x28\xb5\x2f\xfd") }, zstd_load, step_zstd, expand_zstd },
	{ "LZ4", { KSYM_BYTES("\x04\x22\x4d\x18") }, lz4_load, step_lz4, NULL },
	{ "legacy LZ4", { KSYM_BYTES("\x02\x21\x4c\x18") }, lz4_load, NULL, expand_legacy_lz4 },
	{ .name = "bzip2", { KSYM_BYTES("BZh?1AY&SY") } },
	{ .name = "LZO", { KSYM_BYTES("\x89LZO\0\r\n\x1a\n") } },
	{ .name = "lzip", { KSYM_BYTES("LZIP\1") } },
};

static const struct compressor *find_compressor(struct ksym_bytes bytes)
{
	for (size_t i = 0; i < KSYM_COUNT(compressors); i++) {
		const struct ksym_bytes magic = compressors[i].magic;
		size_t same = 0;

		while (same < ksym_min(magic.size, bytes.size) &&
		       (bytes.data[same] == magic.data[same] || magic.data[same] == '?'))
			same++;
		if (same == magic.size)
			return &compressors[i];
	}
	return NULL;
}

const char *ksym_compressor_name(struct ksym_bytes bytes)
{
	const struct compressor *compressor = find_compressor(bytes);

	return compressor ? compressor->name : NULL;
}

int ksym_unpacker_open(struct ksym_bytes start, struct ksym_unpacker **out, struct ksym_error *err)
{
	const struct compressor *compressor = find_compressor(start);

	if (!compressor)
		return ksym_fail(err, KSYM_EKIND, "is not compressed in any known way");
	if (!compressor->step)
		return ksym_fail(err, KSYM_EUNSUPPORTED,
				 "is compressed with %s, which ksym cannot unpack",
				 compressor->name);
	if (compressor->load && compressor->load(err))
		return KSYM_EUNSUPPORTED;

	struct state *state = calloc(1, sizeof(*state));

	if (!state)
		return ksym_fail_memory(err);
	state->unpacker.compressor = compressor->name;
	state->step = compressor->step;
	*out = &state->unpacker;
	return 0;
}

void ksym_unpacker_free(struct ksym_unpacker *unpacker)
{
	struct state *state = (struct state *)unpacker;

	if (!state)
		return;
	if (state->step == step_gzip)
		inflateEnd(&state->gzip);
	if (state->step == step_xz)
		lzma.lzma_end(&state->xz);
	if (state->zstd)
		zstd.ZSTD_freeDStream(state->zstd);
	if (state->lz4)
		lz4.LZ4F_freeDecompressionContext(state->lz4);
	free(state);
}

int ksym_unpacker_step(struct ksym_unpacker *unpacker, struct ksym_bytes *packed, void *to,
		       size_t room, size_t *got, struct ksym_error *err)
{
	struct state *state = (struct state *)unpacker;

	/* Zeros may pad a stream. */
	while (!unpacker->in_stream && packed->size && !packed->data[0])
		*packed = ksym_bytes_from(*packed, 1);

	struct step step = { .packed = *packed, .to = to, .room = room };

	*got = 0;
	if (!unpacker->in_stream && !packed->size)
		return 0;
	if (state->step(state, &step, err))
		return (int)err->status;
	if (step.is_damaged ||
	    (packed->size && !step.consumed && !step.produced && !step.ends_stream))
		return ksym_fail_packed(unpacker->compressor, false, err);
	*packed = ksym_bytes_from(*packed, step.consumed);
	*got = step.produced;
	unpacker->consumed += step.consumed;
	unpacker->produced += step.produced;
	unpacker->in_stream = !step.ends_stream;
	return 0;
}

static int expand(struct job *job)
{
	const struct compressor *compressor = find_compressor(job->packed);

	if (compressor && compressor->expand)
		return compressor->load(job->err) ?: compressor->expand(job);

	KSYM_CLEANUP(ksym_unpacker_freep) struct ksym_unpacker *unpacker = NULL;
	struct ksym_bytes rest = job->packed;
	int rc = ksym_unpacker_open(rest, &unpacker, job->err);

	for (size_t got; !rc && !(rc = make_room(job, unpacker->consumed));) {
		rc = ksym_unpacker_step(unpacker, &rest, job->out + job->size,
					ksym_min(job->capacity - job->size, STEP), &got, job->err);
		job->size += got;
		if (rc || !unpacker->in_stream)
			break;
		if (!got && !rest.size)
			return ksym_fail_packed(job->compressor, true, job->err);
	}
	return rc;
}

int ksym_decompress(struct ksym_bytes packed, size_t limit, struct ksym_blob *out,
		    struct ksym_error *err)
{
	struct job job = { ksym_compressor_name(packed), packed, .limit = limit, .err = err };
	const int rc = expand(&job) ?: check_size(&job, packed.size, job.size);
	const size_t kept = rc ? 0 : (size_t)ksym_round_up(job.size, (uint64_t)getpagesize());

	if (kept < job.capacity)
		munmap(job.out + kept, job.capacity - kept);
	if (!rc)
		*out = (struct ksym_blob){ { kept ? job.out : NULL, job.size },
					   kept ? KSYM_BLOB_ANONYMOUS : KSYM_BLOB_HEAP };
	return rc;
}

int ksym_blob_unpack(struct ksym_blob *blob, size_t limit, struct ksym_error *err)
{
	if (!ksym_compressor_name(blob->bytes))
		return 0;

	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob packed = ksym_blob_take(blob);

	return ksym_decompress(packed.bytes, limit, blob, err);
}
