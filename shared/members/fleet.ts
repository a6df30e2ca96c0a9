// Which clusters are members. Only Secrets in namespaces that the operator has named count.
import type { Credentials } from '../kube/client/http/credentials.ts';
import { sameResource, type Key } from '../kube/objects/key.ts';
import { isTerminating, type KubeObject } from '../kube/objects/kube-object.ts';
import { isPaused, label, readAnnotation, REPLICATE_TO_CLUSTERS } from '../kube/objects/metadata.ts';
import { HUB } from '../kube/objects/name-patterns.ts';
import { CONFIG_MAPS, SECRETS } from '../kube/objects/resources.ts';
import { matchesSelector, parseSelector } from '../kube/objects/selector.ts';
import { labelValue } from '../kube/values/digest.ts';
import { stringAt } from '../kube/values/fields.ts';
import { globMatcher } from '../kube/values/globs.ts';
import { InputError, orFault } from '../kube/values/input-error.ts';
import { decodeText, parseList } from '../kube/values/text.ts';
import { isMemberState, MEMBER_PREFIX, type Context } from '../runtime/context.ts';
import type { Config } from '../runtime/settings/config.ts';
import { accessInArgoCd, accessInKubeconfig, credentialsFor } from './access.ts';
import { CLUSTER_LABEL, MEMBER, readMemberRecord, type MemberRecord } from './record.ts';

/** A member, as the hub has it on file. */
export interface Joined {
  name: string;
  labels: Record<string, string>;
  /** The only ones in which we have rights. Undefined: all. */
  namespaces?: string[];
  /** Who made its Secret. */
  format: keyof typeof FORMATS;
  secret: KubeObject;
  /** Throws an InputError if the Secret cannot be used. */
  credentials(): Credentials;
  record?: MemberRecord;
}

type Field = (key: string) => string;

interface Format {
  labelSelector: string;
  /** Undefined if the Secret names no member. */
  nameOf(secret: KubeObject, field: Field): string | undefined;
  credentials(field: Field): Credentials;
}

const CLUSTER_API_NAME = 'cluster.x-k8s.io/cluster-name';

const FORMATS = {
  join: {
    labelSelector: MEMBER,
    nameOf: ({ metadata: { name } }) =>
      name.startsWith(MEMBER_PREFIX) ? name.slice(MEMBER_PREFIX.length) : undefined,
    credentials: (field) => credentialsFor(accessInKubeconfig(field('kubeconfig'))),
  },
  'argo-cd': {
    labelSelector: 'argocd.argoproj.io/secret-type=cluster',
    // The first is the hub itself. A project's own cluster may have been added by a tenant, with any labels.
    nameOf: ({ metadata }, field) =>
      field('server').startsWith('https://kubernetes.default.svc') || field('project')
        ? undefined
        : field('name') || metadata.name,
    credentials: (field) => credentialsFor(accessInArgoCd(field('server'), field('config'))),
  },
  'cluster-api': {
    labelSelector: CLUSTER_API_NAME,
    nameOf: (secret) =>
      [label(secret, CLUSTER_API_NAME)].find((name) => secret.metadata.name === `${name ?? ''}-kubeconfig`),
    credentials: (field) => credentialsFor(accessInKubeconfig(field('value'))),
  },
} satisfies Record<string, Format>;

/** Argo CD allows any text as a name. Ours is also a label value. */
const asName = (text: string): string =>
  labelValue(
    text
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-|-$/g, ''),
  );

function joinedBy(format: Joined['format'], secret: KubeObject): Joined[] {
  const field: Field = (key) => decodeText(Buffer.from(stringAt(secret, ['data', key]) ?? '', 'base64'));
  const name = asName(FORMATS[format].nameOf(secret, field) ?? '');
  const namespaces = parseList(field('namespaces'));
  if (!name || name === HUB || isTerminating(secret)) return [];
  return [
    {
      name,
      labels: { ...secret.metadata.labels, [CLUSTER_LABEL]: name },
      namespaces: namespaces.length > 0 ? namespaces : undefined,
      format,
      secret,
      credentials: () => FORMATS[format].credentials(field),
    },
  ];
}

const placesOf = ({
  stateNamespace,
  clusterSecrets,
}: Config): { format: Joined['format']; namespace: string }[] => [
  { format: 'join', namespace: stateNamespace },
  ...clusterSecrets,
];

/** Whether a change of this object may be one of the fleet. With its labels, the answer is exact. */
export function mayNameMember(config: Config, key: Key, labels?: Record<string, string>): boolean {
  if (isMemberState(config, key)) return true;
  return (
    sameResource(key, SECRETS) &&
    config.clusterSecrets.some(
      ({ format, namespace }) =>
        namespace === key.namespace &&
        (!labels || matchesSelector(parseSelector(FORMATS[format].labelSelector), labels)),
    )
  );
}

export async function readMemberRecords({ cluster, config }: Context): Promise<MemberRecord[]> {
  const objects = await cluster.list(CONFIG_MAPS, {
    namespace: config.stateNamespace,
    labelSelector: MEMBER,
  });
  return objects.filter(({ metadata }) => metadata.name.startsWith(MEMBER_PREFIX)).map(readMemberRecord);
}

/** In the order of their names. Of two Secrets for one name the first counts, so `join` wins. A failed list throws. */
export async function readFleet(context: Context): Promise<Joined[]> {
  const { cluster, config } = context;
  const lists = (config.secrets ? placesOf(config) : []).map(async ({ format, namespace }) =>
    (await cluster.list(SECRETS, { namespace, labelSelector: FORMATS[format].labelSelector })).flatMap(
      (secret) => joinedBy(format, secret),
    ),
  );
  const fleet = new Map(
    (await Promise.all(lists))
      .flat()
      .toReversed()
      .map((one) => [one.name, one]),
  );
  for (const record of fleet.size > 0 ? await readMemberRecords(context) : []) {
    const joined = fleet.get(record.name);
    if (joined) joined.record = record;
  }
  return [...fleet.values()].sort((one, other) => (one.name < other.name ? -1 : 1));
}

export const isMemberPaused = ({ record }: Joined): boolean => isPaused(record?.object);

/** Which members get copies of this source. Throws an InputError if it may not have what it asks for. */
export function membersAskedBy(
  source: KubeObject,
  { secretsToMembers }: Pick<Config, 'secretsToMembers'>,
): (member: Pick<Joined, 'labels'>) => boolean {
  const selector = readAnnotation(source, REPLICATE_TO_CLUSTERS, (text) => {
    if (text) return parseSelector(text);
    throw new InputError('is empty', `write a label selector, or ${CLUSTER_LABEL} for every member`);
  });
  if (!selector) return () => false;
  const { namespace = '' } = source.metadata;
  if (source.kind === SECRETS.kind && !globMatcher(secretsToMembers)(namespace))
    throw new InputError(
      `${REPLICATE_TO_CLUSTERS}: Secrets of ${namespace} may not leave this cluster`,
      'an operator can add the namespace to the setting secretsToMembers',
    );
  return ({ labels }) => matchesSelector(selector, labels);
}

/** None if what the source asks for is at fault. */
export function chosenBy<One extends Pick<Joined, 'labels'>>(
  source: KubeObject,
  fleet: One[],
  config: Config,
): One[] {
  const isAsked = orFault(() => membersAskedBy(source, config));
  return isAsked instanceof InputError ? [] : fleet.filter(isAsked);
}

export const MEMBERS_LEFT_OUT =
  'Member clusters, and rollouts to them, are left out: you may not read their Secrets.';
