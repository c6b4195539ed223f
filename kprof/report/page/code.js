// SPDX-License-Identifier: GPL-2.0-or-later
// The annotated code of one function. Its data is parsed only when it is opened.

/**
 * @typedef {{label: string, text: string, location: string, inlined: string, startsBlock: boolean,
 *   isConditional: boolean, isAdded: boolean, count: number, notes: string, taken: number, fellThrough: number,
 *   mispredicts: number, samples: number}} Line
 */

/** Code that never ran is folded away if it has at least this many instructions in a row. */
const FOLD_FROM = 4;

/** @type {{encoded: string[], strings: string[]} | undefined} */
let codeData;

/**
 * Returns a function's instructions, and a second list if it was rewritten. Returns no list if the
 * page lacks its code. line_json() in page.c writes the rows.
 * @type {(func: Func) => Line[][]}
 */
function disassembliesOf(func) {
	if (!codeData) {
		const encoded = (byId('code-data').textContent ?? '').split('\n');

		codeData = { encoded, strings: JSON.parse(encoded.pop() ?? '') };
	}

	const { encoded, strings } = codeData;
	/** @type {number[][][]} */
	const sides = JSON.parse(encoded[functions.indexOf(func)] ?? '[]');
	let count = 0;

	return sides.map((side) =>
		side.map(([label, text = 0, location = 0, inlined = 0, flags = 0, blockCount = 0, notes = 0, taken = 0, fellThrough = 0, mispredicts = 0, samples = 0]) => {
			if (flags & 1) count = blockCount;
			return {
				label: strings[label],
				text: strings[text],
				location: strings[location],
				inlined: strings[inlined],
				startsBlock: Boolean(flags & 1),
				isConditional: Boolean(flags & 2),
				isAdded: Boolean(flags & 4),
				notes: strings[notes],
				count,
				taken,
				fellThrough,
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
	columns.push({ title: 'taken', cell: (line) => (line.isConditional ? rate(line.taken, line.taken + line.fellThrough) : '') });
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
function disassemblyTable(lines, unfolded) {
	const columns = countColumns();
	const hottest = lines.reduce((most, line) => Math.max(most, line.count), 0);
	const hasSource = lines.some((line) => line.location);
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
		const source = `${line.location}  ${line.inlined}`.trim();
		const repeats = !line.startsBlock && previous?.location === line.location && previous.inlined === line.inlined;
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

	return make('table', 'disassembly', make('thead', '', make('tr', '', ...titles)), body);
}

/** @type {(disassemblies: Line[][], side: number) => Content} */
function sideTitle(disassemblies, side) {
	const taken = disassemblies.map((lines) => lines.reduce((sum, line) => sum + line.taken, 0));
	const branches = taken[0] ? `${grouped(taken[side])} taken branches` : '';

	if (disassemblies.length < 2) return '';
	return make('h3', '', side ? 'After ' : 'Before ', make('span', 'muted', branches, side && branches ? ` (${change(taken[0], taken[1])})` : ''));
}

/** @param {Func} func */
function openCode(func) {
	if (!byId('code-data')?.nextSibling) {
		addEventListener('DOMContentLoaded', () => openCode(func));
		return;
	}

	const dialog = /** @type {HTMLDialogElement} */ (byId('code'));
	const unfold = /** @type {HTMLInputElement} */ (byId('unfold'));
	const disassemblies = disassembliesOf(func);
	const facts = [
		`${func.object}, ${grouped(func.size)} bytes at ${func.address}`,
		`${percentage(func.percent)} of the ${noun}`,
		func.calls && `${grouped(func.calls)} calls`,
		func.outcome && `${func.outcome}: ${meaningOf(func.outcome)}`,
		disassemblies[0]?.every((line) => !line.text) && 'its code was not found, so only offsets are shown',
	];

	byId('code-name').textContent = func.name;
	byId('code-facts').textContent = facts.filter(Boolean).join(' \u00b7 ');
	byId('disassemblies').classList.toggle('pair', disassemblies.length > 1);
	byId('disassemblies').replaceChildren(
		...disassemblies.map((lines, side) => make('div', '', sideTitle(disassemblies, side), make('div', 'scroll', disassemblyTable(lines, unfold.checked)))),
	);
	if (!disassemblies.length)
		byId('disassemblies').append('This page has the code of the hottest functions only, which --top sets, and of a user program only if BINARY or --object names it.');
	unfold.onchange = () => openCode(func);
	byId('close').onclick = () => dialog.close();
	byId('tip').hidden = true;
	if (!dialog.open) dialog.showModal();
}

