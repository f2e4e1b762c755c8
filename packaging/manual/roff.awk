# What help.awk and guides.awk share: writing roff.

function escape(text,    out, c, i) {
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		out = out (c in ESCAPES ? ESCAPES[c] : c)
	}
	return out
}

# Text that can be pasted into a shell, whose hyphens must stay those of ASCII.
function literal(text) {
	text = escape(text)
	gsub(/-/, "\\-", text)
	return text
}

function bold(roff) {
	return "\\fB" roff "\\fR"
}

# The \& keeps a line that starts with a dot from being a request.
function put(roff) {
	print "\\&" roff
	after_heading = 0
}

function put_heading(macro, text) {
	print macro " \"" escape(macro == ".SH" ? toupper(text) : text) "\""
	after_heading = 1
}

function start_paragraph() {
	if (!after_heading)
		print ".PP"
}

function start_example() {
	start_paragraph()
	print ".RS 2\n.EX"
}

function end_example() {
	print ".EE\n.RE"
}

BEGIN {
	ESCAPES["\\"] = "\\e"
	ESCAPES["'"] = "\\(aq"
	ESCAPES["\""] = "\\(dq"
	ESCAPES["`"] = "\\(ga"
	ESCAPES["~"] = "\\(ti"
	ESCAPES["^"] = "\\(ha"
}
