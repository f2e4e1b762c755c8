# Turns the output of --help into the first sections of a manual page.

function end_block() {
	if (block == "example")
		end_example()
	block = ""
}

sub(/^Usage: /, "") {
	put_heading(".SH", "Synopsis")
	put(bold(literal($0)))
	put_heading(".SH", section = "Description")
	next
}

/^(Options.*|Commands|Examples):$/ {
	end_block()
	put_heading(".SH", section = substr($0, 1, length($0) - 1))
	next
}

!NF {
	end_block()
	next
}

section ~ /^(Options|Commands)/ {
	match($0, section == "Commands" ? "[^ ]+" : "(-., )?--[^ ]+( [^ a-z]+ )?")
	term = substr($0, RSTART, RLENGTH)
	text = substr($0, RSTART + RLENGTH)
	sub(/ $/, "", term)
	sub(/^ +/, "", text)
	print ".TP"
	put(bold(literal(term)))
	put(literal(text))
	next
}

{
	kind = sub(/^  /, "") ? "example" : "paragraph"
	if (kind != block) {
		end_block()
		if (kind == "example")
			start_example()
		else
			start_paragraph()
		block = kind
	}
	put(literal($0))
}

END {
	end_block()
}
