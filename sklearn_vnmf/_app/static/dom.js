// DOM and formatting helpers. Text enters the page only as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setText(id, text) {
  const element = getElement(id);
  if (element.textContent !== text) element.textContent = text;
}

const renderedValues = new Map();

/** Replace an element's children only if `value` has changed, which preserves focus and clicks. */
export function renderIfChanged(id, value, createChildren) {
  const json = JSON.stringify(value);
  if (renderedValues.get(id) === json) return;
  renderedValues.set(id, json);
  getElement(id).replaceChildren(...createChildren());
}

/** Format seconds as m:ss, with `decimals` digits after the point. */
export function formatTime(seconds, decimals = 2) {
  const rounded = Number(seconds.toFixed(decimals));
  const width = decimals ? decimals + 3 : 2;
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(width, "0")}`;
}

export function formatDuration(seconds) {
  if (seconds >= 600) return `${Math.round(seconds / 60)} min`;
  return `${Number(seconds.toFixed(seconds < 1 ? 2 : seconds < 100 ? 1 : 0))} s`;
}

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
