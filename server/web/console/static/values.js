// Stored values, shown as they are stored.

import { el } from './dom.js';
import { bytes, count } from './format.js';
import { faint, note } from './widgets.js';

// These characters have no shape, or reorder their neighbours. Line breaks, tabs, and the joiners that
// emoji and some scripts need are not among them.
const invisible = /((?![\n\r\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

// The style sheet draws the code beside the character, so that a copy has the stored text and nothing more.
function marked(character) {
  const code = character.codePointAt(0).toString(16).toUpperCase().padStart(4, '0');
  return el('span', { class: 'invisible', 'data-code': `U+${code}` }, character);
}

// storedText shows a value, or else another form of its text.
export function storedText(value, text = value.text) {
  if (value.size === 0) return faint('empty');
  const parts = text.split(invisible).map((part, i) => i % 2 === 1 ? marked(part) : part);
  return el('span', { class: value.binary ? 'data binary' : 'data', title: value.binary && 'Binary, shown with escapes' }, parts);
}

// fieldsOf returns a row's values with their indexes, each with its field's name if it has one.
export function fieldsOf(row, skipped) {
  const fields = row.values.map((value, i) => ({ name: row.has_fields ? row.values[i - 1] : undefined, value, index: skipped + i }));
  return row.has_fields ? fields.filter((_, i) => i % 2 === 1) : fields;
}

// absence says why a row has nothing to show, if it has not.
export function absence(row) {
  if (row.forbidden) return 'This user may not run XRANGE, and so may not see the fields.';
  if (row.value_count > 0) return undefined;
  return row.failure ? 'The job\'s fields were gone when it failed.' : 'It has been deleted from the stream.';
}

const clipped = value => [el('div', { class: 'clipped' }, storedText(value)), value.cut && note(`${bytes(value.size)} in all`)];

// fieldList shows the start of each field, and of the value that follows it.
export const fieldList = values => el('dl', { class: 'fields' }, values.map((value, i) => el(i % 2 === 0 ? 'dt' : 'dd', {}, clipped(value))));

// preview shows the start of a row's values.
export function preview(row) {
  if (absence(row)) return faint(absence(row));
  if (!row.has_fields) return clipped(row.values[0]);
  const leftOut = (row.value_count - row.values.length) / 2;
  return [fieldList(row.values), leftOut > 0 && note(`and ${count(leftOut)} more`)];
}
