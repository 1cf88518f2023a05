import { bytes, count, data, duration, el, empty, faint, link, table, time } from './dom.js';

export function tabs(s, place) {
  const tab = (to, ...title) => {
    const a = link({ db: s.db, key: s.key.raw, ...to }, ...title);
    if (!to.key && to.list === (place.list ?? 'entries') && to.group === place.group) a.setAttribute('aria-current', 'page');
    return a;
  };
  const deadLetterKeys = new Map(s.groups.filter(g => g.dead_letter_key.raw).map(g => [g.dead_letter_key.raw, g.dead_letter_key.text]));
  return el('nav', {},
    tab({ list: 'entries' }, 'Entries'), tab({ list: 'delayed' }, 'Delayed'),
    s.groups.filter((g, i) => i < 4 || g.name.raw === place.group).map(g => tab({ list: 'pending', group: g.name.raw }, 'Pending: ', g.name.text)),
    [...deadLetterKeys].slice(0, 4).map(([key, text]) => tab({ key }, 'Dead letters: ', text)));
}

function fields(row) {
  if (row.deleted) return faint('deleted from the stream');
  const cell = (v, i) => el(i % 2 ? 'dd' : 'dt', {}, data(v.text), v.more_bytes > 0 && faint(`and ${bytes(v.more_bytes)} more`));
  return [el('dl', {}, row.values.map(cell)), row.more_fields > 0 && faint(`${count(row.more_fields)} fields are not shown`)];
}

export function entryPage(page, place) {
  const list = place.list ?? 'entries', { from, ...first } = place;
  const columns = list === 'delayed'
    ? [['Token', r => data(r.id), 'tight'], ['Due', r => time(r.ms), 'tight']]
    : [['ID', r => [data(r.id), el('div', { class: 'faint' }, time(r.ms))], 'tight']];
  if (list === 'pending') {
    columns.push(['Consumer', r => r.idle_ms < 0 ? faint('given back') : data(r.consumer)],
      ['Idle', r => r.idle_ms < 0 ? '–' : duration(r.idle_ms), 'number'],
      ['Deliveries', r => r.deliveries > Number.MAX_SAFE_INTEGER ? 'fatal' : count(r.deliveries), 'number']);
  }
  const [start, onward] = list === 'entries' ? ['Newest', 'Older →'] : ['First', 'Next →'];
  return [
    page.rows.length > 0 ? table([...columns, ['Fields', fields]], page.rows) : empty(`No ${list === 'entries' ? '' : list} entries.`),
    el('div', { class: 'bar' }, el('span', {}, from && link(first, '← ' + start)), page.next && link({ ...first, from: page.next }, onward)),
  ];
}
