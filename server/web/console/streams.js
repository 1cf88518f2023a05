import { bytes, count, counted, data, duration, el, empty, faint, link, problem, spark, table } from './dom.js';

// The past is what this page has seen: a sample for each refresh.
const samples = 300, ratePeriod = 5;
const past = new Map();

const idOf = (stream, group) => JSON.stringify([stream.db, stream.key.raw, group?.name.raw]);
const sum = (groups, field) => groups.reduce((total, g) => total + g[field], 0);

export function remember(survey) {
  const note = (id, sample) => past.set(id, [...(past.get(id) ?? []).slice(1 - samples), { ms: survey.now_ms, ...sample }]);
  for (const s of survey.streams) {
    note(idOf(s), { added: s.added, lag: sum(s.groups, 'lag') });
    for (const g of s.groups) note(idOf(s, g), { lag: g.lag, acked: s.added - g.lag - g.pending });
  }
  for (const [id, seen] of past) {
    if (seen.at(-1).ms < survey.now_ms - 1000 * samples) past.delete(id);
  }
}

function rate(id, field) {
  const seen = past.get(id).slice(-ratePeriod), first = seen[0], last = seen.at(-1);
  if (last.ms === first.ms) return '–';
  const perSecond = Math.max(0, 1000 * (last[field] - first[field]) / (last.ms - first.ms));
  return perSecond < 10 ? perSecond.toFixed(1) : count(perSecond);
}

function lagLine(id) {
  const lags = past.get(id).map(sample => sample.lag);
  return spark(lags, Math.max(30, lags.length));
}

export const notices = survey => [
  survey.stale && problem('No leader has confirmed these figures. They are this node\'s own, and may be out of date.'),
  survey.partial && el('p', { class: 'faint' }, 'There is more than can be listed. A stream is always found by its whole name.'),
];

export function streamList(survey, filtered) {
  if (survey.streams.length === 0) {
    return filtered ? empty('No stream has that in its name.') : empty('No streams yet. Make one with ', el('code', {}, 'XADD jobs * task hello'));
  }
  return table([
    ['Stream', s => [link({ db: s.db, key: s.key.raw }, data(s.key.text)), s.db > 0 && faint(` db ${s.db}`),
      (s.problem || s.groups.some(g => g.problem)) && el('span', { class: 'bad' }, ' held up')]],
    ['Entries', s => count(s.length), 'number'],
    ['Size', s => bytes(s.bytes), 'number'],
    ['Added/s', s => rate(idOf(s), 'added'), 'number'],
    ['Delayed', s => count(s.delayed), 'number'],
    ['Groups', s => s.groups.length, 'number'],
    ['Pending', s => count(sum(s.groups, 'pending')), 'number'],
    ['Dead letters', s => count(sum(s.groups, 'dead_letters')), 'number'],
    ['Lag', s => count(sum(s.groups, 'lag')), 'number'],
    ['Lag over time', s => s.groups.length > 0 && lagLine(idOf(s)), 'tight'],
  ], survey.streams.toSorted((a, b) => a.db - b.db || a.key.text.localeCompare(b.key.text, 'en', { numeric: true })));
}

export const streamSummary = s => [
  el('div', { class: 'bar' }, el('h2', {}, link({}, 'Streams'), ' / ', s.key.text),
    faint(`db ${s.db} · ${counted(s.length, 'entry', 'entries')} · ${bytes(s.bytes)} · ${rate(idOf(s), 'added')} added/s · ${count(s.delayed)} delayed`)),
  problem(s.problem),
  s.groups.length === 0 ? empty('No consumer groups.') : table([
    ['Group', g => [data(g.name.text), problem(g.problem)]],
    ['Consumers', g => count(g.consumers), 'number'],
    ['Done/s', g => rate(idOf(s, g), 'acked'), 'number'],
    ['Pending', g => link({ db: s.db, key: s.key.raw, list: 'pending', group: g.name.raw }, count(g.pending)), 'number'],
    ['Oldest unacked', g => g.lag + g.pending > 0 ? duration(g.oldest_ms) : '–', 'number'],
    ['Redeliveries', g => count(g.redeliveries), 'number'],
    ['Dead letters', g => g.dead_letter_key.raw ? link({ db: s.db, key: g.dead_letter_key.raw }, count(g.dead_letters)) : '–', 'number'],
    ['Lag', g => count(g.lag), 'number'],
    ['Lag over time', g => lagLine(idOf(s, g)), 'tight'],
  ], s.groups),
];
