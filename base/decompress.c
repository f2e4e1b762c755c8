#include "base/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/library.h"
#include "base/vector.h"

#define LIBLZMA(X) X(lzma_auto_decoder) X(lzma_code) X(lzma_end)
KSYM_LIBRARY(lzma, "liblzma.so.5", LIBLZMA);

#define LIBZSTD(X) \
	X(ZSTD_createDStream) X(ZSTD_decompressStream) X(ZSTD_freeDStream) X(ZSTD_isError)
KSYM_LIBRARY(zstd, "libzstd.so.1", LIBZSTD);

struct job {
	struct ksym_bytes packed;
	KSYM_VECTOR(uint8_t) out;
	size_t limit;
	struct ksym_error *err;
};

static int make_room(struct job *job)
{
	if (job->out.count > job->limit)
		return ksym_fail(job->err, KSYM_ELIMIT, "expands past the limit of %zu MiB",
				 job->limit / KSYM_MIB);
	return ksym_reserve(&job->out, 64 * KSYM_KIB) ? 0 : ksym_fail_memory(job->err);
}

static size_t room(const struct job *job)
{
	return ksym_min(job->out.capacity - job->out.count, 16 * KSYM_MIB);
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
	while (status == Z_OK && !(rc = make_room(job))) {
		stream.next_out = job->out.items + job->out.count;
		stream.avail_out = (uInt)room(job);
		status = inflate(&stream, Z_NO_FLUSH);
		job->out.count = (size_t)(stream.next_out - job->out.items);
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
	if (lzma.lzma_auto_decoder(&stream, KSYM_UNPACKED_LIMIT, 0) != LZMA_OK)
		return ksym_fail_memory(job->err);
	while (status == LZMA_OK && !(rc = make_room(job))) {
		stream.next_out = job->out.items + job->out.count;
		stream.avail_out = room(job);
		status = lzma.lzma_code(&stream, LZMA_FINISH);
		job->out.count = (size_t)stream.total_out;
	}
	lzma.lzma_end(&stream);
	return rc || status == LZMA_STREAM_END ? rc : fail_stream(job, status == LZMA_BUF_ERROR);
}

static int expand_zstd(struct job *job)
{
	ZSTD_inBuffer in = { job->packed.data, job->packed.size, 0 };
	int rc = zstd_load(job->err);

	if (rc)
		return rc;

	ZSTD_DStream *stream = zstd.ZSTD_createDStream();

	if (!stream)
		return ksym_fail_memory(job->err);
	for (size_t wanted = 1; wanted && !rc && !(rc = make_room(job));) {
		ZSTD_outBuffer out = { job->out.items + job->out.count, room(job), 0 };

		wanted = zstd.ZSTD_decompressStream(stream, &out, &in);
		job->out.count += out.pos;
		if (zstd.ZSTD_isError(wanted) || (wanted && in.pos == in.size && !out.pos))
			rc = fail_stream(job, !zstd.ZSTD_isError(wanted));
	}
	zstd.ZSTD_freeDStream(stream);
	return rc;
}

static const struct compressor {
	const char *name;
	uint8_t magic[6];
	size_t magic_size;
	int (*expand)(struct job *job);
} compressors[] = {
	{ "gzip", { 0x1f, 0x8b, 0x08 }, 3, expand_gzip },
	{ "xz", { 0xfd, '7', 'z', 'X', 'Z', 0 }, 6, expand_xz },
	{ "lzma", { 0x5d, 0, 0 }, 3, expand_xz },
	{ "zstd", { 0x28, 0xb5, 0x2f, 0xfd }, 4, expand_zstd },
	{ "bzip2", { 'B', 'Z', 'h' }, 3, NULL },
	{ "lzo", { 0x89, 'L', 'Z', 'O' }, 4, NULL },
};

static const struct compressor *find_compressor(struct ksym_bytes bytes)
{
	for (const struct compressor *c = compressors; c < compressors + KSYM_COUNT(compressors);
	     c++)
		if (ksym_bytes_start_with(bytes, (struct ksym_bytes){ c->magic, c->magic_size }))
			return c;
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

	if (rc)
		free(job.out.items);
	else
		*out = (struct ksym_blob){ .bytes = { job.out.items, job.out.count } };
	return rc;
}
