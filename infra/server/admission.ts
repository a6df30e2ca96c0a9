import { setTimeout as sleep } from 'node:timers/promises';
import { createServer, type Server } from 'node:https';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import type { Invoker } from '../../functions/invoker.ts';
import { reachesAdmit } from '../../shared/binding/admission/probe.ts';
import { webhookConfiguration } from '../../shared/binding/admission/webhook.ts';
import { placeholder } from '../../shared/kube/objects/kube-object.ts';
import { MUTATING_WEBHOOKS, SERVICE_ACCOUNTS } from '../../shared/kube/objects/resources.ts';
import { InputError, messageOf } from '../../shared/kube/values/input-error.ts';
import { type Runtime, withContext } from '../../shared/runtime/context.ts';
import { readUserFile } from '../../shared/runtime/settings/load.ts';
import { close, listen, routeToFunctions } from './router.ts';

const RELOAD_MS = 60_000;
/** How long the API server may take to start calling a new webhook, and how often it is tried. */
const TAKE_UP = { ms: 3000, everyMs: 50 };
const TEN_YEARS_MS = 3650 * 86_400_000;

export interface AdmissionOptions {
  invokers: Invoker[];
  host: string;
  admitPort?: number;
  admitUrl?: string;
  admitCertDir?: string;
}

interface KeyPair {
  cert: string;
  key: string;
}

export interface Admission {
  stop(): Promise<void>;
}

export async function selfSigned(hostname: string): Promise<KeyPair> {
  const host = hostname.replace(/^\[|\]$/g, '');
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'kube-ripple' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    // The API server's clock may be behind ours.
    notBeforeDate: new Date(Date.now() - 86_400_000),
    notAfterDate: new Date(Date.now() + TEN_YEARS_MS),
    extensions: [
      { name: 'subjectAltName', altNames: [isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }] },
    ],
  });
  return { cert, key };
}

function admitServer(keys: KeyPair, { invokers }: AdmissionOptions): Server {
  return createServer(
    keys,
    routeToFunctions(
      invokers.filter(({ name }) => name === 'admit'),
      (_request, response) => response.writeHead(404).end(),
    ),
  );
}

/** Somebody else issues the certificate and registers the webhook. A renewed certificate is picked up. */
async function serveWithFiles(
  { log }: Runtime,
  folder: string,
  options: AdmissionOptions,
): Promise<Admission> {
  const { host, admitPort = 0 } = options;
  const read = (): KeyPair => ({
    cert: readUserFile(join(folder, 'tls.crt')),
    key: readUserFile(join(folder, 'tls.key')),
  });
  const server = admitServer(read(), options);
  log.info(`admit listens on port ${await listen(server, host, admitPort)}`);
  const reload = setInterval(() => {
    try {
      server.setSecureContext(read());
    } catch (error) {
      log.warn(`admit keeps its certificate: ${messageOf(error)}`);
    }
  }, RELOAD_MS).unref();
  return { stop: () => close(server).finally(() => clearInterval(reload)) };
}

function publicUrl({ host, admitUrl }: AdmissionOptions): URL {
  const address = admitUrl ?? `https://${isIP(host) === 6 ? `[${host}]` : host}`;
  const url = URL.canParse(address) ? new URL('/admit', address) : undefined;
  if (url?.protocol === 'https:' && !['0.0.0.0', '[::]'].includes(url.hostname)) return url;
  throw new InputError(
    `the API server cannot call ${address}; say where it reaches this process with --admit-url https://HOST:PORT`,
  );
}

/** Serves `admit` over HTTPS and, with a certificate of its own making, registers it for as long as it runs. */
export async function serveAdmission(
  runtime: Runtime,
  options: AdmissionOptions,
): Promise<Admission | undefined> {
  const { config, log } = runtime;
  const { live } = runtime.member;
  if (options.admitCertDir) return serveWithFiles(runtime, options.admitCertDir, options);
  if (config.dryRun) {
    log.info('would register the webhook');
    return undefined;
  }
  const url = publicUrl(options);
  const keys = await selfSigned(url.hostname);
  const server = admitServer(keys, options);
  const port = await listen(server, options.host, options.admitPort ?? Number(url.port));
  if (!options.admitUrl) url.port = String(port);
  const object = webhookConfiguration(config, {
    url: url.href,
    caBundle: Buffer.from(keys.cert).toString('base64'),
  });
  const write = { resource: MUTATING_WEBHOOKS, summary: 'admit' };
  const outcome = await live.write({ ...write, verb: 'apply', object, fieldManager: 'kube-ripple-run' });
  if (outcome.result !== 'written') {
    await close(server);
    throw new Error(`cannot register the webhook: ${outcome.message}`);
  }
  log.info(`admit is registered at ${url.href}`);
  return {
    async stop() {
      // Guarded, so a later run's registration stays.
      await live.write({ ...write, verb: 'delete', object: outcome.object ?? object });
      await close(server);
    },
  };
}

/** Whether a dry run comes back from `admit` within `ms`. */
async function isReached(runtime: Runtime, ms: number): Promise<boolean> {
  const probe = placeholder(SERVICE_ACCOUNTS.kind, { namespace: 'default', name: 'kube-ripple-probe' });
  const giveUpAt = Date.now() + ms;
  while (!(await withContext(runtime, (context) => reachesAdmit(context, probe)))) {
    if (Date.now() >= giveUpAt) return false;
    await sleep(TAKE_UP.everyMs);
  }
  return true;
}

/** Without being asked, `run` registers only with an API server on this machine, and stays only if that reaches it. */
export async function serveAdmissionIfReached(
  runtime: Runtime,
  options: AdmissionOptions,
): Promise<Admission | undefined> {
  const doWithout = (why: string): void =>
    runtime.log.warn(
      `admit is off, since ${why}; config that ships with its app is not shielded. Use the chart, or pass --admit with --host and --admit-url; --no-admit silences this`,
    );
  if (runtime.config.dryRun) return undefined;
  const { hostname } = new URL(runtime.member.live.transport.credentials.server);
  if (!/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname)) {
    doWithout('the API server is on another machine');
    return undefined;
  }
  let admission: Admission | undefined;
  try {
    if (await isReached(runtime, 0)) {
      runtime.log.info('another process serves admit');
      return undefined;
    }
    admission = await serveAdmission(runtime, options);
    if (await isReached(runtime, TAKE_UP.ms)) return admission;
    doWithout('the API server does not reach this process');
  } catch (error) {
    doWithout(messageOf(error));
  }
  await admission?.stop();
  return undefined;
}
