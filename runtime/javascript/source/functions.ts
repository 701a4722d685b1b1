// Knows the code behind function objects. JavaScript gives nothing of a function but its text, so the text is
// looked up among the scripts that this kernel has compiled.
import { types } from "node:util";
import vm from "node:vm";
import type { AnyNode, ExpressionStatement, ObjectExpression, Program } from "acorn";
import { isObject } from "../values/builtins.js";
import type { OpenedModule } from "./module-scope.js";
import { type Code, type Recipe, type Survey, survey } from "./survey.js";
import { Edits, frameName, isClass, type Origin, parseFragment } from "./syntax.js";

// biome-ignore lint/complexity/noBannedTypes: any function or class at all
export type AnyFunction = Function;

/** A method, accessor or prototype, which comes into being with its class. */
export interface Part {
  readonly owner: AnyFunction;
  readonly index: number;
}

/** A function that lies deeper in a module is taken for one that cannot be seen into. */
const MOST_SEARCHED = 10_000;
const { isProxy, isArrayBufferView: isView } = types;
const { toString: nativeText } = Function.prototype;
const { apply, getOwnPropertyDescriptor, ownKeys } = Reflect;
export const textOf = (fn: unknown): string => apply(nativeText, fn, []);

export class Functions {
  /** Globals that some code assigns to, or deletes by name. */
  readonly assigned = new Set<string>();
  readonly deleted = new Set<string>();
  importModule: vm.ScriptOptions["importModuleDynamically"];
  /** `null` for a text that has ever been seen to capture something. */
  readonly #byText = new Map<string, Code | null>();
  readonly #byObject = new WeakMap<AnyFunction, Code | null>();
  readonly #parts = new WeakMap<object, Part>();
  readonly #partsByClass = new WeakMap<AnyFunction, object[]>();
  readonly #scanned = new WeakSet<AnyFunction>();
  readonly #shownText = new WeakMap<AnyFunction, string>();
  readonly #foreign = new Set<string>();
  readonly #strictAssignments = new Map<string, boolean>();
  #hasEvaluated = false;
  #doubtsTexts = false;

  /** `declared` are the names whose first assignment in the script stands for their declaration. */
  compile(script: string, step: string, strict: boolean, declared: Iterable<string>): vm.Script {
    const compiled = this.#script(script, { step, line: 1, column: 0 });
    const found = survey(script, parseFragment(script), strict, (line, column) => ({ step, line, column }));
    const undeclared = new Set(declared);
    this.#learn(step, { ...found, assignments: found.assignments.filter(({ name }) => !undeclared.delete(name)) });
    return compiled;
  }

  /** For a module's source, whose functions must not be taken for a step's with the same text. */
  distrust(source: string): void {
    for (const [text, code] of this.#byText)
      if (code?.names.size && source.includes(text)) this.#byText.set(text, null);
    this.#foreign.add(source);
  }

  /** Takes note of the functions of a module that has just loaded, as far as its exports and variables lead. */
  adoptModule(
    codes: OpenedModule["codes"],
    scope: () => unknown[],
    exports: unknown,
    isBuiltin: (value: unknown) => boolean,
  ): void {
    const seen = new Set([exports, ...valuesOf(scope)]);
    for (const value of seen) {
      if (!isObject(value) || isProxy(value) || isView(value) || isBuiltin(value)) continue;
      if (typeof value === "function" && !this.#byObject.has(value) && !this.#parts.has(value)) {
        const code = codes.get(textOf(value));
        if (code) this.#adopt(value, { ...code, scope });
      }
      for (const key of ownKeys(value)) {
        const { value: item, get, set } = getOwnPropertyDescriptor(value, key) ?? {};
        if (seen.size < MOST_SEARCHED) seen.add(item).add(get).add(set);
      }
    }
  }

  /**
   * Says what the step that has just run has used. A closure that evaluated code makes, now or when it is called
   * later, can have the very text of a function that uses globals.
   */
  noteRun({ evaluated, usedHidden }: { readonly evaluated: boolean; readonly usedHidden: boolean }): void {
    this.#hasEvaluated ||= evaluated;
    this.#doubtsTexts = evaluated || (this.#hasEvaluated && usedHidden);
  }

  /** Makes a function from its recipe, running none of its code. */
  make(recipe: Recipe): AnyFunction {
    const [before, after] = recipe.form === "method" ? ["({", "})"] : ["(", ")"];
    const text = before + recipe.text + after;
    const ast = parseFragment(text);
    const edits = new Edits(text);
    const node = prepare(ast, recipe.form, edits);
    const prologue = recipe.strict ? '"use strict";' : "";
    const shift = recipe.column - before.length;
    const result = this.#script(prologue + edits.apply(), {
      ...recipe,
      column: shift - prologue.length,
    }).runInThisContext();
    const fn: AnyFunction = recipe.form === "method" ? result.method : result;

    if (recipe.form === "declaration" && node.type === "FunctionExpression" && node.id) {
      Object.defineProperty(fn, "name", { value: node.id.name });
      node.id = null;
    }
    const found = survey(text, ast, recipe.strict, (line, column) => ({
      step: recipe.step,
      line: recipe.line + line - 1,
      column: line === 1 ? column + shift : column,
    }));
    const [own, ...inner] = found.functions;
    this.#learn(recipe.step, { ...found, functions: inner });
    this.#shownText.set(fn, recipe.text);
    this.#adopt(fn, own?.code ? { ...own.code, recipe } : null);
    return fn;
  }

  /** Absent for a function that may hold state which cannot be seen, and for a part. */
  codeOf(fn: AnyFunction): Code | undefined {
    if (!this.#byObject.has(fn) && !this.#parts.has(fn)) {
      const code = this.#byText.get(textOf(fn)) ?? null;
      this.#adopt(fn, this.#doubtsTexts && code?.names.size ? null : code);
    }
    return this.#byObject.get(fn) ?? undefined;
  }

  wasScanned(fn: AnyFunction): boolean {
    return this.#scanned.has(fn);
  }

  noteScanned(fn: AnyFunction): void {
    this.#scanned.add(fn);
  }

  partOf(value: object): Part | undefined {
    return this.#parts.get(value);
  }

  part({ owner, index }: Part): object | undefined {
    return this.#partsByClass.get(owner)?.[index];
  }

  /** The text as the step gave it. */
  shownText(fn: AnyFunction): string {
    return this.#shownText.get(fn) ?? textOf(fn);
  }

  /** Whether it comes from an earlier step, with a fingerprint that stands for its code. */
  isFingerprinted(fn: AnyFunction): boolean {
    return this.#scanned.has(fn) && (Boolean(this.#byObject.get(fn)) || this.#parts.has(fn));
  }

  assignsStrictly(frame: string, line: number, name: string): boolean {
    return this.#strictAssignments.get(`${frame}:${line}:${name}`) ?? false;
  }

  #script(text: string, { step, line, column }: Origin): vm.Script {
    const place = { filename: frameName(step), lineOffset: line - 1, columnOffset: column };
    return new vm.Script(text, { ...place, importModuleDynamically: this.importModule });
  }

  #learn(step: string, { functions, assignments, deletions }: Survey): void {
    for (const { text, code } of functions) {
      const known = this.#byText.get(text);
      const isAmbiguous =
        known === null ||
        (known && known.recipe.strict !== code?.recipe.strict) ||
        (code?.names.size && [...this.#foreign].some((source) => source.includes(text)));
      this.#byText.set(text, code && !isAmbiguous ? code : null);
    }
    for (const { name, line, strict } of assignments) {
      this.assigned.add(name);
      this.#strictAssignments.set(`${frameName(step)}:${line}:${name}`, strict);
    }
    for (const name of deletions) this.deleted.add(name);
  }

  #adopt(fn: AnyFunction, code: Code | null): void {
    this.#byObject.set(fn, code);
    if (code?.recipe.form !== "class") return;
    const prototype: object = fn.prototype;
    const parts = [prototype];
    for (const holder of [prototype, fn]) {
      for (const key of ownKeys(holder)) {
        const { value, get, set } = getOwnPropertyDescriptor(holder, key) ?? {};
        for (const member of [value, get, set]) {
          if (typeof member !== "function" || this.#parts.has(member)) continue;
          const text = textOf(member);
          const index = code.methods.findIndex((method, at) => method === text && !parts[at + 1]);
          if (index >= 0) parts[index + 1] = member;
        }
      }
    }
    parts.forEach((part, index) => void this.#parts.set(part, { owner: fn, index }));
    this.#partsByClass.set(fn, parts);
  }
}

/** Edits out whatever would run, or bind a name, when the text is evaluated. Gives the function's node. */
function prepare(ast: Program, form: Recipe["form"], edits: Edits): AnyNode {
  const node = (ast.body[0] as ExpressionStatement).expression;
  if (form === "declaration" && node.type === "FunctionExpression" && node.id) {
    edits.replace(node.id.start, node.id.end);
  } else if (form === "method") {
    const [property] = (node as ObjectExpression).properties;
    if (property?.type === "Property" && property.value.type === "FunctionExpression") {
      const { async, generator, start } = property.value;
      edits.replace(property.start, start, `${async ? "async " : ""}${generator ? "*" : ""}method`);
    }
  } else if (isClass(node)) {
    if (node.superClass) edits.replace(node.superClass.start, node.superClass.end, "null");
    for (const member of node.body.body) {
      if (member.type === "StaticBlock" || (member.type === "PropertyDefinition" && member.static)) {
        edits.replace(member.start, member.end, ";");
      }
    }
  }
  return node;
}

/** A module that returned early has variables that cannot be read. */
function valuesOf(scope: () => unknown[]): unknown[] {
  try {
    return scope();
  } catch {
    return [];
  }
}
