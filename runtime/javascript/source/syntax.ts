import { type AnyNode, type Program, parse } from "acorn";

/** The global through which rewritten code calls the kernel. */
export const HELPER = "__stepgraph";

/** Where a piece of text stands in its step. Lines count from 1 and columns from 0. */
export interface Origin {
  readonly step: string;
  readonly line: number;
  readonly column: number;
}

export const frameName = (step: string): string => `<step ${step}>`;

/** For text that is known to be valid where it came from, but has been cut out of its context. */
export function parseFragment(text: string): Program {
  return parse(text, {
    ecmaVersion: "latest",
    ranges: true,
    locations: true,
    allowSuperOutsideMethod: true,
    checkPrivateFields: false,
  });
}

const isNode = (value: unknown): value is AnyNode => typeof (value as AnyNode | null)?.type === "string";

/** Visits `node` and all below it in source order, except what is below a node for which `visit` gives `false`. */
export function walk(node: AnyNode, visit: (node: AnyNode, parent?: AnyNode) => unknown, parent?: AnyNode): void {
  if (visit(node, parent) === false) return;
  for (const child of Object.values(node).flat()) if (isNode(child)) walk(child, visit, node);
}

export const isFunction = (node: AnyNode) =>
  node.type === "FunctionDeclaration" || node.type === "FunctionExpression" || node.type === "ArrowFunctionExpression";

export const isClass = (node: AnyNode) => node.type === "ClassDeclaration" || node.type === "ClassExpression";

/** Replacements in a text that leave every line where it was, so that tracebacks need no source map. */
export class Edits {
  readonly #text: string;
  readonly #edits: { start: number; end: number; text: string }[] = [];

  constructor(text: string) {
    this.#text = text;
  }

  replace(start: number, end: number, text = ""): void {
    const blank = this.#text.slice(start, end).replace(/./g, " ");
    const [firstLine = ""] = /^ */.exec(blank) ?? [];
    this.#edits.push({ start, end, text: text.padEnd(firstLine.length) + blank.slice(firstLine.length) });
  }

  insert(at: number, text: string): void {
    this.replace(at, at, text);
  }

  /** The text from `start` to `end`, with the edits that lie in it. Edits at one place keep their order. */
  apply(start = 0, end = this.#text.length): string {
    let result = "";
    let at = start;
    for (const edit of this.#edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
      // An insertion just before a part belongs to what precedes it.
      if (edit.start < at || edit.end > end || (start > 0 && edit.end === start)) continue;
      result += this.#text.slice(at, edit.start) + edit.text;
      at = edit.end;
    }
    return result + this.#text.slice(at, end);
  }
}
