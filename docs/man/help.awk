# SPDX-License-Identifier: GPL-2.0-or-later
# Turns a command's --help into scdoc: the usage, paragraphs, and indented rows of two columns.

function escaped(text,    out, i, c) {
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		if (index("\\_*", c) || (i == 1 && index("-.#;[]|:", c)))
			out = out "\\"
		out = out c
	}
	return out
}

function prose(text) {
	text = escaped(text)
	if (gsub(/`/, "`", text) % 2 == 0)
		gsub(/`/, "*", text)
	return text
}

# Options are bold, and what the user fills in is underlined.
function syntax(text,    out, word) {
	while (match(text, /-+[a-z][a-z0-9-]*|[A-Z][A-Z0-9]*|[a-z][a-z0-9_-]*/)) {
		word = substr(text, RSTART, RLENGTH)
		out = out escaped(substr(text, 1, RSTART - 1))
		out = out (word ~ /^[A-Z]/ ? "_" word "_" : "*" escaped(word) "*")
		text = substr(text, RSTART + RLENGTH)
	}
	return out escaped(text)
}

function section(name) {
	if (name != current)
		printf "%s# %s\n\n", current ? "\n" : "", name
	current = name
}

!NF {
	usage_done = 1
	in_row = 0
	print ""
	next
}

!usage_done {
	section("SYNOPSIS")
	sub(/^ *(usage: |or: )? */, "")
	print (NR > 1 && /^kprof/ ? "\n" : "") syntax($0)
	next
}

# Only a row's further lines are indented past the long options.
in_row && /^       / {
	sub(/^ +/, "")
	print "\t" prose($0)
	next
}

/^ / {
	sub(/^ +/, "")
	if (/^-/)
		section("OPTIONS")
	term = $0
	meaning = ""
	if (match($0, /  +/)) {
		term = substr($0, 1, RSTART - 1)
		meaning = substr($0, RSTART + RLENGTH)
	}
	print (in_row ? "\n" : "") syntax(term)
	if (meaning != "")
		print "\t" prose(meaning)
	in_row = 1
	next
}

{
	if (current == "SYNOPSIS")
		section("DESCRIPTION")
	print (in_row ? "\n" : "") prose($0)
	in_row = 0
}
