# SPDX-License-Identifier: GPL-2.0-or-later
# Adds to a compiler's assembly what objtool adds to an object: the site lists and prefix symbols.
#   prefix=pfx   a __pfx_ symbol for the 16 bytes that the compiler puts before each function
#   prefix=cfi   the 16 bytes as Clang lays them out for kCFI, for a compiler that has no kCFI
#   call_sites=1 the list of direct calls

function list(section, field) {
	printf ".Lsite%d:\n.pushsection %s, \"a\"\n", ++sites, section
	printf field "\n.popsection\n", ".Lsite" sites
}

function site(section) {
	list(section, ".long %s - .")
}

function symbol(name, size) {
	printf ".type %s, @function\n.size %s, %d\n", name, name, size
}

# Nothing takes the address of an inner function, so it has no type hash and its endbr64 is sealed.
function start(name) {
	inner = name ~ /_inner/
	if (prefix == "pfx") {
		printf ".set __pfx_%s, . - 16\n", name
		symbol("__pfx_" name, 16)
	} else if (prefix == "cfi" && inner) {
		print ".fill 16, 1, 0x90"
	} else if (prefix == "cfi") {
		printf "__cfi_%s:\nmovl $0x12345678, %%eax\n.fill 11, 1, 0x90\n", name
		symbol("__cfi_" name, 5)
	}
}

$1 == ".pushsection" { elsewhere++ }
$1 == ".popsection" { elsewhere-- }
$1 == ".type" && /@function/ && !/\.cold|__cfi_/ {
	split($2, words, ",")
	functions[words[1] ":"] = words[1]
}

# A site starts at its CS prefix, which is on a line of its own. Directives may follow that line.
$1 == "cs" && NF == 1 {
	cs = 1
	next
}

!elsewhere {
	if ($1 in functions)
		start(functions[$1])
	else if ($1 == "endbr64" && inner)
		site(".ibt_endbr_seal")
	else if ($1 ~ /^(call|j)/ && $2 ~ /^__x86_indirect_thunk_/)
		site(".retpoline_sites")
	else if ($1 ~ /^jmp/ && $2 ~ /^__x86_return_thunk/)
		site(".return_sites")
	else if (/call.*__fentry__/)
		list("__mcount_loc", ".quad %s")
	else if ($1 ~ /^call/ && $2 !~ /^\*/ && call_sites)
		site(".call_sites")
}

cs && $1 ~ /^[a-z]/ {
	print ".byte 0x2e"
	cs = 0
}

{ print }
