#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ksym_error_set(struct ksym_error *err, enum ksym_status status, const char *format, ...)
{
	va_list arguments;

	err->status = status;
	va_start(arguments, format);
	vsnprintf(err->message, sizeof(err->message), format, arguments);
	va_end(arguments);
}

enum ksym_status ksym_errno_status(void)
{
	switch (errno) {
	case ENOMEM:
		return KSYM_ENOMEM;
	case ENOENT:
	case ENOTDIR:
		return KSYM_ENOENT;
	case EACCES:
	case EPERM:
		return KSYM_EACCES;
	default:
		return KSYM_EIO;
	}
}

void ksym_error_prefix(struct ksym_error *err, const char *subject)
{
	struct ksym_error cause = *err;

	/* A path of any length must leave room for the cause. */
	ksym_error_set(err, cause.status, "%.400s: %s", subject, cause.message);
}
