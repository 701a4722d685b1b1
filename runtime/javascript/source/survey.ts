// Finds the functions and classes in a script, and which of them hold nothing but their own text.
import { createHash } from "node:crypto";
import type { AnyNode, Class, Program } from "acorn";
import { analyze, type Scope } from "eslint-scope";
import type * as ESTree from "estree";
import { isClass, isFunction, type Origin, walk } from "./syntax.js";

/** All that it takes to make a function again. */
export interface Recipe extends Origin {
  /** What `toString` gives. */
  readonly text: string;
  /** In a `declaration` the function's own name means the global, and in an `expression` the function. */
  readonly form: "expression" | "declaration" | "method" | "class";
  readonly strict: boolean;
}

/** A function or class that captures no local variable, `this` or `super`. */
export interface Code {
  readonly recipe: Recipe;
  /** The globals that it uses. */
  readonly names: ReadonlySet<string>;
  /** A class whose instances have private members. */
  readonly hasPrivate: boolean;
  /** The texts of a class's methods and accessors. */
  readonly methods: readonly string[];
  /** For a module's function, which cannot be made again: lists the values of the module's variables. */
  readonly scope?: () => unknown[];
  /** Ignores comments, layout and place. */
  digest(): string;
}

export interface Survey {
  /** In source order, outermost first. `code` is absent for a function that captures something. */
  readonly functions: readonly { readonly text: string; readonly code?: Code }[];
  /** Assignments to globals. */
  readonly assignments: readonly { readonly name: string; readonly line: number; readonly strict: boolean }[];
  /** The operands of `delete x`. */
  readonly deletions: readonly string[];
  /** The variables of `outer` that its functions use. */
  readonly outerNames: readonly string[];
}

const SKIPPED_KEYS = new Set(["start", "end", "loc", "range"]);

/**
 * `ast` is that of `text`. `place` maps a position in it to one in the step. To use a variable of the function
 * `outer` does not count as capturing.
 */
export function survey(
  text: string,
  ast: Program,
  strict: boolean,
  place: (line: number, column: number) => Origin,
  outer?: AnyNode,
): Survey {
  const options = { ecmaVersion: 2026, ignoreEval: true, impliedStrict: strict } as const;
  const scopes = analyze(ast as unknown as ESTree.Program, options);
  const { capturing, deletions, found, hasDynamicScope } = inspect(ast);
  const names = new Map<unknown, Set<string>>(found.map(({ node }) => [node, new Set()]));
  const assignments: Survey["assignments"][number][] = [];
  const outerNames = new Set<string>();
  const strictness = new Map<unknown, boolean>();

  for (const scope of scopes.scopes) {
    strictness.set(scope.block, scope.isStrict || (strict && scope.type !== "global"));
    for (const reference of scope.references) {
      const { name, loc } = reference.identifier;
      const home = reference.resolved?.scope.type === "global" ? undefined : reference.resolved?.scope;
      for (let at: Scope | null = scope; at && at !== home; at = at.upper) {
        if (!home) names.get(at.block)?.add(name);
        else if ((home.block as unknown) === outer && name !== "arguments") outerNames.add(name);
        else if (at.block !== home.block) capturing.add(at.block);
      }
      if (home || !reference.isWrite()) continue;
      assignments.push({ name, line: place(loc?.start.line ?? 1, 0).line, strict: strict || scope.isStrict });
    }
  }

  const functions = found.map(({ node, whole, form }) => {
    const own = text.slice(whole.start, whole.end);
    const isClosed = !hasDynamicScope && !capturing.has(node) && (!isClass(node) || canBeRemade(node));
    if (!isClosed) return { text: own };
    const origin = place(whole.loc?.start.line ?? 1, whole.loc?.start.column ?? 0);
    const recipe = { ...origin, text: own, form, strict: strictness.get(node) ?? strict };
    return { text: own, code: describe(recipe, whole, text, names.get(node) ?? new Set()) };
  });
  return { functions, assignments, deletions, outerNames: [...outerNames] };
}

/** What scope analysis does not tell. */
function inspect(ast: Program) {
  const found: { node: AnyNode; whole: AnyNode; form: Recipe["form"] }[] = [];
  const capturing = new Set<unknown>();
  const deletions: string[] = [];
  const enclosing: AnyNode[] = [];
  let hasDynamicScope = false;

  const captureUpTo = (binds: (node: AnyNode) => boolean) => {
    for (const node of enclosing.toReversed()) {
      if (binds(node)) return;
      capturing.add(node);
    }
  };
  walk(ast, (node, parent) => {
    while ((enclosing.at(-1)?.end ?? Infinity) <= node.start) enclosing.pop();
    if (isClass(node)) {
      found.push({ node, whole: node, form: "class" });
      enclosing.push(node);
    } else if (isFunction(node)) {
      const isMethod =
        parent?.type === "Property" && parent.value === node && (parent.method || parent.kind !== "init");
      if (isMethod) found.push({ node, whole: parent, form: "method" });
      else if (parent?.type !== "MethodDefinition") found.push({ node, whole: node, form: "expression" });
      enclosing.push(node);
    } else if (node.type === "ThisExpression" || node.type === "MetaProperty") {
      captureUpTo((outer) => outer.type !== "ArrowFunctionExpression");
    } else if (node.type === "Super") {
      captureUpTo(isClass);
    } else if (node.type === "PrivateIdentifier") {
      const declares = (key: AnyNode) => key.type === "PrivateIdentifier" && key.name === node.name;
      captureUpTo((outer) => isClass(outer) && outer.body.body.some((one) => "key" in one && declares(one.key)));
    } else if (node.type === "UnaryExpression" && node.operator === "delete" && node.argument.type === "Identifier") {
      deletions.push(node.argument.name);
    } else if (node.type === "CallExpression" && node.callee.type === "Identifier" && node.callee.name === "eval") {
      hasDynamicScope = true;
    } else if (node.type === "WithStatement") {
      hasDynamicScope = true;
    }
  });
  return { found, capturing, deletions, hasDynamicScope };
}

/** A class is made again without its static initialisers, so that no code runs. That would lose these. */
function canBeRemade({ body }: Class): boolean {
  return body.body.every((member) => {
    if (member.type === "StaticBlock") return true;
    const { key } = member;
    if (key.type === "PrivateIdentifier") return !member.static || member.type === "MethodDefinition";
    if (!member.computed || key.type === "Literal") return true;
    if (key.type !== "MemberExpression" || key.computed) return false;
    return key.object.type === "Identifier" && key.object.name === "Symbol";
  });
}

function describe(recipe: Recipe, node: AnyNode, text: string, names: ReadonlySet<string>): Code {
  const members = isClass(node) ? node.body.body : [];
  const methods = members.flatMap((one) => {
    if (one.type !== "MethodDefinition") return [];
    const whole = text.slice(one.start, one.end);
    return [one.static ? whole.replace(/^static(\s|\/\*.*?\*\/|\/\/[^\n]*)*/s, "") : whole];
  });
  const hasPrivate = members.some((one) => "key" in one && one.key.type === "PrivateIdentifier" && !one.static);
  let digest: string | undefined;
  const withoutPlaces = (key: string, value: unknown) => {
    if (SKIPPED_KEYS.has(key)) return undefined;
    if (key === "type" && typeof value === "string")
      return value.replace(/^(Class|Function)Declaration$/, "$1Expression");
    return typeof value === "bigint" ? String(value) : value;
  };
  return {
    recipe,
    names,
    hasPrivate,
    methods,
    digest: () => {
      digest ??= createHash("sha256")
        .update(JSON.stringify([recipe.strict, node], withoutPlaces))
        .digest("hex");
      return digest;
    },
  };
}
