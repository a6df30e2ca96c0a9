import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { encoded } from '../support/objects.ts';
import { IMAGE, imageOf, RCM, SECRET_MARK, SHOPS } from './shop.ts';

export const LONG_AGO = '2000-01-01T00:00:00.000Z';
export const isAged = (object) =>
  object?.metadata.annotations?.['kube-ripple.dev/superseded-at'] === LONG_AGO;

/** The shops' config, by `namespace/name`. */
export async function readConfig(cluster) {
  const lists = await Promise.all(['configmaps', 'secrets'].map((resource) => cluster.list(resource)));
  return new Map(
    lists.flat().map((object) => [`${object.metadata.namespace}/${object.metadata.name}`, object]),
  );
}

/** What the pods of `web` would get. */
export function readBy(template, config) {
  const { image, envFrom } = template.spec.containers[0];
  return {
    image,
    conf: config.get(`red/${envFrom[0].configMapRef.name}`)?.data,
    login: config.get(`red/${envFrom[1].secretRef.name}`)?.data,
  };
}

/** The copies that a workload names. They stay, whatever becomes of their source or their namespace's labels. */
export const READ = ['red/conf', 'red/login', 'blue/conf'];

function checkCopies(model, config) {
  for (const shop of SHOPS) {
    const isTarget = model.targets.has(shop);
    const copyOf = (name) => config.get(`${shop}/${name}`);
    const check = (name, content) => {
      if (isTarget || !READ.includes(`${shop}/${name}`))
        assert.deepEqual(copyOf(name)?.data, isTarget ? content : undefined, `${name} in ${shop}`);
    };
    if (model.taken.has(shop)) assert.equal(copyOf('conf').data.a, 'mine');
    else if (model.conf) check('conf', model.conf);
    else
      assert.ok(
        copyOf('conf')?.metadata.annotations['kube-ripple.dev/orphaned-at'] ?? !copyOf('conf'),
        `the orphan in ${shop} is not marked`,
      );
    check('login', model.heldLogin ?? encoded({ password: SECRET_MARK + model.login }));
    assert.deepEqual(
      copyOf('company')?.data,
      model.synced.has(shop) ? { motto: model.motto } : undefined,
      `company in ${shop}`,
    );
  }
}

/** The content that workloads should follow: the copy's, or that of the version it is held at. */
function offered(config, shop, name) {
  const copy = config.get(`${shop}/${name}`);
  const held = copy?.metadata.annotations?.['kube-ripple.dev/hold'];
  return copy?.metadata.labels?.foreign ? undefined : (held ? config.get(`${shop}/${held}`) : copy)?.data;
}

function checkWeb(model, config, { template }) {
  const actual = readBy(template, config);
  const image = model.pushed.length > 0 ? imageOf(Math.max(...model.pushed)) : `${IMAGE}:1.0.0`;
  for (const [part, latest] of Object.entries({
    image,
    conf: offered(config, 'red', 'conf'),
    login: offered(config, 'red', 'login'),
  })) {
    if (latest === undefined) continue;
    // An undo stays while its source offers what was undone. If that went away and came back, we may not have seen it.
    const undone = model.undo && isDeepStrictEqual(latest, model.undo.from[part]);
    const allowed = undone ? [model.undo.to[part], ...(model.returned.has(part) ? [latest] : [])] : [latest];
    assert.ok(
      allowed.some((one) => isDeepStrictEqual(one, actual[part])),
      `web has ${JSON.stringify(actual[part])} for ${part}, not ${JSON.stringify(allowed)}`,
    );
    if (part !== 'image')
      assert.match(JSON.stringify(template.spec), new RegExp(`${part}-v`), `web's ${part} is not bound`);
  }
}

function checkPruned(config, workloads) {
  const used = JSON.stringify(
    workloads.map(({ metadata, spec }) =>
      JSON.stringify(spec).replace(/(conf-ver-|login-v)\d+/g, `<${metadata.namespace}/$&>`),
    ),
  );
  for (const [id, version] of config) {
    const stem = id.replace(/\d+$/, '');
    const isHighest = ![...config.keys()].some(
      (other) => other.startsWith(stem) && Number(other.slice(stem.length)) > Number(id.slice(stem.length)),
    );
    assert.ok(!isAged(version) || isHighest || used.includes(`<${id}>`), `${id} was not pruned`);
  }
}

/** Throws unless the cluster is as the simple model says. */
export async function checkModel(cluster, model) {
  const [config, [mailer, web], company] = await Promise.all([
    readConfig(cluster),
    cluster.list('deployments.apps'),
    cluster.get(RCM, 'company'),
  ]);
  checkCopies(model, config);
  assert.deepEqual(company.status.namespaces ?? [], [...model.synced].sort());
  checkWeb(model, config, web.spec);
  const { name } = mailer.spec.template.spec.containers[0].env[0].valueFrom.configMapKeyRef;
  const forMailer = offered(config, 'blue', 'conf');
  if (forMailer)
    assert.deepEqual([name !== 'conf', config.get(`blue/${name}`).data.a], [true, forMailer.a], 'mailer');
  for (const { metadata } of [mailer, web]) {
    assert.doesNotMatch(
      JSON.stringify(metadata.managedFields.filter(({ manager }) => manager === 'kube-ripple-bind')),
      /f:containers/,
      'fields were not handed back',
    );
  }
  checkPruned(config, [mailer, web]);
}
