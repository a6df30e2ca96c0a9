import type { RippleFunction } from '../../shared/runtime/ripple-function.ts';

// Not built yet.
export function create(): RippleFunction {
  return {};
}
