import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { sameResource } from '../../kube/objects/key.ts';
import { groupOf, kubeObjectSchema, type KubeObject } from '../../kube/objects/kube-object.ts';
import { NAMESPACES, SECRETS, type KindId } from '../../kube/objects/resources.ts';
import { stringAt } from '../../kube/values/fields.ts';
import { parseJson } from '../../kube/values/text.ts';
import type { Context } from '../../runtime/context.ts';
import { isMarkedBy } from '../owners/marks.ts';
import { groupKind } from '../watches/dependent-kinds.ts';
import type { Forbidden } from './advice.ts';
import { marked, needsMark, parseBody, targetOf, type Target } from './api-call.ts';
import { SeenSecrets } from './seen-secrets.ts';
import { declineUpgrade, joinUpgraded, UPGRADE_HEADERS } from './tunnel.ts';

const PASSED_HEADERS = /^(accept|content-type|user-agent|impersonate-.*)$/;
/** These reach into a container, whatever the method. */
const INTO_POD = ['exec', 'attach', 'portforward', 'log'];

/** A call that the proxy itself turns down. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** The operator's settings bind a playbook as they bind every function. */
function objection(
  { allows, config }: Context,
  request: IncomingMessage,
  target: Target,
): string | undefined {
  if (!config.secrets && sameResource(target, SECRETS)) return 'the secrets setting is off';
  const namespace = sameResource(target, NAMESPACES) ? target.name : target.namespace;
  const onlyReads = request.method === 'GET' && !INTO_POD.includes(target.subresource ?? '');
  return onlyReads || allows(namespace) ? undefined : `the namespaces setting leaves out ${namespace ?? ''}`;
}

function headersOf({ headers }: IncomingMessage, ...patterns: RegExp[]): Record<string, string> {
  const passed = Object.entries(headers).filter(([name]) => patterns.some((pattern) => pattern.test(name)));
  return Object.fromEntries(passed.map(([name, value]) => [name, String(value)]));
}

/** One run's way to the API server, and what passed along it. */
export class Relay {
  readonly secrets = new SeenSecrets();
  /** The kinds of the objects that it showed with the owner's mark. Those from before an upgrade are only read. */
  readonly owned = new Map<string, KindId>();
  /** The last call, if it was forbidden. With `no_log`, nothing else tells why its task failed. */
  forbidden?: Forbidden;

  constructor(
    private readonly context: Context,
    private readonly owner: KubeObject,
  ) {}

  async pass(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url: path = '' } = request;
    const target = this.admit(request);
    const body = await this.bodyFor(request, target);
    const hungUp = new AbortController();
    response.on('close', () => response.writableFinished || hungUp.abort());
    const answer = await this.context.member.live.transport.open({
      method,
      path,
      headers: headersOf(request, PASSED_HEADERS),
      body: body.length > 0 ? body : undefined,
      signal: hungUp.signal,
      timeoutMs: this.context.config.playbookTimeout,
    });
    response.writeHead(answer.statusCode ?? 502, answer.headers);
    const isStream = target?.subresource !== undefined || /\bwatch[=/]/.test(path);
    if (!target || (isStream && answer.statusCode !== 403)) {
      response.flushHeaders();
      return pipeline(answer, response);
    }
    const whole = await buffer(answer);
    this.note(target, answer, parseBody(whole));
    response.end(whole);
  }

  /** Exec, attach and port-forward. */
  async upgrade(request: IncomingMessage, client: Duplex): Promise<void> {
    const target = this.admit(request);
    if (!target || !INTO_POD.includes(target.subresource ?? ''))
      throw new Refusal(501, 'only exec, attach, logs and port-forward may upgrade their connection');
    const headers = headersOf(request, PASSED_HEADERS, UPGRADE_HEADERS);
    const answer = await this.context.member.live.transport.open({
      method: request.method,
      path: request.url ?? '',
      headers,
    });
    if (answer.statusCode === 101) return joinUpgraded(client, answer);
    const body = await text(answer);
    this.note(target, answer, parseJson(body));
    declineUpgrade(client, answer.statusCode ?? 502, body);
  }

  private admit(request: IncomingMessage): Target | undefined {
    const { url: path = '' } = request;
    if (!path.startsWith('/')) throw new Refusal(400, 'this proxy leads only to the API server');
    const target = targetOf(path.split('?')[0] ?? '');
    const fault = target && objection(this.context, request, target);
    if (target) this.forbidden = fault ? { target, setting: fault } : undefined;
    if (fault) throw new Refusal(403, fault);
    return target;
  }

  private note(target: Target, { statusCode }: IncomingMessage, body: unknown): void {
    const verb = /cannot (\w+) resource/.exec(stringAt(body, ['message']) ?? '')?.[1];
    if (statusCode === 403 && verb) this.forbidden = { target, verb };
    if (sameResource(target, SECRETS)) this.secrets.note(body);
    this.secrets.noteNames(body);
    const object = kubeObjectSchema.safeParse(body).data;
    if (!object || groupOf(object.apiVersion) === 'meta.k8s.io' || !isMarkedBy(object, this.owner)) return;
    this.owned.set(groupKind(object), { apiVersion: object.apiVersion, kind: object.kind });
  }

  /** Refuses an object that must be marked and cannot be: it would never be watched or cleaned up. */
  private async bodyFor(request: IncomingMessage, target: Target | undefined): Promise<Buffer> {
    const body = await buffer(request);
    if (!target || body.length === 0) return body;
    const contentType = request.headers['content-type'];
    const manifest = parseBody(body, contentType);
    if (sameResource(target, SECRETS)) this.secrets.note(manifest);
    if (!(await needsMark(this.context, this.owner, { method: request.method, contentType }, target)))
      return body;
    const owned = marked(manifest, target, this.owner);
    if (owned) return Buffer.from(JSON.stringify(owned));
    throw new Refusal(
      415,
      'send objects as JSON or YAML with valid metadata, so that they can be given their owner',
    );
  }
}
