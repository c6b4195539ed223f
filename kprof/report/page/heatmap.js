// SPDX-License-Identifier: GPL-2.0-or-later
// The heat map: all of the text, and a closer look at part of it. Offsets are from the map's start.

const LINE_BYTES = 64;
const OVERVIEW_CELLS = 4500;
const ZOOM_CELLS = 1024;
const TIP_FUNCTIONS = 5;

/**
 * @typedef {{offset: number, size: number, name: string, origin: number, func?: Func, weight?: number}} MapSymbol
 *   The origin is the offset of the function before any rewrite.
 * @typedef {{title: string, heat: number[], symbols: MapSymbol[]}} Side
 *   The heat is a flat list of triples: a cache line's number, a weight, and the origin of the function that has it.
 * @typedef {{start: number, cellBytes: number, cells: number}} Extent
 */

/** @type {(offset: number) => string} */
const addressAt = (offset) => inHex(BigInt(report.map.start) + BigInt(offset));

/** @type {() => Side[]} */
function sidesOfMap() {
	const { names, places: bounds } = report.map.functions;
	const start = BigInt(report.map.start);
	const ours = functions.filter((func) => func.object === report.binary.name);
	const ran = new Map(ours.map((func) => [Number(BigInt(func.address) - start), func]));
	/** @type {MapSymbol[]} */
	const symbols = names.map((/** @type {string} */ name, /** @type {number} */ i) => ({
		offset: bounds[2 * i],
		size: bounds[2 * i + 1],
		name,
		origin: bounds[2 * i],
		func: ran.get(bounds[2 * i]),
	}));

	if (!report.map.heat_after) return [{ title: '', heat: report.map.heat, symbols }];

	const moved = symbols.flatMap((symbol, i) => {
		const [offset, size, coldOffset, coldSize] = report.map.places_after.slice(4 * i, 4 * i + 4);
		const hot = { ...symbol, offset, size };

		return coldSize ? [hot, { ...symbol, offset: coldOffset, size: coldSize, name: `${symbol.name}.cold` }] : [hot];
	});

	return [
		{ title: 'Before', heat: report.map.heat, symbols },
		{ title: 'After', heat: report.map.heat_after, symbols: moved.sort((a, b) => a.offset - b.offset) },
	];
}

/** The functions with bytes in a range, by their weight within it. @type {(side: Side, from: number, to: number) => MapSymbol[]} */
function symbolsIn({ heat, symbols }, from, to) {
	/** @type {Map<number, number>} */
	const weights = new Map();

	for (let i = 0; i < heat.length; i += 3)
		if (heat[i] * LINE_BYTES >= from && heat[i] * LINE_BYTES < to) weights.set(heat[i + 2], (weights.get(heat[i + 2]) ?? 0) + heat[i + 1]);
	return symbols
		.filter((symbol) => symbol.offset < to && symbol.offset + symbol.size > from)
		.map((symbol) => ({ ...symbol, weight: weights.get(symbol.origin) ?? 0 }))
		.sort((a, b) => b.weight - a.weight || (b.func?.count ?? -1) - (a.func?.count ?? -1));
}

/** @type {(heat: number[], extent: Extent) => Float64Array} */
function sumCells(heat, extent) {
	const weights = new Float64Array(extent.cells);

	for (let i = 0; i < heat.length; i += 3) {
		const cell = Math.floor((heat[i] * LINE_BYTES - extent.start) / extent.cellBytes);

		if (cell >= 0 && cell < extent.cells) weights[cell] += heat[i + 1];
	}
	return weights;
}

/** @type {(name: string) => string} */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** The colours of --ramp in page.css, spread over 256 steps. @type {() => string[]} */
function palette() {
	const stops = themed('--ramp').split(',');

	return Array.from({ length: 256 }, (_, step) => {
		const position = (step / 256) * (stops.length - 1);
		const [low, high] = [0, 1].map((next) => parseInt(stops[Math.floor(position) + next].trim().slice(1), 16));
		const mix = (/** @type {number} */ shift) =>
			Math.round(((low >> shift) & 255) * (1 - (position % 1)) + ((high >> shift) & 255) * (position % 1));

		return `rgb(${mix(16)},${mix(8)},${mix(0)})`;
	});
}

/** One grid of cells, which the pointer and the arrow keys both explore. */
class Grid {
	/**
	 * @param {Side} side
	 * @param {number} columns
	 * @param {(offset: number, hottest?: MapSymbol) => void} choose
	 */
	constructor(side, columns, choose) {
		this.side = side;
		this.columns = columns;
		/** @type {Extent} */
		this.extent = { start: 0, cellBytes: LINE_BYTES, cells: 0 };
		this.weights = new Float64Array(0);
		this.total = side.heat.reduce((sum, value, i) => sum + (i % 3 === 1 ? value : 0), 0);
		this.cursor = 0;
		this.canvas = document.createElement('canvas');
		this.canvas.tabIndex = 0;
		this.canvas.setAttribute('aria-label', `Heat map ${side.title}; use the arrow keys and Enter`);

		const chooseCursor = () => choose(this.offsetOf(this.cursor), this.symbolsOf(this.cursor)[0]);

		this.canvas.onmousemove = (event) => this.point(this.cellAt(event));
		this.canvas.onfocus = () => this.canvas.matches(':focus-visible') && this.point(this.cursor);
		this.canvas.onmouseleave = this.canvas.onblur = () => void (byId('tip').hidden = true);
		this.canvas.onclick = (event) => this.point(this.cellAt(event)) && chooseCursor();
		this.canvas.onkeydown = (event) => {
			const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];

			if (step) this.point(this.cursor + step);
			else if (event.key === 'Enter') chooseCursor();
			else return;
			event.preventDefault();
		};
	}

	/** @param {number} cell */
	offsetOf(cell) {
		return this.extent.start + cell * this.extent.cellBytes;
	}

	/** @param {number} cell */
	symbolsOf(cell) {
		return symbolsIn(this.side, this.offsetOf(cell), this.offsetOf(cell + 1));
	}

	/** @param {MouseEvent} event */
	cellAt(event) {
		const box = this.canvas.getBoundingClientRect();
		const size = box.width / this.columns;
		const column = Math.min(Math.floor((event.clientX - box.left) / size), this.columns - 1);

		return Math.floor((event.clientY - box.top) / size) * this.columns + Math.max(column, 0);
	}

	/** Shows what is in a cell, if there is such a cell. @param {number} cell */
	point(cell) {
		const tip = byId('tip');

		tip.hidden = cell < 0 || cell >= this.extent.cells;
		if (tip.hidden) return false;
		this.cursor = cell;

		const symbols = this.symbolsOf(cell);
		const share = (100 * this.weights[cell]) / this.total;
		const heat = share ? `${share < 0.01 ? '<0.01%' : percentage(share)} of the execution` : idleText(noun);
		const rest = symbols.length - TIP_FUNCTIONS;

		tip.replaceChildren(
			make('div', 'muted', `${addressAt(this.offsetOf(cell))}: ${heat}`),
			...symbols.slice(0, TIP_FUNCTIONS).map(({ name, weight }) =>
				make('div', 'spread', make('bdi', weight ? '' : 'muted', name), weight ? percentage((100 * weight) / this.total) : '')),
			make('div', 'muted', rest > 0 ? `and ${rest} more` : symbols.length ? '' : 'no function'),
		);

		const box = this.canvas.getBoundingClientRect();
		const size = box.width / this.columns;
		const x = box.left + ((cell % this.columns) + 1) * size;
		const y = box.top + (Math.floor(cell / this.columns) + 1) * size;

		Object.assign(byId('pointed').style, { left: `${x - size}px`, top: `${y - size}px`, width: `${size - 1}px`, height: `${size - 1}px` });
		tip.style.left = `${Math.max(0, Math.min(x + 10, innerWidth - tip.offsetWidth - 24))}px`;
		tip.style.top = `${y + tip.offsetHeight + 14 < innerHeight ? y + 12 : y - tip.offsetHeight - 20}px`;
		return true;
	}

	/** @param {Extent} extent */
	cover(extent) {
		this.extent = extent;
		this.weights = sumCells(this.side.heat, extent);
		this.cursor = this.weights.indexOf(hottestOf([this.weights]));
	}

	/**
	 * Draws the cells. The colour scale is logarithmic, and covers up to four orders of magnitude
	 * below `hottest`.
	 * @param {number} hottest
	 * @param {Extent} [outlined]
	 */
	draw(hottest, outlined) {
		const { canvas, columns, extent } = this;
		const size = Math.max(Math.round(canvas.clientWidth * devicePixelRatio), columns) / columns;
		const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
		const [colours, idle] = [palette(), themed('--idle')];
		const gap = size >= 5 ? 1 : 0;
		const edge = (/** @type {number} */ cells) => Math.round(cells * size);
		const decades = Math.min(4, Math.max(1, Math.log10(hottest)));

		canvas.width = edge(columns);
		canvas.height = edge(Math.ceil(extent.cells / columns));
		this.weights.forEach((weight, cell) => {
			const [x, y] = [cell % columns, Math.floor(cell / columns)];
			const level = Math.max(0, 1 + Math.log10(weight / hottest) / decades);

			pen.fillStyle = weight ? colours[Math.floor(level * 255)] : idle;
			pen.fillRect(edge(x), edge(y), edge(x + 1) - edge(x) - gap, edge(y + 1) - edge(y) - gap);
		});
		if (!outlined) return;

		const first = outlined.start / extent.cellBytes;
		const end = first + Math.ceil((outlined.cells * outlined.cellBytes) / extent.cellBytes);

		pen.strokeStyle = themed('--link');
		pen.lineWidth = 2 * devicePixelRatio;
		for (let y = Math.floor(first / columns); y * columns < end; y++) {
			const [left, right] = [Math.max(first - y * columns, 0), Math.min(end - y * columns, columns)];

			pen.strokeRect(edge(left) - 1, edge(y) - 1, edge(right - left) + 1, size + 1);
		}
	}
}

/** @type {(weights: Float64Array[]) => number} */
const hottestOf = (weights) => Math.max(...weights.map((list) => list.reduce((a, b) => Math.max(a, b), 0)));

/** @type {(side: Side) => number} */
function hottestLineOf({ heat }) {
	/** @type {Map<number, number>} */
	const lines = new Map();

	for (let i = 0; i < heat.length; i += 3) lines.set(heat[i], (lines.get(heat[i]) ?? 0) + heat[i + 1]);
	return [...lines.values()].reduce((a, b) => Math.max(a, b), 0);
}

function showHeatMap() {
	const size = report.map.size;

	byId('heat').hidden = !report.map.heat.length;
	if (byId('heat').hidden) return;

	const sides = sidesOfMap();
	const cellBytes = Math.max(LINE_BYTES, 2 ** Math.ceil(Math.log2((size * sides.length) / OVERVIEW_CELLS)));
	const whole = { start: 0, cellBytes, cells: Math.ceil(size / cellBytes) };
	const zoomBytes = Math.max(ZOOM_CELLS * LINE_BYTES, cellBytes);
	const needsZoom = cellBytes > LINE_BYTES;
	const lines = { start: 0, cellBytes: LINE_BYTES, cells: 0 };
	const hottestLine = Math.max(...sides.map(hottestLineOf));
	/** Only in the first side is a cell's offset also one into the code that was recorded. @type {(side: Side) => (offset: number, symbol?: MapSymbol) => void} */
	const opener = (side) => (offset, symbol) =>
		symbol?.func && openCode(symbol.func, side === sides[0] ? Math.max(0, offset - symbol.offset) : undefined);
	/** @type {(offset: number) => void} */
	const zoomTo = (offset) => {
		lines.start = offset - (offset % zoomBytes);
		lines.cells = Math.ceil(Math.min(zoomBytes, size - lines.start) / LINE_BYTES);
		zooms.forEach((grid) => grid.cover(lines));
		byId('zoom-scale').textContent =
			`The ${inBytes(zoomBytes)} from ${addressAt(lines.start)}, a cache line in each cell. Click to open the code.`;
		draw();
	};
	/** @type {(offset: number) => void} */
	const chooseZoom = (offset) => {
		saveState({ zoom: inHex(BigInt(offset)) });
		zoomTo(offset);
	};
	const columns = 32 * Math.max(2, Math.ceil(Math.sqrt((8 * whole.cells) / sides.length) / 32));
	const overviews = sides.map((side) => new Grid(side, columns, needsZoom ? chooseZoom : opener(side)));
	const zooms = needsZoom ? sides.map((side) => new Grid(side, 128 / sides.length, opener(side))) : [];
	const draw = () => {
		const hottest = hottestOf(overviews.map((grid) => grid.weights));

		overviews.forEach((grid) => grid.draw(hottest, needsZoom ? lines : undefined));
		zooms.forEach((grid) => grid.draw(hottestLine));
	};
	/** @type {(grid: Grid) => HTMLElement} */
	const framed = (grid) => make('div', '', grid.side.title && make('h3', '', grid.side.title), grid.canvas);

	byId('heat-scale').textContent =
		`The ${inBytes(size)} of code in ${report.binary.name} in address order, ${inBytes(cellBytes)} in each cell.`;
	byId('idle-text').textContent = idleText(noun);
	byId('overviews').append(...overviews.map(framed));
	byId('zooms').append(...zooms.map(framed));
	overviews.forEach((grid) => grid.cover(whole));
	if (needsZoom) {
		const windows = sumCells(sides[0].heat, { start: 0, cellBytes: zoomBytes, cells: Math.ceil(size / zoomBytes) });

		stateViews.push(() => zoomTo(state.has('zoom') ? Math.min(stateNumber('zoom'), size - 1) : windows.indexOf(hottestOf([windows])) * zoomBytes));
	} else {
		draw();
	}
	addEventListener('resize', draw);
	addEventListener('scroll', () => (byId('tip').hidden = true));
	matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
}
