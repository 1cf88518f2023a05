import { counted, el, faint, show } from './dom.js';

export function showNodes(status) {
  const down = status.members.filter(m => m.error).length;
  let verdict = el('span', { class: 'good' }, `Healthy, led by ${status.leader} in term ${status.term}`);
  if (status.members.length === 0) verdict = el('span', { class: 'bad' }, 'This node has not joined a cluster; its log says why');
  else if (status.stuck) verdict = el('span', { class: 'bad' }, `Writes have stopped: ${status.stuck}`);
  else if (!status.healthy) verdict = el('span', { class: 'bad' }, 'No leader with a majority: commands wait, and then fail');
  else if (down > 0) verdict = el('span', { class: 'bad' }, `Serving with ${down} of ${status.members.length} nodes down, led by ${status.leader}`);
  show(document.getElementById('summary'), verdict, faint(` · seen from ${status.self}`));
  show(document.getElementById('nodes'), status.members.map(card));
}

export function showUnreachable(error) {
  show(document.getElementById('summary'), el('span', { class: 'bad' }, error.message));
  show(document.getElementById('nodes'));
}

function card(m) {
  const facts = m.error ? [m.error] : [m.client_addr, m.behind ? `${counted(m.behind, 'log entry', 'log entries')} behind` : 'up to date'];
  return el('div', { class: `card node ${m.role}` },
    el('strong', {}, m.name), el('span', { class: m.error ? 'bad' : m.role === 'leader' && 'good' }, m.role),
    facts.map(fact => el('div', { class: 'faint' }, fact)),
    !m.voter && el('div', { class: 'bad' }, 'no vote yet'),
    !!m.problem && el('div', { class: 'bad' }, m.problem),
    m.disk_short && el('div', { class: 'bad' }, 'disk nearly full'));
}
