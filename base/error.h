/* A function that can fail returns 0, or a ksym_status and a message in its `err`. */
#pragma once

#include "base/macros.h"

enum ksym_status {
	KSYM_OK,
	KSYM_ENOMEM,
	KSYM_ENOENT, /* what was asked for is not there */
	KSYM_EACCES,
	KSYM_EIO,
	KSYM_EKIND, /* a file of another kind */
	KSYM_EDAMAGED, /* the right kind, but cut short or malformed */
	KSYM_EMISMATCH, /* from another build */
	KSYM_ELIMIT,
	KSYM_EUNSUPPORTED,
};

struct ksym_error {
	enum ksym_status status;
	char message[1024]; /* lower case, no full stop; may hold any bytes from the input */
};

/* Passed as `err` when the reason for a failure is of no use. */
#define KSYM_IGNORE (&(struct ksym_error){ 0 })

void ksym_error_set(struct ksym_error *err, enum ksym_status status, const char *format, ...)
	KSYM_PRINTF(3, 4);
enum ksym_status ksym_errno_status(void);
void ksym_error_prefix(struct ksym_error *err, const char *subject);

/* The four below return the status, and show static analysers that it is not zero. */
#define ksym_fail(err, status, ...) (ksym_error_set(err, status, __VA_ARGS__), (int)(status))

static inline int ksym_fail_memory(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_ENOMEM, "out of memory");
}

/* "SUBJECT: what errno says", or without a subject if it is NULL. */
static inline int ksym_fail_errno(struct ksym_error *err, const char *subject)
{
	ksym_error_set(err, ksym_errno_status(), "%m");
	if (subject)
		ksym_error_prefix(err, subject);
	return err->status ? (int)err->status : KSYM_EIO;
}

/* Puts "SUBJECT: " before the message that `err` already holds. */
static inline int ksym_fail_in(struct ksym_error *err, const char *subject)
{
	ksym_error_prefix(err, subject);
	return err->status ? (int)err->status : KSYM_EIO;
}

/* Repeats a failure that was kept; 0 if there was none. */
static inline int ksym_fail_as(struct ksym_error *err, const struct ksym_error *kept)
{
	if (kept->status)
		*err = *kept;
	return (int)kept->status;
}
