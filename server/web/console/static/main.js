// Shows the page for the current place, and keeps it fresh.
//
// A page is made with its place, a signal that is aborted when the user leaves, and a function that has it
// refreshed at once. Its refresh method reads from the node, and returns whether what it read is stale. After
// that it has a title, and its render method returns its elements. A page with isReadOnce is refreshed only until
// a leader has confirmed what it read.

import { NoAnswer, Refusal, repeat } from './api.js';
import { noteFigures, watchCluster } from './cluster.js';
import { el, show } from './dom.js';
import { KeyPage } from './key-page.js';
import { KeysPage } from './keys-page.js';
import { OverviewPage } from './overview-page.js';
import { currentPlace, followPlaces, remembered } from './place.js';
import { RowPage } from './row-page.js';
import { empty, link, problem } from './widgets.js';

const refreshPauseMs = 1000;
const view = document.querySelector('main');

function pageClassOf(place) {
  if (place.page === 'keys') return KeysPage;
  // The name of a key can be empty, so it is the database that tells a key's page from the overview.
  if (!('db' in place)) return OverviewPage;
  return 'row' in place ? RowPage : KeyPage;
}

// Places with the same subject share their elements, so that paging, sorting and filtering keep the focus.
const subjectOf = place => [place.page ?? [place.db, place.framework ? place.queue : place.key, place.row]].join();

let leaving, subject, confirmedAtMs;

function arrive() {
  leaving?.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const place = currentPlace();
  const { scrollY: rememberedScrollY } = remembered();
  if (subjectOf(place) !== subject) startAfresh(subjectOf(place));

  let drawn;
  // Refreshes take turns, so that an older answer never replaces a newer one.
  let latest = Promise.resolve();
  const refresh = () => latest = latest.then(async () => {
    if (drawn?.isFinal) return;
    const isFirst = !drawn;
    drawn = await update(page, signal) ?? drawn;
    if (drawn && isFirst) settleScroll(rememberedScrollY);
  });
  const page = new (pageClassOf(place))(place, signal, refresh);
  repeat(refresh, refreshPauseMs, signal);
}

function startAfresh(newSubject) {
  view.replaceChildren(el('p', { class: 'faint' }, 'Loading…'));
  if (subject !== undefined) view.focus({ preventScroll: true });
  subject = newSubject;
  noteFigures(undefined);
}

// update returns how fresh the figures are that it has drawn, if it has drawn any.
async function update(page, signal) {
  try {
    const isStale = await page.refresh();
    if (signal.aborted) return undefined;
    show(view, page.render());
    document.title = `${page.title} · Quorill`;
    if (!isStale) confirmedAtMs = Date.now();
    const figures = { readAtMs: Date.now(), isStale, confirmedAtMs, isFinal: page.isReadOnce && !isStale };
    noteFigures(figures);
    return figures;
  } catch (error) {
    // Without an answer the old figures stay, and the warning says how old they are.
    if (!signal.aborted && !(error instanceof NoAnswer)) showFailure(error);
    return undefined;
  }
}

function showFailure(error) {
  if (!(error instanceof Refusal)) reportError(error);
  const text = error instanceof Refusal ? error.message : 'The console cannot show this address.';
  show(view, empty(problem(text), link({}, 'Go to the queues')));
  noteFigures(undefined);
}

// settleScroll returns to where the user was, or else makes sure that a new page of rows is seen from its start.
function settleScroll(rememberedScrollY) {
  const start = view.querySelector('#rows, #keys');
  if (rememberedScrollY !== undefined) scrollTo(0, rememberedScrollY);
  else if (start?.getBoundingClientRect().top < 0) start.scrollIntoView();
}

followPlaces(arrive);
watchCluster();
