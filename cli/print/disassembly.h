/* The text of a listing, for `annotate` and for `top`. */
#pragma once

#include "cli/print/frames.h"
#include "cli/print/output.h"
#include "profile/annotation.h"

#define CLI_UNPATCHED_OPTION "unpatched", 0, NULL, "take code from files, not from /proc/kcore"

enum style style_of_share(double percent);
enum style listing_style(const struct ksym_listing_line *line);

/* None of these ends its line. */
void listing_print_origin(FILE *out, const struct ksym_annotation *annotation);
void listing_print_titles(FILE *out, const struct ksym_annotation *annotation);
void listing_print_line(FILE *out, const struct ksym_annotation *annotation,
			const struct ksym_listing_line *line);

/* "fs/open.c:12 (inlined f)  text", as far as that is known. */
void listing_print_source(FILE *out, const struct ksym_annotation *annotation,
			  const struct ksym_annotated *item);

/* The instruction, with a label or a name for its target. */
void listing_print_code(FILE *out, const struct ksym_annotation *annotation,
			const struct ksym_annotated *item);
