// Any entry can be found, and read as it is stored.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { beforeEach } from 'node:test';
import { fill, inBrowser, keepBusy, origin, password, placeOf, redis, run, user } from './harness.mjs';

beforeEach(() => redis.flushall());

const startsWith = (tab, n) => tab.page.locator('#rows tbody tr:first-child', { hasText: `number-${n}.` }).waitFor();

async function jump(tab, text) {
  await tab.page.getByLabel('Go to').fill(text);
  await tab.page.keyboard.press('Enter');
}

inBrowser('paging both ways, and jumping', async tab => {
  const noon = Date.parse('2026-06-01T12:00:00+09:00');
  await fill('jobs', 5000, n => noon + 1000 * n + 500);
  await tab.open(placeOf('jobs'));
  await startsWith(tab, 5000);
  for (const [step, first] of [['Older', 4975], ['Older', 4950], ['Newer', 4975], ['Oldest', 25], ['Newer', 50], ['Newest', 5000]]) {
    await tab.follow(step);
    await startsWith(tab, first);
  }
  await jump(tab, `${noon + 1_234_500}-0`);
  await startsWith(tab, 1234);
  await jump(tab, '2026-06-01 12:10');
  await startsWith(tab, 600);
  await tab.see('2026-06-01 12:10:00 UTC+9');
  await jump(tab, '2026-06-01 03:01:00 UTC');
  await startsWith(tab, 60);
  await jump(tab, 'lunch');
  await tab.see('That is not an ID or a time.');

  await tab.page.goBack();
  await startsWith(tab, 60);
  await tab.follow('Older');
  await startsWith(tab, 35);
  await tab.page.reload();
  await startsWith(tab, 35);
  await tab.inspect('stream');
}, { timezoneId: 'Asia/Tokyo' });

inBrowser('Back and reload keep the filter and the place', async tab => {
  await fill('jobs', 100);
  await fill('other', 1);
  await tab.open();
  await tab.page.getByLabel('Filter by name').pressSequentially('job');
  await tab.seeNo(/^other$/);
  await tab.follow('jobs');
  await tab.link('80-0').scrollIntoViewIfNeeded();
  await run('XADD jobs 101 order number-101.');
  const scrolled = await tab.page.evaluate(() => scrollY);
  assert(scrolled > 0);
  await tab.follow('80-0');
  await tab.see('Download');
  await tab.page.goBack();
  await startsWith(tab, 100);
  assert.equal(await tab.page.evaluate(() => scrollY), scrolled);

  for (const step of [() => tab.page.goBack(), () => tab.page.reload()]) {
    await step();
    await tab.row('Streams', 'jobs').waitFor();
    assert.equal(await tab.page.getByLabel('Filter by name').inputValue(), 'job');
    assert.deepEqual(await tab.column('Streams'), ['jobs']);
  }
});

inBrowser('a busy page holds still while it is read', async (tab, t) => {
  await fill('jobs', 30);
  await tab.open(placeOf('jobs'));
  await startsWith(tab, 30);
  const selection = () => tab.page.evaluate(() => String(getSelection()));
  await tab.text('number-29.').selectText();
  keepBusy(t, () => run('XADD jobs * order later'));
  await tab.refreshes();
  await startsWith(tab, 30);
  assert.equal(await selection(), 'number-29.');

  await tab.press('Follow');
  await tab.page.evaluate(() => getSelection().empty());
  await tab.seeNo('number-30.');
  await tab.page.locator('#rows tbody a').first().selectText();
  await tab.refreshes();
  const [selected, rows] = [await selection(), await tab.column('Rows', 2)];
  await tab.refreshes();
  assert.match(selected, /^\d+-\d+$/);
  assert.deepEqual([await selection(), await tab.column('Rows', 2)], [selected, rows]);
});

inBrowser('a key that comes back as another type is read again', async tab => {
  await fill('jobs', 2);
  await tab.open(placeOf('jobs'));
  await startsWith(tab, 2);
  await run('SET jobs hello');
  await tab.cell('Rows', 'Open', 'Value', 'hello');
  await tab.seeNo('number-2.');
});

inBrowser('payloads are shown as stored', async tab => {
  const json = String.raw`{"id":12345678901234567890,"path":"C:\\new","quote":"a \"b\", [c]","e":"\u00e9","n":1.50,"none":{},"list":[1]}`;
  const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
  const values = {
    json, markup, lines: 'one\ntwo\r\n\tthree', reversed: 'a\u202eb', chinese: '队列'.repeat(2000), empty: '',
    binary: Buffer.from([0, 0xff, 0x1b, 0x5c]), huge: 'x'.repeat(5_000_000),
  };
  await redis.xadd(markup, 1, ...Object.entries(values).flat());
  await tab.open();
  await tab.follow(markup);
  await tab.see('5 MB in all');
  const previews = await tab.page.locator('#rows dd .data').allTextContents();
  assert.deepEqual(previews.slice(0, 4), [json, markup, values.lines, values.reversed]);
  assert.equal(previews[4], values.chinese.slice(0, 341));
  await tab.inspect('payloads');

  await tab.follow('1-0');
  const card = field => tab.page.locator('.value', { has: tab.page.locator('strong', { hasText: field }) });
  const shown = field => card(field).locator('pre').textContent();
  assert.equal(await shown('json'), String.raw`{
  "id": 12345678901234567890,
  "path": "C:\\new",
  "quote": "a \"b\", [c]",
  "e": "\u00e9",
  "n": 1.50,
  "none": {},
  "list": [
    1
  ]
}`);
  for (const field of ['markup', 'lines', 'reversed', 'chinese']) assert.equal(await shown(field), values[field]);
  assert.equal(await shown('binary'), String.raw`\x00\xff\x1b\\`);
  assert.equal(await card('lines').locator('.data').last().evaluate(text => new Set([...text.getClientRects()].map(box => box.top)).size), 3);
  assert.equal(await tab.page.locator('main img, main script').count(), 0);
  await tab.inspect('entry');
  await tab.press('JSON as stored');
  await tab.seeNo('JSON, indented');
  assert.equal(await shown('json'), json);

  for (const field of ['json', 'binary', 'huge']) {
    const [download] = await Promise.all([tab.page.waitForEvent('download'), card(field).getByText('Download', { exact: true }).click()]);
    assert((await readFile(await download.path())).equals(Buffer.from(values[field])), field);
  }
});

inBrowser('a key can be any bytes, and an address can have a password', async tab => {
  await redis.xadd(Buffer.from('\xff' + 'k'.repeat(3000), 'latin1'), '*', 'f', 'under a long key');
  await redis.xadd('', '*', 'f', 'under no key');
  await tab.page.goto(origin.replace('//', `//${user}:${password}@`));
  await tab.text('\\xffkkk').click();
  await tab.see('under a long key');
  await tab.inspect('long-key');
  await tab.page.goBack();
  await tab.follow('""');
  await tab.see('under no key');
  await tab.open('#db=0&key=%25');
  await tab.see('This address is not one that the console gives');
});
