# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Bash completion for kprof. The commands and options come from its help; the rest are file names.

_kprof() {
	local program=${1/#\~\//$HOME/} current=$2 words
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		words="$("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }') --help --version"
	elif [[ $current == -* && " ${COMP_WORDS[*]:1:COMP_CWORD-1} " != *' -- '* ]]; then
		# Only the column of options counts: a description may name another program's.
		words="$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			awk -F '  +' '/^ +-/ { print $2 }' | grep -oE -- '--[a-z][a-z0-9-]*') --help"
	else
		return 0
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o bashdefault -o default -F _kprof kprof
