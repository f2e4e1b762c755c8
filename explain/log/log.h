/* Explaining what a log says of modules that would not load. */
#pragma once

#include "base/error.h"
#include "base/input.h"
#include "base/names.h"
#include "include/ksym.h"

#define KSYM_COMPLAINT_LIMIT 262144

/* The lines of the loader, and of the tools that call it. Starts zeroed. */
struct ksym_complaints {
	KSYM_NAMED_VECTOR(complaint_list, struct complaint) list;

	/* Each module's part of the list, or that of a message that names none. */
	KSYM_VECTOR(struct subject) subjects;

	struct ksym_names queries; /* the lines, if the text is no log but has a query on each */
	size_t lines; /* that are not blank */
	bool is_log;
	const char *release; /* the last that the kernel gave; NULL before the first */
	struct ksym_names memory;
};

/* Call one of these, once. Errors do not name the input. */
int ksym_complaints_read(struct ksym_complaints *log, struct ksym_input *input,
			 struct ksym_error *err);
int ksym_complaints_parse(struct ksym_complaints *log, struct ksym_bytes text,
			  struct ksym_error *err);
void ksym_complaints_release(struct ksym_complaints *log);

/* Like ksym_explain(), for one subject. If there are none, `index` 0 says so. */
struct ksym_explanation *ksym_explain_complaints(struct ksym_kernel *kernel,
						 const struct ksym_complaints *log, size_t index,
						 char *message, size_t message_size);
