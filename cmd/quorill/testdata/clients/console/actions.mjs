// An operator can finish the job.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeEach } from 'node:test';
import { failJobs, fill, inBrowser, origin, phone, placeOf, redis, run } from './harness.mjs';

beforeEach(() => redis.flushall());

async function redelivered() {
  const reply = await run('XREADGROUP GROUP workers w2 STREAMS jobs >');
  return reply?.[0][1].map(([, fields]) => fields[1]) ?? [];
}

inBrowser('from a queue to why a job failed, and back to work', async tab => {
  const reason = 'SMTP said 550\n  at send (mail.js:12)';
  const [first, second] = await failJobs('jobs', 2, { reason });
  await tab.open();
  await tab.follow('jobs');
  await tab.follow('Dead letters: jobs:dead 2');
  await tab.cell('Rows', first, 'Why it failed', 'A worker marked it as fatal');
  await tab.inspect('dead-letters');
  await tab.follow(first);
  assert.equal(await tab.page.locator('pre.bad').textContent(), reason);
  await tab.inspect('dead-letter');
  await tab.press(`Send back ${first}`);
  await tab.see(`Sent ${first} back to the group workers of jobs.`);
  await tab.link(second).waitFor();
  assert.equal((await tab.column('Rows')).length, 1);
  assert.deepEqual(await redelivered(), ['number-1.']);

  await run('XGROUP DESTROY jobs workers');
  await tab.press(`Send back ${second}`);
  await tab.see(/It was not sent back: .*group/);
  assert.equal(await redis.xlen('jobs:dead'), 1);
});

inBrowser('deleting asks first', async tab => {
  const [first] = await failJobs('jobs', 3);
  await tab.open(placeOf('jobs:dead'));
  await tab.press(`Delete ${first}`);
  await tab.see('Delete this dead letter?');
  await tab.inspect('question');
  await tab.press('Go back');
  await tab.refreshes();
  assert.equal(await redis.xlen('jobs:dead'), 3);
  await tab.press(`Delete ${first}`);
  await tab.press('Delete it');
  await tab.link(first).waitFor({ state: 'detached' });
  assert.equal(await redis.xlen('jobs:dead'), 2);

  // A letter that comes while the user thinks was not asked about.
  await tab.press('Delete all');
  await tab.see('Delete 2 dead letters?');
  const late = (await failJobs('jobs', 1)).at(-1);
  await tab.press('Delete them');
  await tab.see('Deleted 2 dead letters.');
  await tab.link(late).waitFor();
  assert.equal(await redis.xlen('jobs:dead'), 1);
}, { viewport: phone });

inBrowser('all are sent back, though one command cannot', async tab => {
  await failJobs('jobs', 5000);
  assert.equal((await failJobs('jobs', 5050)).length, 10_050);
  await tab.open(placeOf('jobs:dead'));
  await tab.press('Send all back');
  await tab.press('Send them back');
  await tab.see('Sent back 10,050 dead letters.');
  await tab.see('No entries.');
  assert.equal(await redis.xlen('jobs:dead'), 0);
});

inBrowser('acting on all spares ordinary jobs, and the letters of other streams', async tab => {
  await fill('shared', 4);
  await failJobs('mail', 3, { deadLetterKey: 'shared' });
  await failJobs('jobs', 2, { deadLetterKey: 'shared' });
  await tab.open(placeOf('jobs'));
  await tab.follow('Dead letters: shared 9');
  await tab.press('Send all back');
  await tab.see('Send back 2 dead letters of jobs?');
  await tab.see('The rest of shared, 7 entries, stays as it is.');
  await tab.press('Send them back');
  await tab.see('Sent back 2 dead letters.');
  await tab.press('Delete all');
  await tab.see('There are no dead letters of jobs here.');

  await tab.open(placeOf('shared'));
  await tab.seeNo(/^jobs$/);
  await tab.press('Delete all');
  await tab.see('Delete 3 dead letters?');
  await tab.press('Delete them');
  await tab.see('Deleted 3 dead letters.');
  assert.deepEqual((await redis.xrange('shared', '-', '+')).map(([id]) => id), ['1-0', '2-0', '3-0', '4-0']);
});

inBrowser('a double click sends back one letter', async tab => {
  const newest = (await failJobs('jobs', 3)).at(-1);
  await tab.open(placeOf('jobs:dead'));
  await tab.press(`Send back ${newest}`);
  await tab.link(newest).waitFor({ state: 'detached' });
  await tab.page.mouse.down({ clickCount: 2 });
  await tab.page.mouse.up({ clickCount: 2 });
  await tab.refreshes();
  assert.equal(await redis.xlen('jobs:dead'), 2);
});

inBrowser('pausing and resuming a group', async tab => {
  await run('XGROUP CREATE jobs workers 0 MKSTREAM');
  await run('XADD jobs * order first');
  await tab.open(placeOf('jobs'));
  await tab.press('Pause workers');
  await tab.cell('Groups', 'workers', 'Group', 'paused');
  assert.deepEqual(await redelivered(), []);
  await tab.press('Resume workers');
  await tab.button('Pause workers').waitFor();
  assert.deepEqual(await redelivered(), ['first']);
  await tab.follow('Pending: workers 1');
  await tab.cell('Rows', 'first', 'Consumer', 'w2');
  await tab.inspect('pending');
});

inBrowser('cancelling a delayed entry, by keyboard alone', async tab => {
  const token = await run('Q.ADD jobs DELAY 320000 task reminder');
  await run('Q.ADD jobs DELAY 7200000 task report');
  const { keyboard } = tab.page;
  async function activate(control) {
    await control.waitFor();
    for (let presses = 0; !await control.evaluate(element => element.matches(':focus-visible')); presses++) {
      assert(presses < 50, 'Tab does not reach it');
      await keyboard.press('Tab');
    }
    await keyboard.press('Enter');
  }
  await tab.open();
  await activate(tab.link('jobs'));
  await activate(tab.link('Delayed 2'));
  await tab.row('Rows', /\d UTC in 5 min.*reminder/).waitFor();
  await tab.inspect('delayed');
  await activate(tab.button(`Cancel ${token}`));
  await tab.see('Cancel this delayed entry?');
  await keyboard.press('Enter'); // a second press, by accident, must do no harm
  await tab.refreshes();
  await tab.link('Delayed 2').waitFor();
  await keyboard.press('Enter'); // the focus has come back, and outlived the refreshes
  await activate(tab.button('Cancel the entry'));
  await tab.link('Delayed 1').waitFor();
  await tab.seeNo('reminder');
  assert.equal(await run(`Q.CANCEL jobs ${token}`), 0);
}, { timezoneId: 'UTC' });

inBrowser('another site cannot act', async (tab, t) => {
  const [id] = await failJobs('jobs', 1);
  const form = { action: 'delete', key: btoa('jobs:dead'), subject: id };
  const inputs = Object.entries(form).map(([name, value]) => `<input name="${name}" value="${value}">`).join('');
  const site = createServer((_, response) => response.setHeader('Content-Type', 'text/html')
    .end(`<form method="post" action="${origin}/api/actions">${inputs}<button>Win a prize</button></form>`));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  t.after(() => site.close().closeAllConnections());

  await tab.open(); // from now on the browser has the password
  await tab.page.goto(`http://127.0.0.1:${site.address().port}`);
  const send = () => tab.page.evaluate(([url, body]) => fetch(url, { method: 'POST', mode: 'no-cors', credentials: 'include', body: new URLSearchParams(body) })
    .then(() => {}), [`${origin}/api/actions`, form]);
  for (const attempt of [send, () => tab.press('Win a prize')]) {
    const [response] = await Promise.all([tab.page.waitForResponse(/api\/actions/), attempt()]);
    assert.equal(response.status(), 403);
  }
  assert.equal(await redis.xlen('jobs:dead'), 1);
});
