// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, and the table of what `kprof optimize` did with them.

const ROWS_AT_FIRST = 25;
const STATUS_COLOURS = ['#8a94a3', '#5b8fd6', '#b07cd1', '#d69a45', '#4fb0b8', '#d1738a', '#a39a5b'];

/** @typedef {{id: string, meaning: string, functions: number, percent: number}} Status */

/** @type {Status[]} */
const statuses = report.outcomes?.rows ?? [];

/** @type {(id: string) => string} */
const meaningOf = (id) => statuses.find((row) => row.id === id)?.meaning ?? '';

/** @type {(id: string, style: string) => HTMLElement} */
function statusColour(id, style) {
	const patch = make('i', style);
	const index = statuses.findIndex((row) => row.id === id) + STATUS_COLOURS.length - 1;

	patch.style.background = id === 'optimized' || id === 'eligible' ? 'var(--good)' : STATUS_COLOURS[index % STATUS_COLOURS.length];
	return patch;
}

/** @type {(func: Func) => Content} */
function statusCell({ outcome }) {
	const cell = outcome ? make('span', 'outcome', statusColour(outcome, 'swatch'), outcome) : make('span', '');

	cell.title = meaningOf(outcome ?? '');
	return cell;
}

/** @type {(input: typeof inputs[0]) => (Column<Func> & {key: keyof Func})[]} */
function functionColumns(input) {
	/** @type {(title: string, key: 'count' | 'calls' | 'samples' | 'mispredicts' | 'size') => Column<Func> & {key: keyof Func}} */
	const counted = (title, key) => ({ title, key, style: 'number', cell: (func) => grouped(func[key]) });
	/** @type {(Column<Func> & {key: keyof Func})[]} */
	const columns = [
		{ title: 'Share', key: 'percent', style: 'number', cell: (func) => shareBar(func.percent, input.functions[0].percent) },
		{ title: 'Running', key: 'running_percent', style: 'number', cell: (func) => percentage(func.running_percent, 1) },
		{ title: 'Function', key: 'name', style: 'name', cell: (func) => link(func.name, () => openCode(func)) },
		{ title: 'Object', key: 'object', cell: (func) => func.object },
		counted(capitalised(input.kind), 'count'),
	];

	if (input.kind !== 'samples') columns.push(counted('Calls', 'calls'));
	if (input.kind === 'branches') columns.push(counted('Samples', 'samples'));
	if (input.mispredicts) columns.push(counted('Mispredicts', 'mispredicts'));
	columns.push(counted('Bytes', 'size'));
	if (statuses.length && input === inputs[0]) columns.push({ title: 'Outcome', key: 'outcome', cell: statusCell });
	return columns;
}

/** A shell pattern as a regular expression, or undefined if `word` is none. @type {(word: string) => RegExp | undefined} */
function globOf(word) {
	const translate = (/** @type {string} */ part) =>
		({ '*': '.*', '?': '.' })[part] ?? (part.length > 2 ? part.replace('[!', '[^').replaceAll('\\', '\\\\') : `\\${part}`);

	try {
		return /[*?[]/.test(word) ? new RegExp(`^${word.replace(/\*+/g, '*').replace(/\[!?[^\]]+\]|\W/g, translate)}$`) : undefined;
	} catch {
		return undefined;
	}
}

/** Whether a function matches one word of a search. @type {(word: string) => (func: Func) => boolean} */
function wordMatcher(word) {
	const [glob, address] = [globOf(word), asAddress(word)];

	if (word.startsWith('outcome:')) return (func) => word === `outcome:${func.outcome}`;
	return (func) =>
		(address !== undefined && holds(func, address)) ||
		[func.name, func.object, func.outcome ?? ''].some((text) => text.toLowerCase().includes(word) || glob?.test(text.toLowerCase()));
}

const listedInput = () => inputs[stateNumber('input') - 1] ?? inputs[0];

/** @type {() => Func[]} */
function foundFunctions() {
	const matchers = (state.get('search') ?? '').toLowerCase().split(/\s+/).map(wordMatcher);

	return listedInput().functions.filter((func) => matchers.every((matches) => matches(func)));
}

/** Fills the table as the address bar says. */
function listFunctions() {
	const input = listedInput();
	const columns = functionColumns(input);
	const sorted = columns.find((column) => column.key === state.get('sort')) ?? columns[0];
	const descending = (sorted.style === 'number') !== state.has('reversed');
	const limit = stateNumber('rows') || ROWS_AT_FIRST;

	/** @type {(a: Func, b: Func) => number} */
	const compare = (a, b) => {
		const [left, right] = [a[sorted.key] ?? '', b[sorted.key] ?? ''];

		return (Number(left > right) - Number(left < right)) * (descending ? -1 : 1);
	};
	/** @type {(column: typeof sorted) => HTMLElement} */
	const header = (column) => {
		const button = make('button', '', column.title);

		button.onclick = () => {
			saveState({ sort: column.key, reversed: Number(column === sorted && !state.has('reversed')) });
			listFunctions();
			byId('function-table').querySelectorAll('button')[columns.indexOf(column)].focus();
		};
		return button;
	};
	const found = foundFunctions().sort(compare);
	const share = found.reduce((sum, func) => sum + func.percent, 0);
	const grid = table(columns.map((column) => ({ ...column, title: header(column) })), found.slice(0, limit));

	grid.querySelectorAll('th')[columns.indexOf(sorted)].setAttribute('aria-sort', descending ? 'descending' : 'ascending');
	byId('function-table').replaceChildren(grid);
	byId('shown').textContent = found.length
		? `${grouped(Math.min(limit, found.length))} shown of ${grouped(found.length)}, which hold ${percentage(share, 1)} of the ${input.kind}.`
		: `No function with ${input.kind} matches.`;
	byId('more').hidden = found.length <= limit;
	/** @type {HTMLInputElement} */ (byId('search')).value = state.get('search') ?? '';
	/** @type {HTMLSelectElement} */ (byId('listed-input')).selectedIndex = inputs.indexOf(input);
}

function prepareFunctions() {
	const search = /** @type {HTMLInputElement} */ (byId('search'));
	const chooser = /** @type {HTMLSelectElement} */ (byId('listed-input'));
	/** @type {(changes: Changes) => void} */
	const update = (changes) => {
		saveState(changes);
		listFunctions();
	};

	chooser.hidden = inputs.length < 2;
	chooser.append(...inputs.map((input, number) => make('option', '', `${number ? 'Second' : 'First'}: ${input.path}`)));
	chooser.onchange = () => update({ input: chooser.selectedIndex && 2, rows: '' });
	search.oninput = () => update({ search: search.value, rows: '' });
	search.onkeydown = (event) => {
		const [address, [first]] = [asAddress(search.value.trim()), foundFunctions()];

		if (event.key !== 'Enter' || !first) return;
		event.preventDefault();
		openCode(first, address !== undefined && holds(first, address) ? Number(address - BigInt(first.address)) : undefined);
	};
	byId('more').onclick = () => {
		const shown = stateNumber('rows') || ROWS_AT_FIRST;

		update({ rows: 4 * shown });
		byId('function-table').querySelector('tbody')?.rows[shown].querySelector('button')?.focus();
	};
	stateViews.push(listFunctions);
}

function showStatuses() {
	/** @type {(id: string) => void} */
	const listOutcome = (id) => {
		saveState({ search: `outcome:${id}`, input: '', rows: '' }, true);
		listFunctions();
		byId('functions').scrollIntoView();
		byId('search').focus({ preventScroll: true });
	};
	/** @type {(row: Status) => number} */
	const listed = (row) => functions.filter(({ outcome }) => outcome === row.id).length;
	/** @type {(row: Status) => string} */
	const meaning = (row) =>
		row.meaning + (row.functions > listed(row) ? ` (and ${grouped(row.functions - listed(row))} that this page does not list)` : '');
	/** @type {(row: Status) => Content} */
	const hottest = (row) => {
		const func = functions.find(({ outcome }) => outcome === row.id);

		return func ? link(func.name, () => openCode(func)) : '';
	};

	byId('outcomes').hidden = !statuses.length;
	if (report.outcomes?.forecast) byId('outcomes').querySelector('h2')?.replaceChildren('What can be optimised');
	for (const row of statuses)
		byId('outcome-bar').appendChild(statusColour(row.id, '')).style.flex = `${row.percent} 0 0`;
	byId('outcome-table').append(
		table(
			[
				{ title: 'Outcome', style: 'outcome', cell: (row) => make('span', '', statusColour(row.id, 'swatch'), listed(row) ? link(row.id, () => listOutcome(row.id)) : row.id) },
				{ title: 'Share', style: 'number', cell: (row) => percentage(row.percent, 1) },
				{ title: 'Functions', style: 'number', cell: (row) => grouped(listed(row)) },
				{ title: 'Meaning', cell: meaning },
				{ title: 'Hottest', style: 'name', cell: hottest },
			],
			statuses,
		),
	);
}

