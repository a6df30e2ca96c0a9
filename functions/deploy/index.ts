import { DEPLOY_REQUESTED, type Event } from '../../shared/events/event.ts';
import { InputError } from '../../shared/objects/input-error.ts';
import type { Context } from '../../shared/runtime/context.ts';
import type { RippleFunction } from '../../shared/runtime/ripple-function.ts';
import { requestedOrder, uploadedOrder } from './events.ts';
import { obey } from './obey.ts';

const OBJECT_FINALIZED = 'google.cloud.storage.object.v1.finalized';

async function run(context: Context, event: Event): Promise<object | undefined> {
  if (context.config.deployNamespaces.length === 0)
    throw new InputError(
      'the deploy function is off; set deployNamespaces to the namespaces that it may write to',
    );
  const order = event.type === DEPLOY_REQUESTED ? requestedOrder(event) : uploadedOrder(event);
  if (order) return obey(context, order);
  context.log.info(`ignored: ${event.subject ?? 'the object'} is not named NAMESPACE/APP.yaml`);
  return undefined;
}

export function create(): RippleFunction {
  return {
    commands: [{ accepts: ({ type }) => type === DEPLOY_REQUESTED || type === OBJECT_FINALIZED, run }],
  };
}
