import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { isPlainObject } from '../kube/values/fields.ts';

/** Copies are mostly all alike, or of two kinds in the middle of a change. */
const REMEMBERED_CONTENTS = 8;

/** Holds equal contents once, so that memory is copies plus size, and not copies times size. */
export class ContentPool {
  private contents: WeakRef<object>[] = [];

  /** Changes `object`. */
  share(object: KubeObject): KubeObject {
    for (const field of ['data', 'binaryData']) {
      const content = object[field];
      if (!isPlainObject(content)) continue;
      const known = this.contents
        .map((one) => one.deref())
        .find((other) => isDeepStrictEqual(other, content));
      if (known) object[field] = known;
      else this.contents = [new WeakRef(content), ...this.contents].slice(0, REMEMBERED_CONTENTS);
    }
    return object;
  }
}
