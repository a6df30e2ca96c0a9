import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Daemon, freePorts } from './process.ts';
import { ensureTools } from './tools.ts';
import { PROMETHEUS } from './toolsets.ts';

const INTERVAL = '500ms';

export interface LocalPrometheus {
  url: string;
  stop: () => Promise<void>;
}

/** A real Prometheus on loopback, which scrapes `metrics` and evaluates `rules` twice a second. */
export async function startPrometheus(metrics: () => string, rules: object[]): Promise<LocalPrometheus> {
  const program = (await ensureTools(PROMETHEUS))('prometheus');
  const folder = await mkdtemp(join(tmpdir(), 'kube-ripple-prometheus-'));
  const [exporterPort = 0, port = 0] = await freePorts(2);
  const exporter = createServer((_, response) => response.end(metrics())).listen(exporterPort, '127.0.0.1');
  await once(exporter, 'listening');
  const config = {
    global: { scrape_interval: INTERVAL, evaluation_interval: INTERVAL },
    rule_files: ['rules.yaml'],
    scrape_configs: [
      { job_name: 'pods', honor_labels: true, static_configs: [{ targets: [`127.0.0.1:${exporterPort}`] }] },
    ],
  };
  await writeFile(join(folder, 'prometheus.yml'), JSON.stringify(config));
  await writeFile(join(folder, 'rules.yaml'), JSON.stringify({ groups: [{ name: 'apps', rules }] }));
  const daemon = new Daemon(program, [`--web.listen-address=127.0.0.1:${port}`], { cwd: folder });
  const url = `http://127.0.0.1:${port}`;
  // It finds its targets some seconds after it is ready.
  await daemon.ready(async () => {
    const answer = await fetch(`${url}/api/v1/query?query=up`).catch(() => undefined);
    return (await answer?.text())?.includes('"value"') === true;
  });
  return {
    url,
    async stop() {
      await daemon.stop();
      exporter.close();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
