# Reads the file `contents` and then the guides, and writes what the manual page `page` takes from them.
# `is_command` is set for a command's page, and `has_help` if the page began with a --help.
#
# A section is known by its address: GUIDE#ANCHOR, or GUIDE for the text under the title.
# A part is a section that `contents` names, together with those that it brings along.

function complain(text) {
	print "make-manual: " text >"/dev/stderr"
}

function anchor(text) {
	text = tolower(text)
	gsub(/[^a-z0-9 _-]/, "", text)
	gsub(/ /, "-", text)
	return text
}

function plain(text) {
	gsub(/`/, "", text)
	return text
}

function quoted(roff) {
	return "\\(lq" roff "\\(rq"
}

function page_name(file) {
	return bold(literal(substr(file, 1, length(file) - 2))) "(" substr(file, length(file)) ")"
}

# Says where the target is, since a reader cannot click on it.
function link(roff, target,    section, there, other) {
	if (target ~ /^[a-z]+:\/\//)
		return roff " <" code(target) ">"
	if (target ~ /\//)
		return roff
	section = section_at[target ~ /^#/ ? guide target : target]
	if (!section) {
		complain("docs/" guide " links to " target ", which does not exist")
		return roff
	}
	there = (page, part[section]) in has ? page : home[part[section]]
	if (there == "" || there == "none")
		return roff
	if (there != page) {
		related[there] = 1
		other = " in " page_name(there)
	}
	if (other && address[section] == first_part[there])
		return roff " (" substr(other, 2) ")"
	if (tolower(roff) == tolower(escape(heading[section])))
		return quoted(roff) other
	return roff " (under " quoted(escape(heading[section])) other ")"
}

# The sections of a page's first guide are the page's own. Later parts keep theirs under their heading.
function put_part(name,    top, depth, section) {
	top = section_at[name]
	guide = guide_of[top]
	for (section = top; section <= section_count; section++) {
		if (part[section] != name)
			continue
		depth = level[section] - level[top] - (name == guide && name == first_part[page])
		if (depth < 0 && !has_help) {
			put_heading(".SH", "Description")
		} else if (depth < 2) {
			put_heading(depth < 1 ? ".SH" : ".SS", heading[section])
		} else {
			start_paragraph()
			put(bold(escape(heading[section])))
		}
		put_markdown(lines, first_line[section], last_line[section])
	}
}

function put_related(    i, list) {
	put_heading(".SH", "See also")
	for (i = 1; i <= page_count; i++)
		if (pages[i] != page && (page == "ksym.1" || pages[i] == "ksym.1" || pages[i] in related))
			list = list (list ? ", " : "") page_name(pages[i])
	put(list)
}

NR == FNR {
	if (/^#/ || !NF)
		next
	if ($1 == page || $1 == "commands" && is_command) {
		parts[++part_count] = $2
		has[page, $2] = 1
	}
	if (!($2 in home))
		home[$2] = $1
	if ($1 ~ /\.[1-8]$/ && !($1 in first_part))
		first_part[pages[++page_count] = $1] = $2
	if (NF > 2) {
		name = $2
		sub(/^[^ ]+ +[^ ]+ +/, "")
		new_heading[name] = $0
	}
	next
}

$0 ~ FENCE {
	in_fence = !in_fence
}

!in_fence && match($0, /^#+ /) {
	s = ++section_count
	level[s] = RLENGTH - 1
	heading[s] = plain(substr($0, RLENGTH + 1))
	guide_of[s] = FILENAME
	sub(/.*\//, "", guide_of[s])
	address[s] = guide_of[s] (level[s] > 1 ? "#" anchor(heading[s]) : "")
	if (!(address[s] in section_at))
		section_at[address[s]] = s
	if (address[s] in new_heading)
		heading[s] = new_heading[address[s]]
	part[s] = open_part[level[s]] = address[s] in home ? address[s] : open_part[level[s] - 1]
	first_line[s] = NR + 1
}

{
	lines[last_line[section_count] = NR] = $0
}

END {
	if (!has_help) {
		summary = heading[section_at[parts[1]]]
		put_heading(".SH", "Name")
		print substr(page, 1, length(page) - 2) "\n\\- " tolower(substr(summary, 1, 1)) substr(summary, 2)
	}
	for (p = 1; p <= part_count; p++) {
		if (section_at[parts[p]])
			put_part(parts[p])
		else
			complain("packaging/manual/contents names docs/" parts[p] ", which does not exist")
	}
	put_related()
}
