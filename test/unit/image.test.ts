import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatImage, parseImage } from '../../shared/workloads/references/image.ts';
import { sha } from '../support/artifacts.ts';

test.each([
  ['nginx', 'docker.io/library/nginx'],
  ['library/nginx:1.27', 'docker.io/library/nginx', '1.27'],
  ['docker.io/nginx', 'docker.io/library/nginx'],
  ['index.docker.io/library/nginx', 'docker.io/library/nginx'],
  ['bitnami/redis:7', 'docker.io/bitnami/redis', '7'],
  ['localhost/web', 'localhost/web'],
  ['localhost:5000', 'docker.io/library/localhost', '5000'],
  ['registry:5000/web', 'registry:5000/web'],
  ['registry:5000/a/b__c/d--e:V_1.x', 'registry:5000/a/b__c/d--e', 'V_1.x'],
  ['Registry.Example.com/web', 'registry.example.com/web'],
  ['[::1]:5000/web:1', '[::1]:5000/web', '1'],
  [' gcr.io/p/web:1\n', 'gcr.io/p/web', '1'],
  [`gcr.io/p/web:1@${sha(1)}`, 'gcr.io/p/web', '1', sha(1)],
  ['gcr.io/p/web@sha256:0cce25b9a55', 'gcr.io/p/web', undefined, 'sha256:0cce25b9a55'],
])('%j is an image of %s', (text, repository, tag = undefined, digest = undefined) => {
  expect(parseImage(text)).toMatchObject({ repository, tag, digest });
});

test.each([
  ...[
    '',
    'Nginx',
    'gcr.io/P/web',
    'web:',
    'web:-1',
    'web@',
    'web@sha256:xyz',
    'web@a:1@b:2',
    'a//b',
    '/web',
    'web/',
  ],
  ...[
    'https://gcr.io/web',
    'gcr.io:port/web',
    'a___b',
    'a..b',
    '-a.io/web',
    'a.-b.io/web',
    'a..io/web',
    'two words',
  ],
  ...['${IMAGE}', `web:${'t'.repeat(129)}`, 'n'.repeat(256)],
])('%j is no image', (text) => {
  expect(parseImage(text)).toBeUndefined();
});

test('an image reads back as it was written, and its tag and digest do not change its repository', () => {
  const name = fc.stringMatching(
    /^((localhost|[a-z]{1,5}\.io)(:[0-9]{1,4})?\/)?[a-z0-9]{1,6}(\/[a-z]{1,4}[._-][a-z]{1,4}){0,3}$/,
  );
  const tag = fc.option(fc.stringMatching(/^\w[\w.-]{0,20}$/), { nil: undefined });
  const digest = fc.option(fc.nat().map(sha), { nil: undefined });
  const property = fc.property(fc.record({ name, tag, digest }), (image) => {
    const { repository } = parseImage(image.name);
    expect(parseImage(formatImage(image))).toEqual({ ...image, repository });
    expect(parseImage(repository).repository).toBe(repository);
  });
  fc.assert(property, { seed: 6 });
});

test('any text is either refused or read with nothing lost', () => {
  const text = fc.string({ unit: fc.constantFrom(...'aZ1./:@-_ ['), maxLength: 14 });
  const property = fc.property(text, (written) => {
    const image = parseImage(written);
    expect([undefined, written.trim()]).toContain(image && formatImage(image));
  });
  fc.assert(property, { seed: 6, numRuns: 3000 });
});
