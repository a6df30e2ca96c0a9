/** Programs that come together. */
export interface Toolset {
  /** The name of its folder in the cache. Change it when `packages` changes. */
  name: string;
  programs: string[];
  /** conda-forge package specs. */
  packages: string[];
  /** Skip `KUBEBUILDER_ASSETS` and PATH, for tools that need more than the programs themselves. */
  cacheOnly?: boolean;
  /** The makers' own Linux builds, for machines without conda. */
  releases?: (architecture: string) => Release[];
}

export interface Release {
  url: string;
  /** A file with the SHA-256 of `url`: alone, or as `sha256sum` lists it. */
  checksums: string;
  /** For a .tar.gz: the member that is the program. */
  member?: string;
}

const KUBERNETES = 'v1.34.1';
const ETCD = 'v3.5.21';
const HELM_VERSION = 'v4.0.0';

export const CONTROL_PLANE: Toolset = {
  name: 'kubernetes-1.34',
  programs: ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'],
  packages: ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'],
  releases(architecture) {
    const etcd = `etcd-${ETCD}-linux-${architecture}`;
    const etcdRelease = `https://github.com/etcd-io/etcd/releases/download/${ETCD}`;
    const kubernetes = ['kube-apiserver', 'kube-controller-manager', 'kubectl'].map(
      (program) => `https://dl.k8s.io/release/${KUBERNETES}/bin/linux/${architecture}/${program}`,
    );
    return [
      {
        url: `${etcdRelease}/${etcd}.tar.gz`,
        checksums: `${etcdRelease}/SHA256SUMS`,
        member: `${etcd}/etcd`,
      },
      ...kubernetes.map((url) => ({ url, checksums: `${url}.sha256` })),
    ];
  },
};

export const HELM: Toolset = {
  name: 'helm-4',
  programs: ['helm'],
  packages: ['kubernetes-helm=4'],
  releases(architecture) {
    const url = `https://get.helm.sh/helm-${HELM_VERSION}-linux-${architecture}.tar.gz`;
    return [{ url, checksums: `${url}.sha256sum`, member: `linux-${architecture}/helm` }];
  },
};

/** The providers are plugins in the same prefix, which a `terraform` on PATH does not bring. */
export const TERRAFORM: Toolset = {
  name: 'terraform-2',
  programs: ['terraform'],
  packages: [
    'terraform',
    'terraform-provider-google',
    'terraform-provider-archive',
    'terraform-provider-kubernetes',
    'terraform-provider-time',
  ],
  cacheOnly: true,
};

/** `kubernetes.core` needs the Python client in the interpreter that runs Ansible. */
export const ANSIBLE: Toolset = {
  name: 'ansible',
  programs: ['ansible-playbook'],
  packages: ['ansible', 'python-kubernetes'],
  cacheOnly: true,
};

export const CRANE: Toolset = { name: 'crane', programs: ['crane'], packages: ['crane'] };

export const ACTIONLINT: Toolset = { name: 'actionlint', programs: ['actionlint'], packages: ['actionlint'] };

export const NODE_24: Toolset = {
  name: 'node-24',
  programs: ['node'],
  packages: ['nodejs=24'],
  cacheOnly: true,
};

export const ARGO_CD: Toolset = {
  name: 'argocd-3',
  programs: ['argocd', 'redis-server'],
  packages: ['argocd-cli=3', 'redis-server'],
  // This build of the command is the controller and the repo server too.
  cacheOnly: true,
};

export const FLUX: Toolset = { name: 'flux-2', programs: ['flux'], packages: ['flux=2'] };

export const PROMETHEUS: Toolset = {
  name: 'prometheus-2',
  programs: ['prometheus'],
  packages: ['prometheus=2'],
  cacheOnly: true,
};
