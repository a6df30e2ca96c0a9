import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf } from '../../shared/kube/client/requests.ts';
import { withKept } from '../../shared/sources/keep-plan.ts';
import { isAged } from './model.ts';
import { BACKUP, conf, deleteAll, login, web } from './shop.ts';

// What befalls ordinary clusters: whole-object replaces, restores and mutating webhooks. They are played like actions.

const VELERO = 'velero.io/restore-name';
const FIRST_UID = 'kube-ripple.dev/first-uid';
const resourceOf = (cluster, { apiVersion, kind }) => cluster.live.resolve({ apiVersion, kind });

/** What `kubectl replace` sends. */
async function replace(cluster, object) {
  const path = pathOf(await resourceOf(cluster, object), object.metadata);
  await cluster.live.transport.send({ method: 'PUT', path, body: object });
}

const bare = (object) => ({ ...object, metadata: { ...object.metadata, annotations: undefined } });

/** As `kube-ripple rollback` and `resume` do it. */
async function holdLogin({ cluster, model }, version) {
  const hold = version?.metadata.name;
  const changes = { 'kube-ripple.dev/hold': hold };
  for (let result; result !== 'written';) {
    const object = await cluster.get('secrets', 'hub', 'login');
    const write = { verb: 'patch', object, desired: withKept(object, changes) };
    ({ result } = await cluster.live.write({ ...write, resource: await resourceOf(cluster, object) }));
  }
  model.heldLogin = version?.data;
  model.returned.add('login');
}

async function backUp(cluster, namespace, resources) {
  const lists = await Promise.all(resources.map((resource) => cluster.list(resource, namespace)));
  return lists.flat();
}

async function wipe(cluster, namespace, resources) {
  for (const resource of resources) await deleteAll(cluster, resource, namespace);
}

const patch = async (cluster, object, change, subresource = '') => {
  const { resource, group } = await resourceOf(cluster, object);
  const { namespace, name } = object.metadata;
  return cluster.patch([resource, group].filter(Boolean).join('.'), namespace, name + subresource, change);
};

/** Creates the objects in any order, or slowly by name, with the functions running, and skips those that exist. */
async function restore({ cluster, random, catchUp, step }, backup, labels = {}, byName = false) {
  for (const left = [...backup]; left.length > 0;) {
    const [{ metadata, status, ...body }] = left.splice(
      byName ? 0 : Math.floor(random.next() * left.length),
      1,
    );
    const { namespace, name } = metadata;
    const annotations = { ...metadata.annotations, [BACKUP]: String(step) };
    const object = {
      ...body,
      metadata: { namespace, name, annotations, labels: { ...metadata.labels, ...labels } },
    };
    await cluster.create(object).catch((error) => error.status === 409 || Promise.reject(error));
    if (body.kind === 'Artifact') await patch(cluster, object, { status }, '/status');
    const isSlow = byName ? left.length === backup.length - 1 : random.chance(1 / backup.length);
    await (isSlow ? catchUp(namespace) : sleep(random.next() * 15));
  }
}

/** Every version is back with its content, and then `grace` passes: the config looks as if it had always been there. */
async function endRestore({ cluster, step }, namespace, backup) {
  const live = await backUp(cluster, namespace, ['configmaps', 'secrets']);
  for (const { metadata, data } of backup.filter(
    (one) => one.metadata.labels?.['kube-ripple.dev/version-of'],
  ))
    assert.deepEqual(
      live.find((one) => one.metadata.name === metadata.name)?.data,
      data,
      `the restore has lost ${namespace}/${metadata.name}`,
    );
  for (const object of live.filter(({ metadata }) => metadata.annotations?.[BACKUP] === String(step))) {
    const managedFields = object.metadata.managedFields.map((entry) =>
      entry.manager === 'test' ? { ...entry, manager: 'kube-ripple' } : entry,
    );
    const labels = { [VELERO]: null };
    if (!object.metadata.labels?.foreign)
      await patch(cluster, object, { metadata: { managedFields, labels } });
  }
}

/** Adds a key to each ConfigMap that we write in one shop, or only to versions. Some make copies immutable too. */
function webhookFor(shop, kind) {
  return (call) => {
    if (!call.path.startsWith(`/api/v1/namespaces/${shop}/configmaps`) || !/POST|PUT|PATCH/.test(call.method))
      return;
    const body = JSON.parse(call.body);
    if (call.method === 'POST' && (body.immutable || kind !== 'versions'))
      Object.assign(
        body,
        { data: { ...body.data, injected: 'yes' } },
        kind === 'freezes' && { immutable: true },
      );
    else if (kind !== 'all' || !call.path.endsWith('/conf')) return;
    else if (call.method === 'PUT') body.data = { ...body.data, injected: 'yes' };
    else body.push({ op: 'add', path: '/data/injected', value: 'yes' });
    return Buffer.from(JSON.stringify(body));
  };
}

export const MISHAPS = {
  /** New content, and half of the time none of the annotations: as from `kubectl create --dry-run`. */
  async replaceConf({ cluster, model, random, step }, isBare = random.chance(0.5)) {
    const data = { a: `a${step}`, b: `b${step}` };
    if (!model.conf && !model.isBare) return;
    await replace(cluster, isBare ? bare(conf(data)) : conf(data));
    Object.assign(model, { conf: isBare ? undefined : data, isBare });
  },

  /** The Secret is rolled back, if it is not yet, and its pipeline then replaces it with new content. */
  async replaceHeld(hands) {
    const { cluster, model, random, step } = hands;
    const versions = await cluster.list('secrets', 'hub', 'kube-ripple.dev/version-of');
    if (!model.heldLogin) await holdLogin(hands, random.pick(versions.filter((one) => !isAged(one))));
    model.login = `r${step}`;
    const manifest = login(model.login);
    if (random.chance(0.5)) delete manifest.metadata.annotations['strategy.spinnaker.io/versioned'];
    await replace(cluster, model.heldLogin ? manifest : login(model.login));
  },

  /** A Namespace is replaced by a manifest without its labels and consent, until somebody notices. */
  async replaceShop({ cluster, random, catchUp }) {
    const name = random.pick(['red', 'blue']);
    const { labels } = (await cluster.get('namespaces', name)).metadata;
    await replace(cluster, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    await catchUp(name);
    const annotations = { 'kube-ripple.dev/accept-from': 'hub' };
    await cluster.patch('namespaces', name, { metadata: { labels, annotations } });
  },

  resume: (hands) => hands.model.heldLogin && holdLogin(hands, undefined),

  /** It loses our records, and with them any undo. */
  async replaceWeb({ cluster, model }) {
    await replace(cluster, web());
    model.undo = undefined;
  },

  /** A shop's Namespace is deleted, and comes back from a backup. */
  async restoreShop(hands) {
    const { cluster, whileQuiet } = hands;
    const resources = ['deployments.apps', 'artifacts.kube-ripple.dev', 'configmaps', 'secrets'];
    let backup, uid;
    await whileQuiet(async (sweep) => {
      await sweep('version', { namespace: 'red' });
      backup = await backUp(cluster, 'red', resources);
      await wipe(cluster, 'red', resources);
      // No controller runs here to finish the deletion.
      const body = { ...(await cluster.delete('namespaces', 'red')), spec: {} };
      await cluster.live.transport.send({ method: 'PUT', path: '/api/v1/namespaces/red/finalize', body });
      const { name, labels, annotations } = body.metadata;
      const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels, annotations } };
      ({ uid } = (await cluster.create(namespace)).metadata);
    });
    await restore(hands, backup);
    await whileQuiet(async () => {
      await endRestore(hands, 'red', backup);
      await cluster.patch('namespaces', 'red', { metadata: { annotations: { [FIRST_UID]: `red ${uid}` } } });
    });
  },

  /** The sources and their versions are deleted, and come back into the Namespace that is still there. */
  async restoreHub(hands, byName = hands.random.chance(0.3)) {
    const { cluster, random, whileQuiet } = hands;
    const resources = ['configmaps', 'secrets'];
    let backup;
    await whileQuiet(async (sweep) => {
      await sweep('version', { namespace: 'hub' });
      backup = await backUp(cluster, 'hub', resources);
      await wipe(cluster, 'hub', resources);
    });
    await restore(hands, backup, byName || random.chance(0.5) ? {} : { [VELERO]: 'nightly' }, byName);
    await whileQuiet(async (sweep) => {
      await sweep('version', { namespace: 'hub' });
      await endRestore(hands, 'hub', backup);
    });
  },

  /** It stays until the history ends, and an edit meets it at once. */
  async webhook(hands, kind = hands.random.pick(['versions', 'all', 'freezes'])) {
    const { model, random, mutate, catchUp } = hands;
    const shop = random.pick(['red', 'blue']);
    await mutate(webhookFor(shop, kind));
    if (kind === 'freezes') model.frozen.add(shop);
    model.returned.add('conf');
    await MISHAPS.replaceConf(hands, false);
    await catchUp(shop);
  },
};
