#include "base/input.h"

#include <errno.h>

#include "base/text.h"

struct ksym_input *ksym_input_new(int fd)
{
	struct ksym_input *input = malloc(sizeof(*input));

	if (!input) {
		ksym_closep(&fd);
		return NULL;
	}

	/* Zeroing the buffers would touch pages that a short read never needs. */
	memset(input, 0, offsetof(struct ksym_input, peek_buffer));
	input->fd = fd;
	return input;
}

void ksym_input_free(struct ksym_input *input)
{
	if (!input)
		return;
	ksym_closep(&input->fd);
	ksym_unpacker_free(input->unpacker);
	free(input);
}

static int read_fd(struct ksym_input *input, void *to, size_t size, size_t *got,
		   struct ksym_error *err)
{
	*got = 0;
	if (input->at_end)
		return 0;
	if (input->before_read)
		input->before_read();

	const struct ksym_input_part *part = &input->part;
	const ssize_t result = TEMP_FAILURE_RETRY(
		part->is_set ? pread(input->fd, to, ksym_min(size, part->size - input->consumed),
				     (off_t)(part->offset + input->consumed)) :
			       read(input->fd, to, size));

	if (result < 0)
		return ksym_fail_errno(err, NULL);
	*got = (size_t)result;
	input->consumed += *got;
	input->at_end = !*got;
	return 0;
}

/* Waits for enough bytes to hold a magic number, but not after a whole line of text. */
static int identify(struct ksym_input *input, struct ksym_error *err)
{
	struct ksym_bytes *start = &input->unread;
	size_t got;

	for (start->data = input->buffer; !input->at_end && start->size < KSYM_MAGIC_LIMIT;) {
		if (read_fd(input, input->buffer + start->size, sizeof(input->buffer) - start->size,
			    &got, err))
			return (int)err->status;
		start->size += got;
		if (ksym_has_line_end(*start))
			break;
	}
	input->is_identified = true;
	return ksym_compressor_name(*start) ? ksym_unpacker_open(*start, &input->unpacker, err) : 0;
}

static int unpack(struct ksym_input *input, void *to, size_t size, size_t *got,
		  struct ksym_error *err)
{
	struct ksym_unpacker *unpacker = input->unpacker;
	int rc;

	while (!(rc = ksym_unpacker_step(unpacker, &input->unread, to, size, got, err)) && !*got) {
		if (input->unread.size)
			continue;
		if (input->at_end && unpacker->in_stream)
			return ksym_fail_packed(unpacker->compressor, true, err);
		if (input->at_end)
			return 0;
		input->unread.data = input->buffer;
		rc = read_fd(input, input->buffer, sizeof(input->buffer), &input->unread.size, err);
		if (rc)
			return rc;
	}
	if (rc || !input->is_kept)
		return rc;
	return ksym_check_expansion(unpacker->compressor, unpacker->consumed, unpacker->produced,
				    err);
}

static int read_unpeeked(struct ksym_input *input, void *to, size_t size, size_t *got,
			 struct ksym_error *err)
{
	int rc = input->is_identified ? 0 : identify(input, err);

	*got = 0;
	if (rc || !size)
		return rc;
	if (input->unpacker)
		return unpack(input, to, size, got, err);
	if (!input->unread.size)
		return read_fd(input, to, size, got, err);
	*got = ksym_bytes_move(&input->unread, to, size);
	return 0;
}

int ksym_input_peek(struct ksym_input *input, size_t size, struct ksym_bytes *start,
		    struct ksym_error *err)
{
	struct ksym_bytes *peeked = &input->peeked;

	size = ksym_min(size, KSYM_PEEK_LIMIT);
	peeked->data = input->peek_buffer;
	for (size_t got = 1; got && peeked->size < size; peeked->size += got)
		if (read_unpeeked(input, input->peek_buffer + peeked->size, size - peeked->size,
				  &got, err))
			return (int)err->status;
	*start = ksym_bytes_slice(*peeked, 0, size);
	return 0;
}

int ksym_input_read(struct ksym_input *input, void *to, size_t size, size_t *got,
		    struct ksym_error *err)
{
	if (!input->peeked.size)
		return read_unpeeked(input, to, size, got, err);
	*got = ksym_bytes_move(&input->peeked, to, size);
	return 0;
}
