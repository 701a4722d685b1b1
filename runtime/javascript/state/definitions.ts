// A top-level function, class or symbol gets a location of its own, to which values link. Otherwise all instances
// of a class would share an object, and so be one copy.
import { types } from "node:util";
import type { Location } from "../../protocol.js";
import { isObject } from "../values/builtins.js";
import type { Surroundings } from "../values/scan.js";
import type { Access } from "./access.js";
import { isDefinition, kindOf, subjectOf } from "./copies.js";

/** Enters, as writes, the definitions that a step has made. */
export function nameDefinitions(access: Access, { builtins, functions }: Surroundings): void {
  const { copies } = access;
  const isFree = (value: unknown) => copies.definitionOf(value) === undefined && !builtins.pathOf(value);
  const enter = (key: string, value: unknown): Location => {
    let location = key;
    const isTaken = () => access.writes.has(location) || access.isTainted(location) || access.readToken(location);
    for (let count = 2; isTaken(); count++) location = `${key}.${count}`;
    access.writes.set(location, { tag: "def", value });
    copies.define(location, value);
    return location;
  };

  for (const [location, slot] of [...access.writes]) {
    const value = slot?.value;
    if (kindOf(location) !== "name" || !isFree(value)) continue;
    const name = subjectOf(location).slice(0, 200);
    if (typeof value === "symbol" && Symbol.keyFor(value) === undefined) enter(`def:${name}#symbol`, value);
    // A function that was scanned before is part of another value, and stays so.
    if (typeof value !== "function" || types.isProxy(value) || functions.wasScanned(value)) continue;
    const code = functions.codeOf(value);
    if (code && !code.scope) enter(`def:${name}#${code.digest().slice(0, 16)}`, value);
  }

  const touched = [...access.touched.keys()].map((member) => [member.location, member] as const);
  for (const [location, slot] of [...touched, ...access.writes]) {
    if (!isDefinition(location) || typeof slot?.value !== "function") continue;
    const prototype: unknown = Reflect.getOwnPropertyDescriptor(slot.value, "prototype")?.value;
    if (isObject(prototype) && isFree(prototype) && isOrdinary(prototype)) enter(`${location}/prototype`, prototype);
  }
}

/** Only such an object can be emptied and filled again. */
function isOrdinary(value: object): boolean {
  const special = [types.isProxy, types.isMap, types.isSet, types.isDate, types.isRegExp, types.isAnyArrayBuffer];
  return (
    typeof value === "object" && !Array.isArray(value) && !ArrayBuffer.isView(value) && !special.some((is) => is(value))
  );
}
