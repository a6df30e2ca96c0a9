import type { Config } from '../../shared/runtime/config.ts';
import type { Log } from '../../shared/runtime/log.ts';
import type { Follower, WebhookFunction } from '../../shared/runtime/ripple-function.ts';
import { answerAudit } from './audit.ts';
import { answerRegistry } from './registry.ts';

type Followers = Map<string, Follower>;

/** Turns other systems' webhooks into our events. The catalog says what each function follows. */
export function create(_config: Config, _log: Log, loadFollowers: () => Promise<Followers>): WebhookFunction {
  let followers: Promise<Followers> | undefined;
  return {
    needsSender: true,
    async answer(context, request) {
      // The last step alone, since a platform may put the function's name in front.
      const webhook = request.path.split('/').findLast(Boolean);
      if (webhook === 'registry') return answerRegistry(context, request);
      if (webhook === 'audit')
        return answerAudit(context, await (followers ??= loadFollowers()), request.body);
      return { status: 404, body: { error: 'the webhooks of ingest are /audit and /registry' } };
    },
  };
}
