// The page says when it cannot be trusted. These tests take the cluster apart, and so run in order.
import assert from 'node:assert/strict';
import { fill, inBrowser, nodes, placeOf, run } from './harness.mjs';

const [own, other, leader] = nodes;
const isDimmed = tab => tab.page.locator('main section:has(table)').first().evaluate(figures => getComputedStyle(figures).opacity < 1);
const warning = (tab, hasText) => tab.page.getByRole('alert').filter({ hasText });

// countHeartbeats runs in the page, and keeps the number of those that have yet to be answered.
function countHeartbeats() {
  const send = fetch;
  window.unanswered = 0;
  window.fetch = async (url, options) => {
    const weight = url.pathname.endsWith('session') ? 1 : 0;
    window.unanswered += weight;
    try {
      const response = await send(url, options);
      await response.clone().text();
      return response;
    } finally {
      window.unanswered -= weight;
    }
  };
}

// openScrolled opens a long page and stops its timers, so that they can then run for exactly two seconds.
async function openScrolled(tab, url) {
  const { page } = tab;
  await page.addInitScript(countHeartbeats);
  await page.clock.install();
  await page.goto(`${url}/${placeOf('jobs')}`);
  await tab.see('Healthy');
  await tab.text('number-6.').scrollIntoViewIfNeeded();
  assert(await page.evaluate(() => scrollY > 200));

  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 2000));
  while (await page.evaluate(() => window.unanswered) > 0);
  await warning(tab, /\S/).waitFor({ state: 'detached' });
  assert(!await isDimmed(tab));
}

async function warnsWithinTwoSeconds(tab) {
  await tab.page.clock.runFor(2000);
  const shown = warning(tab, /does not answer\. The figures are as of \d\d:\d\d:\d\d UTC.* Other consoles: n\d, n\d/);
  await shown.waitFor();
  assert.equal((await shown.boundingBox()).y, 0);
  assert(await isDimmed(tab));
  await tab.seeNo('Healthy');
  await tab.page.clock.resume();
}

await run('FLUSHALL');
await run('XGROUP CREATE jobs workers 0 MKSTREAM');
await fill('jobs', 30);

inBrowser('its own node freezes, and thaws', async (tab, t) => {
  await openScrolled(tab, own.url);
  process.kill(own.pid, 'SIGSTOP');
  t.after(() => process.kill(own.pid, 'SIGCONT'));
  await warnsWithinTwoSeconds(tab);
  await tab.inspect('own-node-down');
  process.kill(own.pid, 'SIGCONT');
  await tab.see('Healthy');
  await tab.page.locator('main:not(.doubted)').waitFor();
});

inBrowser('a page that is read once keeps its time in the warning', async (tab, t) => {
  await tab.page.clock.install({ time: new Date('2027-01-01T09:00:00Z') });
  await tab.open('#page=keys');
  await tab.link('jobs').waitFor();
  await tab.page.clock.fastForward('01:00:00');
  await tab.page.waitForResponse(/api\/session/);
  process.kill(own.pid, 'SIGSTOP');
  t.after(() => process.kill(own.pid, 'SIGCONT'));
  await tab.page.clock.runFor(5000);
  await warning(tab, /does not answer\. The figures are as of 09:00:/).waitFor();
}, { timezoneId: 'UTC' });

inBrowser('other nodes freeze, until it has no majority', async (tab, t) => {
  t.after(() => [other, leader].forEach(node => process.kill(node.pid, 'SIGCONT')));
  await tab.open();
  await tab.see('up to date');
  process.kill(leader.pid, 'SIGSTOP');
  await warning(tab, 'Serving with 1 of 3 nodes down').waitFor();
  await tab.page.locator('main:not(.doubted)').waitFor();
  assert.equal(await tab.page.locator('.node.leader').count(), 1);
  await tab.page.locator('.node.unreachable', { hasText: 'did not answer within 1 s' }).waitFor();
  await tab.inspect('node-down');

  process.kill(other.pid, 'SIGSTOP');
  await warning(tab, /No leader with a majority.* last confirmed as of \d.* Other consoles: n\d, n\d/).waitFor();
  assert(await isDimmed(tab));
  await tab.seeNo('up to date');
  await tab.inspect('no-majority');
});

inBrowser('its own node is killed, and the warning leads to another console', async tab => {
  await openScrolled(tab, own.url);
  process.kill(own.pid, 'SIGKILL');
  await warnsWithinTwoSeconds(tab);
  await tab.press('Pause workers');
  await tab.see('may or may not have been done');

  await tab.page.getByRole('alert').getByRole('link').first().click();
  await tab.page.waitForURL(url => url.origin !== own.url);
  await tab.see('number-30.');
  await tab.follow('Queues');
  const card = tab.page.locator('.node.unreachable');
  await card.filter({ hasText: 'refuses connections' }).waitFor();
  assert.doesNotMatch(await card.innerText(), /dial|tcp|EOF/);
});
