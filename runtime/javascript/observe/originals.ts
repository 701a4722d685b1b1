// A step may replace or spy on the very methods that hooks are written with. While a hook works, they are the
// runtime's own again. This file itself calls none of them.
const HOLDERS = [Array, Map, Set, String, RegExp, WeakMap].flatMap((type) => [type, type.prototype]);
const METHODS = [...HOLDERS, Object, Reflect, JSON, Math].flatMap((owner) =>
  Reflect.ownKeys(owner).flatMap((key) => {
    const descriptor = Reflect.getOwnPropertyDescriptor(owner, key) as PropertyDescriptor;
    return typeof descriptor.value === "function" && key !== "constructor" ? [{ owner: owner as never, key }] : [];
  }),
);
const { defineProperty, deleteProperty, getOwnPropertyDescriptor } = Reflect;

export class Originals {
  readonly #descriptors = METHODS.map(({ owner, key }) => getOwnPropertyDescriptor(owner, key) as PropertyDescriptor);

  during<T>(work: () => T): T {
    const displaced: { at: number; descriptor: PropertyDescriptor | undefined }[] = [];
    for (let at = 0; at < METHODS.length; at++) {
      const { owner, key } = METHODS[at] as (typeof METHODS)[number];
      const original = this.#descriptors[at] as PropertyDescriptor;
      if (owner[key] === original.value) continue;
      displaced[displaced.length] = { at, descriptor: getOwnPropertyDescriptor(owner, key) };
      defineProperty(owner, key, original);
    }
    try {
      return work();
    } finally {
      for (let index = 0; index < displaced.length; index++) {
        const { at, descriptor } = displaced[index] as (typeof displaced)[number];
        const { owner, key } = METHODS[at] as (typeof METHODS)[number];
        if (descriptor) defineProperty(owner, key, descriptor);
        else deleteProperty(owner, key);
      }
    }
  }
}
