import assert from 'node:assert/strict';
import { afterEach, beforeEach, mock, test } from 'node:test';
import { setImmediate as settle } from 'node:timers/promises';

import { ApiError } from '../api/error';
import { type Batch, Outbox } from './outbox';

class FakeStorage extends Map<string, string> {
  get length() {
    return this.size;
  }
  key = (index: number) => [...this.keys()][index] ?? null;
  getItem = (key: string) => this.get(key) ?? null;
  setItem = (key: string, value: string) => void this.set(key, value);
  removeItem = (key: string) => void this.delete(key);
}

function setUp({ storage = new FakeStorage(), prefix = 'ann/', failures = [] as number[] } = {}) {
  const delivered: Batch[] = [];
  const outbox = new Outbox(storage, prefix, async (batch) => {
    const status = failures.shift();
    if (status) {
      throw new ApiError(status, { message: 'no' });
    }
    delivered.push(batch);
  });
  const confirm = (incident: number) => outbox.add(`${incident}`, [{ kind: 'confirmed', incident }]);
  return { storage, outbox, delivered, confirm };
}

beforeEach(() => mock.timers.enable({ apis: ['setTimeout'] }));
afterEach(() => mock.timers.reset());

test('verdicts wait out a failure, and arrive in order with their first keys', async () => {
  const { storage, delivered, confirm } = setUp({ failures: [502] });
  const given = [confirm(1), confirm(2)];
  await settle();
  assert.equal(delivered.length, 0);
  mock.timers.tick(3000);
  await settle();
  assert.deepEqual(
    delivered.map(({ opinions }) => opinions),
    given.map(({ opinions }) => opinions),
  );
  assert.equal(storage.size, 0);
});

test('after a reload, unsent verdicts are sent for their author alone', async () => {
  const { storage, confirm } = setUp({ failures: [500] });
  const batch = confirm(1);
  await settle();
  assert.deepEqual(setUp({ storage, prefix: 'bob/' }).outbox.pending(), []);
  const reloaded = setUp({ storage });
  await reloaded.outbox.flush();
  assert.deepEqual(reloaded.delivered[0]?.opinions, batch.opinions);
});

test('a refused verdict is kept, and does not hold up the next', async () => {
  const { outbox, delivered, confirm } = setUp({ failures: [422] });
  confirm(1);
  confirm(2);
  await settle();
  assert.deepEqual(
    delivered.map(({ label }) => label),
    ['2'],
  );
  assert.deepEqual(
    outbox.pending().map(({ label, refused, problem }) => [label, refused, problem]),
    [['1', 422, 'no']],
  );
});

test('undoing a refused verdict sends nothing, and it does not pass for saved', async () => {
  const { storage, outbox, delivered, confirm } = setUp({ failures: [403] });
  const batch = confirm(1);
  await settle();
  outbox.undo(batch);
  await settle();
  assert.deepEqual([delivered.length, storage.size, [...outbox.withdrawn]], [0, 0, [batch.id]]);
});

test('an undo that overtakes its verdict is still delivered', async () => {
  const { outbox, delivered, confirm } = setUp();
  outbox.undo(confirm(1));
  await settle();
  assert.deepEqual(
    delivered.map(({ undo }) => undo),
    [undefined, true],
  );
});

test('undoing a refused verdict whose first reply was lost reaches the backend', async () => {
  const { outbox, delivered, confirm } = setUp({ failures: [502, 403] });
  const batch = confirm(1);
  await settle();
  await outbox.flush();
  outbox.undo(batch);
  await settle();
  assert.equal(delivered[0]?.undo, true);
});

test('a form learns at once of a fault in its verdict, and does not wait for a backend that is down', async () => {
  const { outbox, confirm } = setUp({ failures: [400, 502] });
  assert.equal(await outbox.faultOf(confirm(1)), 'no');
  assert.equal(await outbox.faultOf(confirm(2)), undefined);
  assert.deepEqual(
    outbox.pending().map(({ label }) => label),
    ['2'],
  );
});

test('a verdict is sent even if browser storage is full', async (context) => {
  context.mock.method(console, 'warn', () => {});
  const { storage, delivered, confirm } = setUp();
  storage.setItem = () => assert.fail('full');
  confirm(1);
  await settle();
  assert.equal(delivered.length, 1);
});
