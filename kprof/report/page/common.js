// SPDX-License-Identifier: GPL-2.0-or-later
// What the page's scripts share. Names in the report are not trusted, so they only ever become
// text nodes, and never HTML.
'use strict';

/**
 * @typedef {Node | string} Content
 * @typedef {{name: string, object: string, address: string, size: number, count: number,
 *   percent: number, running_percent: number, samples: number, calls: number,
 *   mispredicts: number, outcome: ?string, input: number}} Func
 */

/**
 * @template Row
 * @typedef {{title: Content, cell: (row: Row) => Content, style?: string}} Column
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** What `kprof report --json` prints, and a `map`. @type {Record<string, any>} */
const report = JSON.parse(byId('report-data').textContent ?? '');
/** Each input's summary, and its functions. @type {{kind: string, path: string, mispredicts: number, functions: Func[]}[]} */
const inputs = [{ ...report.input, functions: report.functions }];

if (report.comparison) inputs.push({ ...report.comparison.input, functions: report.other_functions });
inputs.forEach((input, number) => input.functions.forEach((func) => (func.input = number)));

const functions = inputs[0].functions;
const noun = inputs[0].kind;

/** What is known of code without a count. Plain samples miss most of what runs. @type {(kind: string) => string} */
const idleText = (kind) => (kind === 'samples' ? 'not sampled' : 'never ran');

/** @type {(func: Func, address: bigint) => boolean} */
const holds = (func, address) => address >= BigInt(func.address) && address < BigInt(func.address) + BigInt(func.size);

/** An address as a person pastes it, or undefined. @type {(text: string) => bigint | undefined} */
const asAddress = (text) => (/^(0x[0-9a-f]{1,16}|(?=.*\d)[0-9a-f]{6,16})$/i.test(text) ? BigInt(`0x${text.replace(/^0x/i, '')}`) : undefined);

/** @type {(address: bigint) => string} */
const inHex = (address) => `0x${address.toString(16)}`;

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

/** Lets the keyboard reach an element that may have to be scrolled. @type {(element: HTMLElement, label: string) => HTMLElement} */
function scrollable(element, label) {
	element.tabIndex = 0;
	element.setAttribute('role', 'group');
	element.setAttribute('aria-label', label);
	return element;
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

