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

#define HUGE_PAGE (2 * KSYM_MIB)
#define USUAL_RATIO 8
#define DICTIONARY_LIMIT (512 * KSYM_MIB) /* kbuild asks for at most 128 MiB */
#define STEP (8 * KSYM_MIB) /* of output between checks; also a block of LZ4's legacy format */

#define LIBLZMA(X) X(lzma_auto_decoder) X(lzma_code) X(lzma_end)
KSYM_LIBRARY(lzma, "liblzma.so.5", LIBLZMA);

#define LIBZSTD(X)                  \
	X(ZSTD_decompress)          \
	X(ZSTD_getErrorCode)        \
	X(ZSTD_getFrameContentSize) \
	X(ZSTD_findFrameCompressedSize)
KSYM_LIBRARY(zstd, "libzstd.so.1", LIBZSTD);

#define LIBLZ4(X)                          \
	X(LZ4_decompress_safe)             \
	X(LZ4F_createDecompressionContext) \
	X(LZ4F_decompress)                 \
	X(LZ4F_freeDecompressionContext)   \
	X(LZ4F_isError)
KSYM_LIBRARY(lz4, "liblz4.so.1", LIBLZ4);

/* The output is a mapping: it grows without copying, and pages cost nothing until written. */
struct job {
	struct ksym_bytes packed;
	uint8_t *out;
	size_t size, capacity, limit;
	struct ksym_error *err;
};

static int reserve(struct job *job, uint64_t capacity)
{
	if (capacity <= job->capacity)
		return 0;
	capacity = ksym_round_up(capacity, capacity < HUGE_PAGE ? 64 * KSYM_KIB : HUGE_PAGE);

	void *out = job->out ? mremap(job->out, job->capacity, capacity, MREMAP_MAYMOVE) :
			       mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (out == MAP_FAILED)
		return ksym_fail_memory(job->err);
	/* Faulting a kernel in 4 KiB at a time takes half as long as decompressing it. */
	if (capacity > HUGE_PAGE)
		madvise(out, capacity, MADV_HUGEPAGE);
	job->out = out;
	job->capacity = capacity;
	return 0;
}

/* Whether `consumed` bytes may expand to `size`. */
static int check_size(const struct job *job, uint64_t consumed, uint64_t size)
{
	if (size > ksym_plausible_expansion(consumed))
		return ksym_fail(job->err, KSYM_ELIMIT,
				 "is a decompression bomb: %llu bytes of %s expand past %llu MiB",
				 (unsigned long long)consumed, ksym_compressor_name(job->packed),
				 (unsigned long long)ksym_plausible_expansion(consumed) / KSYM_MIB);
	if (size > job->limit)
		return ksym_fail(job->err, KSYM_ELIMIT, "expands past the limit of %zu MiB",
				 job->limit / KSYM_MIB);
	return 0;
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

static size_t room(const struct job *job)
{
	return ksym_min(job->capacity - job->size, STEP);
}

static int fail_stream(struct job *job, bool ran_out)
{
	return ksym_fail(job->err, KSYM_EDAMAGED, "the %s data is %s",
			 ksym_compressor_name(job->packed), ran_out ? "truncated" : "damaged");
}

static int expand_gzip(struct job *job)
{
	z_stream stream = { .next_in = job->packed.data,
			    .avail_in = (uInt)ksym_min(job->packed.size, UINT32_MAX) };
	int rc, status = Z_OK;

	if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
		return ksym_fail_memory(job->err);
	while (status == Z_OK && !(rc = make_room(job, stream.total_in))) {
		stream.next_out = job->out + job->size;
		stream.avail_out = (uInt)room(job);
		status = inflate(&stream, Z_NO_FLUSH);
		job->size = (size_t)(stream.next_out - job->out);
	}
	inflateEnd(&stream);
	return rc || status == Z_STREAM_END ? rc : fail_stream(job, status == Z_BUF_ERROR);
}

static int expand_xz(struct job *job)
{
	lzma_stream stream = { .next_in = job->packed.data, .avail_in = job->packed.size };
	lzma_ret status = LZMA_OK;
	int rc = lzma_load(job->err);

	if (rc)
		return rc;
	if (lzma.lzma_auto_decoder(&stream, DICTIONARY_LIMIT, 0) != LZMA_OK)
		return ksym_fail_memory(job->err);
	while (status == LZMA_OK && !(rc = make_room(job, stream.total_in))) {
		stream.next_out = job->out + job->size;
		stream.avail_out = room(job);
		status = lzma.lzma_code(&stream, LZMA_FINISH);
		job->size = (size_t)stream.total_out;
	}
	lzma.lzma_end(&stream);
	if (status == LZMA_MEMLIMIT_ERROR)
		return ksym_fail(job->err, KSYM_ELIMIT,
				 "asks for a dictionary past the limit of %zu MiB",
				 DICTIONARY_LIMIT / KSYM_MIB);
	if (status == LZMA_OPTIONS_ERROR)
		return ksym_fail(job->err, KSYM_EUNSUPPORTED,
				 "uses an xz filter that this machine's liblzma does not have");
	return rc || status == LZMA_STREAM_END ? rc : fail_stream(job, status == LZMA_BUF_ERROR);
}

/* In one call: streaming would copy everything through a window, which for a kernel is 128 MiB. */
static int expand_zstd(struct job *job)
{
	int rc = zstd_load(job->err);

	if (rc)
		return rc;

	size_t frame = zstd.ZSTD_findFrameCompressedSize(job->packed.data, job->packed.size);
	ZSTD_ErrorCode status = zstd.ZSTD_getErrorCode(frame);

	if (status)
		return fail_stream(job, status == ZSTD_error_srcSize_wrong);

	const uint64_t most = ksym_min(job->limit, ksym_plausible_expansion(frame));
	const uint64_t declared = zstd.ZSTD_getFrameContentSize(job->packed.data, frame);

	for (uint64_t guess = declared <= most ? declared + 1 : USUAL_RATIO * (uint64_t)frame;
	     !(rc = reserve(job, ksym_min(guess, most) + 1)); guess = 4 * (uint64_t)job->capacity) {
		size_t size =
			zstd.ZSTD_decompress(job->out, job->capacity, job->packed.data, frame);

		status = zstd.ZSTD_getErrorCode(size);
		if (status != ZSTD_error_dstSize_tooSmall) {
			job->size = status ? 0 : size;
			return status ? fail_stream(job, false) : 0;
		}
		if (job->capacity > most)
			return check_size(job, frame, job->capacity);
	}
	return rc;
}

/* The kernel's kind of LZ4 has no end mark: a short block ends it, or the size that kbuild adds. */
static int expand_legacy_lz4(struct job *job)
{
	struct ksym_cursor cursor = ksym_cursor_at(job->packed, 4, false);
	int rc = lz4_load(job->err);

	while (!rc && job->size % STEP == 0 && (!job->size || ksym_cursor_left(&cursor))) {
		uint32_t size = ksym_cursor_u32(&cursor);

		if (job->size && size == job->size && ksym_cursor_left(&cursor) < size)
			break;
		if (size > LZ4_COMPRESSBOUND(STEP))
			return job->size && size == job->size ? 0 : fail_stream(job, false);

		struct ksym_bytes block = ksym_cursor_take(&cursor, size);

		if (cursor.overrun)
			return fail_stream(job, true);
		if ((rc = make_room(job, cursor.position)) || (rc = reserve(job, job->size + STEP)))
			break;

		int got = lz4.LZ4_decompress_safe((const char *)block.data,
						  (char *)job->out + job->size, (int)size, STEP);

		if (got <= 0)
			return fail_stream(job, false);
		job->size += (size_t)got;
	}
	return rc;
}

static int expand_lz4(struct job *job)
{
	LZ4F_dctx *context;
	size_t consumed = 0;
	int rc = lz4_load(job->err);

	if (rc)
		return rc;
	if (lz4.LZ4F_isError(lz4.LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
		return ksym_fail_memory(job->err);
	for (size_t wanted = 1; wanted && !rc && !(rc = make_room(job, consumed));) {
		size_t in = job->packed.size - consumed, out = room(job);

		wanted = lz4.LZ4F_decompress(context, job->out + job->size, &out,
					     job->packed.data + consumed, &in, NULL);
		consumed += in;
		job->size += out;
		if (lz4.LZ4F_isError(wanted) || (wanted && !in && !out))
			rc = fail_stream(job, !lz4.LZ4F_isError(wanted));
	}
	lz4.LZ4F_freeDecompressionContext(context);
	return rc;
}

#define MAGIC(text) text, sizeof(text) - 1

static const struct compressor {
	const char *name;
	const char *magic; /* "?" stands for any byte */
	size_t magic_size;
	int (*expand)(struct job *job);
} compressors[] = {
	{ "gzip", MAGIC("\x1f\x8b\x08"), expand_gzip },
	{ "xz", MAGIC("\3757zXZ\0"), expand_xz },
	{ "lzma", MAGIC("\x5d\0\0"), expand_xz },
	{ "zstd", MAGIC("\x28\xb5\x2f\xfd"), expand_zstd },
	{ "LZ4", MAGIC("\x02\x21\x4c\x18"), expand_legacy_lz4 },
	{ "LZ4", MAGIC("\x04\x22\x4d\x18"), expand_lz4 },
	{ "bzip2", MAGIC("BZh?1AY&SY"), NULL },
	{ "LZO", MAGIC("\x89LZO\0\r\n\x1a\n"), NULL },
	{ "lzip", MAGIC("LZIP\1"), NULL },
};

static const struct compressor *find_compressor(struct ksym_bytes bytes)
{
	for (const struct compressor *c = compressors; c < compressors + KSYM_COUNT(compressors);
	     c++) {
		size_t same = 0;

		while (same < ksym_min(c->magic_size, bytes.size) &&
		       (bytes.data[same] == (uint8_t)c->magic[same] || c->magic[same] == '?'))
			same++;
		if (same == c->magic_size)
			return c;
	}
	return NULL;
}

const char *ksym_compressor_name(struct ksym_bytes bytes)
{
	const struct compressor *compressor = find_compressor(bytes);

	return compressor ? compressor->name : NULL;
}

int ksym_decompress(struct ksym_bytes packed, size_t limit, struct ksym_blob *out,
		    struct ksym_error *err)
{
	const struct compressor *compressor = find_compressor(packed);
	struct job job = { .packed = packed, .limit = limit, .err = err };

	if (!compressor)
		return ksym_fail(err, KSYM_EKIND, "is not compressed in any known way");
	if (!compressor->expand)
		return ksym_fail(err, KSYM_EUNSUPPORTED,
				 "is compressed with %s, which ksym cannot unpack",
				 compressor->name);

	int rc = compressor->expand(&job);

	if (!rc)
		rc = check_size(&job, packed.size, job.size);

	const size_t kept = rc ? 0 : ksym_round_up(job.size, (uint64_t)getpagesize());

	if (kept < job.capacity)
		munmap(job.out + kept, job.capacity - kept);
	if (!rc)
		*out = (struct ksym_blob){ { kept ? job.out : NULL, job.size }, .mapped = kept };
	return rc;
}
