import { Readable } from 'node:stream';

/** `configmaps` of `/api/v1/namespaces/red/configmaps/conf`. */
function kindOf(path) {
  const steps = path.replace(/^\/(api|apis\/[^/]+)\/[^/]+\/|\?.*/g, '').split('/');
  return steps[0] === 'namespaces' && steps[2] && steps[2] !== 'finalize' ? steps[2] : steps[0];
}

/**
 * Nine in ten requests of a history are reads, and most repeat the last. This gives them the API server's last answer
 * for as long as nothing of that kind is written, which is what it would say again. It is exact only where every
 * write goes through this one transport: so with no controllers and no kubectl.
 */
export function cacheReads(transport) {
  const open = transport.open.bind(transport);
  const kinds = new Map();
  transport.open = async (request) => {
    const { method = 'GET', path, query, headers } = request;
    if (query?.watch || path.includes('watch=true')) return open(request);
    const kind = kinds.get(kindOf(path)) ?? { answers: new Map(), writes: 0 };
    kinds.set(kindOf(path), kind);
    if (method !== 'GET') {
      kind.writes++;
      kind.answers = new Map();
      return open(request).finally(() => kind.writes--);
    }
    if (kind.writes > 0) return open(request);
    // If a write begins meanwhile, this map is no longer the kind's.
    const { answers } = kind;
    const key = JSON.stringify([path, query, headers?.accept]);
    if (!answers.has(key)) {
      const answer = await open(request);
      if (![200, 404].includes(answer.statusCode)) return answer;
      const body = Buffer.concat(await answer.toArray());
      const { 'content-type': type } = answer.headers;
      answers.set(key, {
        body,
        statusCode: answer.statusCode,
        headers: { 'content-type': type, 'content-length': body.length },
      });
    }
    const { body, ...head } = answers.get(key);
    return Object.assign(Readable.from([body]), head, { complete: true });
  };
}
