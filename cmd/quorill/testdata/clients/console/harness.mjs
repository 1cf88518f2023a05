// What the console's tests share: a browser, a client, and the checks that hold for every page.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import Redis from 'ioredis';
import { chromium } from 'playwright-core';

// nodes has a port, a url and a pid for each. The first is the one that the tests use, and the last one leads.
export const { browserPath, nodes, user, password, pictures } = JSON.parse(process.env.CONSOLE_TEST);
export const origin = nodes[0].url;

export const redis = new Redis({ host: '127.0.0.1', port: nodes[0].port, username: user, password, retryStrategy: () => null });
redis.on('error', () => {}); // some tests kill its node, and a failed command still throws
export const run = line => redis.call(...line.split(' '));

const browser = await chromium.launch({ executablePath: browserPath, args: ['--disable-gpu', '--disable-quic'] });
after(async () => {
  redis.disconnect();
  await browser.close();
});

export const desktop = { width: 1280, height: 800 }, phone = { width: 390, height: 800 };

export const placeOf = (key, more = {}) => `#${new URLSearchParams({ db: 0, key: Buffer.from(key).toString('base64'), ...more })}`;

// A Tab is one page in a browser of its own.
class Tab {
  constructor(page) {
    this.page = page;
  }

  open = (place = '') => this.page.goto(`${origin}/${place}`);
  text = text => this.page.getByText(text).first();
  see = text => this.text(text).waitFor();
  seeNo = text => this.text(text).waitFor({ state: 'detached' });
  link = name => this.page.getByRole('link', { name, exact: true }).first();
  follow = name => this.link(name).click();
  button = name => this.page.getByRole('button', { name, exact: true }).first();
  press = name => this.button(name).click();
  row = (table, text) => this.page.getByRole('table', { name: table }).locator('tbody tr', { hasText: text });
  // cell waits until a cell has that text.
  cell = (table, rowText, column, text) => this.row(table, rowText).locator(`td[data-label="${column}"]`, { hasText: text }).waitFor();
  column = (table, n = 1) => this.page.getByRole('table', { name: table }).locator(`tbody td:nth-child(${n})`).allInnerTexts();

  // refreshes waits until the page has read its figures twice more, and so has drawn them at least once.
  async refreshes() {
    for (let i = 0; i < 2; i++) await this.page.waitForResponse(/api\/(key|queues)\?/);
  }

  // inspect checks that the page fits both widths, and takes its pictures if they are wanted.
  async inspect(name) {
    const { page } = this;
    const viewport = page.viewportSize();
    for (const [device, size] of Object.entries({ desktop, phone })) {
      await page.setViewportSize(size);
      const tooWide = await page.evaluate(() => [document.documentElement, ...document.querySelectorAll('.card')]
        .filter(element => element.scrollWidth > element.clientWidth).map(element => element.outerHTML.slice(0, 100)));
      assert.deepEqual(tooWide, [], `${name} on a ${device}`);
      for (const colorScheme of pictures ? ['dark', 'light'] : []) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${pictures}/${name}-${device}-${colorScheme}.png` });
      }
    }
    await page.setViewportSize(viewport);
  }
}

// inBrowser declares a test. It also fails if a script does, if markup in the data runs, or if anything is loaded from elsewhere.
export function inBrowser(name, body, options = {}) {
  test(name, async t => {
    const context = await browser.newContext({ httpCredentials: { username: user, password }, viewport: desktop, ...options });
    t.after(() => context.close());
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', error => faults.push(error));
    page.on('dialog', dialog => faults.push(dialog.message()));
    page.on('console', message => message.type() === 'error' && !message.text().startsWith('Failed to load') && faults.push(message.text()));
    page.on('request', request => new URL(request.url()).hostname === '127.0.0.1' || faults.push(request.url()));
    await body(new Tab(page), t).finally(() => assert.deepEqual(faults, []));
  });
}

// keepBusy repeats a step until the test ends.
export function keepBusy(t, step) {
  const timer = setInterval(() => step().catch(() => {}), 40);
  t.after(() => clearInterval(timer));
}

// fill adds entries with the IDs 1 to count, or with those that idOf gives.
export async function fill(key, count, idOf = n => n) {
  const pipeline = redis.pipeline();
  for (let n = 1; n <= count; n++) pipeline.xadd(key, idOf(n), 'order', `number-${n}.`);
  await pipeline.exec();
}

// failJobs makes dead letters, and returns the IDs in their stream.
export async function failJobs(key, count, { reason = 'SMTP said 550', deadLetterKey = `${key}:dead` } = {}) {
  await run(`XGROUP CREATE ${key} workers $ MKSTREAM`).catch(() => {}); // it may exist
  await run(`Q.POLICY ${key} workers ACK-TIMEOUT 60000 MAX-DELIVERIES 3 DEAD-LETTER ${deadLetterKey}`);
  await fill(key, count, () => '*');
  const [[, entries]] = await run(`XREADGROUP GROUP workers w1 STREAMS ${key} >`);
  await redis.pipeline(entries.map(([id]) => ['call', 'Q.NACK', key, 'workers', 'w1', id, 'FATAL', 'REASON', reason])).exec();
  return (await redis.xrange(deadLetterKey, '-', '+')).map(([id]) => id);
}
