import type { ScopeManager } from "eslint-scope";
import type * as ES from "estree";
import { Kind } from "../analysis.js";
import {
  CALLBACK_METHODS,
  CHANGING_METHODS,
  COLLECTING,
  CONSTANTS,
  DYNAMIC,
  INSPECTING,
  READING_METHODS,
} from "./builtins.js";

export class UsesRecord {
  readonly reads = new Set<string>();
  readonly writes = new Set<string>();
  readonly mutates = new Set<string>();
  readonly assigns = new Set<string>();
  readonly touches = new Set<string>();
  /** A local may be an alias of any global that the code reads. */
  mutatesLocal = false;
  touchesLocal = false;
  dynamic = false;

  settle(): void {
    if (!this.mutatesLocal && !this.touchesLocal) return;
    for (const name of this.reads) (this.mutatesLocal ? this.mutates : this.touches).add(name);
  }
}

export class FlowRecord extends UsesRecord {
  readonly sources = new Set<string>();
  readonly modules: string[] = [];
  settled: string[] = [];
  kind: number = Kind.IMMUTABLE;
  code: UsesRecord | undefined;
  plain = false;
  /** What is surely bound when it starts. */
  bound = 0n;
}

/** Masks take room in proportion to the square of this. Further names are never taken as surely bound. */
const MAX_BITS = 20_000;
const LOCAL = "";
export type Maybe = ES.Node | null | undefined;

export const isFunction = (node: Maybe): node is ES.FunctionExpression | ES.ArrowFunctionExpression =>
  node?.type === "FunctionExpression" || node?.type === "ArrowFunctionExpression";

function propertyOf({ computed, property }: ES.MemberExpression): string | undefined {
  if (!computed) return property.type === "Identifier" ? property.name : undefined;
  return property.type === "Literal" && typeof property.value === "string" ? property.value : undefined;
}

export const childrenOf = (node: ES.Node): ES.Node[] =>
  Object.values(node)
    .flat()
    .filter((child) => typeof child?.type === "string");

/** Walks expressions in the order in which they are evaluated. */
export abstract class ExpressionWalker {
  readonly reads = new Set<string>();
  readonly deletes = new Set<string>();
  readonly trusted = new Set<string>();
  hasLoop = false;
  /** A bit for each name whose earlier value can no longer be seen. It only grows along a path. Bit 0 is reserved. */
  protected bound = 0n;
  protected flow = new FlowRecord();
  /** Where uses go: the flow itself, or its `code` inside a function. */
  protected uses: UsesRecord = this.flow;
  /** The names that the value being computed may hold parts of. */
  protected held: string[] = [];
  /** How many enclosing functions and classes have a `this` of their own. */
  protected receivers = 0;
  /** Above zero inside a compound statement. It is one flow, as values pass between its parts through its locals. */
  protected nested = 0;
  readonly #bits = new Map<string, bigint>();
  /** Each identifier that names a variable, and whether that is a global. */
  readonly #variables = new Map<unknown, boolean>();
  readonly #trust: boolean;

  constructor({ scopes }: ScopeManager, trust: boolean) {
    this.#trust = trust;
    const top = scopes[1];
    for (const scope of scopes) {
      for (const { identifier, resolved } of scope.references) {
        this.#variables.set(identifier, !resolved || resolved.scope === top);
      }
    }
    for (const variable of top?.variables ?? []) for (const id of variable.identifiers) this.#variables.set(id, true);
  }

  protected abstract visit(node: Maybe): void;

  isBound(name: string, bound = this.bound): boolean {
    return (bound & (this.#bits.get(name) ?? 0n)) !== 0n;
  }

  /** The global that `x` or `globalThis.x` names. */
  protected globalName(node: ES.Node): string | undefined {
    if (node.type === "Identifier") return this.#variables.get(node) ? node.name : undefined;
    if (node.type !== "MemberExpression" || node.object.type !== "Identifier") return undefined;
    return this.globalName(node.object) === "globalThis" ? propertyOf(node) || undefined : undefined;
  }

  protected makes(kind: number): void {
    if (this.uses === this.flow) this.flow.kind = Math.max(this.flow.kind, kind);
  }

  protected mutate(start: number): void {
    for (const name of this.held.slice(start)) {
      if (name) this.uses.mutates.add(name);
      else this.uses.mutatesLocal = true;
    }
  }

  protected touch(start: number): void {
    for (const name of this.held.slice(start)) {
      if (name) this.uses.touches.add(name);
      else this.uses.touchesLocal = true;
    }
  }

  protected iterate(node: Maybe): void {
    const start = this.held.length;
    this.visit(node);
    this.touch(start);
  }

  protected maybe(action: () => void): void {
    const bound = this.bound;
    action();
    this.bound = bound;
  }

  /** Visits expressions of which the result keeps nothing. */
  protected inspect(nodes: readonly Maybe[]): void {
    const [start, kind] = [this.held.length, this.flow.kind];
    for (const node of nodes) this.visit(node);
    // An assignment or a call inside may have kept something all the same.
    if (this.uses.writes.size || this.uses.mutates.size || this.uses.mutatesLocal) return;
    this.held.length = start;
    this.flow.kind = kind;
  }

  protected load(node: ES.Identifier | ES.MemberExpression | ES.ThisExpression | ES.Super): void {
    const name = this.globalName(node);
    if (name !== undefined) {
      this.hasLoop ||= this.uses === this.flow && this.flow.writes.has(name);
      if (!CONSTANTS.has(name)) this.held.push(name);
      this.uses.reads.add(name);
      this.uses.dynamic ||= DYNAMIC.has(name);
      if (this.uses === this.flow && (!this.isBound(name) || this.deletes.has(name))) this.reads.add(name);
    } else if (node.type === "MemberExpression") {
      this.visit(node.object);
      if (node.computed) this.inspect([node.property]);
    } else if (node.type !== "Identifier" || this.#variables.has(node)) {
      this.held.push(LOCAL);
      this.uses.dynamic ||= node.type === "ThisExpression" && !this.receivers;
    }
  }

  protected bind(name: string): void {
    this.uses.writes.add(name);
    this.hasLoop ||= this.uses === this.flow && this.nested > 0;
    if (this.uses !== this.flow || this.isBound(name) || this.#bits.size >= MAX_BITS) return;
    const bit = this.#bits.get(name) ?? 2n << BigInt(this.#bits.size);
    this.#bits.set(name, bit);
    this.bound |= bit;
  }

  /** Stores into a name, a property or a pattern. */
  protected assign(target: Maybe): void {
    if (!target) return;
    const name = this.globalName(target);
    if (name !== undefined) {
      this.bind(name);
    } else if (target.type === "MemberExpression") {
      const start = this.held.length;
      this.visit(target.object);
      this.mutate(start);
      const root = this.held[start];
      if (root) this.uses.assigns.add(root);
      if (target.computed) this.inspect([target.property]);
    } else if (target.type === "AssignmentPattern") {
      this.maybe(() => this.visit(target.right));
      this.assign(target.left);
    } else if (target.type === "Property") {
      if (target.computed) this.inspect([target.key]);
      this.assign(target.value);
    } else if (target.type === "ArrayPattern" || target.type === "ObjectPattern" || target.type === "RestElement") {
      if (target.type === "ArrayPattern") this.touch(0);
      if (target.type === "RestElement") this.makes(Kind.DATA);
      for (const part of childrenOf(target)) this.assign(part);
    } else if (target.type !== "Identifier") {
      this.visit(target);
    }
  }

  protected assignment({ left, right, operator }: ES.AssignmentExpression): void {
    const finish = () => {
      this.visit(right);
      this.assign(left);
    };
    if (left.type === "MemberExpression" && this.globalName(left) === undefined) {
      // The object is evaluated before the value.
      this.assign(left);
      if (operator === "=") this.visit(right);
      else this.maybe(() => this.visit(right));
      return;
    }
    if (operator !== "=") this.visit(left);
    if (["&&=", "||=", "??="].includes(operator)) this.maybe(finish);
    else finish();
  }

  protected call(node: ES.CallExpression): void {
    const { callee, arguments: args } = node;
    const start = this.held.length;
    const method = callee.type === "MemberExpression" ? (propertyOf(callee) ?? "") : "";
    const root = this.globalName(callee.type === "MemberExpression" ? callee.object : callee);
    const path = method ? `${root}.${method}` : `${root}`;
    const inline = args.some(isFunction);

    if (root === "require" && callee.type === "Identifier" && args[0]?.type === "Literal") {
      this.inspect([callee]);
      this.imports(args[0].value);
      return;
    }
    const inspecting = INSPECTING.has(path) || INSPECTING.has(`${root}.*`);
    // A second argument of `Array.from` or `JSON.parse` is a callback.
    const collecting = COLLECTING.has(path) && (args.length < 2 || inline);
    if (this.#trust && root && (inspecting || collecting) && !(inspecting && inline)) {
      this.trusted.add(root);
      this.visit(callee);
      this.held.length = start;
      if (inspecting && node.type === "CallExpression") {
        this.inspect(args);
        return;
      }
    } else if (READING_METHODS.has(method) || (CALLBACK_METHODS.has(method) && isFunction(args[0]))) {
      this.visit(callee);
    } else {
      this.iterate(callee);
      const mutableFrom = callee.type === "Identifier" ? this.held.length : start;
      for (const argument of args) this.visit(argument);
      this.mutate(mutableFrom);
      if (inline || isFunction(callee)) this.uses.mutatesLocal ||= this.flow.code?.mutatesLocal ?? false;
      if (!CHANGING_METHODS.has(method)) this.makes(root === "Proxy" ? Kind.RESTLESS : Kind.OPAQUE);
      return;
    }
    for (const argument of args) this.visit(argument);
    if (inline && this.flow.code?.mutatesLocal) this.mutate(start);
    else this.touch(start);
    this.makes(Kind.DATA);
  }

  protected imports(specifier: unknown): void {
    this.flow.modules.push(String(specifier).replace(/^node:/, ""));
    this.makes(Kind.OPAQUE);
  }

  /** Visits code that runs later. `implicit` code, such as a getter, runs without a visible call. */
  protected defer(action: () => void, implicit = false): void {
    const { uses, bound, held } = this;
    this.flow.code ??= new UsesRecord();
    const code = this.flow.code;
    const earlier = code.mutatesLocal;
    [this.uses, this.held, code.mutatesLocal] = [code, [], false];
    action();
    [this.uses, this.bound, this.held] = [uses, bound, held];
    this.makes(implicit && code.mutatesLocal ? Kind.RESTLESS : Kind.DATA);
    code.mutatesLocal ||= earlier;
  }
}
