// SPDX-License-Identifier: GPL-2.0-or-later
// The annotated code of one function. Its data is parsed only when it is opened.

/**
 * @typedef {{label: string, text: string, place: string, inlined: string, startsBlock: boolean,
 *   isFork: boolean, isAdded: boolean, count: number, notes: string, taken: number, fell: number,
 *   mispredicts: number, samples: number}} Line
 */

/** Fewer instructions than this are not worth folding. */
const FOLD_FROM = 4;

/** @type {{functions: string[], strings: string[]} | undefined} */
let codeData;

/** Before, and after if it was rewritten; none if the page lacks its code. @type {(routine: Routine) => Line[][]} */
function listingsOf(routine) {
	if (!codeData) {
		const functions = (byId('code-data').textContent ?? '').split('\n');

		codeData = { functions, strings: JSON.parse(functions.pop() ?? '') };
	}

	const { functions, strings } = codeData;
	/** @type {number[][][]} */
	const sides = JSON.parse(functions[routines.indexOf(routine)] ?? '[]');
	let count = 0;

	return sides.map((side) =>
		side.map(([label, text = 0, place = 0, inlined = 0, flags = 0, blockCount = 0, notes = 0, taken = 0, fell = 0, mispredicts = 0, samples = 0]) => {
			if (flags & 1) count = blockCount;
			return {
				label: strings[label],
				text: strings[text],
				place: strings[place],
				inlined: strings[inlined],
				startsBlock: Boolean(flags & 1),
				isFork: Boolean(flags & 2),
				isAdded: Boolean(flags & 4),
				notes: strings[notes],
				count,
				taken,
				fell,
				mispredicts,
				samples,
			};
		}),
	);
}

/** @type {() => Column<Line>[]} */
function countColumns() {
	/** @type {Column<Line>[]} */
	const columns = [{ title: 'block', cell: (line) => (line.startsBlock ? grouped(line.count) : '') }];
	/** @type {(part: number, whole: number) => string} */
	const rate = (part, whole) => (whole ? percentage((100 * part) / whole, 0) : '');

	if (noun === 'samples') return [...columns, { title: 'samples', cell: (line) => (line.samples ? grouped(line.samples) : '') }];
	columns.push({ title: 'taken', cell: (line) => (line.isFork ? rate(line.taken, line.taken + line.fell) : '') });
	if (report.input.mispredicts)
		columns.push({ title: 'missed', cell: (line) => (line.mispredicts ? rate(line.mispredicts, Math.max(line.taken, line.mispredicts)) : '') });
	return columns;
}

/** A branch within the function links to its target. @type {(line: Line, goTo: (label: string) => void) => Content[]} */
function instruction(line, goTo) {
	const target = line.text.match(/^(.* )((?:cold)?\+0x[0-9a-f]+)$/);

	return target ? [target[1], link(target[2], () => goTo(target[2]))] : [line.text];
}

/** @type {(lines: Line[], unfolded: boolean) => HTMLElement} */
function listingTable(lines, unfolded) {
	const columns = countColumns();
	const hottest = lines.reduce((most, line) => Math.max(most, line.count), 0);
	const hasSource = lines.some((line) => line.place);
	const body = make('tbody', '');
	/** @type {Map<string, HTMLElement>} */
	const rows = new Map();
	/** @type {Map<HTMLElement, () => void>} */
	const unfolders = new Map();

	/** @type {(label: string) => void} */
	const goTo = (label) => {
		const row = rows.get(label);

		if (!row) return;
		unfolders.get(row)?.();
		body.querySelector('.found')?.classList.remove('found');
		row.classList.add('found');
		row.scrollIntoView({ block: 'center' });
	};

	/** @type {(line: Line, previous?: Line) => HTMLElement} */
	const rowOf = (line, previous) => {
		const source = `${line.place}  ${line.inlined}`.trim();
		const repeats = !line.startsBlock && previous?.place === line.place && previous.inlined === line.inlined;
		const row = make(
			'tr',
			[line.startsBlock && 'block', !line.count && 'idle', line.isAdded && 'added'].filter(Boolean).join(' '),
			...columns.map((column) => make('td', 'number', column.cell(line))),
			make('td', 'number label', line.label),
			make('td', 'text', ...instruction(line, goTo), line.notes && '  ', line.notes && make('span', 'notes', line.notes)),
			make('td', 'source', repeats ? '' : source),
		);

		row.title = source;
		row.style.setProperty('--heat', `${line.count && 8 + 52 * Math.sqrt(line.count / hottest)}%`);
		rows.set(line.label, row);
		return row;
	};

	/** @type {(idle: HTMLElement[]) => void} */
	const fold = (idle) => {
		const unfold = () => {
			idle.forEach((row) => (row.hidden = false));
			button.remove();
		};
		const cell = make('td', '', link(`${idle.length} instructions that never ran`, unfold));
		const button = make('tr', 'fold block', cell);

		cell.setAttribute('colspan', String(columns.length + 3));
		idle[0].before(button);
		for (const row of idle) {
			row.hidden = true;
			unfolders.set(row, unfold);
		}
	};

	/** @type {HTMLElement[]} */
	let idle = [];

	lines.forEach((line, i) => {
		const row = body.appendChild(rowOf(line, lines[i - 1]));

		if (!line.count) idle.push(row);
		if (!line.count && i + 1 < lines.length) return;
		if (idle.length >= FOLD_FROM && hottest && !unfolded) fold(idle);
		idle = [];
	});

	const titles = [...columns.map((column) => make('th', 'number', column.title)), make('th', ''), make('th', '', 'instruction'), make('th', '', hasSource ? 'source' : '')];

	return make('table', 'listing', make('thead', '', make('tr', '', ...titles)), body);
}

/** @type {(listings: Line[][], side: number) => Content} */
function sideTitle(listings, side) {
	const taken = listings.map((lines) => lines.reduce((sum, line) => sum + line.taken, 0));
	const branches = taken[0] ? `${grouped(taken[side])} taken branches` : '';

	if (listings.length < 2) return '';
	return make('h3', '', side ? 'After ' : 'Before ', make('span', 'muted', branches, side && branches ? ` (${change(taken[0], taken[1])})` : ''));
}

/** @param {Routine} routine */
function openCode(routine) {
	if (!byId('code-data')?.nextSibling) {
		addEventListener('DOMContentLoaded', () => openCode(routine));
		return;
	}

	const dialog = /** @type {HTMLDialogElement} */ (byId('code'));
	const unfold = /** @type {HTMLInputElement} */ (byId('unfold'));
	const listings = listingsOf(routine);
	const facts = [
		`${routine.object}, ${grouped(routine.size)} bytes at ${routine.address}`,
		`${percentage(routine.percent)} of the ${noun}`,
		routine.calls && `${grouped(routine.calls)} calls`,
		routine.outcome && `${routine.outcome}: ${meaningOf(routine.outcome)}`,
		listings[0]?.every((line) => !line.text) && 'its code was not found, so only offsets are shown',
	];

	byId('code-name').textContent = routine.name;
	byId('code-facts').textContent = facts.filter(Boolean).join(' \u00b7 ');
	byId('listings').classList.toggle('pair', listings.length > 1);
	byId('listings').replaceChildren(
		...listings.map((lines, side) => make('div', '', sideTitle(listings, side), make('div', 'scroll', listingTable(lines, unfold.checked)))),
	);
	if (!listings.length)
		byId('listings').append('This page has the code of the hottest functions only, which --top sets, and of a user program only if BINARY or --object names it.');
	unfold.onchange = () => openCode(routine);
	byId('close').onclick = () => dialog.close();
	byId('tip').hidden = true;
	if (!dialog.open) dialog.showModal();
}

