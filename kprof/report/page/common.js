// SPDX-License-Identifier: GPL-2.0-or-later
// What the page's scripts share. Names in the report are not trusted, so they only ever become
// text nodes, and never HTML.
'use strict';

/**
 * @typedef {Node | string} Content
 * @typedef {{name: string, object: string, address: string, size: number, count: number,
 *   percent: number, running_percent: number, samples: number, calls: number,
 *   mispredicts: number, outcome: ?string}} Func
 */

/**
 * @template Row
 * @typedef {{title: Content, cell: (row: Row) => Content, style?: string}} Column
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** What `kprof report --json` prints, and a `map`. @type {Record<string, any>} */
const report = JSON.parse(byId('report-data').textContent ?? '');
/** @type {Func[]} */
const functions = report.functions;
/** @type {string} */
const noun = report.input.kind;

const grouping = new Intl.NumberFormat('en-US');

/** @type {(count: number) => string} */
const grouped = (count) => grouping.format(count);

/** @type {(share: number, digits?: number) => string} */
const percentage = (share, digits = 2) => `${share.toFixed(digits)}%`;

/** @type {(before: number, after: number) => string} */
const change = (before, after) =>
	(after < before ? '\u2212' : '+') + percentage(Math.abs((100 * after) / before - 100), 1);

/** @type {(text: string) => string} */
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** @type {(bytes: number) => string} */
function inBytes(bytes) {
	const [size, suffix] = bytes >= 2 ** 20 ? [2 ** 20, 'MiB'] : bytes >= 1024 ? [1024, 'KiB'] : [1, 'bytes'];

	return `${Number((bytes / size).toFixed(1))} ${suffix}`;
}

/** @type {(tag: string, style: string, ...children: Content[]) => HTMLElement} */
function make(tag, style, ...children) {
	const element = document.createElement(tag);

	if (style) element.className = style;
	element.append(...children);
	return element;
}

/** @type {(text: string, action: () => void) => HTMLElement} */
function link(text, action) {
	const button = make('button', 'link', text);

	button.onclick = action;
	return button;
}

/** A percentage over a bar that is full at `most`. @type {(share: number, most: number) => HTMLElement} */
function shareBar(share, most) {
	const bar = make('i', '');

	bar.style.width = `${(100 * share) / most}%`;
	return make('span', 'share', bar, percentage(share));
}

/** @type {<Row>(columns: Column<Row>[], rows: Row[]) => HTMLElement} */
function table(columns, rows) {
	const head = make('tr', '', ...columns.map((column) => make('th', column.style ?? '', column.title)));
	const body = make('tbody', '');

	for (const row of rows)
		body.append(make('tr', '', ...columns.map((column) => make('td', column.style ?? '', column.cell(row)))));
	return make('table', '', make('thead', '', head), body);
}

