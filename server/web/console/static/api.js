// Requests to the node that served this page.

const readTimeoutMs = 10_000;

// A Refusal is the node's own answer, in words for the user. Any other failure is NoAnswer.
export class Refusal extends Error {}
export class NoAnswer extends Error {}

// toQuery leaves out what is undefined or empty.
export const toQuery = parameters => new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined && value !== ''));

// The URL is built from the origin, because fetch refuses one with a password in it.
export const urlOf = (path, parameters = {}) => new URL(`api/${path}?${toQuery(parameters)}`, location.origin + location.pathname);

async function request(url, options) {
  let response, body;
  try {
    response = await fetch(url, options);
    body = await response.text();
  } catch {
    throw new NoAnswer('This node does not answer.');
  }
  if (response.ok) return JSON.parse(body);
  // An error in another form is from a proxy in front of the node.
  const isFromNode = response.headers.has('X-Content-Type-Options') && response.headers.get('Content-Type')?.startsWith('text/plain');
  throw isFromNode ? new Refusal(body.trim()) : new NoAnswer('This node does not answer.');
}

export const ask = (path, parameters, timeoutMs = readTimeoutMs) => request(urlOf(path, parameters), { signal: AbortSignal.timeout(timeoutMs) });

export const post = parameters => request(urlOf('actions'), {
  method: 'POST', body: toQuery(parameters), headers: { 'X-Quorill-Console': '1' }, signal: AbortSignal.timeout(60_000),
});

// repeat calls step, with a pause after each call, for as long as the tab is visible and until signal is aborted.
export async function repeat(step, pauseMs, signal) {
  while (!signal?.aborted) {
    const isVisible = !document.hidden;
    if (isVisible) await step();
    await new Promise(resolve => setTimeout(resolve, isVisible ? pauseMs : 100));
  }
}
