import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { generatedFiles } from '../../infra/scripts/generated-files.ts';
import manifest from '../../package.json' with { type: 'json' };
import { ROOT } from '../support/commands.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test.each(Object.entries(await generatedFiles()))('%s is current', (path, text) => {
  expect(read(path), 'run `npm run generate`').toBe(text);
});

test("the chart has the package's version", () => {
  const { version } = manifest;
  expect(parse(read('infra/chart/Chart.yaml'))).toMatchObject({ version, appVersion: version });
});
