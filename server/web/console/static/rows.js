// One page of a key's rows. It holds still unless the user asks it to follow, so that it can be read.

import { ask, Refusal } from './api.js';
import { el, isBeingRead } from './dom.js';
import { count, duration, isTime, parseTime } from './format.js';
import { go, hrefOf, remember, remembered, stay } from './place.js';
import { table } from './table.js';
import { fieldList, preview, storedText } from './values.js';
import { asOf, bar, button, empty, faint, link, moment, name, note, problem } from './widgets.js';

const noPosition = { from: undefined, to: undefined, at: undefined };

// Each kind of list has its own words for the first, previous, next and last page.
const kinds = {
  entries: { steps: ['Newest', 'Newer', 'Older', 'Oldest'], jump: 'Go to an ID or a time', nothing: 'No entries.' },
  pending: { steps: ['Oldest', 'Older', 'Newer', 'Newest'], jump: 'Go to an ID or a time', nothing: 'No pending entries.' },
  delayed: { steps: ['Soonest', 'Sooner', 'Later', 'Latest'], jump: 'Go to a token or a time', nothing: 'No delayed entries.' },
  elements: { steps: ['First', 'Previous', 'Next', 'Last'], jump: 'Go to an index', nothing: 'This key is empty, or does not exist.' },
};

export const reasonOf = failure => ({
  'fatal': 'A worker marked it as fatal',
  'max-deliveries': 'It used up its deliveries',
  'deleted': 'It was deleted while it was pending',
})[failure.reason] ?? failure.reason;

export const holderOf = delivery => delivery.held ? name(delivery.consumer) : faint('given back');
export const deliveriesOf = delivery => delivery.fatal ? 'fatal' : count(delivery.count);

// Frameworks score a job with a time: in milliseconds, in seconds, or as Bull does, in milliseconds with twelve more bits.
export function scoreOf(row, nowMs) {
  const yearMs = 365 * 864e5;
  const ms = [1, 1000, 1 / 4096].map(factor => factor * Number(row.score)).find(ms => Math.abs(ms - nowMs) < yearMs);
  return [name(row.score), ms && note(moment(ms, nowMs))];
}

export class Rows {
  #place;
  #reading;
  #refusal;
  #isOutdated = true;

  constructor(place) {
    this.#place = place;
  }

  get hasDeadLetters() {
    return !this.#place.list && !!this.#reading?.data.rows.some(row => row.failure);
  }

  // expire has the next refresh read the same page again.
  expire() {
    this.#isOutdated = true;
  }

  async refresh(key) {
    const drawn = document.querySelector('#rows tbody');
    const follows = this.#place.follow && !(drawn && isBeingRead(drawn));
    const isWorthKeeping = this.#reading?.data.rows.length > 0 && !this.#reading.stale;
    // A list ceases to exist whenever it is drained, which is no reason to take its rows from a reader.
    const isReplaced = key.type !== 'none' && key.type !== this.#reading?.data.type;
    if (isWorthKeeping && !follows && !this.#isOutdated && !isReplaced) return;
    try {
      this.#reading = await ask('rows', { ...this.#place, ...this.#position(key) });
      this.#refusal = undefined;
      this.#isOutdated = false;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#refusal = error.message;
    }
  }

  // pin has Back return to these rows, though others have come before them since.
  pin() {
    const firstRow = this.#reading?.data.rows[0]?.row;
    if (!this.#place.follow && firstRow !== remembered().firstRow) remember({ firstRow });
  }

  #position(key) {
    const { firstRow } = remembered();
    if (firstRow) return { ...noPosition, from: firstRow };
    const ms = parseTime(this.#place.at ?? '');
    if (key.type !== 'stream' || !(ms >= 0)) return {};
    // Entries are listed backwards, so the page starts at the end of that second.
    return { at: this.#place.list ? ms : ms + 999 };
  }

  render(currentKey, actions, nowMs) {
    const key = { ...currentKey, type: this.#reading?.data.type ?? currentKey.type }; // as it was when the rows were read
    const kind = kinds[key.type === 'stream' || this.#place.origin ? this.#place.list ?? 'entries' : 'elements'] ?? kinds.entries;
    const rows = this.#refusal ? [] : this.#reading.data.rows;
    const isPaged = key.type !== 'string' && (rows.length > 0 || this.#place.at);
    const keyOf = row => `${row.row} ${row.fingerprint}`;
    return el('section', { id: 'rows' },
      isPaged && bar(this.#pager(kind, 'Pages of rows'), this.#jump(kind), this.#freshness()),
      problem(this.#refusal),
      !this.#refusal && (rows.length > 0 ? table({ label: 'Rows', columns: this.#columns(key, actions, nowMs), rows, keyOf }) : empty(kind.nothing)),
      rows.length > 10 && this.#pager(kind, 'Pages of rows, again'));
  }

  #pager({ steps }, label) {
    const { previous, next } = this.#reading?.data ?? {};
    const positions = [{}, previous && { to: previous }, next && { from: next }, { to: 'end' }];
    // A step that leads nowhere stays in place, and keeps the focus if it has it.
    const step = (position, i) => el('a', position
      ? { href: hrefOf({ ...this.#place, ...noPosition, ...position }) }
      : { role: 'link', 'aria-disabled': 'true', tabindex: -1 }, steps[i]);
    return el('nav', { class: 'buttons pager', 'aria-label': label }, positions.map(step));
  }

  #jump({ jump }) {
    const onsubmit = event => {
      event.preventDefault();
      go({ ...this.#place, ...noPosition, at: event.target.elements.at.value.trim() });
    };
    return el('form', { class: 'buttons', onsubmit },
      el('input', { name: 'at', placeholder: jump, 'aria-label': jump, value: this.#place.at ?? '', autocomplete: 'off' }),
      el('button', {}, 'Go'));
  }

  #freshness() {
    const place = this.#place;
    return el('div', { class: 'buttons' },
      this.#reading && asOf(this.#reading.now_ms),
      button('Refresh', () => stay(place)),
      button('Follow', () => stay({ ...place, follow: place.follow ? undefined : 'on' }), { 'aria-pressed': String(!!place.follow) }));
  }

  #columns(key, actions, nowMs) {
    const { list } = this.#place;
    const isStream = key.type === 'stream';
    const open = row => link({ ...this.#place, row: row.row, fingerprint: row.fingerprint }, isStream ? name(row.label) : this.#ordinal(key, row));
    const hasJobs = this.#reading.data.rows.some(row => row.job);
    const jobLink = ({ job }) => job && link({ db: key.db, key: job.key.raw }, 'Open the job');
    const failure = ({ failure: f }) => f && [
      el('div', {}, reasonOf(f)),
      f.error.size > 0 && el('div', { class: 'clipped bad' }, storedText(f.error)),
      note('group ', name(f.group), ' of ', name(f.stream.text)),
    ];
    return [
      {
        title: isStream ? list === 'delayed' ? 'Token and due time' : 'ID' : 'Row', class: 'lead tight',
        cell: row => [open(row), isTime(row.ms) && el('div', { class: 'when' }, moment(row.ms, nowMs))],
      },
      list === 'pending' && [
        { title: 'Consumer', cell: row => holderOf(row.delivery) },
        { title: 'Idle', class: 'number', cell: row => row.delivery.held ? duration(row.delivery.idle_ms) : '–' },
        { title: 'Deliveries', class: 'number', cell: row => deliveriesOf(row.delivery) },
      ],
      this.hasDeadLetters && { title: 'Why it failed', class: 'wide why', cell: failure },
      key.type === 'zset' && { title: 'Score', class: 'wide tight', cell: row => scoreOf(row, nowMs) },
      { title: isStream ? 'Fields' : 'Value', class: hasJobs ? 'wide plain tight' : 'wide plain', cell: preview },
      hasJobs && { title: 'Job', class: 'wide plain', cell: ({ job }) => job && fieldList(job.values) },
      { title: '', class: 'actions', cell: row => el('div', { class: 'buttons' }, actions.forRow(row, list), jobLink(row)) },
    ].flat().filter(Boolean);
  }

  #ordinal(key, row) {
    return key.type === 'string' ? 'Open' : `Open #${row.label}`;
  }
}
