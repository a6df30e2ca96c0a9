import type { WebhookFunction } from '../../shared/runtime/ripple-function.ts';

// Not built yet.
export const answerRegistry: WebhookFunction['answer'] = () => Promise.resolve({ status: 501 });
