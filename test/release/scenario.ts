// What the release was given, and how it ran. The names are those in the fixtures.
import { configMap, deployment, VERSIONED } from '../support/objects.ts';

export const IMAGE = 'registry.example.com/web';

export const settingsFor = (sink) => ({
  watches: [{ group: 'app.example.com', version: 'v1alpha1', kind: 'AppService', sink }],
  stateNamespace: 'hub',
});

export const appManifests = (value) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'List',
    items: [configMap('apps', 'flags', { value }, VERSIONED), deployment('apps', 'api', ['flags'])],
  });

export const publish = (ripple, tag) =>
  ripple.send('bind', 'dev.kube-ripple.artifact.published', {
    type: 'docker/image',
    reference: `${IMAGE}:${tag}`,
  });

/** Nothing listens there, so the notifications stay owed to it. */
export const NOTIFIED = 'http://127.0.0.1:1/';
