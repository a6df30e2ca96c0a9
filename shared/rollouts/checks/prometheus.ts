import * as z from 'zod';
import { InputError } from '../../kube/values/input-error.ts';
import { parseJson } from '../../kube/values/text.ts';
import { Exchange, NoAnswer } from '../../outbound/exchange.ts';
import type { Series } from './answers.ts';
import { type Endpoint, addressOfEndpoint } from './endpoint.ts';

const TIMEOUT_MS = 20_000;
const MAX_BYTES = 8 * 2 ** 20;

const answerSchema = z.object({
  status: z.enum(['success', 'error']),
  error: z.string().optional(),
  warnings: z.array(z.string()).nullish(),
  /** VictoriaMetrics' word for it. */
  isPartial: z.boolean().optional(),
  data: z.object({ result: z.unknown() }).nullish(),
});

const vectorSchema = z
  .array(z.object({ metric: z.record(z.string(), z.string()), value: z.tuple([z.number(), z.string()]) }))
  .nullable();

/** Some servers put advice on a query's style among their warnings. It says nothing of missing data. */
const ADVICE = /^PromQL info/;

/** The server's own words may quote other namespaces' series, so they are kept apart, for `doctor`. */
export class QueryFailed extends Error {
  constructor(
    message: string,
    readonly detail?: string,
  ) {
    super(message);
  }
}

function seriesIn(status: number, text: string): Series[] {
  const answer = answerSchema.safeParse(parseJson(text)).data;
  if ([400, 422].includes(status)) throw new QueryFailed('Prometheus refuses the query', answer?.error);
  if (status !== 200 || answer?.status !== 'success')
    throw new QueryFailed(`Prometheus answers ${status === 200 ? 'with no result' : status}`, answer?.error);
  const warning = answer.warnings?.find((one) => !ADVICE.test(one));
  if (warning ?? answer.isPartial) throw new QueryFailed('Prometheus gives only a partial answer', warning);
  const vector = vectorSchema.safeParse(answer.data?.result).data;
  if (vector === undefined) throw new QueryFailed('the answer is not an instant vector of numbers');
  return (vector ?? []).map(({ metric, value: [, value] }) => ({
    labels: metric,
    value: Number(value.replace('Inf', 'Infinity')),
  }));
}

/** One instant query. Throws a QueryFailed unless the answer is whole. */
export async function queryPrometheus(endpoint: Endpoint | undefined, query: string): Promise<Series[]> {
  if (!endpoint) throw new QueryFailed('the setting prometheus is missing');
  try {
    const { url, headers } = await addressOfEndpoint(endpoint, 'prometheus');
    url.pathname = `${url.pathname.replace(/(\/api\/v1(\/query)?)?\/*$/, '')}/api/v1/query`;
    const { status, body } = await new Exchange({ timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES }).send({
      url,
      headers: { ...headers, 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams({ query }).toString(),
    });
    return seriesIn(status, String(body));
  } catch (error) {
    if (error instanceof NoAnswer) throw new QueryFailed(`Prometheus ${error.message}`);
    throw error instanceof InputError ? new QueryFailed(error.message) : error;
  }
}
