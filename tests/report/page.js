// SPDX-License-Identifier: GPL-2.0-or-later
// Appended to a report page by page.bats. Uses the page as a reader does, and leaves what it saw
// as JSON in the element "seen".
{
	const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
	const button = (selector, text) => [...document.querySelectorAll(`${selector} button`)].find((node) => node.textContent === text);
	const listed = () => texts('#function-table td.name');
	const rows = (side) =>
		[...document.querySelectorAll('#disassemblies table')[side].tBodies[0].rows]
			.filter((row) => !row.hidden)
			.map((row) => [...row.cells].map((cell) => cell.textContent).join(' ').replace(/\s+/g, ' ').trim());
	const search = (text) => {
		document.getElementById('search').value = text;
		document.getElementById('search').dispatchEvent(new Event('input'));
		return listed();
	};
	const seen = { title: document.title, cards: texts('.card strong'), sections: texts('nav a'), functions: listed() };

	seen.outcomes = texts('#outcome-table tbody td:first-child');
	button('#function-table', 'Function').click();
	seen.byName = listed();
	button('#function-table', 'Function').click();
	seen.byNameReversed = listed();
	seen.searched = search('HELP');
	seen.unmatched = search('no such function');
	search('');

	// Every point of the map, in steps that are smaller than a cell.
	seen.pointed = [...document.querySelectorAll('#overviews canvas')].map((canvas) => {
		const box = canvas.getBoundingClientRect();
		const names = new Set();

		for (let y = box.top + 2; y < box.bottom; y += 5)
			for (let x = box.left + 2; x < box.right; x += 5) {
				canvas.dispatchEvent(new MouseEvent('mousemove', { clientX: x, clientY: y }));
				texts('#tip:not([hidden]) bdi').forEach((name) => names.add(name));
			}
		return [...names];
	});

	const canvas = document.querySelector('#overviews canvas');

	seen.colours = new Set(new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size;
	seen.code = {};
	for (const name of listed()) {
		button('#function-table', name).click();
		seen.code[document.querySelector('dialog[open] h2').textContent] = texts('#disassemblies table').map((_, side) => rows(side));
		button('dialog', 'Close').click();
	}
	seen.open = document.querySelectorAll('dialog[open]').length;
	seen.foreign = document.querySelectorAll('img, iframe, [src], [onerror]').length;
	seen.scripts = document.scripts.length;
	seen.requests = performance.getEntriesByType('resource').length;
	document.body.replaceChildren(Object.assign(document.createElement('pre'), { id: 'seen', textContent: btoa(JSON.stringify(seen).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`)) }));
}
