// One row in full: a job, a dead letter, or an element. It is read once.

import { Actions } from './actions.js';
import { ask, urlOf } from './api.js';
import { el } from './dom.js';
import { bytes, duration, isTime } from './format.js';
import { indentJSON } from './json.js';
import { originLink } from './key-page.js';
import { stay } from './place.js';
import { deliveriesOf, holderOf, reasonOf, scoreOf } from './rows.js';
import { absence, fieldsOf, storedText } from './values.js';
import { asOf, bar, button, empty, facts, faint, heading, link, moment, name, note } from './widgets.js';

export class RowPage {
  isReadOnce = true;
  #place;
  #signal;
  #key;
  #reading;

  constructor(place, signal) {
    this.#place = place;
    this.#signal = signal;
  }

  get title() {
    return `${this.#key.key.text} ${this.#reading.data.label}`;
  }

  async refresh() {
    const [key, reading] = await Promise.all([ask('key', this.#place), ask('row', this.#place)]);
    this.#key = key.data;
    this.#reading = reading;
    return reading.stale;
  }

  render() {
    const { row: _row, fingerprint, skip, stored, ...listPlace } = this.#place;
    const { data: row, now_ms: nowMs } = this.#reading;
    const actions = new Actions(this.#key, hasSucceeded => {
      if (hasSucceeded && !this.#signal.aborted) stay(listPlace);
    });
    const label = { stream: name(row.label), string: 'value' }[this.#key.type] ?? `#${row.label}`;
    return [
      bar(heading(link({}, 'Queues'), originLink(this.#place), link(listPlace, name(this.#key.key.text)), label),
        el('div', { class: 'buttons' }, asOf(nowMs), actions.forRow(row, this.#place.list))),
      this.#facts(row, nowMs),
      el('section', {}, row.failure && this.#failure(row.failure)),
      el('section', {}, absence(row) ? empty(absence(row)) : this.#values(row)),
    ];
  }

  #facts(row, nowMs) {
    const { delivery, failure } = row;
    const event = this.#place.list === 'delayed' ? 'Due' : failure ? 'Failed' : 'Added';
    const known = [
      isTime(row.ms) && [event, moment(row.ms, nowMs)],
      row.score && ['Score', scoreOf(row, nowMs)],
      delivery && ['Held by', holderOf(delivery)],
      delivery?.held && ['Idle', duration(delivery.idle_ms)],
      delivery && ['Delivered', deliveriesOf(delivery)],
      failure && ['Stream', link({ db: this.#key.db, key: failure.stream.raw }, name(failure.stream.text))],
      failure && ['Group', name(failure.group)],
      failure && ['Original ID', name(failure.id)],
      failure && ['Deliveries', failure.deliveries],
      failure?.consumer && ['Last consumer', name(failure.consumer)],
    ];
    return known.some(Boolean) && facts(...known);
  }

  #failure(failure) {
    return [
      el('h2', {}, 'Why it failed'),
      el('div', { class: 'card value' }, el('div', {}, `${reasonOf(failure)}.`),
        failure.error.size > 0 ? el('pre', { class: 'bad' }, storedText(failure.error)) : note('No worker gave a reason with Q.NACK.')),
    ];
  }

  #values(row) {
    const place = this.#place;
    const skipped = Number(place.skip ?? 0), end = skipped + row.values.length;
    const fields = fieldsOf(row, skipped).map(field => ({ ...field, indented: field.value.binary ? undefined : indentJSON(field.value.text) }));
    const toggle = () => stay({ ...place, stored: place.stored ? undefined : 'on' });
    return [
      bar(el('h2', {}, row.has_fields ? 'Fields' : 'Value'),
        fields.some(field => field.indented) && button('JSON as stored', toggle, { 'aria-pressed': String(!!place.stored) })),
      fields.map(field => this.#value(field)),
      el('nav', { class: 'buttons pager', 'aria-label': 'Pages of fields' },
        skipped > 0 && link({ ...place, skip: undefined }, 'First fields'),
        end < row.value_count && link({ ...place, skip: end }, 'More fields')),
    ];
  }

  #value({ name: fieldName, value, index, indented }) {
    const isIndented = indented && !this.#place.stored;
    const remarks = [bytes(value.size), isIndented && 'JSON, indented', value.binary && 'binary, shown with escapes'];
    const download = el('a', { href: urlOf('value', { ...this.#place, value: index }), download: '' }, 'Download');
    return el('div', { class: 'card value' },
      bar(el('strong', {}, fieldName && storedText(fieldName)), el('span', {}, faint(remarks.filter(Boolean).join(' · '), ' · '), download)),
      el('pre', { tabindex: value.size > 1000 && 0 }, storedText(value, isIndented ? indented : value.text)),
      value.cut && note('Only the start is shown. The download has every byte.'));
  }
}
