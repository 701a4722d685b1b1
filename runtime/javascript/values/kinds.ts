// What the language's own kinds of object hold, and how to get at it.
import { types } from "node:util";
import { VIEW_TYPES } from "./tape.js";

/** Built-in prototypes whose instances keep nothing that the tape lacks. */
export const TRANSPARENT = new Set<unknown>(
  [
    ...[Object, Array, Map, Set, Date, RegExp, ArrayBuffer, Buffer, Number, String, Boolean, BigInt, Symbol],
    ...[Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError],
    ...Object.values(VIEW_TYPES),
  ].map((type) => type.prototype),
);
for (const generator of [function* () {}, async function* () {}])
  TRANSPARENT.add(Object.getPrototypeOf(generator.prototype));

/** Kinds of object whose state is out of reach, whatever their prototype. */
export const HIDDEN_STATE = [
  types.isGeneratorObject,
  types.isPromise,
  types.isWeakMap,
  types.isWeakSet,
  types.isMapIterator,
  types.isSetIterator,
  types.isModuleNamespaceObject,
  types.isSharedArrayBuffer,
  types.isExternal,
];

/** Reads through the built-in accessor, which an own property or a subclass may hide. */
export const internal = <T>(prototype: object, key: PropertyKey, value: object): T =>
  Reflect.get(prototype, key, value) as T;

export function unbox(value: object): unknown {
  if (types.isNumberObject(value)) return Number.prototype.valueOf.call(value);
  if (types.isStringObject(value)) return String.prototype.valueOf.call(value);
  if (types.isBooleanObject(value)) return Boolean.prototype.valueOf.call(value);
  return types.isSymbolObject(value) ? Symbol.prototype.valueOf.call(value) : BigInt.prototype.valueOf.call(value);
}
