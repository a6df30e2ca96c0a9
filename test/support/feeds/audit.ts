import { join } from 'node:path';
import { startAudited } from '../audit-webhook.ts';
import { ROOT } from '../commands.ts';

/** No forwarder and no sweeps: only the API server's own audit webhook, at Metadata level, through `ingest`. */
export function start(clusterOptions, rippleOptions) {
  const policy = join(ROOT, 'examples/audit-webhook/policy.yaml');
  return startAudited(policy, clusterOptions, rippleOptions, async (ripple, body, { authorization }) => {
    const headers = { 'content-type': 'application/json', authorization };
    const answer = await fetch(`${ripple.url}/ingest/audit`, { method: 'POST', headers, body });
    await answer.arrayBuffer();
    return answer.status;
  });
}
