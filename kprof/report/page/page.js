// SPDX-License-Identifier: GPL-2.0-or-later
// The heading, the cards and the plain tables. The calls at the end put the page together.

/** @typedef {Record<string, any>} Item A row of one of the report's lists. */

/** @type {(input: Item) => string} */
function describeInput(input) {
	const origin = input.kind === 'branches' ? ` in ${grouped(input.samples)} samples` : input.event ? ` of ${input.event}` : '';

	return `${input.path}: ${grouped(input.total)} ${input.kind}${origin}`;
}

function showFilter() {
	const parts = Object.entries(report.filter).filter(([, patterns]) => patterns.length);

	byId('filter').hidden = !parts.length;
	byId('filter').textContent = `This page is filtered. It lists only ${parts.map(([kind, patterns]) => `the ${kind} ${patterns.join(', ')}`).join(', and of those ')}. Shares are still of the whole input.`;
}

function showHeading() {
	const { binary, input, comparison } = report;
	const facts = [
		describeInput(input),
		comparison && `compared with ${describeInput(comparison.input)}`,
		binary.build_id && `build-id ${binary.build_id.slice(0, 12)}`,
	];

	byId('title').textContent = `Profile of ${binary.release ? `Linux ${binary.release}` : binary.name}`;
	document.title = `${byId('title').textContent} \u2013 kprof`;
	byId('input').textContent = facts.filter(Boolean).join(' \u00b7 ');
	showFilter();
	for (const warning of [...input.warnings, ...(comparison?.input.warnings ?? [])])
		byId('warnings').append(make('li', '', warning));
}

/** @type {(title: string, value: string, detail: string, style?: string) => void} */
function addCard(title, value, detail, style = '') {
	byId('cards').append(make('div', 'card', make('h3', '', title), make('strong', style, value), make('p', '', detail)));
}

function addDensityCard() {
	const { enough, density, density_needed: needed } = report.sufficiency;
	const factor = needed / density;
	const advice = density ? `${factor < 10 ? factor.toFixed(1) : grouped(Math.round(factor))}\u00d7 too few` : 'No';
	const plain = noun === 'samples' ? '; branch stacks gain more' : '';

	addCard('Enough samples for BOLT?', enough ? 'Yes' : advice,
		`density ${Number(density.toPrecision(3))}, and it needs ${needed}${plain}`, enough ? 'good' : 'warn');
}

function addForecastCard() {
	const { before, after } = report.forecast?.taken_branches ?? {};

	if (before) addCard('Taken branches, if optimised', change(before, after), 'a forecast, not a measurement', 'good');
}

function showCards() {
	const { footprint, optimized, comparison } = report;
	const unresolved = report.unattributed.reduce((/** @type {number} */ sum, /** @type {Item} */ row) => sum + row.percent, 0);

	addDensityCard();
	for (const [key, share] of [['p90', 90], ['p99', 99]]) {
		const [lines, pages] = [footprint.cache_lines[key], footprint.pages[key]];

		addCard(`${share}% of the execution is in`, inBytes(lines * LINE_BYTES), `${grouped(lines)} cache lines, or ${grouped(pages)} pages`);
	}
	if (comparison) {
		const branches = comparison.branch_overlap_percent;

		addCard('Overlap of the two', percentage(comparison.overlap_percent, 1),
			`by function${branches === null ? '' : `; ${percentage(branches, 1)} by taken branch`}`);
	}
	if (!optimized) {
		addForecastCard();
		addCard('Attributed to a function', percentage(100 - unresolved, 1), `${grouped(functions.length)} functions ${noun === 'samples' ? 'were sampled' : 'ran'}`, unresolved > 5 ? 'warn' : '');
		return;
	}

	/** @type {[string, (side: Item) => number][]} */
	const measures = [
		['Taken branches, after', (side) => side.taken_branches],
		['Cache lines for 99%, after', (side) => side.footprint.cache_lines.p99],
	];

	for (const [title, measure] of measures) {
		const [before, after] = [measure(optimized.before), measure(optimized.after)];

		if (before)
			addCard(title, change(before, after), `${grouped(before)} \u2192 ${grouped(after)}, computed`, after < before ? 'good' : 'warn');
	}
}

/** Fills a section with a table, or hides it. @type {(id: string, columns: Column<Item>[], rows: Item[]) => void} */
function showTable(id, columns, rows) {
	byId(id).hidden = !rows.length;
	byId(id).querySelector('.scroll')?.append(table(columns, rows));
}

/** A link to the code for "name" or "name+0x12", if one function has that name. @type {(location: string) => Content} */
function locationLink(location) {
	const [, name, offset] = location.match(/^(.*?)(?:\+(0x[0-9a-f]+))?$/s) ?? [];
	const named = functions.filter((func) => func.name === name);

	return named.length === 1 ? link(location, () => openCode(named[0], Number(offset ?? 0))) : location;
}

/**
 * A link to the code of a row of the comparison in one input, if it ran there. The second input's
 * binary is listed under the name of the first's.
 * @type {(row: Item, input: number, text: string) => Content}
 */
function comparedLink(row, input, text) {
	const named = inputs[input].functions.filter((func) => func.name.replace(/\.cold(\.\d+)?$/, '') === row.name);
	const func = named.find(({ object }) => object === row.object) ?? named[0];

	return func && row.counts[input] ? link(text, () => openCode(func)) : text;
}

function showBranches() {
	/** @type {Column<Item>[]} */
	const ends = [
		{ title: 'From', style: 'name', cell: (row) => locationLink(row.from) },
		{ title: 'To', style: 'name', cell: (row) => locationLink(row.to) },
	];
	/** @type {(title: string, columns: Column<Item>[], rows: Item[]) => void} */
	const add = (title, columns, rows) => {
		if (rows.length)
			byId('branches').querySelector('.sides')?.append(make('div', 'scroll', make('h3', '', title), table([...columns, ...ends], rows.slice(0, 10))));
	};

	byId('branches').hidden = !report.hottest_branches.length;
	add('Hottest', [{ title: 'Taken', style: 'number', cell: (row) => grouped(row.count) }], report.hottest_branches);
	add('Most mispredicted', [
		{ title: 'Missed', style: 'number', cell: (row) => grouped(row.mispredicts) },
		{ title: 'Rate', style: 'number', cell: (row) => percentage((100 * row.mispredicts) / row.count, 0) },
	], report.mispredicted_branches);
}

function showLists() {
	/** @type {Column<Item>[]} */
	const shares = [
		{ title: 'Share', style: 'number', cell: (row) => shareBar(row.percent, 100) },
		{ title: capitalised(noun), style: 'number', cell: (row) => grouped(row.count) },
	];

	showTable('objects', [
		...shares,
		{ title: 'Functions', style: 'number', cell: (row) => grouped(row.functions) },
		{ title: 'Object', style: 'name', cell: (row) => row.name },
		{ title: 'Symbols from', cell: (row) => row.symbols ?? 'nowhere' },
	], report.objects);
	showTable('unattributed', [
		...shares,
		{ title: 'Object', style: 'outcome', cell: (row) => row.object },
		{ title: 'Likely cause', cell: (row) => row.cause },
		{ title: 'Remedy', cell: (row) => row.remedy },
	], report.unattributed);
	showTable('comparison', [
		{ title: 'First', style: 'number', cell: (row) => comparedLink(row, 0, percentage(row.percents[0])) },
		{ title: 'Second', style: 'number', cell: (row) => comparedLink(row, 1, percentage(row.percents[1])) },
		{ title: 'Delta', style: 'number', cell: ({ percents: [a, b] }) => `${b < a ? '\u2212' : '+'}${Math.abs(b - a).toFixed(2)}` },
		{ title: 'Function', style: 'name', cell: (row) => comparedLink(row, Number(row.percents[1] > row.percents[0]), row.name) },
		{ title: 'Object', cell: (row) => row.object },
	], report.comparison?.shifts.slice(0, 15) ?? []);
}

/** The links scroll by themselves, so that the address bar keeps the state. */
function showContents() {
	for (const section of document.querySelectorAll('section:not([hidden])')) {
		const heading = /** @type {HTMLElement} */ (section.querySelector('h2'));
		const anchor = byId('contents').appendChild(make('a', '', heading.textContent ?? ''));

		anchor.setAttribute('href', `#${section.id}`);
		heading.tabIndex = -1;
		anchor.onclick = (event) => {
			event.preventDefault();
			saveState({}, true);
			section.scrollIntoView();
			heading.focus({ preventScroll: true });
		};
		section.querySelectorAll('.scroll').forEach((pane) => scrollable(/** @type {HTMLElement} */ (pane), heading.textContent ?? ''));
	}
}

showHeading();
showCards();
showStatuses();
prepareFunctions();
showBranches();
showLists();
showHeatMap();
showContents();
prepareCode();
followAddressBar();
