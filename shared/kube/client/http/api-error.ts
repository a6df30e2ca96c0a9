import * as z from 'zod';
import { messageOf } from '../../values/input-error.ts';

const statusSchema = z.object({
  reason: z.string().optional(),
  message: z.string().optional(),
  details: z
    .object({
      causes: z
        .array(
          z.object({
            reason: z.string().optional(),
            field: z.string().optional(),
            message: z.string().optional(),
          }),
        )
        .optional(),
    })
    .optional(),
});
type Status = z.infer<typeof statusSchema>;

const DENIED_BY_RBAC = /is forbidden: User "[^"]*" cannot \w+ resource/;
/** GKE keeps everybody out of the namespaces that it manages, in words like RBAC's. No role would help. */
const DENIED_BY_GKE = /GKE Warden(?: authz \[denied by [\w-]+\])?/;
const QUOTA_NOT_READY = /status unknown for quota/;
const REFUSER = /exceeded quota: [\w.-]+|webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'/;

/** The parts of a refusal that the API server words itself, from names and numbers. */
const FREE_OF_VALUES =
  /exceeded quota: [\w.-]+|namespace \S+ because it is being terminated|admission webhook "[\w.-]+" denied the request|failed calling webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'|namespaces "[\w.-]+" not found|User "[^"]*" cannot \w+ resource "secrets"/;

/** Validation and webhooks quote what they reject, so a Secret's refusal is rebuilt from safe parts. */
function withoutValues({ message = '', details }: Status): string {
  const fields = details?.causes?.flatMap(({ field, reason }) =>
    field ? `${field} (${reason ?? 'invalid'})` : [],
  );
  const parts = [
    ...[FREE_OF_VALUES, DENIED_BY_GKE].map((safe) => safe.exec(message)?.[0]),
    ...(fields ?? []),
  ].filter(Boolean);
  return parts.join(', ') || 'the details are withheld, as they may quote the Secret';
}

/** Validation prints the whole of a value that it rejects, a pod template for one, and only then says why. */
function withoutDumps({ message = '', details }: Status): string {
  return (details?.causes ?? []).reduce((text, { message: cause = '' }) => {
    const why = /^Invalid value: [^]{80,}[}\]]: ([^]+)$/.exec(cause)?.[1] ?? cause;
    return text.replace(cause, () => why.split('\n')[0] ?? '');
  }, message);
}

/** An answer of the API server other than success. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly reason: string;
  /** The quota, webhook or policy that refused. The API server names it only in its message. */
  readonly refuser?: string;
  /** Whether the same request may succeed later with nothing changed by the object's author. */
  readonly transient: boolean;

  constructor(
    readonly status: number,
    body: unknown,
    options: { aboutSecret?: boolean } = {},
    readonly retryAfterMs?: number,
  ) {
    const parsed = statusSchema.safeParse(body).data ?? {};
    const message = parsed.message ?? '';
    const detail = options.aboutSecret ? withoutValues(parsed) : withoutDumps(parsed).slice(0, 800);
    super(`the API server answered ${status}${detail ? `: ${detail}` : ''}`);
    this.refuser = REFUSER.exec(detail)?.[0];
    this.reason = parsed.reason ?? `Status${status}`;
    const lacksRole = DENIED_BY_RBAC.test(message) && !DENIED_BY_GKE.test(message);
    this.transient =
      [401, 408, 409, 410, 429].includes(status) ||
      status >= 500 ||
      (status === 403 && (lacksRole || QUOTA_NOT_READY.test(message)));
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The API server gave no answer. */
export class UnreachableError extends Error {
  override readonly name = 'UnreachableError';
}

/** Rethrows all but "you may not read that". */
export function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
  return undefined;
}

/** Why one kind cannot be listed although others can: we may not, or its API service is down. Rethrows all else. */
export function whyUnlisted(error: unknown): string {
  if (!hasStatus(error, 403, 503)) throw error;
  return messageOf(error);
}
