// `[tool.stepgraph]` in pyproject.toml: defaults for the options of the commands that take a file.
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Command } from "commander";
import * as z from "zod";
import { messageOf, StepgraphError } from "../base/errors.js";

/** Each setting as the value of its option. Paths are relative to `folder`. */
function schemaFor(folder: string) {
  const text = z.string().min(1);
  const located = (file: string) => path.relative(".", path.resolve(folder, file)) || ".";
  const file = text.transform(located);
  const assignments = <T>(value: z.ZodType<T>, written: (value: T) => string) =>
    z.record(text, value).transform((table) => Object.entries(table).map(([name, one]) => `${name}=${written(one)}`));
  const everywhere = {
    // A bare name is looked up on the PATH, unless it is a virtual environment in the project.
    python: text.transform((name) =>
      /[\\/]/.test(name) || existsSync(path.join(folder, name, "pyvenv.cfg")) ? path.resolve(folder, name) : name,
    ),
    ...{ root: file, workspace: file, state: file },
    ...{ timeout: z.number().positive(), memory: z.int().positive() },
    ...{ stateless: z.array(text), adapters: z.array(file), ignore: z.array(text) },
    param: assignments(z.unknown(), (value) => JSON.stringify(value)),
  };
  // `fix` runs a model's code, which a file in the repository must not be able to set free.
  const ownCode = {
    env: z.union([z.array(text), assignments(z.string(), String)]),
    ...{ read: z.array(file), "allow-network": z.boolean(), sandbox: z.boolean() },
  };
  const run = {
    ...{ paths: z.array(file), jobs: z.int().positive(), "keep-going": z.boolean(), quiet: z.boolean() },
    ...{ verify: z.boolean(), "verify-ignore": z.array(text), junit: file, summary: file, output: file },
  };
  const applies = (key: string, command: string) =>
    key in run ? command === "run" : !(key in ownCode) || command !== "fix";
  return { schema: z.strictObject({ ...everywhere, ...ownCode, ...run }).partial(), applies };
}

/** The nearest table in a folder or above it. */
async function findTable(start: string): Promise<{ file: string; table: unknown } | undefined> {
  for (let folder = path.resolve(start); ; folder = path.dirname(folder)) {
    const file = path.join(folder, "pyproject.toml");
    const bytes = existsSync(file) ? readFileSync(file) : undefined;
    if (bytes?.includes("stepgraph")) {
      try {
        const { tool } = (await import("smol-toml")).parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
        const table = (tool as Record<string, unknown> | undefined)?.stepgraph;
        if (table !== undefined) return { file, table };
      } catch (cause) {
        const { line } = cause as { line?: number };
        const why = `${messageOf(cause).split("\n")[0]}${line ? `, at line ${line}` : ""}`;
        throw new StepgraphError("BAD_FILE", `Cannot read ${file}: ${why}.`, { cause });
      }
    } else if (bytes?.includes(0)) throw new StepgraphError("BAD_FILE", `${file} is not UTF-8 text. Save it as UTF-8.`);
    if (folder === path.dirname(folder)) return undefined;
  }
}

/** Gives the command's options the project's settings. A list adds to the command line's, and all else yields to it. */
export async function applySettings(command: Command): Promise<void> {
  const [first] = command.args;
  const found = (await findTable(".")) ?? (first === undefined ? undefined : await findTable(first));
  if (!found) return;
  const { schema, applies } = schemaFor(path.dirname(found.file));
  const { data = {}, error } = schema.safeParse(found.table);
  // An unknown key comes first, as it is often the cause of the rest.
  const issue = error?.issues.find(({ code }) => code === "unrecognized_keys") ?? error?.issues[0];
  if (issue) {
    const why =
      issue.code === "unrecognized_keys"
        ? `has no setting ${issue.keys.map((key) => `"${key}"`).join(", ")}. It has: ${Object.keys(schema.shape).sort().join(", ")}`
        : `has a bad ${issue.path.join(".") || "value"}. ${issue.message}`;
    throw new StepgraphError("BAD_ARGUMENT", `[tool.stepgraph] in ${found.file} ${why}.`);
  }
  for (const [key, value] of Object.entries(data).filter(([key]) => applies(key, command.name()))) {
    const name = key === "adapters" ? "adapter" : key.replace(/-(\w)/, (_, letter) => letter.toUpperCase());
    const given = command.getOptionValue(name);
    if (Array.isArray(value)) command.setOptionValue(name, [...value, ...(given ?? [])]);
    else if (command.getOptionValueSource(name) !== "cli") command.setOptionValue(name, value);
  }
}
