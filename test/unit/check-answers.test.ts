import { LRUCache } from 'lru-cache';
import { expect, test } from 'vitest';
import { answerTo } from '../../shared/rollouts/checks/ask.ts';

test.each([
  ['fail', 'fail', 1],
  ['pass', 'pass', 1],
  ['later', 'second', 2],
])(
  "a hook's %s that came too late for one reconcile leaves the next with %s",
  async (result, seen, calls) => {
    const context = { config: { healthInterval: 0 }, timer: () => {}, signal: new AbortController().signal };
    const questions = new LRUCache({ max: 1 });
    let [asked, answer] = [0];
    const hook = () =>
      ++asked === 1 ? new Promise((resolve) => (answer = resolve)) : Promise.resolve({ result: 'second' });
    expect(await answerTo(context, questions, 'smoke', hook)).toBeUndefined();
    answer({ result });
    await questions.get('smoke').call;
    expect([(await answerTo(context, questions, 'smoke', hook)).result, asked]).toEqual([seen, calls]);
  },
);
