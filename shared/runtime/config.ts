import * as z from 'zod';
import { artifactSettings } from '../artifacts/settings.ts';
import { bindingSettings } from '../binding/settings.ts';
import { eventSettings } from '../events/settings.ts';
import { manifestSettings } from '../manifests/settings.ts';
import { ownershipSettings } from '../ownership/settings.ts';
import { replicationSettings } from '../replication/settings.ts';
import { runtimeSettings } from './settings.ts';

export const configSchema = z.strictObject({
  ...runtimeSettings,
  ...eventSettings,
  ...replicationSettings,
  ...bindingSettings,
  ...artifactSettings,
  ...manifestSettings,
  ...ownershipSettings,
});

/** Checked and filled with defaults. Durations are in milliseconds. */
export type Config = z.output<typeof configSchema>;

/** `trustedSources` is also `RIPPLE_TRUSTED_SOURCES`. */
export function variableOf(key: string): string {
  return `RIPPLE_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
