import { el, empty, link, problem, show } from './dom.js';
import { entryPage, tabs } from './entries.js';
import { showNodes, showUnreachable } from './nodes.js';
import { notices, remember, streamList, streamSummary } from './streams.js';

const refreshMillis = 1000, timeoutMillis = 5000;

async function ask(what, query = {}) {
  let response;
  try {
    // Built from the origin, as fetch refuses an address with a password in it.
    const url = new URL(`api/${what}?${new URLSearchParams(query)}`, location.origin + location.pathname);
    response = await fetch(url, { signal: AbortSignal.timeout(timeoutMillis) });
  } catch {
    throw new Error('This node does not answer. Still trying; every other node has a console too.');
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// repeat calls step until the function that it returns is called.
function repeat(step, failed) {
  let running = true;
  (async () => {
    while (running) {
      if (!document.hidden) await step().catch(failed);
      await new Promise(resolve => setTimeout(resolve, refreshMillis));
    }
  })();
  return () => { running = false; };
}

// Each page puts its fixed parts in view, and returns what refreshes the rest.
function overview(view) {
  const filter = el('input', { type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter by name' }), list = el('div', {});
  view.append(el('div', { class: 'bar' }, el('h2', {}, 'Streams'), filter), list);
  return async () => {
    const match = filter.value, survey = await ask('streams', { match });
    remember(survey);
    show(list, notices(survey), streamList(survey, match !== ''));
  };
}

function stream(view, place) {
  const summary = el('div', {}), choice = el('div', {}), rows = el('div', {});
  const start = el('input', { placeholder: 'Start from an ID or Unix ms', 'aria-label': 'Start from', value: place.from ?? '' });
  start.addEventListener('change', () => { location.hash = new URLSearchParams({ ...place, from: start.value.trim() }); });
  view.append(summary, el('div', { class: 'bar' }, choice, place.list !== 'delayed' && start), rows);
  return async () => {
    const survey = await ask('streams', { db: place.db, key: place.key }), [found] = survey.streams;
    remember(survey);
    show(summary, notices(survey), found ? streamSummary(found) : [el('div', { class: 'bar' }, el('h2', {}, link({}, 'Streams'))),
      empty('There is no such stream. One for dead letters is made with its first.')]);
    show(choice, found && tabs(found, place));
    start.hidden = !found;
    show(rows, found && entryPage(await ask(['pending', 'delayed'].includes(place.list) ? place.list : 'entries', place), place));
  };
}

let leave = () => {};

function route() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1))), trouble = el('div', {}), view = el('div', {});
  document.getElementById('view').replaceChildren(trouble, view);
  const refresh = 'key' in place ? stream(view, place) : overview(view);
  leave();
  leave = repeat(() => refresh().then(() => show(trouble)), error => show(trouble, problem(error.message)));
}

addEventListener('hashchange', route);
route();
repeat(async () => showNodes(await ask('nodes')), showUnreachable);
