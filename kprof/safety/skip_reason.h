/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why a function stays as it was. */
#pragma once

/* The ids are part of the JSON output. */
#define SKIP_REASONS(X)                                                                         \
	X(NONE, "optimized", "rewritten")                                                       \
	X(NOT_FOUND, "not-found", "not a function of this kernel")                              \
	X(CODE_DIFFERS, "code-differs", "its code differs from what was profiled")              \
	X(PROTECTED, "protected", "entry code, a thunk, a trampoline, padding or init code")    \
	X(ASSEMBLY, "assembly", "assembly, or nothing shows that a compiler made it")           \
	X(UNDECODABLE, "undecodable", "has an instruction that does not decode")                \
	X(COLD_PART, "cold-part", "a .cold part that the compiler split off")                   \
	X(ALTERNATIVES, "alternatives", "has an alternative that cannot move exactly")          \
	X(EXCEPTIONS, "exceptions", "has an exception entry that cannot move")                  \
	X(KCFI, "kcfi", "has an indirect call whose kCFI check is missing or odd")              \
	X(REFERENCED, "referenced", "something other than a known table points into it")        \
	X(COMPUTED, "computed-address", "a code address is computed in it or from its address") \
	X(INDIRECT, "indirect-jump", "has an indirect jump that is not shown to leave it")      \
	X(IRREGULAR, "irregular", "has code or metadata that cannot be moved exactly")          \
	X(STALE, "stale", "the profile does not match its branches")                            \
	X(EXCLUDED, "excluded", "left out by --skip or --only")                                 \
	X(UNCHANGED, "unchanged", "has one block, or no order is better")                       \
	X(TOO_LARGE, "too-large", "no better order fits in its place")                          \
	X(UNMAPPED, "unmapped", "BOLT's order could not be read back")                          \
	X(ORC_FULL, "orc-full", "would need more ORC entries than the table can hold")

#define REASON_ENUM(name, id, text) SKIP_##name,

enum skip_reason {
	SKIP_REASONS(REASON_ENUM) SKIP_COUNT
};

const char *skip_reason_id(enum skip_reason reason);
const char *skip_reason_text(enum skip_reason reason);
