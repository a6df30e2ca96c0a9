import * as real from '../../../shared/runtime/stops/repeats.ts';

export * from '../../../shared/runtime/stops/repeats.ts';

export class Repeats extends real.Repeats {
  heldUntil = () => undefined;
}
