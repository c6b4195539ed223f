// SPDX-License-Identifier: GPL-2.0-or-later
// The page's state is kept after the # of its address, so that a copy of that and Back both work.

/** @typedef {Record<string, string | number | undefined>} Changes An undefined or empty value removes its key. */

/** Browsers limit how often the address may change, so scrolling is noted only after this pause. */
const SCROLL_PAUSE_MS = 150;

/** Each of these brings a part of the page in line with the state. @type {(() => void)[]} */
const stateViews = [];

/** A bare address stands for "address=...", and a bare word is a section's anchor. @type {() => URLSearchParams} */
function readState() {
	const text = location.hash.slice(1);

	return new URLSearchParams(text.includes('=') ? text : asAddress(text) === undefined ? '' : { address: text });
}

let state = readState();

/** @type {(key: string) => number} */
const stateNumber = (key) => Math.max(0, Number(state.get(key)) || 0);

/** With `isStep`, Back returns to the state before. @type {(changes: Changes, isStep?: boolean) => void} */
function saveState(changes, isStep = false) {
	if (isStep) saveState(scrollPositions());
	for (const [key, value] of Object.entries(changes)) {
		if (value) state.set(key, String(value));
		else state.delete(key);
	}
	history[isStep ? 'pushState' : 'replaceState'](null, '', `#${state}`);
}

/** @type {() => HTMLElement[]} */
const codePanes = () => [...document.querySelectorAll('dialog[open] .scroll')].map((pane) => /** @type {HTMLElement} */ (pane));

/** @type {() => Changes} */
function scrollPositions() {
	return { scroll: Math.round(scrollY), lines: codePanes().map((pane) => Math.round(pane.scrollTop)).join('-') };
}

function showState() {
	state = readState();
	stateViews.forEach((view) => view());
	if (state.size || !location.hash) scrollTo(0, stateNumber('scroll'));
}

function followAddressBar() {
	let pause = 0;

	history.scrollRestoration = 'manual';
	addEventListener('popstate', () => {
		clearTimeout(pause);
		showState();
	});
	addEventListener('scroll', () => {
		clearTimeout(pause);
		pause = setTimeout(() => saveState(scrollPositions()), SCROLL_PAUSE_MS);
	}, true);
	showState();
}

