// Everything on the page is built here, from text nodes. No data is ever parsed as markup.

export function el(tag, attributes, ...children) {
  const svg = ['svg', 'polyline', 'polygon'].includes(tag);
  const node = svg ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = children => children.flat(3).filter(child => child || child === 0);

// show changes only what differs, so that a refresh takes away no selection, focus or click.
export function show(place, ...children) {
  const wanted = present(children);
  wanted.forEach((child, i) => {
    const old = place.childNodes[i], node = child instanceof Node ? child : new Text(child);
    if (!old) place.append(node);
    else if (old.isEqualNode(node)) return;
    else if (node.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode())) show(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (place.childNodes.length > wanted.length) place.lastChild.remove();
}

export const data = text => el('span', { class: 'data' }, text === '' ? '""' : text);
export const faint = text => el('span', { class: 'faint' }, text);
export const problem = text => text && el('p', { class: 'bad' }, text);
export const empty = (...text) => el('div', { class: 'card empty' }, text);
export const link = (place, ...text) => el('a', { href: '#' + new URLSearchParams(place) }, text);

// A column is a title, a function that gives a row's cell, and perhaps a class.
export function table(columns, rows) {
  return el('div', { class: 'card' }, el('table', {},
    el('thead', {}, el('tr', {}, columns.map(([title, , kind]) => el('th', { class: kind ?? false }, title)))),
    el('tbody', {}, rows.map(row => el('tr', {}, columns.map(([, cell, kind]) => el('td', { class: kind ?? false }, cell(row))))))));
}

export function spark(values, places) {
  const top = 1.15 * Math.max(1, ...values), start = places - values.length;
  const points = values.map((v, i) => `${((start + i) * 140 / (places - 1)).toFixed(1)},${(21 - 21 * v / top).toFixed(1)}`);
  return el('svg', { class: 'spark', viewBox: '0 0 140 22', role: 'img', 'aria-label': `up to ${count(Math.max(...values))}` },
    el('polygon', { points: [`${points[0].split(',')[0]},22`, ...points, '140,22'].join(' ') }), el('polyline', { points: points.join(' ') }));
}

export const count = n => Math.round(n).toLocaleString('en');

export const counted = (n, one, many) => `${count(n)} ${n === 1 ? one : many}`;

function scaled(n, units) {
  const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${(n / size).toLocaleString('en', { maximumFractionDigits: 1 })} ${unit}`;
}

export const bytes = n => scaled(n, [[1, 'B'], [1e3, 'kB'], [1e6, 'MB'], [1e9, 'GB'], [1e12, 'TB']]);
export const duration = ms => scaled(ms, [[1, 'ms'], [1e3, 's'], [6e4, 'min'], [36e5, 'h'], [864e5, 'days']]);

// Only an ID that can have come from a clock is shown as a time.
export const time = ms => ms > 1e11 && ms < 1e14 ? new Date(ms).toLocaleString('sv') : '';
