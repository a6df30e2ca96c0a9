import * as real from '../../../shared/runtime/repeats.ts';

export * from '../../../shared/runtime/repeats.ts';

export class Repeats extends real.Repeats {
  heldUntil = () => undefined;
}
