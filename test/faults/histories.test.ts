import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT, scratchFolder } from '../support/commands.ts';
import { playHistory } from './history.ts';
import { Rig } from './rig.ts';

let rig: Rig;
beforeAll(async () => void (rig = await Rig.start()));
afterAll(() => rig?.stop());

const STALE_WRITE = ['takeOver', 'editA', 'catchUp', 'catchUp', 'catchUp'];
const OLD_VERSION_IN_USE = ['editB', 'catchUp', 'catchUp', 'catchUp', 'age'];

describe('three instances under faults keep every promise, and one sweep brings the cluster to the model', () => {
  beforeAll(() => rig.run(3));

  test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])('seed %d', async (seed) => {
    expect((await playHistory(rig, seed)).delivered).toBeGreaterThan(0);
  });

  test.each([
    ['a copy is replaced between our read and our write', STALE_WRITE],
    ['an old version is in use when its grace ends', OLD_VERSION_IN_USE],
  ])('when %s', async (_, script) => {
    expect((await playHistory(rig, 0, script)).states).toBeGreaterThan(0);
  });
});

/** The built product with one piece of its code replaced. */
function mutant(code, replacement) {
  const root = scratchFolder();
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  const files = readdirSync(join(root, 'dist/chunks')).map((name) => join(root, 'dist/chunks', name));
  const [file, ...others] = files.filter((one) => code.test(readFileSync(one, 'utf8')));
  expect({ found: Boolean(file), others }).toEqual({ found: true, others: [] });
  writeFileSync(file, readFileSync(file, 'utf8').replace(code, replacement));
  return join(root, 'dist/cli.js');
}

describe('the harness can fail', () => {
  test('without the resourceVersion guard, a foreign object is changed', async () => {
    await rig.run(3, { cli: mutant(/(path:"\/metadata\/resourceVersion",value:)\w+/, '$1""') });
    await expect(playHistory(rig, 0, STALE_WRITE)).rejects.toThrow('the foreign blue/conf met with');
  });

  test('without the in-use check, a workload names a missing version', async () => {
    await rig.run(3, { cli: mutant(/inUse\d*\?\.has\(version\d*\.name\)===!1/, 'true') });
    await expect(playHistory(rig, 0, OLD_VERSION_IN_USE)).rejects.toThrow('names the missing');
  });
});
