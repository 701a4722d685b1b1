const names = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

/** Calls that neither change nor keep their arguments, and return a primitive. */
export const INSPECTING = names(`Array.isArray BigInt Boolean JSON.stringify Math.* Number Number.* Object.hasOwn
  Object.is String String.* console.debug console.dir console.error console.info console.log console.table console.warn
  isFinite isNaN parseFloat parseInt`);

/** Calls that at most run through their arguments, and return a plain container. */
export const COLLECTING = names(`Array Array.from Array.of JSON.parse Map Object.entries Object.fromEntries Object.keys
  Object.values Set structuredClone`);

/** No array, map, set or string is changed by a method of one of these names, unless its callback does it. */
export const READING_METHODS = names(`at charAt concat endsWith flat get has includes indexOf join lastIndexOf padEnd
  padStart repeat slice split startsWith substring toFixed toLowerCase toReversed toString toUpperCase trim`);
export const CALLBACK_METHODS = names(`every filter find findIndex findLast flatMap forEach map reduce reduceRight some
  toSorted`);

/** On a builtin container, these change nothing but the container, and return nothing that it did not hold. */
export const CHANGING_METHODS = names("add clear delete fill pop push reverse set shift sort splice unshift");

export const DYNAMIC = names("eval Function global globalThis");
export const CONSTANTS = names("Infinity NaN undefined");
