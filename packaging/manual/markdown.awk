# Turns the Markdown that docs/ uses into roff: paragraphs, flat lists, tables, code and links.
# Pictures are left out. The caller supplies link(ROFF, TARGET).

# A long path may be broken after a slash or a comma, where it would otherwise not fit a line.
function code(text) {
	text = literal(text)
	if (length(text) > 30)
		gsub(/[\/,]/, "&\\:", text)
	return bold(text)
}

function spans(text,    out, span, middle) {
	while (match(text, /`[^`]+`|\*\*[^*]+\*\*|\*[A-Za-z][^*`]*\*|\[(`[^`]*`|[^][`])+\]\([^)]+\)/)) {
		out = out escape(substr(text, 1, RSTART - 1))
		span = substr(text, RSTART, RLENGTH)
		text = substr(text, RSTART + RLENGTH)
		if (span ~ /^`/) {
			out = out code(inside(span, 1))
		} else if (span ~ /^\*\*/) {
			out = out bold(spans(inside(span, 2)))
		} else if (span ~ /^\*/) {
			out = out "\\fI" escape(inside(span, 1)) "\\fR"
		} else {
			middle = match(span, /\]\([^)]+\)$/)
			out = out link(spans(substr(span, 2, middle - 2)), inside(substr(span, middle + 1), 1))
		}
	}
	return out escape(text)
}

function inside(text, margin) {
	return substr(text, margin + 1, length(text) - 2 * margin)
}

function split_row(row, cells,    count, i) {
	gsub(/\\\|/, SUBSEP, row)
	count = split(inside(row, 1), cells, "|")
	for (i = 1; i <= count; i++) {
		gsub(/^ +| +$/, "", cells[i])
		gsub(SUBSEP, "|", cells[i])
	}
	return count
}

# Columns of sentences do not fit a terminal, so a table becomes a list with the first cells as tags.
# Two columns keep their titles as the first item. With more, each cell follows its column's title.
function put_table(lines, first, last,    titles, columns, cells, row, i, started) {
	columns = split_row(lines[first], titles)
	if (columns == 2 && titles[2] != "Meaning") {
		print ".TP"
		put("\\fI" spans(titles[1]) "\\fR")
		put("\\fI" spans(titles[2]) "\\fR")
	}
	for (row = first + 2; row <= last; row++) {
		split_row(lines[row], cells)
		print cells[1] == "" ? ".IP" : ".TP"
		if (cells[1] != "")
			put(spans(cells[1]))
		started = 0
		for (i = 2; i <= columns; i++) {
			if (cells[i] == "")
				continue
			if (started++)
				print ".br"
			put((columns > 2 && titles[i] != "Meaning" ? "\\fI" spans(titles[i]) ":\\fR " : "") \
			    spans(cells[i]))
		}
	}
}

function put_example(lines, first, last, indent) {
	start_example()
	for (; first <= last; first++)
		put(literal(substr(lines[first], indent + 1)))
	end_example()
}

# As one line, since a link or a piece of code may go on in the next.
function put_text(lines, first, last,    text) {
	for (text = lines[first++]; first <= last; first++)
		text = text " " lines[first]
	gsub(/  +/, " ", text)
	if (match(text, ITEM)) {
		print text ~ /^-/ ? ".IP \\(bu 2" : ".IP " substr(text, 1, RLENGTH) "4"
		text = substr(text, RLENGTH + 1)
	} else {
		start_paragraph()
	}
	put(spans(text))
}

# The last line of the run after `at` whose lines all match the pattern, or with `wanted` 0, do not.
function end_of_run(lines, at, last, pattern, wanted) {
	while (at < last && (lines[at + 1] ~ pattern) == wanted)
		at++
	return at
}

function put_markdown(lines, at, last,    end) {
	for (; at <= last; at = end + 1) {
		if (lines[at] ~ /^$|^!\[/) {
			end = at
		} else if (lines[at] ~ FENCE) {
			end = end_of_run(lines, at, last, FENCE, 0) + 1
			put_example(lines, at + 1, end - 1, 0)
		} else if (lines[at] ~ /^    /) {
			for (end = end_of_run(lines, at, last, "^    |^$", 1); lines[end] == ""; end--)
				continue
			put_example(lines, at, end, 4)
		} else if (lines[at] ~ /^\|/) {
			end = end_of_run(lines, at, last, "^[|]", 1)
			put_table(lines, at, end)
		} else {
			end = end_of_run(lines, at, last, "^$|" FENCE "|" ITEM, 0)
			put_text(lines, at, end)
		}
	}
}

BEGIN {
	FENCE = "^```"
	ITEM = "^(-|[1-9][.]) "
}
