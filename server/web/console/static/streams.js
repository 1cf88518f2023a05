// The figures, policies and groups of streams.

import { el } from './dom.js';
import { bytes, count, counted, duration, isTime, perSecond } from './format.js';
import { numberColumn, sortedTable } from './table.js';
import { highest, idOf, rateOf, valuesOf } from './trends.js';
import { badge, chart, facts, inDatabase, link, name, note, problem } from './widgets.js';

const placeOf = stream => ({ db: stream.db, key: stream.key.raw });

export const deadLetterPlace = (stream, key) => ({ db: stream.db, key: key.raw, origin: stream.key.raw });

// deadLetterGroups has one group for each dead-letter key, which several groups may share.
export function deadLetterGroups(stream) {
  const groups = stream.groups.filter(group => group.dead_letter_key.raw);
  return [...new Map(groups.map(group => [group.dead_letter_key.raw, group])).values()];
}

// An entry's age is known only from its ID.
const oldestAge = (group, nowMs) => group && group.lag + group.pending > 0 && isTime(nowMs - group.oldest_ms) ? group.oldest_ms : undefined;

export const streamBadges = stream => [
  stream.full && badge('bad', 'full'),
  rateOf(idOf(stream), 'dropped') > 0 && badge('bad', 'dropping'),
  (stream.problem || stream.groups.some(group => group.problem)) && badge('bad', 'held up'),
  stream.groups.some(group => group.paused) && badge('warn', 'paused'),
  stream.more_groups && badge('warn', 'groups left out'),
];

const droppedOf = stream => valuesOf(idOf(stream), 'dropped').at(-1);

function drops(stream) {
  const rate = rateOf(idOf(stream), 'dropped');
  return [el('span', { class: rate > 0 && 'bad' }, count(droppedOf(stream))), rate > 0 && note(`${perSecond(rate)}/s`)];
}

const deadLettersHint = 'The length of its dead-letter stream now. Other streams may share that';

// Several streams can share a dead-letter key. One that has never added to it is not shown as failing.
function deadLetterLink(stream, group, waiting) {
  const hasFailed = stream.groups.some(g => g.dead_letters > 0);
  return [
    link(deadLetterPlace(stream, group.dead_letter_key), el('span', { class: waiting > 0 && hasFailed && 'bad' }, count(waiting))),
    waiting > 0 && el('div', { class: 'faint brief' }, `in ${group.dead_letter_key.text}`),
  ];
}

export function streamTable(streams, place, nowMs) {
  const ofGroup = group => el('div', { class: 'faint brief' }, group.name.text);
  const mostBehind = stream => highest(stream.groups, 'lag');
  const longestWaiting = stream => highest(stream.groups, 'oldest_ms');
  const deadLetters = stream => deadLetterGroups(stream).reduce((sum, group) => (sum ?? 0) + group.dead_letters_waiting, undefined);
  const columns = [
    { title: 'Stream', class: 'lead', sortBy: s => s.key.text, cell: s => [link(placeOf(s), name(s.key.text)), inDatabase(s.db), streamBadges(s)] },
    numberColumn('Worst lag', s => mostBehind(s)?.lag, {
      hint: 'The most entries that one group has yet to be given, and that group',
      format: (lag, s) => [count(lag), lag > 0 && ofGroup(mostBehind(s))],
    }),
    numberColumn('Oldest', s => oldestAge(longestWaiting(s), nowMs), {
      hint: 'The age of the oldest entry that a group has not acked, and that group',
      format: (age, s) => [duration(age), ofGroup(longestWaiting(s))],
    }),
    numberColumn('Dead letters', deadLetters, {
      hint: deadLettersHint,
      format: (waiting, s) => deadLetterLink(s, highest(deadLetterGroups(s), 'dead_letters_waiting'), waiting),
    }),
    numberColumn('Added/s', s => rateOf(idOf(s), 'added'), { format: perSecond }),
    numberColumn('Acked/s', s => rateOf(idOf(s), 'acked'), { format: perSecond, hint: 'By all groups together' }),
    numberColumn('Dropped', droppedOf, {
      hint: 'Entries that went before a group was done with them: all that retention has dropped, and any others since this page was opened',
      format: (_, s) => drops(s),
    }),
    numberColumn('Delayed', s => s.delayed),
    numberColumn('Entries', s => s.length),
    numberColumn('Size', s => s.bytes, { format: bytes }),
    { title: 'Lag over time', class: 'trend', cell: s => s.groups.length > 0 && chart(valuesOf(idOf(s), 'lag')) },
  ];
  return sortedTable({ id: 'streams', label: 'Streams', place, columns, rows: streams, keyOf: idOf });
}

const listed = (...phrases) => phrases.filter(Boolean).join(' · ');

function describeRetention(r) {
  const isCapped = r.max_length > 0 || r.max_bytes > 0;
  return listed(
    r.max_length > 0 && `at most ${counted(r.max_length, 'entry', 'entries')}`,
    r.max_bytes > 0 && `at most ${bytes(r.max_bytes)}`,
    isCapped && (r.drop ? 'drops the oldest when full' : 'refuses entries when full'),
    r.max_age_ms > 0 && `max age ${duration(r.max_age_ms)}`,
    r.acked && 'removes acked entries');
}

const describePolicy = ({ policy: p, dead_letter_key: deadLetterKey }) => listed(
  p.ack_timeout_ms > 0 && `ack timeout ${duration(p.ack_timeout_ms)}`,
  p.max_backoff_ms > 0 && `backoff ${duration(p.min_backoff_ms)} to ${duration(p.max_backoff_ms)}`,
  p.max_deliveries > 0 && `at most ${counted(p.max_deliveries, 'delivery', 'deliveries')}`,
  deadLetterKey.raw && `dead letters to ${deadLetterKey.text}`,
  p.order_by && `ordered by ${p.order_by}`,
  p.priority_by && `priority by ${p.priority_by}`,
  p.rate > 0 && `${count(p.rate)} per ${duration(p.rate_ms)}`,
  p.max_pending > 0 && `at most ${count(p.max_pending)} pending`,
  p.consumer_ttl_ms > 0 && `consumer TTL ${duration(p.consumer_ttl_ms)}`);

export const streamFacts = (stream, ...more) => [
  stream.full && problem('This stream is full, and refuses every new entry until its groups finish some or its limit is raised.'),
  problem(stream.problem),
  facts(
    ['Entries', count(stream.length)],
    ['Size', bytes(stream.bytes)],
    ['Added/s', perSecond(rateOf(idOf(stream), 'added'))],
    ['Delayed', count(stream.delayed)],
    ['Dropped', drops(stream)],
    ['Groups', stream.groups.length === 0 ? 'none' : count(stream.groups.length)],
    ['Retention', describeRetention(stream.retention) || 'none'],
    ...more),
];

export function groupTable(stream, place, nowMs, actions) {
  if (stream.groups.length === 0) return undefined;
  const title = g => [name(g.name.text), g.paused && badge('warn', 'paused'), note(describePolicy(g) || 'no policy'), problem(g.problem)];
  const columns = [
    { title: 'Group', class: 'lead', sortBy: g => g.name.text, cell: title },
    numberColumn('Lag', g => g.lag, {
      hint: 'Entries that it has yet to be given',
      format: (lag, g) => [count(lag), g.held_back > 0 && note(`${count(g.held_back)} held back`)],
    }),
    numberColumn('Pending', g => g.pending, {
      hint: 'Entries that were delivered and are not acked',
      format: (pending, g) => link({ ...placeOf(stream), list: 'pending', group: g.name.raw }, count(pending)),
    }),
    numberColumn('Oldest', g => oldestAge(g, nowMs), { format: duration, hint: 'The age of the oldest entry that it has not acked' }),
    numberColumn('Dead letters', g => g.dead_letter_key.raw ? g.dead_letters_waiting : undefined, {
      hint: deadLettersHint,
      format: (waiting, g) => deadLetterLink(stream, g, waiting),
    }),
    numberColumn('Acked/s', g => rateOf(idOf(stream, g), 'acked'), { format: perSecond }),
    numberColumn('Redeliveries', g => g.redeliveries),
    numberColumn('Consumers', g => g.consumers),
    { title: 'Lag over time', class: 'trend', cell: g => chart(valuesOf(idOf(stream, g), 'lag')) },
    { title: '', class: 'actions', cell: g => actions.pauseOrResume(g) },
  ];
  return [
    sortedTable({ id: 'groups', label: 'Groups', place, columns, rows: stream.groups, keyOf: g => idOf(stream, g) }),
    stream.more_groups && note('It has more groups than can be listed. XINFO GROUPS gives them all.'),
  ];
}
