// Run by the chart's CronJob: asks each function whose URL is an argument to sweep, slice by slice.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';

// Not fetch, which gives up after five minutes: a slice may take eight.
async function sweep(url, after) {
  const event = { specversion: '1.0', id: randomUUID(), source: '//cron', type: 'dev.kube-ripple.sweep' };
  const call = request(url, { method: 'POST', headers: { 'content-type': 'application/cloudevents+json' } });
  const [response] = await once(call.end(JSON.stringify({ ...event, data: { after } })), 'response');
  const body = await text(response);
  if (response.statusCode >= 300) throw new Error(`answered ${response.statusCode}`);
  const { resumeAfter } = response.statusCode === 200 ? JSON.parse(body) : {};
  if (resumeAfter !== undefined) await sweep(url, resumeAfter);
}

for (const url of process.argv.slice(1)) {
  await sweep(url).catch((error) => {
    console.error(`${url}: ${error.message}`);
    process.exitCode = 1;
  });
}
