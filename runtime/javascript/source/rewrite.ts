// Turns a step into a script whose top-level declarations are plain assignments to globals. The engine's own
// declarations could be neither repeated nor withdrawn.
import type { AnyNode, Identifier, ImportDeclaration, Literal, Pattern, Program, VariableDeclaration } from "acorn";
import { Edits, HELPER, isClass, isFunction, walk } from "./syntax.js";

export type Declared = "let" | "const" | "var";

export interface Import {
  readonly specifier: string;
  /** `imported` is absent for the namespace. */
  readonly bindings: readonly { readonly local: string; readonly imported?: string }[];
  readonly line: number;
}

export interface Rewritten {
  /** Gives the trailing expression or, if `isAsync`, a promise of a list that holds it. */
  readonly script: string;
  readonly isAsync: boolean;
  readonly strict: boolean;
  readonly hasValue: boolean;
  readonly declared: ReadonlyMap<string, Declared>;
  /** The names of each `let`, `const` and `class` statement, which the script opens by index as it gets there. */
  readonly statements: readonly (readonly string[])[];
  /** These are made before the script runs, which is what hoisting does. */
  readonly functions: readonly { name: string; text: string; line: number; column: number }[];
  readonly imports: readonly Import[];
}

export function rewrite(source: string, ast: Program, isModule: boolean): Rewritten {
  const strict = isModule || ast.body.some((node) => "directive" in node && node.directive === "use strict");
  const rewriter = new Rewriter(source, strict);
  const { edits, declared, statements, imports } = rewriter;
  if (source.startsWith("#!")) edits.replace(0, 2, "//");
  rewriter.expressions(ast);
  for (const statement of ast.body) rewriter.topLevel(statement);

  const last = ast.body.findLast((node) => node.type !== "EmptyStatement");
  const hasValue = last?.type === "ExpressionStatement" && last.directive !== "use strict";
  if (hasValue && rewriter.isAsync) {
    edits.insert(last.start, ";return [(");
    edits.insert(source[last.end - 1] === ";" ? last.end - 1 : last.end, ")]");
  }
  const body = `${isModule ? '"use strict";' : ""}${edits.apply()}`;
  const script = rewriter.isAsync ? `(async () => {${body}\n})()` : body;
  return { script, isAsync: rewriter.isAsync, strict, hasValue, declared, statements, imports, ...rewriter.hoisted };
}

class Rewriter {
  readonly edits: Edits;
  readonly declared = new Map<string, Declared>();
  readonly statements: string[][] = [];
  readonly imports: Import[] = [];
  readonly hoisted = { functions: [] as Rewritten["functions"][number][] };
  isAsync = false;
  readonly #source: string;
  readonly #strict: boolean;

  constructor(source: string, strict: boolean) {
    this.edits = new Edits(source);
    this.#source = source;
    this.#strict = strict;
  }

  /** What has to change at any depth: `import.meta`, and `this` where it is the global object. */
  expressions(ast: Program): void {
    const bindsThis: AnyNode[] = [];
    walk(ast, (node) => {
      if (isClass(node) || (isFunction(node) && node.type !== "ArrowFunctionExpression")) bindsThis.push(node);
      if (node.type === "MetaProperty" && node.meta.name === "import") {
        this.edits.replace(node.start, node.end, `${HELPER}.meta`);
      } else if (node.type === "ThisExpression" && !bindsThis.some(({ end }) => node.start < end)) {
        this.edits.replace(node.start, node.end, "globalThis");
      }
    });
  }

  topLevel(node: AnyNode): void {
    const { edits } = this;
    if (node.type === "ImportDeclaration") {
      this.#import(node);
    } else if (node.type === "ExportNamedDeclaration" && node.declaration) {
      edits.replace(node.start, node.declaration.start, ";");
      this.topLevel(node.declaration);
    } else if (node.type === "ExportNamedDeclaration" || node.type === "ExportAllDeclaration") {
      edits.replace(node.start, node.end, ";");
    } else if (node.type === "ExportDefaultDeclaration") {
      this.#exportDefault(node.start, node.declaration, node.end);
    } else if (node.type === "FunctionDeclaration" && node.id && node.loc) {
      const { name } = node.id;
      this.declared.set(name, "var");
      this.hoisted.functions.push({ name, text: edits.apply(node.start, node.end), ...node.loc.start });
      edits.replace(node.start, node.end, ";");
    } else if (node.type === "ClassDeclaration" && node.id) {
      edits.insert(node.start, `;${this.#open([node.id.name], "let")}, ${node.id.name} = `);
      this.#nested(node);
      edits.insert(node.end, ";");
    } else if (node.type === "VariableDeclaration" && (node.kind === "let" || node.kind === "const")) {
      const names = node.declarations.flatMap(({ id }) => namesIn(id));
      edits.replace(node.start, node.start + node.kind.length, `;${this.#open(names, node.kind)},`);
      for (const declarator of node.declarations) {
        this.#nested(declarator);
        if (!declarator.init) edits.insert(declarator.end, " = void 0");
      }
      edits.insert(node.end, ";");
    } else {
      this.#nested(node);
    }
  }

  #exportDefault(start: number, declaration: AnyNode, end: number): void {
    const keywords = /^export\s*default/.exec(this.#source.slice(start))?.[0].length ?? declaration.start - start;
    const isDeclaration = declaration.type.endsWith("Declaration") && "id" in declaration && declaration.id;
    this.edits.replace(start, start + keywords, isDeclaration ? ";" : ";0,");
    if (isDeclaration) return void this.topLevel(declaration);
    this.#nested(declaration);
    this.edits.insert(end, ";");
  }

  #open(names: string[], kind: Declared): string {
    for (const name of names) this.declared.set(name, kind);
    return `${HELPER}.open(${this.statements.push(names) - 1})`;
  }

  #import(node: ImportDeclaration): void {
    const nameOf = (name: Identifier | Literal) => (name.type === "Identifier" ? name.name : String(name.value));
    const bindings = node.specifiers.map((one) => {
      this.declared.set(one.local.name, "const");
      if (one.type === "ImportNamespaceSpecifier") return { local: one.local.name };
      return { local: one.local.name, imported: one.type === "ImportSpecifier" ? nameOf(one.imported) : "default" };
    });
    this.imports.push({ specifier: String(node.source.value), bindings, line: node.loc?.start.line ?? 1 });
    this.edits.replace(node.start, node.end, ";");
  }

  /** Outside functions: `await`, and the declarations that escape their block. */
  #nested(root: AnyNode): void {
    const shadowed: { readonly names: string[]; readonly end: number }[] = [];
    walk(root, (node, parent) => {
      if (isFunction(node) || node.type === "StaticBlock") return false;
      if (node.type === "AwaitExpression" || (node.type === "ForOfStatement" && node.await)) this.isAsync = true;
      if (node.type === "VariableDeclaration" && node.kind === "await using") this.isAsync = true;
      if (node.type === "VariableDeclaration" && node.kind === "var") this.#var(node, parent);
      if (node.type === "VariableDeclaration" && node.kind !== "var" && parent) {
        shadowed.push({ names: node.declarations.flatMap(({ id }) => namesIn(id)), end: parent.end });
      }
      if (node.type !== "BlockStatement" || this.#strict) return true;
      // A sloppy function in a block also becomes a global when its declaration is reached. The `let` around
      // the block keeps the engine from declaring it.
      const escaping = node.body.flatMap((one) => {
        if (one.type !== "FunctionDeclaration" || one.async || one.generator) return [];
        const { name } = one.id;
        const hidden = shadowed.some(({ names, end }) => names.includes(name) && node.start < end);
        if (hidden || (this.declared.get(name) ?? "var") !== "var") return [];
        this.declared.set(name, "var");
        this.edits.insert(one.end, `;${HELPER}.assign(${JSON.stringify(name)}, ${name});`);
        return [name];
      });
      if (escaping.length === 0) return true;
      this.edits.insert(node.start, `{let ${[...new Set(escaping)].join(", ")};`);
      this.edits.replace(node.end - 1, node.end, "}}");
      return true;
    });
  }

  #var(node: VariableDeclaration, parent: AnyNode | undefined): void {
    const { edits } = this;
    for (const { id } of node.declarations) for (const name of namesIn(id)) this.declared.set(name, "var");
    const isTarget = (parent?.type === "ForInStatement" || parent?.type === "ForOfStatement") && parent.left === node;
    edits.replace(node.start, node.start + 3, isTarget ? "" : "0,");
    if (isTarget) return;
    for (const { init, start, end } of node.declarations) if (!init) edits.replace(start, end, "0");
    const inHead = parent?.type === "ForStatement" && parent.init === node;
    if (!inHead && this.#source[node.end - 1] !== ";") edits.insert(node.end, ";");
  }
}

function namesIn(pattern: Pattern | null): string[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn);
    case "ObjectPattern":
      return pattern.properties.flatMap((one) => namesIn(one.type === "Property" ? one.value : one));
    case "AssignmentPattern":
      return namesIn(pattern.left);
    case "RestElement":
      return namesIn(pattern.argument);
    default:
      return [];
  }
}
