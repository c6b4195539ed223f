// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Updates damaged DWARF by a damaged code map. shuffle_code made the seeds, and left their DWARF as
 * it was.
 */
#include "kprof/debug/debug.h"
#include "kprof/object/placement.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(image_close) struct image image = { 0 };
	CLEANUP(image_close) struct image result = { 0 };
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };
	CLEANUP(editor_deinit) struct editor editor = { 0 };
	CLEANUP(findings_deinit) findings stale = { 0 };

	if (!succeeded(image_adopt(&image, "input", xmemdup(data, size), size)) ||
	    (image.type == ET_REL && !succeeded(module_place(&image, PLACE_APART))))
		return 0;

	const struct section *stored = image_section(&image, CODE_MAP_SECTION);

	if (!stored || !stored->data ||
	    !succeeded(addr_map_decode(&map, stored->data, stored->size)) ||
	    !succeeded(editor_init(&editor, &image)) ||
	    !succeeded(debug_update(&editor, &map, &stale)))
		return 0;
	if (!succeeded(editor_finish(&editor)))
		return 0;
	succeeded(image_adopt(&result, "output", xmemdup(editor.bytes.at, editor.bytes.len),
			      editor.bytes.len));
	return 0;
}
