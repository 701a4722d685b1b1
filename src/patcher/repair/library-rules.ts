// The repairs of old code on new libraries. Each takes its answer from the error or from the installed package.
import { globalsBoundBy, IMPORT } from "../../../analyzers/syntax/names.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { argumentsOf, CALL, type Code, calleeOf, MEMBER, nodesIn, stringOf } from "../diagnose/code.js";
import type { Failure } from "../diagnose/failure.js";
import type { Incident } from "../diagnose/incident.js";
import { Module } from "../diagnose/modules.js";
import { codesOf } from "../diagnose/program.js";
import { squeezed, wordsOf } from "../diagnose/spelling.js";
import type { Patch } from "../patch.js";
import { type Inspection, importedBy, usesOf } from "./libraries.js";
import { addingImport, replacing, rewrite } from "./rewrite.js";

interface Context extends Inspection {
  readonly message: string;
  readonly failure: Failure;
  readonly all: readonly Code[];
  /** The code that failed and the steps that have not succeeded. Elsewhere the same text may mean something else. */
  readonly unproven: readonly Code[];
}

type Rule = (context: Context) => Patch | undefined;

const only = <T>(items: readonly T[]): T | undefined => (items.length === 1 ? items[0] : undefined);

/** "Use `np.nan` instead." Advice that goes on, as in "Use `asarray` with a proper dtype", is more than a new name. */
const ADVICE =
  /\b(?:[Uu]se|renamed to|in favou?r of|replaced (?:by|with))\s+(?:the )?[`'"]+([\w.-]+)(?:\(\))?[`'"]+(?: instead| by itself| in \D{0,20}\d)?(?:[.;\n]|$)/;

const suggestedIn = (message: string): string | undefined =>
  ADVICE.exec(message)?.[1] ?? /Did you mean ([\w-]+)\?/.exec(message)?.[1];

const NUMBER = /^-?[\d.]+$/;
const LITERALS: Record<string, RegExp> = { bool: /^(?:True|False|0|1)$/, int: NUMBER, float: NUMBER, str: /^["']/ };

/** Whether the value is of the same type as a parameter's default. Otherwise it was likely meant for another one. */
const suits = (value: SyntaxNode | undefined, defaultType = ""): boolean =>
  LITERALS[defaultType]?.test(value?.text ?? "") ?? true;

/** Whether `long` is `short` with one word more, as `sparse_output` is. */
const hasWordMore = (long: string, short: string): boolean =>
  wordsOf(long).some((_, at, words) => words.toSpliced(at, 1).join() === wordsOf(short).join());

/** `from a.old import b` */
const movedImport: Rule = ({ moved, statement, all }) => {
  const module = importedBy(statement)[0]?.module;
  if (!moved) return undefined;
  const linesFor = (node: SyntaxNode): string[] | undefined => {
    const byModule = new Map<string, string[]>();
    for (const { module: from, name, alias } of importedBy(node)) {
      const path = from === module ? moved[name] : undefined;
      // What is gone and was never used is dropped. `import a.b` is used under the name `a`.
      if (alias.includes(".") || from !== module || (!path && usesOf(all, alias).length)) return undefined;
      if (!path) continue;
      const [home, last] = [path.slice(0, Math.max(0, path.lastIndexOf("."))), path.split(".").at(-1)];
      byModule.set(home, [...(byModule.get(home) ?? []), last === alias ? alias : `${last} as ${alias}`]);
    }
    return [...byModule].map(([home, names]) => `${home && `from ${home} `}import ${names.join(", ")}`);
  };
  const isBroken = (node: SyntaxNode) =>
    importedBy(node).some((item) => item.module === module && moved[item.name] !== `${module}.${item.name}`);
  if (!linesFor(statement)) return undefined;
  return rewrite(`what was imported from \`${module}\` has moved`, all, (code) =>
    code
      .find(IMPORT)
      .filter(isBroken)
      .flatMap((node) => {
        const indent = /[^\n]*$/.exec(code.source.slice(0, node.start))?.[0] ?? "";
        const text = linesFor(node)?.join(indent.trim() ? "; " : `\n${indent}`);
        const isOwnLine = !indent && code.source[node.end] === "\n" && code.statements.length > 1;
        if (text === "" && isOwnLine) return replacing({ start: node.start, end: node.end + 1 }, "");
        return text === undefined ? [] : replacing(node, text || "pass");
      }),
  );
};

/** `np.NaN`, `np.float`, `series.iteritems` */
const renamedAttribute: Rule = ({ member, attribute, message, failure: { subject = "" }, all, unproven }) => {
  if (!member || !attribute) return undefined;
  const { names, isModule } = attribute;
  const suggested = suggestedIn(message);
  const isBuiltin = isModule && suggested !== undefined && message.includes(`builtin \`${suggested}\``);
  const isSpeltAnew = (one: string) =>
    one.toLowerCase() === subject.toLowerCase() || wordsOf(one).join() === wordsOf(subject).join();
  // Python's own "Did you mean" goes by spelling alone, and is not followed: `asscalar` is not `isscalar`.
  const name =
    names.find((one) => one === suggested?.split(".").at(-1)) ??
    only(names.filter((one) => isSpeltAnew(one) || `iter${one}` === subject)) ??
    only(names.filter((one) => wordsOf(subject).length >= 3 && one.startsWith(subject) && hasWordMore(one, subject)));
  if (!name && !isBuiltin) return undefined;
  const ownerOf = (node: SyntaxNode) => node.child("object")?.text ?? "";
  const textFor = (node: SyntaxNode) => {
    const text = isBuiltin ? suggested : `${ownerOf(node)}.${name}`;
    if (!suggested?.startsWith("-")) return text;
    return /^(?:attribute|binary_operator)$/.test(node.parent?.type ?? "") ? `(-${text})` : `-${text}`;
  };
  // `six.iteritems(d)` is a module's function, and not the method that is gone.
  const imported = all.flatMap((code) => code.find(IMPORT)).flatMap(globalsBoundBy);
  const isSame = (node: SyntaxNode) =>
    node.text === member.text ||
    (!isModule && node.child("attribute")?.text === subject && !imported.includes(ownerOf(node)));
  const why = isModule ? `\`${member.text}\` is now \`${textFor(member)}\`` : `\`${subject}\` is now \`${name}\``;
  return rewrite(why, isModule ? all : unproven, (code) =>
    code
      .find(MEMBER)
      .filter(isSame)
      .map((node) =>
        isModule ? replacing(node, textFor(node)) : replacing(node.child("attribute") ?? node, name ?? ""),
      ),
  );
};

/** `pd.scatter_matrix` */
const movedAttribute: Rule = ({ member, attribute, failure: { subject }, all }) => {
  const { home, aliases = [] } = attribute ?? {};
  if (!member || !home) return undefined;
  return rewrite(`\`${member.text}\` is now in \`${home}\``, all, (code) => {
    const uses = code.find(MEMBER).filter(({ text }) => text === member.text);
    if (!uses.length) return [];
    const visible =
      code instanceof Module ? [code] : all.slice(0, all.indexOf(code) + 1).filter((one) => !(one instanceof Module));
    const alias = aliases.find((name) => visible.some(({ binds }) => binds.includes(name)));
    const replacements = uses.map((use) => replacing(use, `${alias ?? home}.${subject}`));
    return alias ? replacements : [addingImport(code, `import ${home}`), ...replacements];
  });
};

const functionOf = (call: SyntaxNode) => calleeOf(call).split(".").at(-1);

const callsLike = (code: Code, call: SyntaxNode): SyntaxNode[] =>
  code.find(CALL).filter((other) => functionOf(other) === functionOf(call));

/** `OneHotEncoder(sparse=False)` */
const renamedKeyword: Rule = ({ refused, call, message, unproven }) => {
  const keywordsOf = (node: SyntaxNode) => argumentsOf(node).flatMap((one) => one.child("name") ?? []);
  if (!refused || !call) return undefined;
  const given = keywordsOf(refused);
  const keyword = given.find(
    ({ text }) => !(text in call.parameters) && new RegExp(`['"\`]${text}['"\`]`).test(message),
  );
  if (!keyword) return undefined;
  const old = keyword.text;
  const free = Object.keys(call.parameters).filter((name) => !given.some(({ text }) => text === name));
  // A letter or two, as in `KFold(n=100)`, says too little of what was meant.
  const near = only(free.filter((one) => (hasWordMore(one, old) || hasWordMore(old, one)) && old.length > 2));
  const name =
    free.find((one) => one === suggestedIn(message)) ??
    only(free.filter((one) => squeezed(one) === squeezed(old))) ??
    (near && suits(keyword.parent?.child("value"), call.parameters[near]) && near);
  if (!name) return undefined;
  return rewrite(`the keyword \`${old}\` is now \`${name}\``, unproven, (code) =>
    callsLike(code, refused)
      .flatMap(keywordsOf)
      .filter(({ text }) => text === old)
      .map((node) => replacing(node, name)),
  );
};

/** `frame.drop("a", 1)`. Only numbers and truth values, since data that has to be named may have changed places too. */
const keywordOnly: Rule = ({ refused, call, message, unproven }) => {
  const [, most, given] = /takes (?:from \d+ to )?(\d+) positional arguments? but (\d+) /.exec(message) ?? [];
  const positional = (node: SyntaxNode) => argumentsOf(node).filter(({ type }) => type !== "keyword_argument");
  if (!refused || !call || !given) return undefined;
  const allowed = positional(refused).length - (Number(given) - Number(most));
  return rewrite(`\`${call.keywordOnly[0]}\` must now be given by keyword`, unproven, (code) =>
    callsLike(code, refused).flatMap((node) => {
      const extra = positional(node).slice(allowed);
      const canBeNamed = extra.every((one, at) => {
        const name = call.keywordOnly[at];
        return name && /^(?:-?[\d.]+|True|False)$/.test(one.text) && suits(one, call.parameters[name]);
      });
      return canBeNamed ? extra.map((one, at) => replacing(one, `${call.keywordOnly[at]}=${one.text}`)) : [];
    }),
  );
};

/** `freq="H"`, `style.use("seaborn")` */
const renamedValue: Rule = ({ statement, message, choices, failure, all, unproven }) => {
  if (!/^(?:bad-value|exception)$/.test(failure.kind) || !/\b(?:in)?valid|must be|no longer|deprecated/i.test(message))
    return undefined;
  const words = message.split(/[^\w-]+/);
  const options = [...new Set(choices ?? message.match(/(?<=')[\w-]+(?=')/g))];
  const suggested = suggestedIn(message);
  const isArgument = ({ parent }: SyntaxNode) => /argument/.test(parent?.type ?? "");
  // What one function refuses, another may need: pandas has `freq="ME"` for dates and `freq="M"` for periods.
  const placeOf = (node: SyntaxNode) => `${functionOf(node.inside(CALL) ?? node)} ${node.parent?.child("name")?.text}`;
  // An object may check its settings long after it was given them.
  const named = all
    .flatMap((code) => code.find(/^string$/))
    .filter(({ parent }) => message.includes(`'${parent?.child("name")?.text}'`));
  for (const literal of [...nodesIn(statement, /^string$/).filter(isArgument), ...named]) {
    const old = stringOf(literal) ?? "";
    if (!words.includes(old)) continue;
    const isSpeltAnew = (choice: string) => choice !== old && squeezed(choice) === squeezed(old);
    // A version tag, such as `v0_8`, counts as one word.
    const isLonger = (choice: string) => hasWordMore(choice.replace(/(?<=\d)_(?=\d)/g, ""), old);
    // Of "5T", the error is about the unit alone.
    const part = /^\d/.test(old) ? old.match(/\p{L}[\p{L}-]*/gu)?.find((unit) => words.includes(unit)) : old;
    const value = suggested
      ? part && old.replace(part, suggested)
      : (only(options.filter(isSpeltAnew)) ?? only(options.filter(isLonger)));
    if (!value || value === old) continue;
    return rewrite(`"${old}" is now "${value}"`, named.includes(literal) ? all : unproven, (code) =>
      code
        .find(/^string$/)
        .filter((node) => stringOf(node) === old && placeOf(node) === placeOf(literal))
        .map((node) => replacing(node, node.text.replace(old, value))),
    );
  }
  return undefined;
};

/** Python 2's `print a, b` */
const printStatement: Rule = ({ message, all }) =>
  message.includes("Missing parentheses in call to 'print'")
    ? rewrite("`print` is now a function", all, (code) =>
        code.find(/^print_statement$/).flatMap((node) => {
          const [first, last] = [node.namedChildren[0], node.namedChildren.at(-1)];
          if (!first || first.type === "chevron") return [];
          return replacing(
            node,
            `print(${code.source.slice(first.start, last?.end)}${node.text.endsWith(",") ? ', end=" "' : ""})`,
          );
        }),
      )
    : undefined;

const RULES = [
  printStatement,
  movedImport,
  renamedAttribute,
  movedAttribute,
  renamedKeyword,
  keywordOnly,
  renamedValue,
];

/** One patch mends every place that has the same cause. */
export function libraryPatch({ program, failure }: Incident, inspection: Inspection): Patch | undefined {
  const waiting = program.steps.filter(({ status }) => status !== "success").map(({ code }) => code);
  const [all, unproven] = [codesOf(program), [...new Set([inspection.code, ...waiting])]];
  const context = { ...inspection, failure, message: failure.error?.message ?? "", all, unproven };
  return RULES.map((rule) => rule(context)).find(Boolean);
}
