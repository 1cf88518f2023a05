// Tables. On a narrow screen the style sheet makes each row a card, with the columns' titles as labels.
//
// A column has a title, a cell function, and perhaps a class and a hint. One that sorts also has sortBy,
// which gives a row's text or number.

import { el, isBeingRead } from './dom.js';
import { count } from './format.js';
import { hrefOf } from './place.js';

// A sorted table shows so many rows, until all are asked for.
const firstRows = 100;

export function table({ label, columns, rows, keyOf, header = column => column.title, attributes = {} }) {
  const cell = (column, row) => el('td', { class: column.class, 'data-label': column.title }, column.cell(row));
  return el('div', { class: 'card table' }, el('table', { 'aria-label': label, ...attributes },
    el('thead', {}, el('tr', {}, columns.map(column =>
      el('th', { scope: 'col', class: column.class, title: column.hint, 'aria-sort': column.sorted }, header(column))))),
    el('tbody', {}, rows.map(row => el('tr', { 'data-key': keyOf(row) }, columns.map(column => cell(column, row)))))));
}

// numberColumn shows and sorts by one figure, which a row may lack.
export const numberColumn = (title, figureOf, { format = count, ...more } = {}) => ({
  title, class: 'number', sortBy: row => figureOf(row) ?? -1, cell: row => figureOf(row) === undefined ? '–' : format(figureOf(row), row), ...more,
});

const collator = new Intl.Collator('en', { numeric: true });

// Names sort from A, and figures from the largest.
const compare = (a, b) => typeof a === 'string' ? collator.compare(a, b) : b - a;

// sortedTable keeps its order in the place, under its id: a column's title, with a minus before it for the reverse.
export function sortedTable({ id, place, label, columns, rows, keyOf }) {
  const order = place[id] ?? columns[0].title;
  const isReversed = order.startsWith('-');
  const chosen = columns.find(column => column.sortBy && column.title === order.replace(/^-/, '')) ?? columns[0];
  const byChoice = (a, b) => (isReversed ? -1 : 1) * compare(chosen.sortBy(a), chosen.sortBy(b));
  const sorted = rows.toSorted((a, b) => byChoice(a, b) || compare(columns[0].sortBy(a), columns[0].sortBy(b)));
  keepDrawnOrder(sorted, keyOf, document.getElementById(id), order);

  const isAscending = (typeof chosen.sortBy(rows[0]) === 'string') !== isReversed;
  const stayLink = (changes, text) => el('a', { href: hrefOf({ ...place, ...changes }), 'data-stays': '' }, text);
  const header = ({ title, sortBy }) => sortBy ? stayLink({ [id]: title === order ? `-${title}` : title }, title) : title;
  const isCut = rows.length > firstRows && place.all !== id;
  return [
    table({
      label, keyOf, header, attributes: { id, 'data-order': order },
      columns: columns.map(column => column === chosen ? { ...column, sorted: isAscending ? 'ascending' : 'descending' } : column),
      rows: isCut ? sorted.slice(0, firstRows) : sorted,
    }),
    isCut && el('p', {}, stayLink({ all: id }, `Show all ${count(rows.length)}`)),
  ];
}

// keepDrawnOrder stops rows from changing places under the pointer, the focus or a selection.
function keepDrawnOrder(rows, keyOf, drawn, order) {
  if (drawn?.dataset.order !== order || !isBeingRead(drawn.tBodies[0])) return;
  const indexes = new Map([...drawn.tBodies[0].rows].map((row, i) => [row.dataset.key, i]));
  const indexOf = row => indexes.get(keyOf(row)) ?? indexes.size;
  rows.sort((a, b) => indexOf(a) - indexOf(b));
}
