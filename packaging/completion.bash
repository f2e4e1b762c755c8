# shellcheck shell=bash
# Bash completion for ksym. Commands, options and what they take are all read from --help.

# Offers the lines of standard input that start with $cur. They may come from a stranger's files,
# so they are quoted, and kept away from compgen -W, which would expand them.
_ksym_offer() {
	local word
	while IFS= read -r word; do
		[[ $word == "$cur"* ]] || continue
		printf -v word %q "$word"
		COMPREPLY+=("$word")
	done
}

# Runs a ksym command on the kernel that the line so far has chosen.
_ksym_ask() {
	local i word sources=()
	for ((i = 2; i < ${#words[@]}; i++)); do
		word=${words[i]}
		case $word in
		--root | --kallsyms | --release | --vmlinux | -k | --vmcore | --modules)
			sources+=("$word" "${words[++i]/#\~/$HOME}")
			;;
		--root=* | --kallsyms=* | --release=* | --vmlinux=* | --vmcore=* | --modules=* | --no-cache)
			sources+=("$word")
			;;
		esac
	done
	"$ksym" "$1" "${sources[@]}" "${@:2}" 2>/dev/null </dev/null
}

_ksym_modules() {
	_ksym_offer < <(_ksym_ask modules --json | sed -n 's/.*"name":"\([^"]*\)".*/\1/p')
}

# A name, or MODULE:NAME. An empty word would list the whole kernel.
_ksym_symbols() {
	[[ $cur && $cur != */* ]] || return
	if [[ $cur == *:* ]]; then
		_ksym_offer < <(_ksym_ask symbols -- "${cur#*:}*" |
			awk '$4 { print substr($4, 2, length($4) - 2) ":" $3 }')
		__ltrim_colon_completions "$cur"
	else
		_ksym_offer < <(_ksym_ask symbols -- "$cur*" | awk '{ print $3 }')
	fi
}

# The words that an option's help lists after a colon.
_ksym_choices() {
	sed -n "/ $1 [A-Z]* /{s/.*: //;s/, /\n/gp}" <<<"$help"
}

# Offers the lines of standard input for the last item of a comma-separated list.
_ksym_offer_item() {
	local whole=${cur#[\'\"]} i
	local earlier=$attached${whole%"${whole##*,}"}
	cur=${whole##*,} _ksym_offer
	for i in "${!COMPREPLY[@]}"; do
		COMPREPLY[i]=$earlier${COMPREPLY[i]}
	done
	# Within quotes, a colon does not start a new word.
	[[ $whole != "$cur" ]] || __ltrim_colon_completions "$attached$whole"
}

# Completes what a placeholder, or a whole usage line, stands for.
_ksym_value() {
	[[ $1 =~ FILE|PATH|LOG ]] && _filedir
	[[ $1 =~ EVENT ]] && _ksym_offer_item < <("$ksym" report --list-events 2>/dev/null)
	[[ $1 =~ DIR ]] && _filedir -d
	[[ $1 =~ MODULE ]] && _ksym_modules
	[[ $1 =~ SYMBOL|QUERY|GLOB|ADDRESS ]] && _ksym_symbols
}

_ksym() {
	local cur prev words cword split help placeholder
	_init_completion -s -n : || return
	local ksym=${1/#\~/$HOME}

	if ((cword == 1)) || [[ $cword == 2 && $prev == help ]]; then
		_ksym_offer < <("$ksym" --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p'
			printf '%s\n' --help --version)
		return
	fi
	help=$("$ksym" "${words[1]}" --help 2>/dev/null) || return

	# Each line: the long option, its letter, and the placeholder of its value.
	local options option
	options=$(sed -En '/^Options/,/^$/s/^ +((-.), )?(--[^ ]+)( ([^ a-z]+) )?.*/\3\t\2\t\5/p' <<<"$help")

	# Letters may share a dash, as in -ae, and a list may follow at once, as in -ecycles.
	local flags attached=
	flags=$(awk -F'\t' '$2 && !$3 { printf "%s", substr($2, 2) }' <<<"$options")
	if [[ $cur =~ ^(-[${flags}h]*[es])(.*) ]]; then
		attached=${BASH_REMATCH[1]} prev=${BASH_REMATCH[1]} cur=${BASH_REMATCH[2]}
	fi
	[[ $prev =~ ^-[${flags}h]+([a-zA-Z])$ ]] && prev=-${BASH_REMATCH[1]}
	read -r option placeholder < <(awk -F'\t' -v word="$prev" '$1 == word || $2 == word { print $1, $3 }' <<<"$options")
	[[ $attached && $placeholder != @(EVENT|KEYS) ]] && return 0

	if [[ $prev == --release ]]; then
		_ksym_offer < <(command ls /lib/modules 2>/dev/null)
	elif [[ $placeholder == WHICH ]]; then
		_ksym_offer < <(_ksym_choices "$option")
	elif [[ $placeholder == KEYS ]]; then
		_ksym_offer_item < <(_ksym_choices "$option")
	elif [[ $placeholder ]] || [[ $split == true ]]; then
		_ksym_value "$placeholder"
	elif [[ $cur == -* ]]; then
		_ksym_offer < <(cut -f1 <<<"$options")
	else
		_ksym_value "${help%%$'\n'*}"
	fi
	return 0
} && complete -F _ksym ksym
