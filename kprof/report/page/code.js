// SPDX-License-Identifier: GPL-2.0-or-later
// The annotated code of one function. Its data is parsed only when it is opened.

/**
 * @typedef {{label: string, text: string, location: string, inlined: string, startsBlock: boolean,
 *   isConditional: boolean, isAdded: boolean, count: number, notes: string, taken: number, fellThrough: number,
 *   mispredicts: number, samples: number}} Line
 */

/** Code without a count is folded away if it has at least this many instructions in a row. */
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
	const sides = JSON.parse(encoded[inputs.flatMap((input) => input.functions).indexOf(func)] || '[]');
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

/** @type {(input: typeof inputs[0]) => Column<Line>[]} */
function countColumns(input) {
	/** @type {Column<Line>[]} */
	const columns = [{ title: 'block', cell: (line) => (line.startsBlock ? grouped(line.count) : '') }];
	/** @type {(part: number, whole: number) => string} */
	const rate = (part, whole) => (whole ? percentage((100 * part) / whole, 0) : '');

	if (input.kind === 'samples') return [...columns, { title: 'samples', cell: (line) => (line.samples ? grouped(line.samples) : '') }];
	columns.push({ title: 'taken', cell: (line) => (line.isConditional ? rate(line.taken, line.taken + line.fellThrough) : '') });
	if (input.mispredicts)
		columns.push({ title: 'missed', cell: (line) => (line.mispredicts ? rate(line.mispredicts, Math.max(line.taken, line.mispredicts)) : '') });
	return columns;
}

/** A branch within the function links to its target. @type {(line: Line, goTo: (label: string) => void) => Content[]} */
function instruction(line, goTo) {
	const target = line.text.match(/^(.* )((?:cold)?\+0x[0-9a-f]+)$/);

	return target ? [target[1], link(target[2], () => goTo(target[2]))] : [line.text];
}

/**
 * Returns the table, and a function that marks the instruction at an offset. Only the offsets of the
 * code that was recorded go into the address bar.
 * @type {(func: Func, lines: Line[], isRecorded: boolean) => [HTMLElement, (offset: number) => void]}
 */
function disassemblyTable(func, lines, isRecorded) {
	const unfolded = state.has('all');
	const columns = countColumns(inputs[func.input]);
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
		row.querySelector('button')?.focus({ preventScroll: true });
	};

	/** @type {(label: string) => void} */
	const choose = (label) => {
		if (isRecorded) saveState({ address: inHex(BigInt(func.address) + BigInt(Number(label.slice(1)) || 0)) }, true);
		goTo(label);
	};

	/** @type {(offset: number) => void} */
	const goToOffset = (offset) => goTo(lines.findLast((line) => Number(line.label.slice(1)) <= offset)?.label ?? '');

	/** @type {(line: Line, previous?: Line) => HTMLElement} */
	const rowOf = (line, previous) => {
		const source = `${line.location}  ${line.inlined}`.trim();
		const repeats = !line.startsBlock && previous?.location === line.location && previous.inlined === line.inlined;
		const row = make(
			'tr',
			[line.startsBlock && 'block', !line.count && 'idle', line.isAdded && 'added'].filter(Boolean).join(' '),
			...columns.map((column) => make('td', 'number', column.cell(line))),
			make('td', 'number label', link(line.label, () => choose(line.label))),
			make('td', 'text', ...instruction(line, choose), line.notes && '  ', line.notes && make('span', 'notes', line.notes)),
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
			idle[0].querySelector('button')?.focus({ preventScroll: true });
		};
		const cell = make('td', '', link(`${idle.length} instructions, ${idleText(inputs[func.input].kind)}`, unfold));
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

	return [make('table', 'disassembly', make('thead', '', make('tr', '', ...titles)), body), goToOffset];
}

/** @type {(disassemblies: Line[][], side: number) => Content} */
function sideTitle(disassemblies, side) {
	const taken = disassemblies.map((lines) => lines.reduce((sum, line) => sum + line.taken, 0));
	const branches = taken[0] ? `${grouped(taken[side])} taken branches` : '';

	if (disassemblies.length < 2) return '';
	return make('h3', '', side ? 'After ' : 'Before ', make('span', 'muted', branches, side && branches ? ` (${change(taken[0], taken[1])})` : ''));
}

/** Opens the code, at the instruction at `offset` if there is one. @type {(func: Func, offset?: number) => void} */
function openCode(func, offset) {
	const address = inHex(BigInt(func.address) + BigInt(offset ?? 0));

	saveState({ function: func.name, object: func.object, address, of: func.input && func.input + 1, lines: '' }, true);
	showCode();
}

/** The function that the address bar names, by whichever of its name, object and address it has. @type {() => Func | undefined} */
function functionOfState() {
	const [name, object, address] = [state.get('function'), state.get('object'), asAddress(state.get('address') ?? '')];
	const named = (inputs[stateNumber('of') - 1] ?? inputs[0]).functions.filter(
		(func) => (!name || func.name === name) && (!object || func.object === object));
	const holding = address === undefined ? [] : named.filter((func) => holds(func, address));

	return holding.find((func) => func.object === report.binary.name) ?? holding[0] ?? (name ? named[0] : undefined);
}

/** @type {(func: Func, disassemblies: Line[][]) => string} */
function describeFunction(func, disassemblies) {
	const input = inputs[func.input];
	const facts = [
		`${func.object}, ${grouped(func.size)} bytes at ${func.address}`,
		`${percentage(func.percent)} of the ${input.kind}${inputs.length > 1 ? ` of ${input.path}` : ''}`,
		func.calls && `${grouped(func.calls)} calls`,
		func.outcome && `${func.outcome}: ${meaningOf(func.outcome)}`,
		disassemblies[0]?.every((line) => !line.text) && 'its code was not found, so only offsets are shown',
	];

	return facts.filter(Boolean).join(' \u00b7 ');
}

/** Shows the function that the address bar names, or closes the dialog. */
function showCode() {
	const dialog = /** @type {HTMLDialogElement} */ (byId('code'));
	const func = functionOfState();
	const wanted = state.get('function') ?? state.get('address');

	byId('missing').textContent = wanted && !func ? `The link is to ${wanted}, which is in none of this page's functions.` : '';
	if (!func) return dialog.close();
	if (!byId('code-data')?.nextSibling) return addEventListener('DOMContentLoaded', showCode);

	const disassemblies = disassembliesOf(func);
	const tables = disassemblies.map((lines, side) => disassemblyTable(func, lines, side === 0));
	const address = asAddress(state.get('address') ?? '') ?? 0n;

	byId('code-name').textContent = func.name;
	byId('code-facts').textContent = describeFunction(func, disassemblies);
	byId('unfold-text').textContent = inputs[func.input].kind === 'samples' ? 'show code that was not sampled' : 'show code that never ran';
	/** @type {HTMLInputElement} */ (byId('unfold')).checked = state.has('all');
	byId('disassemblies').classList.toggle('pair', disassemblies.length > 1);
	byId('disassemblies').replaceChildren(
		...tables.map(([grid], side) => make('div', '', sideTitle(disassemblies, side), scrollable(make('div', 'scroll', grid), 'Instructions'))),
	);
	if (!disassemblies.length)
		byId('disassemblies').append('This page has the code of the hottest functions only, which --top sets, and of a user program only if BINARY or --object names it.');
	byId('tip').hidden = true;
	if (!dialog.open) dialog.showModal();
	if (holds(func, address) && (address > BigInt(func.address) || !state.has('function'))) tables[0]?.[1](Number(address - BigInt(func.address)));
	state.get('lines')?.split('-').forEach((top, side) => codePanes()[side]?.scrollTo(0, Number(top)));
}

function prepareCode() {
	const dialog = /** @type {HTMLDialogElement} */ (byId('code'));
	const close = () => {
		saveState({ function: '', object: '', address: '', of: '', lines: '' }, true);
		dialog.close();
	};

	byId('unfold').onchange = () => {
		saveState({ all: Number(!state.has('all')), lines: '' });
		showCode();
		byId('unfold').focus();
	};
	byId('close').onclick = dialog.oncancel = close;
	stateViews.push(showCode);
}

