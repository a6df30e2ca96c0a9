import type { EventFunction } from '../../shared/runtime/ripple-function.ts';

// Not built yet.
export const artifacts: Required<EventFunction> = {
  follower: {
    interests: [],
    parallelDeliveries: 1,
    tasksFor: () => Promise.resolve([]),
    sweep: () => Promise.resolve([]),
  },
  commands: [],
};
