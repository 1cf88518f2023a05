// Numbers and times, as text.

export const count = n => Math.round(n).toLocaleString('en');

export const counted = (n, one, many = one + 's') => `${count(n)} ${n === 1 ? one : many}`;

export const perSecond = rate => rate === undefined ? '–' : rate > 0 && rate < 10 ? rate.toFixed(1) : count(rate);

function scaled(n, units, maximumFractionDigits) {
  const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${(n / size).toLocaleString('en', { maximumFractionDigits })} ${unit}`;
}

export const bytes = n => scaled(n, [[1, 'B'], [1e3, 'kB'], [1e6, 'MB'], [1e9, 'GB'], [1e12, 'TB']], 1);

const timeUnits = [[1, 'ms'], [1e3, 's'], [6e4, 'min'], [36e5, 'h'], [864e5, 'd']];

export const duration = ms => scaled(ms, timeUnits, 1);

export function relative(ms, nowMs) {
  const distance = Math.abs(ms - nowMs);
  if (distance < 1000) return 'now';
  const rounded = scaled(distance, timeUnits, 0);
  return ms > nowMs ? `in ${rounded}` : `${rounded} ago`;
}

// Producers may choose their IDs, so only one that can have come from a clock is taken for a time.
export const isTime = ms => ms > 1e11 && ms < 1e14;

// Swedish writes dates and times as ISO 8601 does.
const isoLike = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' });
const offsets = new Intl.DateTimeFormat('en', { timeZoneName: 'shortOffset' });

function zone(ms) {
  const offset = offsets.formatToParts(ms).find(part => part.type === 'timeZoneName').value;
  return offset.replace(/^GMT(\+0$)?/, 'UTC');
}

// time and timeOfDay are in the browser's zone, and name it.
export const time = ms => `${isoLike.format(ms)} ${zone(ms)}`;
export const timeOfDay = ms => time(ms).replace(/^\S+ /, '');

// parseTime takes a date, a time of today, or both. It returns NaN for anything else.
export function parseTime(text) {
  if (/^\d\d?:\d\d/.test(text)) return Date.parse(`${time(Date.now()).split(' ')[0]} ${text}`);
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return Date.parse(`${text} 00:00`);
  return /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
}
