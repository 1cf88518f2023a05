// Works the console in Chromium: empty, busy, and while the leader dies.
import assert from 'node:assert/strict';
import Redis from 'ioredis';
import { chromium } from 'playwright-core';

const [executablePath, port, httpPort, leaderPid, pictures] = process.argv.slice(2);
const origin = `http://127.0.0.1:${httpPort}`, password = process.env.PASSWORD;
const redis = new Redis({ host: '127.0.0.1', port, password });
const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
const page = await browser.newPage({ httpCredentials: { username: 'default', password }, viewport: { width: 1280, height: 800 } });

const faults = [];
page.on('pageerror', error => faults.push(error));
page.on('dialog', dialog => faults.push(dialog.message()));
page.on('console', message => message.type() === 'error' && faults.push(message.text()));
page.on('request', request => request.url().startsWith(origin) || faults.push(request.url()));

const see = text => page.getByText(text).first().waitFor();
const follow = name => page.getByRole('link', { name }).first().click();
const picture = name => pictures && page.screenshot({ path: `${pictures}/${name}.png` });

await page.goto(origin);
await see('No streams yet');
await see('Healthy, led by');
await picture('empty');

const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
await redis.xgroup('CREATE', 'jobs', 'workers', 0, 'MKSTREAM');
await redis.call('Q.POLICY', 'jobs', 'workers', 'ACK-TIMEOUT', 60000, 'MAX-DELIVERIES', 3, 'DEAD-LETTER', 'jobs:dead');
await redis.call('Q.ADD', 'jobs', 'DELAY', 3600000, 'task', 'reminder');
for (let i = 1; i <= 60; i++) await redis.xadd('jobs', '*', 'task', 'email', 'order', `number-${i}.`);
const [[, [[poison]]]] = await redis.xreadgroup('GROUP', 'workers', markup, 'COUNT', 5, 'STREAMS', 'jobs', '>');
await redis.call('XNACK', 'jobs', 'workers', 'FATAL', 'IDS', 1, poison);
await redis.xadd(markup, '*', markup, markup, 'binary', Buffer.from([0, 0xff, 0x1b, 0xe2, 0x80, 0xae]), 'long', 'x'.repeat(5_000_000));
await redis.xadd(Buffer.from('\xff' + 'k'.repeat(3000), 'latin1'), '*', 'f', 'under a long key');
await redis.xgroup('CREATE', 'events', 'audit', 0, 'MKSTREAM');
const busy = setInterval(() => redis.xadd('events', '*', 'kind', 'click'), 20);

await page.locator('tr', { hasText: 'events' }).locator('td:nth-child(4)', { hasText: /^\d\d$/ }).waitFor();
await picture('busy');
await follow(markup);
await see('\\x00\\xff\\x1b\\u202e');
await see('and 5 MB more');
await picture('payloads');
assert.equal(await page.locator('main img, main script').count(), 0);
assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

await follow('Streams');
await page.getByLabel('Filter by name').fill('kkk');
await page.getByRole('link', { name: 'events' }).waitFor({ state: 'detached' });
await follow('\\xffkkk');
await see('under a long key');

await follow('Streams');
await follow(/^jobs$/);
await see('number-60.');
await picture('stream');
await follow('Older');
await see('number-35.');
await follow('Older');
await see('number-1.');
await follow('Delayed');
await see('reminder');
await follow('Pending: workers');
await see(markup);
await picture('pending');
await follow('Dead letters: jobs:dead');
await see('fatal');

await follow('Streams');
await see('events');
process.kill(Number(leaderPid), 'SIGKILL');
await see('Serving with 1 of 3 nodes down');
assert.equal(await page.locator('.node.leader').count(), 1);
assert.equal(await page.locator('.node.unreachable').count(), 1);
await picture('node-down');

assert.deepEqual(faults, []);
clearInterval(busy);
await redis.quit();
await browser.close();
