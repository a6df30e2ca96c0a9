import { encoded } from '../support/objects.ts';
import { MATCHING } from '../support/replication.ts';
import { isAged, LONG_AGO, readBy, readConfig } from './model.ts';
import { conf, foreign, mailer, push, RCM, SECRET_MARK, SHOPS, web } from './shop.ts';

// What users do. Each action changes the cluster and the model, and knows nothing of the product's state.

/** A webhook may also have made it immutable. */
const ifThere = (request) =>
  request.catch((error) => ([404, 422].includes(error.status) ? undefined : Promise.reject(error)));
const toggle = (set, item) => !set.delete(item) && Boolean(set.add(item));
const mayReturn = (model, ...parts) => parts.forEach((part) => model.returned.add(part));

function editConf(key) {
  return async ({ cluster, model, step }) => {
    const data = { a: `a${step}`, b: `b${step}`, ...model.conf, [key]: key + step };
    const exists = model.conf ?? model.isBare;
    await (exists ? cluster.patch('configmaps', 'hub', 'conf', conf(data)) : cluster.create(conf(data)));
    Object.assign(model, { conf: data, isBare: false });
  };
}

/** Only a copy: a user who damaged a foreign object would be mistaken for us. */
function onCopy(damage) {
  return async ({ cluster, model, random, exclusively }) => {
    const shop = random.pick(['red', 'blue']);
    mayReturn(model, 'conf');
    await exclusively(() => model.taken.has(shop) || ifThere(damage(cluster, shop)));
  };
}

const SLIPS = [
  { 'kube-ripple.dev/replicate-to-maching': 'tier=web' },
  { 'kube-ripple.dev/replicate-to': 'rde,bleu' },
  { 'kube-ripple.dev/replicate-to': 'all' },
  { [MATCHING]: 'tier=web', 'kube-ripple.dev/replicate-key': 'password' },
];

export const ACTIONS = {
  editA: editConf('a'),
  editB: editConf('b'),
  tamper: onCopy((cluster, shop) =>
    cluster.patch('configmaps', shop, 'conf', { data: { a: 'tampered', b: null } }),
  ),
  deleteCopy: onCopy((cluster, shop) => cluster.delete('configmaps', shop, 'conf')),

  async editLogin({ cluster, model, random }) {
    model.login = random.pick(['0', '1', '2']);
    mayReturn(model, 'login');
    await cluster.patch('secrets', 'hub', 'login', {
      data: encoded({ password: SECRET_MARK + model.login }),
    });
  },

  async editCompany({ cluster, model, random, step }) {
    const shop = random.pick(SHOPS);
    await cluster.patch(RCM, 'company', { spec: { data: { motto: (model.motto = String(step)) } } });
    await cluster.patch('namespaces', shop, {
      metadata: { labels: { 'rcm-sync': String(toggle(model.synced, shop)) } },
    });
  },

  async deleteSource({ cluster, model }) {
    await ifThere(cluster.delete('configmaps', 'hub', 'conf'));
    Object.assign(model, { conf: undefined, isBare: false });
  },

  async relabel({ cluster, model, random }) {
    const shop = random.pick(SHOPS);
    mayReturn(model, 'conf', 'login');
    model.mayLose.add(shop);
    await cluster.patch('namespaces', shop, {
      metadata: { labels: { tier: toggle(model.targets, shop) ? 'web' : null } },
    });
  },

  /** A slip of the hand, which is mended once the functions have seen it. */
  async typo({ cluster, random, catchUp }, slip = random.pick(SLIPS)) {
    const annotate = (annotations) => cluster.patch('secrets', 'hub', 'login', { metadata: { annotations } });
    await annotate({ [MATCHING]: null, ...slip });
    await catchUp('hub');
    await annotate({
      ...Object.fromEntries(Object.keys(slip).map((name) => [name, null])),
      [MATCHING]: 'tier=web',
    });
  },

  push({ model, random, command }) {
    model.pushed.push(random.pick([1, 2, 3, 4, 5]));
    command(push(model.pushed.at(-1)));
  },

  async reapply({ cluster, random }) {
    const { metadata, spec } = random.pick([web, mailer])();
    await cluster.patch('deployments.apps', metadata.namespace, metadata.name, { spec });
  },

  /** As `kube-ripple rollback` does it, or `resume` if it is held. */
  async hold({ cluster, model, random }) {
    const config = await readConfig(cluster);
    const versions = [...config].filter(
      ([id, object]) => id.startsWith('red/conf-ver-') && !isAged(object) && !object.data.injected,
    );
    const isHeld = config.get('red/conf')?.metadata.annotations['kube-ripple.dev/hold'];
    const hold = isHeld ? null : (random.pick(versions)?.[1].metadata.name ?? null);
    mayReturn(model, 'conf');
    await ifThere(
      cluster.patch('configmaps', 'red', 'conf', {
        metadata: { annotations: { 'kube-ripple.dev/hold': hold } },
      }),
    );
  },

  /** As `kubectl rollout undo` does it: an earlier template, with the labels left as they are. */
  async undo({ cluster, model, random, templates }) {
    const [live, config] = await Promise.all([
      cluster.get('deployments.apps', 'red', 'web'),
      readConfig(cluster),
    ]);
    const stampOf = (template) =>
      Object.values(JSON.parse(template.metadata.annotations?.['kube-ripple.dev/bound'] ?? '{}'));
    const isBound = (template) =>
      stampOf(template).length >= 2 &&
      stampOf(template).every((value) => JSON.stringify(template.spec).includes(`"${value}"`)) &&
      !/"(conf|login)"/.test(JSON.stringify(template.spec));
    const isKept = (template) =>
      stampOf(template).every(
        (value) => value.includes('/') || (config.has(`red/${value}`) && !isAged(config.get(`red/${value}`))),
      );
    const template = random.pick(templates().filter((one) => isBound(one) && isKept(one)));
    if (model.undo || !template || !isBound(live.spec.template)) return;
    const desired = { ...live, spec: { ...live.spec, template } };
    const { result } = await cluster.live.write({
      verb: 'patch',
      resource: { group: 'apps', resource: 'deployments' },
      object: live,
      desired,
      fieldManager: 'kubectl',
    });
    if (result === 'written')
      model.undo = { from: readBy(live.spec.template, config), to: readBy(template, config) };
  },

  /** `grace` passes, and with it every invocation that was running. */
  async age({ cluster, whileQuiet }) {
    await whileQuiet(async () => {
      for (const { kind, metadata } of (await readConfig(cluster)).values()) {
        if (!metadata.annotations?.['kube-ripple.dev/superseded-at']) continue;
        const annotations = { 'kube-ripple.dev/superseded-at': LONG_AGO };
        await cluster.patch(`${kind.toLowerCase()}s`, metadata.namespace, metadata.name, {
          metadata: { annotations },
        });
      }
    });
  },

  /** Between our next read of blue's copy and our write to it, its tenant replaces it with an object of their own. */
  takeOver({ cluster, model, beforeWrite, exclusively }) {
    beforeWrite('/api/v1/namespaces/blue/configmaps/conf', () =>
      exclusively(async () => {
        if (model.taken.has('blue')) return;
        await ifThere(cluster.delete('configmaps', 'blue', 'conf'));
        await cluster.create(foreign('blue')).then(
          () => model.taken.add('blue'),
          (error) => error.status === 409 || Promise.reject(error),
        );
      }),
    );
  },

  /** Some change gets through whole, as most do. */
  catchUp: ({ catchUp }) => catchUp(),
};
