// Rates and charts come from the samples that this page has taken, one at each refresh.

const keptMs = 300_000, ratePeriodMs = 5000;
const samples = new Map();

// idOf identifies a key, or a group of it.
export const idOf = (keyed, group) => [keyed.db, keyed.key.raw, group?.name.raw].join(' ');

export const highest = (items, field) => items.reduce((best, item) => item[field] > best[field] ? item : best, items[0]);

function record(id, ms, figures) {
  const taken = samples.get(id) ?? [];
  taken.push({ ms, ...figures });
  while (taken[0].ms < ms - keptMs) taken.shift();
  samples.set(id, taken);
}

// vanishedFrom returns how many entries a group has lost since its last sample, without acking or failing them. The node
// counts only what retention drops, so this is how a MAXLEN, a trim or an XDEL shows.
function vanishedFrom(stream, group) {
  const last = samples.get(idOf(stream, group))?.at(-1);
  if (!last) return 0;
  const [added, acked, failed] = [stream.added - last.added, group.acked - last.acked, group.dead_letters - last.failed];
  const isSameGroup = added >= 0 && acked >= 0 && failed >= 0;
  return isSameGroup ? Math.max(0, last.unfinished + added - acked - failed - group.lag - group.pending) : 0;
}

// Among many streams, only the latest sample of each group is kept.
function recordStream(ms, stream, chartsGroups) {
  const last = samples.get(idOf(stream))?.at(-1);
  const isSameStream = last && stream.added >= last.added && stream.dropped >= last.counted;
  const vanished = stream.groups.reduce((most, group) => Math.max(most, vanishedFrom(stream, group)), 0);
  const dropped = isSameStream ? last.dropped + Math.max(vanished, stream.dropped - last.counted) : stream.dropped;
  const ackedBy = groups => stream.counts_acks ? groups.reduce((sum, group) => sum + group.acked, 0) : undefined;
  const { added } = stream;
  record(idOf(stream), ms, { added, dropped, counted: stream.dropped, acked: ackedBy(stream.groups), lag: highest(stream.groups, 'lag')?.lag ?? 0 });
  for (const group of stream.groups) {
    if (!chartsGroups) samples.delete(idOf(stream, group));
    record(idOf(stream, group), ms, { added, acked: ackedBy([group]), failed: group.dead_letters, lag: group.lag, unfinished: group.lag + group.pending });
  }
}

export function recordSamples(ms, streams, lists = []) {
  for (const stream of streams) recordStream(ms, stream, streams.length === 1);
  for (const list of lists) record(idOf(list), ms, { length: list.length });
  for (const [id, taken] of samples) {
    if (taken.at(-1).ms < ms - keptMs) samples.delete(id);
  }
}

export const valuesOf = (id, field) => (samples.get(id) ?? []).map(sample => sample[field] ?? 0);

// rateOf returns how fast a counter has lately grown, per second, or undefined until that is known.
export function rateOf(id, field) {
  const taken = samples.get(id) ?? [];
  const last = taken.at(-1);
  const first = taken.find(sample => sample.ms >= last.ms - ratePeriodMs);
  if (!last || last.ms - first.ms < 500) return undefined;
  const growth = last[field] - first[field];
  return growth >= 0 ? 1000 * growth / (last.ms - first.ms) : undefined;
}
