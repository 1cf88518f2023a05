// The keys of all types. Finding them can take a long scan, so a page of them is read once.

import { ask } from './api.js';
import { el } from './dom.js';
import { bytes, count } from './format.js';
import { stay } from './place.js';
import { numberColumn, sortedTable } from './table.js';
import { idOf } from './trends.js';
import { asOf, bar, button, empty, filter, heading, inDatabase, link, moment, name, tab, tabs } from './widgets.js';

export const typeNames = { stream: 'stream', list: 'list', hash: 'hash', set: 'set', zset: 'sorted set', string: 'string' };

const noCursor = { db: undefined, hash: undefined };

export class KeysPage {
  title = 'Keys';
  isReadOnce = true;
  #place;
  #signal;
  #reading;

  constructor(place, signal) {
    this.#place = place;
    this.#signal = signal;
  }

  async refresh() {
    let reading = await ask('keys', this.#place);
    while (reading.data.keys.length === 0 && reading.data.next && !this.#signal.aborted) {
      reading = await ask('keys', { ...this.#place, ...reading.data.next });
    }
    this.#reading = reading;
    return reading.stale;
  }

  render() {
    const place = this.#place;
    const { data: { keys, next }, now_ms: nowMs } = this.#reading;
    const typeTab = ([type, title]) => tab({ ...place, ...noCursor, type }, type === (place.type ?? ''), title);
    return [
      bar(heading('Keys'), filter(place, noCursor)),
      bar(tabs('Types', Object.entries({ '': 'all', ...typeNames }).map(typeTab)),
        el('div', { class: 'buttons' }, asOf(nowMs), button('Refresh', () => stay(place)))),
      keys.length > 0 ? this.#table(keys, nowMs) : empty(place.match || place.type ? 'No key matches.' : 'No keys yet.'),
      el('nav', { class: 'buttons pager', 'aria-label': 'Pages of keys' },
        place.hash && link({ ...place, ...noCursor }, 'First'),
        next && link({ ...place, ...next }, 'More keys')),
    ];
  }

  #table(keys, nowMs) {
    const columns = [
      { title: 'Key', class: 'lead', sortBy: k => k.key.text, cell: k => [link({ db: k.db, key: k.key.raw }, name(k.key.text)), inDatabase(k.db)] },
      { title: 'Type', sortBy: k => k.type, cell: k => typeNames[k.type] },
      numberColumn('Length', k => k.length ?? undefined, { format: (length, k) => k.type === 'string' ? bytes(length) : count(length) }),
      { title: 'Expires', class: 'wide', sortBy: k => k.expires_ms, cell: k => moment(k.expires_ms, nowMs) },
    ];
    return sortedTable({ id: 'keys', label: 'Keys', place: this.#place, columns, rows: keys, keyOf: idOf });
  }
}
