import { groupOf, type KubeObject } from '../../kube/objects/kube-object.ts';
import { EACH, type Path, type Pattern } from '../../kube/values/fields.ts';
import { podTemplatePath } from '../kinds.ts';

/** A field that names something. */
export interface FieldRule {
  names: 'ConfigMap' | 'Secret' | 'image';
  /** Ends at the string itself. */
  pattern: Pattern;
}

/** Expands `a.{b,c}[*].d` into patterns. */
function patterns(text: string): Pattern[] {
  const [choice, options = ''] = /\{([^}]*)\}/.exec(text) ?? [];
  if (choice) return options.split(',').flatMap((option) => patterns(text.replace(choice, option)));
  return [text.split('.').flatMap((step) => (step.endsWith('[*]') ? [step.slice(0, -3), EACH] : [step]))];
}

function rules(fields: Partial<Record<FieldRule['names'], string[]>>): FieldRule[] {
  return (['ConfigMap', 'Secret', 'image'] as const).flatMap((names) =>
    (fields[names] ?? []).flatMap(patterns).map((pattern) => ({ names, pattern })),
  );
}

const CONTAINERS = '{containers,initContainers,ephemeralContainers}[*]';

export const POD_SPEC = rules({
  image: [`${CONTAINERS}.image`, 'volumes[*].image.reference'],
  ConfigMap: [
    `${CONTAINERS}.env[*].valueFrom.configMapKeyRef.name`,
    `${CONTAINERS}.envFrom[*].configMapRef.name`,
    'volumes[*].configMap.name',
    'volumes[*].projected.sources[*].configMap.name',
  ],
  Secret: [
    `${CONTAINERS}.env[*].valueFrom.secretKeyRef.name`,
    `${CONTAINERS}.envFrom[*].secretRef.name`,
    'volumes[*].{secret,azureFile}.secretName',
    'volumes[*].projected.sources[*].secret.name',
    'volumes[*].csi.nodePublishSecretRef.name',
    'volumes[*].{cephfs,cinder,flexVolume,iscsi,rbd,scaleIO,storageos}.secretRef.name',
    'imagePullSecrets[*].name',
  ],
});

const APP_VALUES = [
  'spec.fetch[*].inline.pathsFrom[*]',
  'spec.template[*].ytt.inline.pathsFrom[*]',
  'spec.template[*].{ytt,helmTemplate,cue}.valuesFrom[*]',
];
const REPOSITORY_VALUES = 'spec.fetch.inline.pathsFrom[*]';
const KUBECONFIG = 'spec.cluster.kubeconfigSecretRef.name';

function podSpecAt(template: Path): FieldRule[] {
  return POD_SPEC.map(({ names, pattern }) => ({ names, pattern: [...template, 'spec', ...pattern] }));
}

const OTHER_KINDS = new Map<string, FieldRule[]>([
  ['ServiceAccount.', rules({ Secret: ['{imagePullSecrets,secrets}[*].name'] })],
  ['Service.serving.knative.dev', podSpecAt(['spec', 'template'])],
  ['Ingress.networking.k8s.io', rules({ Secret: ['spec.tls[*].secretName'] })],
  [
    'App.kappctrl.k14s.io',
    rules({
      ConfigMap: APP_VALUES.map((at) => `${at}.configMapRef.name`),
      Secret: [
        ...APP_VALUES.map((at) => `${at}.secretRef.name`),
        KUBECONFIG,
        'spec.fetch[*].{imgpkgBundle,http,git,helmChart.repository}.secretRef.name',
        'spec.template[*].sops.pgp.privateKeySecretRef.name',
      ],
    }),
  ],
  ['PackageInstall.packaging.carvel.dev', rules({ Secret: ['spec.values[*].secretRef.name', KUBECONFIG] })],
  [
    'PackageRepository.packaging.carvel.dev',
    rules({
      ConfigMap: [`${REPOSITORY_VALUES}.configMapRef.name`],
      Secret: [`${REPOSITORY_VALUES}.secretRef.name`],
    }),
  ],
]);

const rulesByTemplate = new Map<Path, FieldRule[]>();

/** The union of kapp's and Spinnaker's tables, and what both miss. */
export function builtInRules(object: KubeObject): FieldRule[] {
  const template = podTemplatePath(object);
  if (!template) return OTHER_KINDS.get(`${object.kind}.${groupOf(object.apiVersion)}`) ?? [];
  const known = rulesByTemplate.get(template) ?? podSpecAt(template);
  rulesByTemplate.set(template, known);
  return known;
}
