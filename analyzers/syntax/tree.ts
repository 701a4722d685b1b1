// Syntax trees from tree-sitter. Unlike the analyzers, it keeps positions, reads code that does not parse, and needs
// no Python. Nothing that it reads decides what is stale.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Node, Parser } from "web-tree-sitter";
import type { Language } from "../analysis.js";

declare global {
  /** web-tree-sitter's declarations use this without defining it, which fails a user's `tsc` without `skipLibCheck`. */
  interface EmscriptenModule {}
}

export interface Span {
  readonly start: number;
  readonly end: number;
}

const parsers = new Map<Language, Parser>();
const loading = new Map<Language, Promise<void>>();
let library: Promise<typeof import("web-tree-sitter")> | undefined;

/** Must have finished before anything in this folder reads source of that language. */
export function loadParser(language: Language): Promise<void> {
  const load = async () => {
    library ??= import("web-tree-sitter").then((module) => module.Parser.init().then(() => module));
    const treeSitter = await library;
    const grammar = createRequire(import.meta.url).resolve(`tree-sitter-${language}/tree-sitter-${language}.wasm`);
    parsers.set(language, new treeSitter.Parser().setLanguage(await treeSitter.Language.load(readFileSync(grammar))));
  };
  if (!loading.has(language)) loading.set(language, load());
  return loading.get(language) as Promise<void>;
}

/** Lends `use` the parser's own tree, which lives in WebAssembly memory and is freed afterwards. */
export function withTree<T>(source: string, language: Language, use: (root: Node) => T): T {
  // The grammars do not take a lone carriage return for a line end. The swap keeps every offset.
  const tree = parsers.get(language)?.parse(source.replace(/\r(?!\n)/g, "\n"));
  if (!tree) throw new Error(`loadParser("${language}") must be awaited first.`);
  try {
    return use(tree.rootNode);
  } finally {
    tree.delete();
  }
}

/** A node of the tree, or a token such as `+`. Its `type` and `field` are those of the tree-sitter grammar. */
export class SyntaxNode implements Span {
  /** Without the comments. */
  readonly children: SyntaxNode[] = [];

  constructor(
    readonly source: string,
    readonly type: string,
    readonly start: number,
    readonly end: number,
    /** False for a keyword or a punctuation mark. */
    readonly named: boolean,
    readonly field: string | null,
    readonly parent: SyntaxNode | undefined,
  ) {}

  get text(): string {
    return this.source.slice(this.start, this.end);
  }

  /** The line on which it starts, counting from 1. */
  get line(): number {
    return this.source.slice(0, this.start).split("\n").length;
  }

  get namedChildren(): SyntaxNode[] {
    return this.children.filter(({ named }) => named);
  }

  child(field: string): SyntaxNode | undefined {
    return this.children.find((child) => child.field === field);
  }

  /** The nearest node of one of these types around it. */
  inside(types: RegExp): SyntaxNode | undefined {
    let node = this.parent;
    while (node && !types.test(node.type)) node = node.parent;
    return node;
  }

  /** Itself and all below it, in source order. Nodes of the types in `skip` are listed, but not entered. */
  descendants(skip?: RegExp): SyntaxNode[] {
    const found: SyntaxNode[] = [];
    for (let stack: SyntaxNode[] = [this], node = stack.pop(); node; node = stack.pop()) {
      found.push(node);
      if (!skip?.test(node.type)) for (const child of node.children.toReversed()) stack.push(child);
    }
    return found;
  }
}

/**
 * What does not parse becomes nodes of type `ERROR`, and the rest is read as well as it can be. `readAs` is a
 * text of the same length to parse in place of the source.
 */
export function parseSource(source: string, language: Language, readAs = source): SyntaxNode {
  return withTree(readAs, language, (top) => {
    const root = new SyntaxNode(source, "module", 0, source.length, true, null, undefined);
    const cursor = top.walk();
    for (let parent: SyntaxNode | undefined = cursor.gotoFirstChild() ? root : undefined; parent; ) {
      const { nodeType, startIndex, endIndex, nodeIsNamed, currentFieldName } = cursor;
      const node: SyntaxNode = new SyntaxNode(
        source,
        nodeType,
        startIndex,
        endIndex,
        nodeIsNamed,
        currentFieldName,
        parent,
      );
      if (!/^(?:comment|line_continuation|hash_bang_line)$/.test(nodeType)) parent.children.push(node);
      if (cursor.gotoFirstChild()) parent = node;
      else {
        while (parent && !cursor.gotoNextSibling()) {
          cursor.gotoParent();
          parent = parent.parent;
        }
      }
    }
    cursor.delete();
    return root;
  });
}
