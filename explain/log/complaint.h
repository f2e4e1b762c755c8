/* One line about a module that would not load, and what it means. */
#pragma once

#include "explain/log/log.h"
#include "explain/private.h"

enum remedy {
	NO_REMEDY,
	REBUILD,
	SIGN,
	READ_DMESG,
};

struct meaning {
	const char *cause;
	int error; /* that insmod then gets, by this machine's numbers; 0 if it varies */
	const char *clause; /* follows "x did not load:", or for a notice "x:" */
	const char *fix; /* may be NULL */
	enum remedy remedy;

	/* Other causes that the check of a file may find behind it, each between spaces. */
	const char *kin;

	bool is_notice; /* it does not stop the load */
	bool may_be_notice; /* on some kernels */
	bool fails_import; /* so that "Unknown symbol" follows it */
	bool is_beyond_file; /* a sound file may fail so */
	bool is_vague; /* any fault of the file may be behind it */
};

/* The parts of a line. Those that it lacks are empty. */
struct message {
	const struct meaning *meaning;
	struct ksym_bytes text; /* without the log's prefixes */
	struct ksym_bytes module, path, symbol, release;
	uint64_t error;
	bool is_reply; /* a tool's account of the error that it got */
	bool is_sequel; /* it may be the second line about one failure */
};

/* messages.c. `line` has single spaces for blanks. False if it is about something else. */
bool log_message_parse(struct ksym_bytes line, struct message *message);

/* The release in the line with which a kernel starts; else empty. */
struct ksym_bytes log_banner_release(struct ksym_bytes line);

/* A message that was kept. Its strings are empty, not NULL, where it lacks a part. */
struct complaint {
	const struct meaning *meaning;
	const char *text, *module, *path, *symbol, *release;
	uint64_t error;
	uint64_t line, last_line, count; /* of all that are the same */
	bool is_reply, is_sequel;
	bool is_echo; /* it only follows from another */
	bool has_echo;
};

struct subject {
	struct complaint_list lines; /* borrowed */
	uint64_t first_line;
};
