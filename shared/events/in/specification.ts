import { CloudEvent, V03 } from 'cloudevents';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Event } from '../event.ts';

/** What the CloudEvents SDK finds wrong with an event that names its `specversion`. */
export function specificationFault(event: Event): string | undefined {
  if (event.specversion === undefined) return undefined;
  try {
    // For any version but 1.0 the SDK throws nothing, and answers false.
    const isValid = new CloudEvent({ ...event, data: undefined }).validate() || event.specversion === V03;
    return isValid ? undefined : 'specversion must be 1.0 or 0.3';
  } catch (error) {
    return messageOf(error).split('\n')[0];
  }
}
