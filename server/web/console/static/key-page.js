// One key: its figures, which are refreshed, and a page of its rows.

import { Actions } from './actions.js';
import { ask } from './api.js';
import { el } from './dom.js';
import { bytes, count } from './format.js';
import { jobQueueName, partTabs } from './jobqueues.js';
import { typeNames } from './keys-page.js';
import { Rows } from './rows.js';
import { deadLetterGroups, deadLetterPlace, groupTable, streamBadges, streamFacts } from './streams.js';
import { recordSamples } from './trends.js';
import { badge, bar, facts, faint, heading, inDatabase, link, moment, name, tab, tabs } from './widgets.js';

// The table of groups links to the pending entries and dead letters of those that get no tab.
const maxGroupTabs = 4;

// originOf returns the name of the stream from which the user came to its dead letters.
function originOf({ origin }) {
  if (!origin) return undefined;
  const text = new TextDecoder().decode(Uint8Array.from(atob(origin), character => character.charCodeAt(0)));
  return { raw: origin, text: text.slice(0, 200) };
}

export const originLink = place => place.origin && link({ db: place.db, key: place.origin }, name(originOf(place).text));

export class KeyPage {
  #place;
  #rows;
  #onChange;
  #key;
  #nowMs;

  constructor(place, _signal, onChange) {
    this.#place = place;
    this.#rows = new Rows(place);
    this.#onChange = onChange;
  }

  get title() {
    return this.#key.key.text;
  }

  async refresh() {
    const { data, stale, now_ms: nowMs } = await ask('key', this.#place);
    await this.#rows.refresh(data);
    this.#key = data;
    this.#nowMs = nowMs;
    if (data.stream) recordSamples(nowMs, [data.stream]);
    return stale;
  }

  render() {
    const key = this.#key, { stream, job_queue: jobQueue } = key;
    const actions = new Actions(key, () => {
      this.#rows.expire();
      this.#onChange();
    });
    const expiry = key.expires_ms > 0 && ['Expires', moment(key.expires_ms, this.#nowMs)];
    const hasDeadLetters = stream?.length > 0 && this.#rows.hasDeadLetters;
    this.#rows.pin();
    return [
      bar(this.#heading(), el('div', { class: 'buttons' }, hasDeadLetters && actions.forAllLetters(originOf(this.#place)))),
      el('section', {}, jobQueue && partTabs(jobQueue, this.#place)),
      el('section', {}, stream ? streamFacts(stream, expiry) : this.#facts(expiry)),
      el('section', {}, stream && !jobQueue && groupTable(stream, this.#place, this.#nowMs, actions)),
      el('section', {}, key.type === 'stream' && !jobQueue && !this.#place.origin && this.#streamTabs()),
      this.#rows.render(key, actions, this.#nowMs),
    ];
  }

  #heading() {
    const { key, db, stream, job_queue: jobQueue } = this.#key;
    if (jobQueue) return heading(link({}, 'Queues'), [jobQueueName(jobQueue), inDatabase(db), jobQueue.paused && badge('warn', 'paused')]);
    return heading(link({}, 'Queues'), originLink(this.#place), [name(key.text), inDatabase(db), stream && streamBadges(stream)]);
  }

  #facts(expiry) {
    const { key, type, length, job_queue: jobQueue } = this.#key;
    return facts(
      jobQueue && ['Framework', jobQueue.framework],
      jobQueue && ['Key', name(key.text)],
      ['Type', typeNames[type] ?? 'none'],
      length !== null && ['Length', type === 'string' ? bytes(length) : count(length)],
      expiry);
  }

  #streamTabs() {
    const { db, key, list, group } = this.#place, { stream } = this.#key;
    const counter = n => n !== undefined && faint(` ${count(n)}`);
    const pendingTab = g => tab({ db, key, list: 'pending', group: g.name.raw }, list === 'pending' && g.name.raw === (group ?? ''),
      `Pending: ${g.name.text}`, counter(g.pending));
    const deadLetterTab = g => tab(deadLetterPlace(stream, g.dead_letter_key), false,
      `Dead letters: ${g.dead_letter_key.text}`, counter(g.dead_letters_waiting));
    return tabs('Lists of the stream',
      tab({ db, key }, !list, 'Entries', counter(stream?.length)),
      tab({ db, key, list: 'delayed' }, list === 'delayed', 'Delayed', counter(stream?.delayed)),
      stream?.groups.filter((g, i) => i < maxGroupTabs || g.name.raw === group).map(pendingTab),
      stream && deadLetterGroups(stream).slice(0, maxGroupTabs).map(deadLetterTab));
  }
}
