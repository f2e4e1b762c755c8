/* `ksym top`: top.c samples and refreshes; the other files are named below. */
#pragma once

#define NCURSES_NOMACROS
#include <curses.h>

#include "cli/print/disassembly.h"
#include "cli/print/table.h"
#include "profile/view.h"

/* A page's text starts with these lines. */
enum {
	TOP_SUBJECT,
	TOP_TITLES,
	TOP_BODY,
};

enum top_page {
	TOP_FUNCTIONS,
	TOP_MODULES,
	TOP_CALLERS,
	TOP_ANNOTATION,
	TOP_HELP,
	TOP_PAGES,
};

/* One line of a page's body. */
struct top_line {
	uint32_t function; /* that it is about, or KSYM_UNKNOWN */
	uint32_t depth; /* of a caller */
	double percent;
	enum style style;
	bool is_cut; /* it has callers beyond --max-stack */
};

/* Between the last two refreshes. */
struct top_rate {
	double per_second; /* samples in any mode */
	double kernel_percent;
	struct ksym_totals seen;
};

struct top {
	struct ksym_profile *profile;
	bool on_screen, json, unpatched, no_idle;
	uint64_t row_limit, iterations; /* 0 for no limit */
	double delay;

	uint64_t refreshes;
	double since, deadline; /* of the current interval */
	bool was_shown; /* the counts have yet to decay for the last refresh */
	struct top_rate *rates; /* for each event */
	struct ksym_error err; /* any failure ends the command */

	/* What the user chose. */
	enum top_page page;
	uint32_t event;
	uint32_t function; /* of the callers and of the annotation */
	char filter[128];
	bool zero, paused, editing_filter, quit;

	/* Where the user is on the screen. */
	struct top_cursor {
		size_t line, first_shown;
	} cursors[TOP_PAGES];
	size_t height; /* of the body, as last drawn */
	enum top_page before_help;
	uint32_t followed; /* the function that a moved cursor stays on, or KSYM_UNKNOWN */

	/* Set by top_build(). */
	KSYM_VECTOR(struct top_line) lines;
	struct ksym_rows rows; /* for each line, on a page of functions or modules */
	struct ksym_annotation annotation; /* of `function`, once it has been asked for */

	/* Set by top_write(). */
	char status[PATH_MAX]; /* the line above the page */
	struct table text;
};

/* page.c: makes the page from the profile as it is now. This and the next are false on failure. */
bool top_build(struct top *top);

/* Writes the heading, and some of the lines: a page may have thousands that are not in sight. */
bool top_write(struct top *top, size_t first, size_t count);

/* Prints a page of functions or of modules as one object. */
void top_print_json(const struct top *top);

/* "vmlinux" for the core kernel, and "?" where there is no telling. */
const char *top_module_name(const struct top *top, uint32_t function);

/* keys.c: acts on a byte, or on a KEY_ constant of curses. */
void top_press(struct top *top, int key);

/* screen.c: the terminal is given back however the process ends. Complains if it returns false. */
bool top_screen_open(void);
void top_screen_close(void);
void top_screen_draw(struct top *top);

/* Does not wait: ERR if nothing was pressed. */
int top_screen_key(void);
