// The first page: the nodes, and all queues.

import { ask } from './api.js';
import { missingRights, nodesSection } from './cluster.js';
import { el } from './dom.js';
import { counted } from './format.js';
import { jobQueueTable } from './jobqueues.js';
import { streamTable } from './streams.js';
import { numberColumn, sortedTable } from './table.js';
import { idOf, recordSamples, valuesOf } from './trends.js';
import { bar, chart, empty, filter, heading, inDatabase, link, name } from './widgets.js';

// A list ceases to exist with its last element. One that was lately seen is still shown, as empty, so that
// the row of a busy queue does not come and go.
const drainedShownMs = 60_000;
const listsSeen = new Map();

function withDrainedLists(survey, match, nowMs) {
  for (const list of survey.lists) listsSeen.set(idOf(list), { ...list, seenMs: nowMs });
  for (const [id, list] of listsSeen) {
    if (list.seenMs < nowMs - drainedShownMs) listsSeen.delete(id);
  }
  if (survey.partial) return survey.lists; // a list that is missing may only have been left out
  const ofJobQueues = new Set(survey.job_queues.flatMap(queue => queue.parts.map(part => idOf({ db: queue.db, key: part.key }))));
  const isDrained = list => list.seenMs !== nowMs && list.key.text.includes(match) && !ofJobQueues.has(idOf(list));
  return [...survey.lists, ...[...listsSeen.values()].filter(isDrained).map(list => ({ ...list, length: 0 }))];
}

function listTable(lists, place) {
  const columns = [
    { title: 'List', class: 'lead', sortBy: l => l.key.text, cell: l => [link({ db: l.db, key: l.key.raw }, name(l.key.text)), inDatabase(l.db)] },
    numberColumn('Length', l => l.length),
    { title: 'Length over time', class: 'trend', cell: l => chart(valuesOf(idOf(l), 'length')) },
  ];
  return sortedTable({ id: 'lists', label: 'Lists', place, columns, rows: lists, keyOf: idOf });
}

export class OverviewPage {
  title = 'Queues';
  #place;
  #survey;
  #nowMs;

  constructor(place) {
    this.#place = place;
  }

  async refresh() {
    const match = this.#place.match ?? '';
    const { data, stale, now_ms: nowMs } = await ask('queues', { match });
    this.#survey = { ...data, lists: withDrainedLists(data, match, nowMs) };
    this.#nowMs = nowMs;
    recordSamples(nowMs, data.streams, this.#survey.lists);
    return stale;
  }

  render() {
    const { job_queues: jobQueues, streams, lists, partial } = this.#survey;
    const section = (title, rows, draw) => el('section', {}, rows.length > 0 && [el('h2', {}, title), draw(rows, this.#place, this.#nowMs)]);
    const aside = text => el('p', { class: 'faint' }, text);
    return [
      nodesSection(),
      bar(heading('Queues'), filter(this.#place)),
      missingRights().length > 0 && aside(`This user may not run ${missingRights().join(' or ')}, so some queues may be left out.`),
      partial && aside('There is more than can be listed at once. A stream or a list is always found by its whole name.'),
      jobQueues.length + streams.length + lists.length === 0 && this.#nothing(),
      section('Job frameworks', jobQueues, jobQueueTable),
      section('Streams', streams, streamTable),
      section('Lists', lists, listTable),
    ];
  }

  #nothing() {
    const { match } = this.#place, { keys } = this.#survey;
    if (match) return empty('No queue has that in its name. ', link({ page: 'keys', match }, 'Look among all keys'));
    if (missingRights().length > 0) return empty('No queues that this user may see.');
    return empty('No queues yet. Make one with ', el('code', {}, 'XADD jobs * task hello'), ' or ', el('code', {}, 'LPUSH jobs hello'), '. ',
      keys > 0 && link({ page: 'keys' }, `See ${counted(keys, 'other key')}`));
  }
}
