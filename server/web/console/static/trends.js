// Rates and charts come from the samples that this page has taken, one at each refresh.

const keptMs = 300_000, ratePeriodMs = 5000;
const samples = new Map();

// idOf identifies a key, or a group of it.
export const idOf = (keyed, group) => [keyed.db, keyed.key.raw, group?.name.raw].join(' ');

export const highest = (items, field) => items.reduce((best, item) => item[field] > best[field] ? item : best, items[0]);

function record(id, ms, figures) {
  const recent = (samples.get(id) ?? []).filter(sample => sample.ms > ms - keptMs);
  samples.set(id, [...recent, { ms, ...figures }]);
}

export function recordSamples(ms, streams, lists = []) {
  for (const stream of streams) {
    const acked = stream.groups.reduce((sum, group) => sum + group.acked, 0);
    record(idOf(stream), ms, { added: stream.added, dropped: stream.dropped, acked, lag: highest(stream.groups, 'lag')?.lag ?? 0 });
    for (const group of stream.groups) record(idOf(stream, group), ms, { acked: group.acked, lag: group.lag });
  }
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
