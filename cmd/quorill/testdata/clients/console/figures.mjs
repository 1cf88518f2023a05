// The figures tell the truth about the queues.
import assert from 'node:assert/strict';
import { beforeEach } from 'node:test';
import { failJobs, fill, inBrowser, keepBusy, phone, placeOf, redis, run, user } from './harness.mjs';

beforeEach(() => redis.flushall());

inBrowser('an empty cluster, and then one with only lists and other types', async tab => {
  await tab.open();
  await tab.see('No queues yet');
  await tab.see('Healthy, led by');
  await tab.see(`Logged in as ${user}`);
  await tab.inspect('empty');
  await run('HSET profile name Ada');
  await run('ZADD ranking 1.5 first');
  await run('SADD tags red');
  await run('SET greeting hello EX 300');
  await tab.see('See 4 other keys');
  await run('RPUSH tasks a b c');
  await tab.cell('Lists', 'tasks', 'Length', /^3$/);
  await tab.seeNo('No queues yet');
  await tab.follow('tasks');
  await tab.cell('Rows', '#2', 'Value', 'c');
  await tab.inspect('list');
  await tab.page.goBack();
  await run('DEL tasks');
  await tab.cell('Lists', 'tasks', 'Length', /^0$/);

  await tab.follow('Keys');
  await tab.cell('Keys', 'greeting', 'Expires', 'in 5 min');
  await tab.inspect('keys');
  for (const [key, text] of Object.entries({ profile: 'Ada', ranking: '1.5', tags: 'red', greeting: 'hello' })) {
    await tab.follow(key);
    await tab.row('Rows', text).waitFor();
    await tab.page.goBack();
  }
  await tab.follow('sorted set');
  await tab.seeNo('greeting');
  assert.deepEqual(await tab.column('Keys'), ['ranking']);
});

inBrowser('drops are drops, and only acks are acks', async (tab, t) => {
  await run('XGROUP CREATE capped idle 0 MKSTREAM');
  await run('Q.RETAIN capped MAX-LEN 5 WHEN-FULL DROP');
  await run('XGROUP CREATE trimmed idle 0 MKSTREAM');
  await run('XGROUP CREATE worked workers 0 MKSTREAM');
  await run('Q.POLICY worked workers MAX-DELIVERIES 1 DEAD-LETTER dead');
  keepBusy(t, async () => {
    await run('XADD capped * f v');
    await run('XADD trimmed MAXLEN 5 * f v');
    const [done, failed] = [await run('XADD worked * f v'), await run('XADD worked * f v')];
    await run('XREADGROUP GROUP workers w STREAMS worked >');
    await run(`XACKDEL worked workers IDS 1 ${done}`);
    await run(`Q.NACK worked workers w ${failed} FATAL`);
  });
  await tab.open();
  for (const key of ['capped', 'trimmed']) {
    await tab.cell('Streams', key, 'Dropped', /\/s$/);
    await tab.cell('Streams', key, 'Stream', 'dropping');
    await tab.cell('Streams', key, 'Acked/s', /^0$/);
  }
  await tab.cell('Streams', 'worked', 'Acked/s', /[1-9]/);
  await tab.cell('Streams', 'worked', 'Dropped', /^0$/);
  await tab.follow('capped');
  await tab.cell('Groups', 'idle', 'Acked/s', /^0$/);
  await tab.see('drops the oldest when full');
});

inBrowser('the overview points at the queue that is worst off now, and sorts', async tab => {
  // Five groups that lag by 30 each are better off than one that lags by 100.
  await fill('fanout', 30, () => '*');
  for (let i = 0; i < 5; i++) await run(`XGROUP CREATE fanout g${i} 0`);
  await fill('orders', 100, n => Date.now() - 7_200_000 + n);
  await run('XGROUP CREATE orders billing 0');
  await run('XGROUP CREATE orders current $');
  await failJobs('mail', 3);
  await tab.open();
  await tab.cell('Streams', 'fanout', 'Worst lag', /^30g0$/);
  await tab.cell('Streams', 'orders', 'Worst lag', /^100billing$/);
  await tab.cell('Streams', 'orders', 'Oldest', /^2 hbilling$/);
  await tab.cell('Streams', /^mail(?!:)/, 'Dead letters', /^3in mail:dead$/);
  await run('XTRIM mail:dead MAXLEN 0');
  await tab.cell('Streams', /^mail(?!:)/, 'Dead letters', /^0$/);

  const sortedAs = async (direction, first) => {
    await tab.page.locator(`th[aria-sort=${direction}]`, { hasText: 'Worst lag' }).waitFor();
    assert.equal((await tab.column('Streams'))[0], first);
  };
  await tab.follow('Worst lag');
  await sortedAs('descending', 'orders');
  await tab.page.reload();
  await sortedAs('descending', 'orders');

  // A row does not move from under the pointer.
  await tab.link('orders').hover();
  await fill('fanout', 100, () => '*');
  await tab.cell('Streams', 'fanout', 'Worst lag', /^130/);
  await sortedAs('descending', 'orders');
  await tab.follow('Worst lag');
  await sortedAs('ascending', 'mail:dead');
});

inBrowser('a full stream says so, and policies are shown', async tab => {
  await run('XGROUP CREATE jobs workers 0 MKSTREAM');
  await run('Q.POLICY jobs workers ACK-TIMEOUT 30000 MAX-DELIVERIES 5 DEAD-LETTER jobs:dead ORDER-BY customer MAX-PENDING 7');
  await run('Q.RETAIN jobs MAX-LEN 3 ACKED ON');
  await fill('jobs', 3);
  await assert.rejects(run('XADD jobs * f v'));
  await tab.open();
  await tab.cell('Streams', 'jobs', 'Stream', 'full');
  await tab.follow('jobs');
  await tab.see('This stream is full, and refuses every new entry');
  await tab.see('at most 3 entries · refuses entries when full · removes acked entries');
  await tab.see('ack timeout 30 s · at most 5 deliveries · dead letters to jobs:dead · ordered by customer · at most 7 pending');
  await tab.inspect('full');
});

// That the frameworks do name their keys so is tested beside the frameworks themselves.
inBrowser('the queues of frameworks, on a busy page', async (tab, t) => {
  await run('HSET bull:thumbnails:meta opts.maxLenEvents 10000');
  await run('RPUSH bull:thumbnails:wait 1 2 3 4');
  await run('RPUSH bull:thumbnails:active 5 6 7');
  await run(`ZADD bull:thumbnails:delayed ${4096 * (Date.now() + 320_000)} 8 ${4096 * (Date.now() + 9e6)} 9`);
  await run(`ZADD bull:thumbnails:failed ${Date.now()} 10`);
  await redis.hset('bull:thumbnails:10', 'data', '{"file":"cat.png"}', 'failedReason', 'out of memory');
  await run('SADD queues mailers');
  await run('RPUSH queue:mailers {"jid":"a"} {"jid":"b"}');
  await run('ZADD dead 1 {"jid":"c"}');
  await run('SADD _kombu.binding.celery celery\x06\x16\x06\x16celery');
  await run('RPUSH celery a b c d e');
  await run('HSET unacked tag task');
  await failJobs('emails', 4);
  await run('XGROUP CREATE orders billing 0 MKSTREAM');
  await run('RPUSH webhooks a b c');
  keepBusy(t, () => run('XADD orders * kind paid'));
  await tab.open();
  for (const [state, count] of Object.entries({ Waiting: '4', Active: '3', Delayed: '2', Failed: '1' })) {
    await tab.cell('Job queues', 'thumbnails', state, count);
  }
  await tab.cell('Job queues', 'mailers', 'Waiting', '2');
  await tab.cell('Job queues', 'All Sidekiq queues', 'Failed', '1');
  await tab.cell('Job queues', /^celery/, 'Waiting', '5');
  await tab.cell('Job queues', 'All Celery queues', 'Active', '1');
  assert.deepEqual(await tab.column('Lists'), ['webhooks']);
  await tab.cell('Streams', 'orders', 'Added/s', /[1-9]/);
  await tab.inspect('busy');

  await tab.row('Job queues', 'thumbnails').locator('[data-label=Failed] a').click();
  await tab.cell('Rows', '#0', 'Score', /UTC.*(now|ago)/);
  await tab.cell('Rows', '#0', 'Job', /cat\.png.*out of memory/);
  await tab.inspect('framework');
  await tab.follow('delayed 2');
  await tab.cell('Rows', '#0', 'Score', 'in 5 min');
  await tab.follow('failed 1');
  await tab.follow('Open the job');
  await tab.cell('Rows', 'failedReason', 'Value', 'out of memory');
});

inBrowser('on a phone, a lag is seen with its name, and a payload has the width', async tab => {
  const key = `orders:${'europe:'.repeat(12)}`;
  await redis.xadd(key, '*', 'a-field-with-a-rather-long-name', 'some words '.repeat(20));
  await run(`XGROUP CREATE ${key} billing 0`);
  await tab.open();
  const lag = tab.row('Streams', 'orders').locator('[data-label="Worst lag"]');
  const boxes = [await tab.link(key).boundingBox(), await lag.boundingBox()];
  assert(boxes.every(box => box.x >= 0 && box.x + box.width <= phone.width), JSON.stringify(boxes));
  assert(boxes[1].y - boxes[0].y < 100);
  await tab.inspect('long-name');
  await tab.open(placeOf(key));
  assert((await tab.text('some words').boundingBox()).width > 250);
}, { viewport: phone });
