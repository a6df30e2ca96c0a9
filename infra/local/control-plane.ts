import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadCredentials } from '../../shared/kube/client/http/credentials.ts';
import { Transport } from '../../shared/kube/client/http/transport.ts';
import { writeControlPlaneFiles, type ControlPlaneFiles } from './control-plane-files.ts';
import { Daemon, freePorts } from './process.ts';
import { ensureTools, type Tools } from './tools.ts';
import { CONTROL_PLANE } from './toolsets.ts';

const CONTROLLERS =
  'garbagecollector,namespace,deployment,replicaset,statefulset,daemonset,job,cronjob,serviceaccount,serviceaccount-token,resourcequota';

/** A real etcd, API server and controller manager on loopback. No kubelet: Pods appear and stay Pending. */
export class ControlPlane {
  readonly folder = mkdtempSync(join(tmpdir(), 'kube-ripple-'));
  readonly server: string;
  readonly etcdUrl: string;
  readonly files: ControlPlaneFiles;
  private readonly daemons = new Map<string, Daemon>();
  private readonly removeFolder = (): void =>
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });

  private constructor(
    readonly tools: Tools,
    private readonly ports: number[],
    private readonly apiServerFlags: string[],
  ) {
    this.server = `https://${this.address(0)}`;
    this.etcdUrl = `http://${this.address(1)}`;
    this.files = writeControlPlaneFiles(this.folder, this.server);
    process.on('exit', this.removeFolder);
  }

  /** Starts etcd and the API server. Start the controllers after the CRDs, or they notice those late. */
  static async start(apiServerFlags: string[] = []): Promise<ControlPlane> {
    const tools = await ensureTools(CONTROL_PLANE);
    for (let attempt = 1; ; attempt++) {
      const plane = new ControlPlane(tools, await freePorts(3), apiServerFlags);
      try {
        await plane.startEtcd();
        await plane.startApiServer();
        return plane;
      } catch (error) {
        await plane.stop();
        // Another process may have taken a port between our check and our use of it.
        if (attempt === 3 || !String(error).includes('address already in use')) throw error;
      }
    }
  }

  async startApiServer(): Promise<void> {
    const transport = new Transport(loadCredentials({ kubeconfig: this.files.kubeconfig }));
    const answers = (path: string): Promise<boolean> =>
      transport.open({ path }).then(
        (response) => response.resume().statusCode === 200,
        () => false,
      );
    await this.launch('kube-apiserver', [
      `--etcd-servers=${this.etcdUrl}`,
      `--secure-port=${this.ports[0] ?? 0}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.96.0.0/16',
      // A webhook that names a Service is then looked up among its endpoints, and never dialled off loopback.
      '--enable-aggregator-routing',
      ...this.files.flags,
      ...this.apiServerFlags,
    ]).ready(async () => (await answers('/readyz')) && answers('/api/v1/namespaces/default'));
  }

  async stopApiServer(): Promise<void> {
    await this.daemons.get('kube-apiserver')?.stop();
  }

  startControllers(): void {
    this.launch('kube-controller-manager', [
      `--kubeconfig=${this.files.kubeconfig}`,
      `--controllers=${CONTROLLERS}`,
      `--service-account-private-key-file=${this.files.signingKeyFile}`,
      '--secure-port=0',
      '--leader-elect=false',
      '--kube-api-qps=200',
      '--kube-api-burst=400',
    ]);
  }

  async stopControllers(): Promise<void> {
    await this.daemons.get('kube-controller-manager')?.stop();
  }

  /** The data is thrown away, so nothing needs a graceful end. */
  async stop(): Promise<void> {
    await Promise.all([...this.daemons.values()].map((daemon) => daemon.stop()));
    process.off('exit', this.removeFolder);
    this.removeFolder();
  }

  private async startEtcd(): Promise<void> {
    const [clients, peers] = [this.etcdUrl, `http://${this.address(2)}`];
    await this.launch('etcd', [
      `--data-dir=${join(this.folder, 'etcd')}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
    ]).ready(() =>
      fetch(`${clients}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  }

  private address(index: number): string {
    return `127.0.0.1:${this.ports[index] ?? 0}`;
  }

  private launch(program: string, args: string[]): Daemon {
    // etcd 3.4 refuses to start on Arm without this.
    const env = { ...process.env, ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) };
    const daemon = new Daemon(this.tools(program), args, { env });
    this.daemons.set(program, daemon);
    return daemon;
  }
}
