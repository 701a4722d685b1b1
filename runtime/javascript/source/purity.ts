import type { AnyNode, Program } from "acorn";
import { isFunction, walk } from "./syntax.js";

const words = (text: string) => new Set(text.split(/\s+/));

/** No built-in method of these names changes its receiver or an argument. */
const READERS = words(`log info error warn table stringify keys values entries isArray at slice subarray concat join
  includes indexOf get has toFixed toString padStart padEnd trim toUpperCase toLowerCase min max abs round floor ceil sqrt`);
/** The same, if what they call changes nothing. */
const CALLERS = words("map filter find findIndex some every reduce flatMap forEach toSorted");
const CONVERTERS = words("String Number Boolean");

/**
 * Whether the step's own code surely changes no object. Provided that it was handed no function or getter, its
 * inputs then need no second look, however large they are.
 */
export function changesNoObject(ast: Program): boolean {
  let isPure = true;
  walk(ast, (node) => {
    isPure &&= isHarmless(node);
    return isPure;
  });
  return isPure;
}

function isHarmless(node: AnyNode): boolean {
  switch (node.type) {
    case "AssignmentExpression":
      return node.left.type === "Identifier";
    case "UpdateExpression":
      return node.argument.type === "Identifier";
    case "UnaryExpression":
      return node.operator !== "delete";
    case "ForInStatement":
    case "ForOfStatement":
      return node.left.type === "VariableDeclaration";
    case "CallExpression": {
      const { callee, arguments: given } = node;
      if (callee.type === "Identifier") return CONVERTERS.has(callee.name);
      if (callee.type !== "MemberExpression" || callee.computed || callee.property.type !== "Identifier") return false;
      const { name } = callee.property;
      return READERS.has(name) || (CALLERS.has(name) && given[0] !== undefined && isFunction(given[0]));
    }
    // `{ get: Object.freeze }` would give a harmless name to anything.
    case "Property":
      return (
        !node.computed &&
        (node.key.type !== "Identifier" || !(READERS.has(node.key.name) || CALLERS.has(node.key.name)))
      );
    default:
      return !/^(New|TaggedTemplate|Import|Class|With)/.test(node.type);
  }
}
