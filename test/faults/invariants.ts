import assert from 'node:assert/strict';
import { SECRET_MARK } from './shop.ts';

/** What must hold at every moment, checked against each state that the cluster went through. */
export function checkEveryMoment(entries) {
  const present = new Set();
  const named = new Map();
  const foreign = new Set();
  for (const { verb, object } of entries) {
    const { namespace, name, uid, labels } = object.metadata;
    const id = `${namespace}/${name}`;
    assert.ok(!foreign.has(uid), `the foreign ${id} met with a ${verb}`);
    if (labels?.foreign) foreign.add(uid);
    if (object.kind === 'Deployment') {
      const versions = JSON.stringify(object.spec.template.spec).match(/(conf-ver-|login-v)\d+/g) ?? [];
      named.set(
        id,
        versions.map((version) => `${namespace}/${version}`),
      );
    } else present[verb === 'delete' ? 'delete' : 'add'](id);
    for (const [workload, versions] of named) {
      for (const version of versions)
        assert.ok(present.has(version), `${workload} names the missing ${version}`);
    }
  }
}

/** `said`: logs, Events and whatever else must be free of Secret values, plain or encoded. */
export function checkNoLeak(entries, said) {
  const outsideSecrets = entries.map(({ object }) => (object.kind === 'Secret' ? object.metadata : object));
  const text = JSON.stringify([outsideSecrets, said]);
  for (const mark of [SECRET_MARK, Buffer.from(SECRET_MARK).toString('base64').slice(0, 8)]) {
    assert.ok(!text.includes(mark), 'a Secret value got out');
  }
}
