// The users that docs/security.md shows can open the console, and can do there what their commands can.
import assert from 'node:assert/strict';
import { failJobs, inBrowser, placeOf, run } from './harness.mjs';

const as = username => ({ httpCredentials: { username, password: username } });

const [letter] = await failJobs('jobs', 1);
await run('RPUSH jobs:list a b');
await run('XADD payroll * salary secret');

inBrowser('a watcher sees the figures, and no payload', async tab => {
  await tab.open();
  await tab.see('Logged in as watcher');
  await tab.see('Healthy');
  await tab.cell('Lists', 'jobs:list', 'Length', '2');
  await tab.seeNo('may be left out');
  await tab.follow('payroll');
  await tab.see('This needs a user who may run XRANGE on this key.');
  await tab.seeNo('secret');
}, as('watcher'));

inBrowser('a reader sees payloads, and cannot act', async tab => {
  await tab.open(placeOf('jobs:dead'));
  await tab.see('SMTP said 550');
  for (const name of [`Send back ${letter}`, `Delete ${letter}`, 'Send all back', 'Delete all']) assert(await tab.button(name).isDisabled(), name);
}, as('reader'));

inBrowser('an application\'s user is told what it lacks', async tab => {
  await tab.open();
  await tab.see('Logged in as worker');
  await tab.see('Healthy');
  await tab.see('This user may not run Q.INFO or LLEN or ZCARD');
  await tab.see('No queues that this user may see.');
  await tab.open(placeOf('payroll'));
  await tab.see('This user may not see that key.');
}, as('worker'));

inBrowser('the user on call can act', async tab => {
  await tab.open(placeOf('jobs'));
  await tab.press('Pause workers');
  await tab.see('Paused the group workers.');
  await tab.follow('Dead letters: jobs:dead 1');
  await tab.press(`Send back ${letter}`);
  await tab.see('No entries.');
}, as('oncall'));
