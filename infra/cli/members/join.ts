import { setTimeout as sleep } from 'node:timers/promises';
import { crdManifests } from '../../../functions/catalog.ts';
import { noting } from '../../../shared/fleet/serve.ts';
import { formatKey, keyOf } from '../../../shared/kube/objects/key.ts';
import { placeholder } from '../../../shared/kube/objects/kube-object.ts';
import { OUR_PREFIX, REPLICATE_TO_CLUSTERS } from '../../../shared/kube/objects/metadata.ts';
import { HUB, quote } from '../../../shared/kube/objects/name-patterns.ts';
import { NAMESPACES, SECRETS } from '../../../shared/kube/objects/resources.ts';
import { parseSelector } from '../../../shared/kube/objects/selector.ts';
import { replacement } from '../../../shared/kube/objects/write.ts';
import { InputError, orFault } from '../../../shared/kube/values/input-error.ts';
import { parseList } from '../../../shared/kube/values/text.ts';
import { accessInKubeconfig, credentialsFor, isGoogleEndpoint } from '../../../shared/members/access.ts';
import { isMemberPaused, readFleet, type Joined } from '../../../shared/members/fleet.ts';
import { ownUidOf, twinOf } from '../../../shared/members/reach.ts';
import { CLUSTER_LABEL, MEMBER, memberKey } from '../../../shared/members/record.ts';
import { createRuntime, withContext, type Context, type Runtime } from '../../../shared/runtime/context.ts';
import { mustWrite } from '../../../shared/runtime/loop/converge.ts';
import { reconcile } from '../../../shared/runtime/loop/reconcile.ts';
import { readInstallations } from '../../../shared/runtime/settings/published.ts';
import { PAUSE_SWITCH } from '../../../shared/runtime/stops/pause-switch.ts';
import type { ClusterFlags } from '../cluster-command.ts';
import { createNamespace, installCrds } from '../crds.ts';
import { connectAsInstalled } from '../installation.ts';
import { print, remark } from '../terminal.ts';
import { grant, newToken, revokeTokens, tokensOf, type Account } from './account.ts';

export interface JoinFlags extends ClusterFlags {
  memberKubeconfig?: string;
  memberContext?: string;
  server?: string;
  labels?: string;
  memberNamespaces?: string;
  googleAccounts?: string;
}

/** Invocations that are under way still use the token before. */
const OVERLAP_MS = 10_000;
const NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

function parseLabels(text: string): Record<string, string> {
  const selector = orFault(() => parseSelector(text));
  const terms = selector instanceof InputError ? undefined : (selector.matchExpressions ?? []);
  if (
    !terms?.every(
      ({ key, operator, values }) => operator === 'In' && values?.length === 1 && !key.startsWith(OUR_PREFIX),
    )
  )
    throw new InputError(
      `--labels: ${quote(text)} is not a list of labels`,
      'write one such as env=prod,region=eu',
    );
  return Object.fromEntries(terms.map(({ key, values = [] }) => [key, values.join()]));
}

/** A flag that is left out keeps what the last `join` was given, so that a renewal widens nothing. */
function accountFor(name: string, flags: JoinFlags, before: Joined | undefined): Account {
  const written =
    flags.memberNamespaces === undefined ? before?.namespaces : parseList(flags.memberNamespaces);
  const isAll = written?.join() === '*';
  if (!isAll && (written?.length === 0 || written?.some((one) => !NAME.test(one))))
    throw new InputError(
      '--member-namespaces: each gets a RoleBinding',
      'name them without globs, or write "*" for all',
    );
  return {
    name,
    namespaces: isAll ? undefined : written,
    users: flags.googleAccounts ? parseList(flags.googleAccounts) : undefined,
  };
}

/** With its administrator's rights, which are never stored. */
function connectToMember({ config }: Runtime, flags: JoinFlags): Runtime {
  const {
    memberKubeconfig: kubeconfig = flags.kubeconfig,
    memberContext: context,
    server,
    googleAccounts,
  } = flags;
  if (googleAccounts && !isGoogleEndpoint(server ?? ''))
    throw new InputError(
      '--google-accounts needs --server',
      "give a Connect Gateway URL, or https:// and the cluster's DNS endpoint",
    );
  if (flags.memberKubeconfig ?? context)
    return createRuntime(config, { kubeconfig, context, clusterEndpoint: undefined });
  if (googleAccounts) return createRuntime(config, { clusterEndpoint: server, clusterCa: undefined });
  throw new InputError('say which cluster joins', 'pass --member-kubeconfig, --member-context or both');
}

async function storedKubeconfig(
  { member }: Context,
  server: string | undefined,
  token: string | undefined,
): Promise<string> {
  const { credentials } = member.live.transport;
  const { ca, servername } = token ? await credentials.authorize() : {};
  const cluster = {
    server: server ?? credentials.server,
    'tls-server-name': servername,
    'certificate-authority-data': ca && Buffer.from([ca].flat().join('\n')).toString('base64'),
  };
  const name = 'member';
  return JSON.stringify({
    ...{ apiVersion: 'v1', kind: 'Config', 'current-context': name },
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

/** All that can be refused is, before anything is written. */
async function checkMember(hub: Context, admin: Context, account: Account, fleet: Joined[]): Promise<string> {
  const uid = await ownUidOf(admin);
  const fault = twinOf(
    account,
    fleet.filter(({ name }) => name !== account.name),
    uid,
    await ownUidOf(hub),
  );
  if (fault) throw new InputError(`${account.name} cannot join: ${fault}`);
  for (const name of account.namespaces ?? [])
    if (!(await admin.cluster.getMetadata(keyOf(NAMESPACES, { name }))))
      throw new InputError(`--member-namespaces: the member has no namespace ${name}`, 'create it first');
  const { server } = admin.member.live.transport.credentials;
  if (
    server.startsWith('https:') &&
    (await admin.member.live.transport.credentials.authorize()).rejectUnauthorized === false
  )
    throw new InputError(
      "the member's kubeconfig has insecure-skip-tls-verify",
      'give it the certificate-authority',
    );
  return uid;
}

function store(
  hub: Context,
  { name, namespaces }: Account,
  labels: Record<string, string>,
  kubeconfig: string,
): Promise<boolean> {
  const key = memberKey(hub.config, name, SECRETS);
  const data = { kubeconfig: btoa(kubeconfig), ...(namespaces && { namespaces: btoa(namespaces.join()) }) };
  return mustWrite(hub, async () => {
    const read = await hub.cluster.get(key);
    const base = read ?? placeholder(SECRETS.kind, key);
    const desired = { ...base, metadata: { ...base.metadata, labels: { ...labels, [MEMBER]: name } }, data };
    return replacement({ resource: SECRETS, summary: `store ${formatKey(key)}` }, read, desired);
  });
}

const labelsOf = (before: Joined | undefined): Record<string, string> =>
  (before?.format === 'join' && before.secret.metadata.labels) || {};

/** The address that an earlier `join` of the same cluster stored. */
function serverOf(before: Joined | undefined, uid: string): string | undefined {
  if (before?.format !== 'join' || before.record?.uid !== uid) return undefined;
  const earlier = orFault(() => before.credentials());
  return earlier instanceof InputError ? undefined : earlier.server;
}

async function join(hub: Context, admin: Context, name: string, flags: JoinFlags): Promise<void> {
  const fleet = await readFleet(hub);
  const before = fleet.find((joined) => joined.name === name);
  const account = accountFor(name, flags, before);
  const labels = flags.labels === undefined ? labelsOf(before) : parseLabels(flags.labels);
  const uid = await checkMember(hub, admin, account, fleet);
  const server = flags.server ?? serverOf(before, uid);
  credentialsFor(accessInKubeconfig(await storedKubeconfig(admin, server, 'to come')));
  // An installation of the member's own keeps its CRDs up to date itself.
  if ((await readInstallations(admin.cluster)).length === 0)
    await installCrds(
      admin,
      (await crdManifests()).filter(({ metadata }) => metadata.name === PAUSE_SWITCH.name),
    );
  const old = await tokensOf(admin, name);
  const metadata = await grant(admin, account);
  const token = account.users ? undefined : await newToken(admin, metadata);
  await createNamespace(hub, hub.config.stateNamespace);
  await store(hub, account, labels, await storedKubeconfig(admin, server, token));
  await reconcile(hub, noting, { joined: { name }, fleet, uid, key: memberKey(hub.config, name) });
  if (old.length > 0) await sleep(OVERLAP_MS).then(() => revokeTokens(admin, old));
  print(`cluster/${name} ${old.length > 0 ? 'has a new credential' : 'joined'}`);
  if (before && isMemberPaused(before)) remark(`It is paused until: kube-ripple resume cluster/${name}`);
  else if (!before)
    remark(`To send it a source, annotate that with ${REPLICATE_TO_CLUSTERS}=${CLUSTER_LABEL}=${name}`);
}

export async function runJoin(name: string, flags: JoinFlags): Promise<void> {
  if (!NAME.test(name) || name === HUB || name.includes('--'))
    throw new InputError(
      `${quote(name)} cannot be a member's name`,
      `use lower-case letters, digits and single dashes, and not ${HUB}`,
    );
  const runtime = await connectAsInstalled(flags, { dryRun: false });
  if (!runtime.config.secrets)
    throw new InputError("a member's credential is a Secret, and the setting secrets is off");
  const member = connectToMember(runtime, flags);
  await withContext(runtime, (hub) => withContext(member, (admin) => join(hub, admin, name, flags)));
}
