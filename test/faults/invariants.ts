import assert from 'node:assert/strict';
import { READ } from './model.ts';
import { BACKUP, SECRET_MARK } from './shop.ts';

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
const backupOf = ({ verb, object }) => verb === 'create' && object.metadata.annotations?.[BACKUP];

/** What must hold at every moment, checked against each state that the cluster went through. */
export function checkEveryMoment(entries) {
  const present = new Map();
  const offered = new Set();
  const named = new Map();
  const foreign = new Set();
  const contents = new Map();
  for (const entry of entries) {
    const { verb, object } = entry;
    const { namespace, uid, labels } = object.metadata;
    const id = idOf(object);
    // A restored workload may come before the versions of its backup.
    for (const other of backupOf(entry) ? entries.filter((one) => backupOf(one) === backupOf(entry)) : [])
      present.set(idOf(other.object), other.object.data);
    assert.ok(!foreign.has(uid), `the foreign ${id} met with a ${verb}`);
    if (labels?.foreign) foreign.add(uid);
    if (labels?.['kube-ripple.dev/version-of']) {
      const content = JSON.stringify(object.data);
      assert.equal(contents.get(id) ?? content, content, `${id} was given other content`);
      contents.set(id, content);
    }
    if (object.kind === 'Deployment') {
      const versions = JSON.stringify(object.spec.template.spec).match(/(conf-ver-|login-v)\d+/g) ?? [];
      named.set(id, verb === 'delete' ? [] : versions.map((version) => `${namespace}/${version}`));
    } else present[verb === 'delete' ? 'delete' : 'set'](id, object.data);
    offered.add(JSON.stringify([id, object.data]));
    for (const [workload, versions] of named) {
      for (const version of versions) {
        assert.ok(present.has(version), `${workload} names the missing ${version}`);
        assert.ok(
          offered.has(JSON.stringify([version.replace(/-v(er-)?\d+$/, ''), present.get(version)])),
          `${workload} names ${version}, whose content its source never had`,
        );
      }
    }
  }
}

/** `calls`: ours. No history is as long as `grace`, so a source that is gone or has lost its annotations is no cause. */
export function checkDeletions(calls, model) {
  for (const { method, path, status } of calls) {
    const [, shop, name] = /namespaces\/(\w+)\/\w+\/(conf|login)$/.exec(path) ?? [];
    if (shop && method === 'DELETE' && status === 200)
      assert.ok(
        model.frozen.has(shop) || (model.mayLose.has(shop) && !READ.includes(`${shop}/${name}`)),
        `${path} was deleted with no cause`,
      );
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
