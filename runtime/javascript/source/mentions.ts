// Which patches to built-in objects a step's own code could notice. The lookup of an absent property cannot be
// trapped, so this goes by the source.
import type { AnyNode, Program } from "acorn";
import { walk } from "./syntax.js";

/** Globals whose functions run no JavaScript of Node's, so that they see no patch but the implicit ones. */
const SELF_CONTAINED = new Set(
  `console Array BigInt Boolean Date Error Infinity JSON Map Math NaN Number Object RangeError RegExp Set String Symbol
  TypeError isFinite isNaN parseFloat parseInt undefined`.split(/\s+/),
);
const REFLECTIVE = /^(prototype|constructor|__proto__|__(define|lookup)[GS]etter__|getPrototypeOf|getOwnProperty\w+)$/;

/** The property names that the step looks up, or `undefined` if it may see any patch, or make one. */
export function mentionedProperties(ast: Program, isBuiltin: (name: string) => boolean): Set<string> | undefined {
  const names = new Set<string>();
  const targets = new Set<AnyNode>();
  let any = false;
  walk(ast, (node, parent) => {
    if (parent && isTarget(node, parent, targets)) targets.add(node);
    if (node.type === "MemberExpression" || (node.type === "Property" && parent?.type === "ObjectPattern")) {
      const key = node.type === "Property" ? node.key : node.property;
      if (key.type === "Literal") names.add(String(key.value));
      else if (node.computed) any = true;
      else if (key.type === "Identifier") names.add(key.name);
    } else if (node.type === "Identifier" && parent && isBuiltin(node.name) && !isKey(node, parent)) {
      any ||= !SELF_CONTAINED.has(node.name) || targets.has(node) || !isUsedInPlace(node, parent);
    } else if (node.type === "BinaryExpression" && node.operator === "in") {
      any = true;
    } else {
      any ||= /^(ForInStatement|WithStatement|ThisExpression|Super|MetaProperty|Import\w+)$/.test(node.type);
    }
  });
  return any || [...names].some((name) => REFLECTIVE.test(name)) ? undefined : names;
}

/** Whether `node` is assigned to, deleted, or the object of something that is. */
function isTarget(node: AnyNode, parent: AnyNode, targets: ReadonlySet<AnyNode>): boolean {
  if (parent.type === "MemberExpression") return parent.object === node && targets.has(parent);
  if (parent.type === "Property") return parent.value === node && targets.has(parent);
  if (parent.type === "UnaryExpression") return parent.operator === "delete";
  if (/^(AssignmentExpression|AssignmentPattern|ForOfStatement)$/.test(parent.type)) {
    return "left" in parent && parent.left === node;
  }
  return /^(UpdateExpression|ArrayPattern|ObjectPattern|RestElement)$/.test(parent.type);
}

function isKey(node: AnyNode, parent: AnyNode): boolean {
  if (!("computed" in parent) || parent.computed) return false;
  return parent.type === "MemberExpression" ? parent.property === node : parent.key === node && parent.value !== node;
}

function isUsedInPlace(node: AnyNode & { name: string }, parent: AnyNode): boolean {
  if (/^(undefined|NaN|Infinity)$/.test(node.name)) return true;
  if (parent.type === "MemberExpression") return parent.object === node;
  if (parent.type === "CallExpression" || parent.type === "NewExpression") return parent.callee === node;
  return parent.type === "BinaryExpression";
}
