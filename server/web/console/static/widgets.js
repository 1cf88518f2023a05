// Small parts that several pages use.

import { el } from './dom.js';
import { count, isTime, relative, time, timeOfDay } from './format.js';
import { hrefOf, stay } from './place.js';

export const name = text => el('span', { class: 'data' }, text === '' ? '""' : text);
export const faint = (...text) => el('span', { class: 'faint' }, text);
export const note = (...text) => el('div', { class: 'faint' }, text);
export const problem = text => text && el('p', { class: 'bad' }, text);
export const empty = (...text) => el('div', { class: 'card empty' }, text);
export const badge = (tone, text) => [' ', el('span', { class: `badge ${tone}` }, text)];
export const inDatabase = db => db > 0 && faint(` db ${db}`);
export const bar = (...parts) => el('div', { class: 'bar' }, parts);

export const link = (place, ...text) => el('a', { href: hrefOf(place) }, text);

export const button = (text, onclick, attributes = {}) => el('button', { type: 'button', onclick, ...attributes }, text);

export const tab = (place, isCurrent, ...text) => el('a', { href: hrefOf(place), 'aria-current': isCurrent && 'page' }, text);
export const tabs = (label, ...links) => el('nav', { class: 'tabs', 'aria-label': label }, links);

// heading shows the way to a page, and last the page itself.
export const heading = (...steps) => el('h1', {}, steps.filter(Boolean).map((step, i) => [i > 0 && faint(' / '), step]));

// facts takes pairs of a term and its value, and skips those that are absent.
export const facts = (...pairs) => el('dl', { class: 'card facts' },
  pairs.filter(Boolean).map(([term, value]) => el('div', { 'data-key': term }, el('dt', {}, term), el('dd', {}, value))));

export const moment = (ms, nowMs) => isTime(ms) && [el('span', { class: 'whole' }, time(ms)), ' ', el('span', { class: 'whole faint' }, relative(ms, nowMs))];

export const asOf = ms => faint(`As of ${timeOfDay(ms)}`);

// filter keeps its text in the place, as match. cleared are the parameters that a new text makes void.
export function filter(place, cleared = {}) {
  const oninput = event => stay({ ...place, ...cleared, match: event.target.value });
  return el('input', { type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter by name', value: place.match ?? '', oninput });
}

// chart draws the values from the right, one for each refresh.
export function chart(values) {
  if (values.length === 0) return false;
  const width = 100, height = 22;
  const top = 1.15 * Math.max(1, ...values);
  const step = width / Math.max(30, values.length - 1);
  const left = width - step * (values.length - 1);
  const points = values.map((value, i) => `${(left + i * step).toFixed(1)},${((height - 1) * (1 - value / top)).toFixed(1)}`).join(' ');
  return el('svg', { class: 'chart', viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': `up to ${count(Math.max(...values))}` },
    el('polygon', { points: `${left.toFixed(1)},${height} ${points} ${width},${height}` }),
    el('polyline', { points }));
}
