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

/** @type {() => (Column<Func> & {key: keyof Func})[]} */
function functionColumns() {
	/** @type {(title: string, key: 'count' | 'calls' | 'samples' | 'mispredicts' | 'size') => Column<Func> & {key: keyof Func}} */
	const counted = (title, key) => ({ title, key, style: 'number', cell: (func) => grouped(func[key]) });
	/** @type {(Column<Func> & {key: keyof Func})[]} */
	const columns = [
		{ title: 'Share', key: 'percent', style: 'number', cell: (func) => shareBar(func.percent, functions[0].percent) },
		{ title: 'Running', key: 'running_percent', style: 'number', cell: (func) => percentage(func.running_percent, 1) },
		{ title: 'Function', key: 'name', style: 'name', cell: (func) => link(func.name, () => openCode(func)) },
		{ title: 'Object', key: 'object', cell: (func) => func.object },
		counted(capitalised(noun), 'count'),
	];

	if (noun !== 'samples') columns.push(counted('Calls', 'calls'));
	if (noun === 'branches') columns.push(counted('Samples', 'samples'));
	if (report.input.mispredicts) columns.push(counted('Mispredicts', 'mispredicts'));
	columns.push(counted('Bytes', 'size'));
	if (statuses.length) columns.push({ title: 'Outcome', key: 'outcome', cell: statusCell });
	return columns;
}

function showFunctions() {
	const search = /** @type {HTMLInputElement} */ (byId('search'));
	const columns = functionColumns();
	let [sorted, descending, limit] = [columns[0], true, ROWS_AT_FIRST];

	/** @type {(func: Func) => boolean} */
	const matches = ({ name, object, outcome }) => {
		const text = `${name} ${object} ${outcome ?? ''}`.toLowerCase();

		return search.value.toLowerCase().split(' ').every((word) => word === `outcome:${outcome}` || text.includes(word));
	};
	/** @type {(a: Func, b: Func) => number} */
	const compare = (a, b) => {
		const [left, right] = [a[sorted.key] ?? '', b[sorted.key] ?? ''];

		return (Number(left > right) - Number(left < right)) * (descending ? -1 : 1);
	};
	/** @type {(column: typeof sorted) => HTMLElement} */
	const header = (column) => {
		const button = make('button', '', column.title);

		button.onclick = () => {
			descending = column === sorted ? !descending : column.style === 'number';
			sorted = column;
			render();
			byId('function-table').querySelectorAll('button')[columns.indexOf(column)].focus();
		};
		return button;
	};
	const render = () => {
		const found = functions.filter(matches).sort(compare);
		const share = found.reduce((sum, func) => sum + func.percent, 0);
		const grid = table(columns.map((column) => ({ ...column, title: header(column) })), found.slice(0, limit));

		grid.querySelectorAll('th')[columns.indexOf(sorted)].setAttribute('aria-sort', descending ? 'descending' : 'ascending');
		byId('function-table').replaceChildren(grid);
		byId('shown').textContent = found.length
			? `${grouped(Math.min(limit, found.length))} shown of ${grouped(found.length)}, which hold ${percentage(share, 1)} of the ${noun}.`
			: 'No function that ran matches.';
		byId('more').hidden = found.length <= limit;
	};

	search.oninput = () => {
		limit = ROWS_AT_FIRST;
		render();
	};
	byId('more').onclick = () => {
		limit *= 4;
		render();
	};
	render();
}

function showStatuses() {
	/** @type {(id: string) => void} */
	const listFunctions = (id) => {
		/** @type {HTMLInputElement} */ (byId('search')).value = `outcome:${id}`;
		byId('search').dispatchEvent(new Event('input'));
		byId('functions').scrollIntoView();
	};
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
				{ title: 'Outcome', style: 'outcome', cell: (row) => make('span', '', statusColour(row.id, 'swatch'), link(row.id, () => listFunctions(row.id))) },
				{ title: 'Share', style: 'number', cell: (row) => percentage(row.percent, 1) },
				{ title: 'Functions', style: 'number', cell: (row) => grouped(row.functions) },
				{ title: 'Meaning', cell: (row) => row.meaning },
				{ title: 'Hottest', style: 'name', cell: hottest },
			],
			statuses,
		),
	);
}

