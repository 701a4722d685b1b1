// What a diagnosis knows of a variable at one point in the program.
import type { ValuePart } from "../../runtime/protocol.js";
import type { ValueSummary } from "../session/types.js";

export interface Value {
  readonly summary: ValueSummary;
  /** A sample of what it holds. The value itself comes first. */
  readonly parts: readonly ValuePart[];
  /** Its keys, columns and attributes, at any depth. */
  readonly keys: ReadonlySet<string>;
}

export const valueFrom = (summary: ValueSummary, parts: readonly ValuePart[]): Value => ({
  summary,
  parts,
  keys: new Set(parts.filter(({ key }) => key).map(({ text }) => text)),
});

/** Without a tuple's position. */
export const fieldOf = ({ field }: ValuePart): string => field.replace(/#\d.*/, "");
export const typeOf = ({ type }: { readonly type: string }): string => type.replace(/.*\./, "");
export const sizeOf = (value: Value | undefined): number | undefined => value?.parts[0]?.size;
export const isText = ({ type }: ValuePart): boolean => /^str(?:ing)?$/.test(type);

/** No fields stand for the whole value. */
export const isUnder = (part: ValuePart, fields: ReadonlySet<string>): boolean =>
  !fields.size || fields.has(fieldOf(part)) || (part.key === true && fields.has(part.text));

/** Text that has yet to be parsed. */
export const isRawText = (value: Value | undefined): boolean =>
  value?.parts.length === 1 && (value.summary.length ?? 0) > 60;

/** Something that cannot be seen into, such as a connection. */
export const isHandle = ({ parts: [whole, ...rest] }: Value): boolean =>
  whole !== undefined && !rest.length && whole.size === undefined && !whole.text && !isText(whole);

/** The fields under which `result` holds something that none of the `inputs` has there. */
export function fieldsChanged(result: Value, fields: ReadonlySet<string>, inputs: readonly Value[]): string[] {
  const print = (part: ValuePart) => `${fieldOf(part)} ${part.type} ${part.size} ${part.text}`;
  const had = new Set(inputs.flatMap(({ parts }) => parts.map(print)));
  return result.parts.filter((part) => !part.key && fields.has(fieldOf(part)) && !had.has(print(part))).map(fieldOf);
}
