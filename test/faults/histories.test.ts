import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { playHistory } from './history.ts';
import { mutant } from './mutant.ts';
import { Rig } from './rig.ts';

let rig: Rig;
beforeAll(async () => void (rig = await Rig.start({ cachesReads: true })));
afterAll(() => rig?.stop());

const STALE_WRITE = ['takeOver', 'editA', 'catchUp', 'catchUp', 'catchUp'];
const OLD_VERSION_IN_USE = ['editB', 'catchUp', 'catchUp', 'catchUp', 'age'];
const WEBHOOK = [['webhook', 'versions']];
const BARE_REPLACE = [['replaceConf', true], 'catchUp'];
const REPLACE_IN_A_HOLD = ['replaceHeld'];
const RESTORE_IN_PLACE = ['editA', 'catchUp', 'editB', ['restoreHub', 'sources first']];

describe('three instances under faults keep every promise, and one sweep brings the cluster to the model', () => {
  beforeAll(() => rig.run(3));

  test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])('seed %d', async (seed) => {
    expect((await playHistory(rig, seed)).delivered).toBeGreaterThan(0);
  });

  test.each([
    ['a copy is replaced between our read and our write', STALE_WRITE],
    ['an old version is in use when its grace ends', OLD_VERSION_IN_USE],
    ['a webhook rewrites our writes', [...WEBHOOK, ['webhook', 'freezes']]],
    ['a replace drops annotations, and a hold', [...BARE_REPLACE, ...REPLACE_IN_A_HOLD]],
    [
      'annotations are misspelt, and a Namespace is replaced',
      ['typo', 'typo', 'replaceShop', 'relabel', 'typo'],
    ],
    ['a laptop and a second installation join in', ['laptop', 'editB', 'secondInstallation']],
    ['two namespaces are restored', [...RESTORE_IN_PLACE, 'undo', 'restoreShop']],
  ])('when %s', async (_, script) => {
    expect((await playHistory(rig, 0, script)).states).toBeGreaterThan(0);
  });
});

describe('the harness can fail', () => {
  test('without the resourceVersion guard, a foreign object is changed', async () => {
    await rig.run(3, { cli: await mutant({ 'shared/kube/client/requests.ts': 'unguarded-patches' }) });
    await expect(playHistory(rig, 0, STALE_WRITE)).rejects.toThrow('the foreign blue/conf met with');
  });

  test('without the in-use check, a workload names a missing version', async () => {
    await rig.run(3, { cli: await mutant({ 'shared/workloads/references/uses.ts': 'nothing-in-use' }) });
    await expect(playHistory(rig, 0, OLD_VERSION_IN_USE)).rejects.toThrow('names the missing');
  });

  test('without our doubts, a webhook, a replace and a restore each do harm', async () => {
    await rig.run(3, {
      cli: await mutant({
        'shared/runtime/stops/repeats.ts': 'no-back-off',
        'shared/kube/objects/kept.ts': 'nothing-kept',
        'shared/kube/objects/restore.ts': 'nothing-restored',
        'shared/sources/versions/numbering.ts': 'nothing-reserved',
      }),
    });
    await expect(playHistory(rig, 0, WEBHOOK)).rejects.toThrow('without end');
    await expect(playHistory(rig, 0, REPLACE_IN_A_HOLD)).rejects.toThrow('login in');
    await expect(playHistory(rig, 0, RESTORE_IN_PLACE)).rejects.toThrow('the restore has lost');
  });
});
