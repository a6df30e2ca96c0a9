import { CloudEvent } from 'cloudevents';
import { messageOf } from '../../kube/values/input-error.ts';
import type { Event } from '../event.ts';

/** What the CloudEvents SDK finds wrong with an event that names its `specversion`. */
export function specificationFault(event: Event): string | undefined {
  if (event.specversion === undefined) return undefined;
  try {
    new CloudEvent({ ...event, data: undefined }).validate();
    return undefined;
  } catch (error) {
    return messageOf(error).split('\n')[0];
  }
}
