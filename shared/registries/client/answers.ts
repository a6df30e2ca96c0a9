import { LRUCache } from 'lru-cache';
import { digest } from '../../kube/values/digest.ts';
import type { Context } from '../../runtime/context.ts';
import { LookUpError, type LookUpFault } from './address.ts';
import { RegistryClient } from './client.ts';
import { asLookUpError } from './connection.ts';
import type { Login } from './logins.ts';

const MAX_SESSIONS = 2000;
const MAX_TAGS = 500_000;
const MAX_DIGESTS = 100;
/** How long a failure that may end by itself stands for an answer. */
const FAILURE_MS = 20_000;

/** What the registry said, and when we began to ask. */
export type Lookup<Value> = { askedAt: number } & (
  { value: Value; fault?: undefined } | { value?: undefined; fault: LookUpFault }
);

interface Kept<Value> {
  askedAt: number;
  lookup: Promise<Lookup<Value>>;
  expiresAt: number;
}

/** The last answers for one repository and one login. Whoever has both shares them, and requests in flight too. */
class Session {
  private readonly lists = new LRUCache<string, Kept<string[]>>({ max: 1 });
  private readonly digests = new LRUCache<string, Kept<string>>({ max: MAX_DIGESTS });
  private readonly images = new LRUCache<string, Kept<string[]>>({ max: MAX_DIGESTS });
  private limited?: LookUpFault;

  constructor(
    private readonly client: RegistryClient,
    private readonly onListed: (tags: number) => void,
  ) {}

  tags(since: number): Promise<Lookup<string[]>> {
    return this.shared(this.lists, '', since, async () => {
      const tags = await this.client.tags();
      this.onListed(tags.length);
      return tags;
    });
  }

  digest(tag: string, since: number): Promise<Lookup<string>> {
    return this.shared(this.digests, tag, since, () => this.client.digest(tag));
  }

  /** What a digest stands for never changes. */
  platforms(digest: string): Promise<Lookup<string[]>> {
    return this.shared(this.images, digest, 0, () => this.client.platforms(digest));
  }

  private shared<Value>(
    answers: LRUCache<string, Kept<Value>>,
    question: string,
    since: number,
    ask: () => Promise<Value>,
  ): Promise<Lookup<Value>> {
    const askedAt = Date.now();
    const earlier = answers.get(question);
    if (earlier && earlier.askedAt >= since && earlier.expiresAt > askedAt) return earlier.lookup;
    if (this.limited && (this.limited.retryAt ?? 0) > askedAt)
      return Promise.resolve({ askedAt, fault: this.limited });
    const lookup = ask().then(
      (value) => ({ askedAt, value }),
      (thrown: unknown) => {
        const error = asLookUpError(thrown);
        if (!(error instanceof LookUpError)) throw error;
        const { fault } = error;
        if (fault.retryAt) this.limited = fault;
        const mayEnd = fault.reason === 'RegistryFailed' || since === 0;
        kept.expiresAt = fault.retryAt ?? (mayEnd ? Date.now() + FAILURE_MS : Infinity);
        return { askedAt, fault };
      },
    );
    const kept: Kept<Value> = { askedAt, lookup, expiresAt: Infinity };
    answers.set(question, kept);
    return lookup;
  }
}

/** A session's size is its number of tags. */
const registrySessions = (): LRUCache<string, { session: Session }> =>
  new LRUCache({ max: MAX_SESSIONS, maxSize: MAX_TAGS });

function sessionFor(base: URL, login: Login | undefined, { member, config }: Context): Session {
  const [sessions, id] = [member.cache(registrySessions), `${base.href} ${login?.id ?? ''}`];
  const known = sessions.get(id)?.session;
  if (known) return known;
  // The cache takes a new size only with a new value, hence the wrapper.
  const keep = (tags: number): void =>
    void sessions.set(id, { session }, { size: Math.min(tags + 1, MAX_TAGS) });
  const session = new Session(new RegistryClient(base, login, config), keep);
  keep(0);
  return session;
}

/** A repository as one namespace may see it. An answer may be an earlier one, if it was asked for at `since` or later. */
export class Repository {
  constructor(
    private readonly base: URL,
    private readonly logins: Login[],
    private readonly context: Context,
  ) {}

  tags(since: number): Promise<Lookup<string[]>> {
    return this.withEachLogin((session) => session.tags(since));
  }

  digest(tag: string, since: number): Promise<Lookup<string>> {
    return this.withEachLogin((session) => session.digest(tag, since));
  }

  /** Each as os/architecture. None if the image does not say, or is gone. */
  async platforms(digest: string): Promise<Lookup<string[]>> {
    const lookup = await this.withEachLogin((session) => session.platforms(digest));
    return lookup.fault?.reason === 'NotFound' ? { askedAt: lookup.askedAt, value: [] } : lookup;
  }

  /** As kubelet does, until one is accepted. */
  private async withEachLogin<Value>(
    ask: (session: Session) => Promise<Lookup<Value>>,
  ): Promise<Lookup<Value>> {
    const [first, ...others] = this.logins;
    let lookup = await ask(sessionFor(this.base, first, this.context));
    for (const login of others)
      if (lookup.fault?.reason === 'LoginRefused')
        lookup = await ask(sessionFor(this.base, login, this.context));
    return lookup;
  }
}

/** When the poll that is due began, and when the next is. The beat is the repository's, so its followers poll together. */
export function beatOf(repository: string, intervalMs: number, now: number): { last: number; next: number } {
  const interval = Math.round(intervalMs);
  const last = now - ((now - parseInt(digest(repository, 8), 16)) % interval);
  return { last, next: last + interval };
}
