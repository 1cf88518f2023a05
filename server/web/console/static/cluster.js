// What the page knows of its own node and of the cluster, and how far its figures can be trusted.

import { ask, NoAnswer, repeat } from './api.js';
import { el, show } from './dom.js';
import { counted, timeOfDay } from './format.js';
import { currentPlace } from './place.js';
import { link, note, tab, tabs } from './widgets.js';

// A dead or frozen node is noticed within the sum of the first two.
const heartbeatPauseMs = 400, heartbeatPatienceMs = 1000, heartbeatTimeoutMs = 3000;
// Figures are refreshed every second. At this age they are marked as old, whatever the reason.
const maxFigureAgeMs = 4000;

let session, status;
// silence says what is wrong with this page's node, if something is.
let silence;
// figures has readAtMs, by the browser's clock, isStale if no leader confirmed them, and isFinal if they are not to be refreshed.
let figures;

export const missingRights = () => session?.lacks ?? [];

// noteFigures is told of each refresh of the view, and with no argument that the view has nothing to show.
export function noteFigures(latest) {
  figures = latest;
  draw();
}

export function watchCluster() {
  repeat(heartbeat, heartbeatPauseMs);
  repeat(async () => {
    status = await ask('nodes', {}, heartbeatTimeoutMs).catch(() => status); // the heartbeat reports a failure
    draw();
  }, heartbeatPauseMs);
  setInterval(draw, 250);
}

async function heartbeat() {
  const notice = text => {
    silence = text;
    draw();
  };
  const noAnswer = `${session ? `This console's node, ${session.node},` : 'This node'} does not answer.`;
  const late = setTimeout(notice, heartbeatPatienceMs, noAnswer);
  try {
    session = await ask('session', {}, heartbeatTimeoutMs);
    notice(undefined);
  } catch (error) {
    notice(error instanceof NoAnswer ? noAnswer : error.message);
  }
  clearTimeout(late);
}

// verdict returns a tone and a sentence.
function verdict() {
  if (silence) return ['bad', 'No answer'];
  if (!status) return ['faint', 'Connecting…'];
  const down = status.members.filter(member => member.role === 'unreachable').length;
  if (status.members.length === 0) return ['bad', 'This node has not joined a cluster. Its log says why'];
  if (status.stuck) return ['bad', `Writes have stopped: ${status.stuck}`];
  if (!status.healthy) return ['bad', 'No leader with a majority: commands wait, and then fail'];
  if (down > 0) return ['warn', `Serving with ${down} of ${status.members.length} nodes down, led by ${status.leader}`];
  return ['good', `Healthy, led by ${status.leader}`];
}

// doubt says why the figures may not be current, if there is a reason.
function doubt() {
  if (!figures) return undefined;
  const isOverdue = !figures.isFinal && Date.now() - figures.readAtMs > maxFigureAgeMs;
  if (silence || isOverdue) return `The figures are as of ${timeOfDay(figures.readAtMs)}.`;
  if (!figures.isStale) return undefined;
  const since = figures.confirmedAtMs ? `, last confirmed as of ${timeOfDay(figures.confirmedAtMs)}` : ', and no leader has confirmed them';
  return `The figures are this node's own${since}.`;
}

function draw() {
  const [tone, sentence] = verdict();
  const isTroubled = tone === 'bad' || tone === 'warn';
  const doubted = doubt();
  const isGrave = tone === 'bad' || !!doubted;
  drawHeader(el('span', { class: `verdict ${tone}` }, isTroubled ? { bad: 'Not serving here', warn: 'Node down' }[tone] : sentence));
  const warning = document.getElementById('warning');
  show(warning, (isTroubled || doubted) && el('p', { class: isGrave ? 'bad' : 'warn' },
    isTroubled && el('strong', {}, silence ?? `${sentence}.`), ' ', doubted, ' ', isGrave && otherConsoles()));
  document.querySelector('main').classList.toggle('doubted', !!doubted);
  document.querySelector('main').classList.toggle('silent', !!silence);
  // Whatever is scrolled or tabbed to must not end up behind the warning.
  document.documentElement.style.scrollPaddingTop = `${warning.offsetHeight + 8}px`;
  const nodes = document.querySelector('#nodes');
  if (nodes) show(nodes, nodeCards());
}

function drawHeader(state) {
  const isOnKeys = currentPlace().page === 'keys';
  show(document.querySelector('header'),
    el('span', { class: 'brand' }, link({}, el('img', { src: 'icon.svg', alt: '', width: 22, height: 22 }), 'Quorill')),
    tabs('Pages', tab({}, !isOnKeys, 'Queues'), tab({ page: 'keys' }, isOnKeys, 'Keys')),
    state,
    el('span', { class: 'who faint' }, session && [
      session.anonymous ? 'Not logged in, acting as ' : 'Logged in as ', el('strong', {}, session.user), ` on ${session.node} `,
      session.anonymous && el('a', { href: 'login' }, 'Log in'),
    ]));
}

function consoleLink(member, text) {
  return /^https?:\/\//.test(member.console_url) ? el('a', { href: member.console_url + location.hash }, text) : undefined;
}

function otherConsoles() {
  const others = status?.members.filter(member => member.name !== session?.node) ?? [];
  const links = others.map(member => consoleLink(member, member.name)).filter(Boolean);
  return links.length > 0 && ['Other consoles: ', links.map((a, i) => [i > 0 && ', ', a])];
}

export const nodesSection = () => el('section', { id: 'nodes', 'aria-label': 'Nodes' }, nodeCards());

const nodeCards = () => [
  status?.members.map(nodeCard),
  status?.warnings?.map(text => el('p', { class: 'warn' }, text)),
];

function nodeCard(member) {
  const isOwn = member.name === session?.node;
  const role = isOwn && silence ? 'unreachable' : member.role;
  const fault = text => el('div', { class: 'bad' }, text);
  return el('div', { class: `card node ${role}`, 'data-key': member.name },
    el('strong', {}, (!isOwn && consoleLink(member, member.name)) || member.name), ' ',
    el('span', { class: { leader: 'good', follower: 'faint' }[role] ?? 'bad' }, role),
    note([member.client_addr, progress(member)].filter(Boolean).join(' · ')),
    member.error && fault(member.error),
    !member.voter && fault('no vote yet'),
    member.problem && fault(member.problem),
    member.disk_short && fault('disk nearly full'));
}

// Without a healthy majority, nobody knows whether a node lacks anything.
function progress(member) {
  if (silence) return '';
  if (member.up_to_date) return 'up to date';
  return status.healthy && member.behind > 0 ? `${counted(member.behind, 'log entry', 'log entries')} behind` : '';
}
