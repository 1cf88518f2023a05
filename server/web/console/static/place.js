// A place is what the page shows: the parameters after the # of its address. So a reload, Back and a copied
// link all come to the same place. The history entry also keeps the scroll position and the first row shown.

import { toQuery } from './api.js';

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const hrefOf = place => `#${toQuery(place)}`;

export const remembered = () => history.state ?? {};

export const remember = facts => history.replaceState({ ...remembered(), ...facts }, '');

let arrive;

function visit(href, replaces) {
  remember({ scrollY });
  if (replaces || href === hrefOf(currentPlace())) history.replaceState(null, '', href);
  else history.pushState(null, '', href);
  arrive();
}

export const go = place => visit(hrefOf(place), false);

// stay changes the place without a new entry in the history.
export const stay = place => visit(hrefOf(place), true);

// followPlaces calls onArrival now, and whenever the place has changed.
export function followPlaces(onArrival) {
  arrive = onArrival;
  history.scrollRestoration = 'manual';
  addEventListener('popstate', () => arrive());
  let scrollEnd;
  addEventListener('scroll', () => {
    clearTimeout(scrollEnd);
    scrollEnd = setTimeout(() => remember({ scrollY }), 100);
  });
  addEventListener('beforeunload', () => remember({ scrollY }));
  addEventListener('click', event => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(link.getAttribute('href'), link.hasAttribute('data-stays'));
  });
  // Whoever reloads the start of a list wants to see what has come since.
  if (performance.getEntriesByType('navigation')[0]?.type === 'reload') remember({ firstRow: undefined });
  arrive();
}
