import { accessSync, constants, existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import { parseDocument } from "yaml";
import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import { isRecord } from "../models/content.js";
import { listed, oneLine } from "./text.js";
import { type Tool, tool } from "./tool.js";

export interface SkillOptions {
  /** Each is a skill's folder, or a folder of them. Of two skills with one name, the first counts. */
  readonly folders: readonly string[];
  /** Skills whose full text is always in the prompt, beside those that say so themselves. */
  readonly always?: readonly string[];
}

export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly folder: string;
  readonly body: string;
  readonly always: boolean;
  /** The programs and variables that it requires and that steps lack. */
  readonly missing: readonly string[];
}

type Environment = Readonly<Record<string, string | undefined>>;

/** `env` is that of the steps, as they are what runs a skill's scripts. */
export function loadSkills({ folders, always = [] }: SkillOptions, env: Environment): Skill[] {
  const skills = new Map<string, Skill>();
  for (const root of folders) {
    if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
      throw new StepgraphError("BAD_ARGUMENT", `The skills folder ${root} is not a folder.`);
    }
    const isSkill = (folder: string) => existsSync(path.join(folder, "SKILL.md"));
    const candidates = isSkill(root) ? [root] : readdirSync(root).map((name) => path.join(root, name));
    for (const folder of candidates.filter(isSkill).sort()) {
      const skill = readSkill(realpathSync(folder), env);
      if (!skills.has(skill.name))
        skills.set(skill.name, { ...skill, always: skill.always || always.includes(skill.name) });
    }
  }
  const unknown = always.filter((name) => !skills.has(name));
  if (unknown.length) throw new StepgraphError("BAD_ARGUMENT", `There is no skill named ${listed(unknown)}.`);
  return [...skills.values()];
}

function readSkill(folder: string, env: Environment): Skill {
  const text = readFileSync(path.join(folder, "SKILL.md"), "utf8")
    .replace(/^\uFEFF/, "")
    .replaceAll("\r\n", "\n");
  const [, head = "", rest = text] =
    /^---[ \t]*\n(.*?)^---[ \t]*$(.*)/ms.exec(text.startsWith("---") ? text : "") ?? [];
  const fields = frontMatter(head);
  const body = rest.trim();
  // Agents differ in where they keep these: at the top, under `metadata`, or under their own name there.
  const metadata = isRecord(fields.metadata) ? fields.metadata : {};
  const places = [fields, metadata, ...Object.values(metadata)].filter(isRecord);
  const required = (key: string) =>
    places.flatMap(({ requires }) => (isRecord(requires) && requires[key] ? [requires[key]].flat().map(String) : []));
  const searchPath = env.PATH ?? process.env.PATH ?? "";
  return {
    name: oneLine(String(fields.name ?? path.basename(folder)), 64),
    description: oneLine(String(fields.description ?? body.replace(/^#+/, "").split("\n")[0]), 1024),
    folder,
    body,
    always: places.some((place) => String(place.always) === "true"),
    missing: [
      ...required("bins").flatMap((name) => (hasProgram(name, searchPath) ? [] : `the program ${name}`)),
      ...required("env").flatMap((name) => (env[name] ? [] : `the variable ${name}`)),
    ],
  };
}

/** Real front matter is often not quite YAML, so each field is read alone, and as plain text if need be. */
function frontMatter(head: string): Record<string, unknown> {
  const fields = head.split(/^(?=[\w-]+:)/m).flatMap((field) => {
    const [, key, raw = ""] = /^([\w-]+):(.*)/s.exec(field) ?? [];
    if (!key) return [];
    const document = parseDocument(field);
    const value = document.errors.length ? undefined : attempt(() => document.toJS()[key]);
    const wantsText = key === "name" || key === "description";
    return [[key, value === undefined || (wantsText && typeof value !== "string") ? raw.trim() || undefined : value]];
  });
  return Object.fromEntries(fields);
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const hasProgram = (name: string, searchPath: string): boolean =>
  searchPath.split(path.delimiter).some((folder) =>
    ["", ".exe", ".cmd"].some((suffix) =>
      attempt(() => {
        accessSync(path.join(folder, name + suffix), constants.X_OK);
        return true;
      }),
    ),
  );

const fullText = ({ name, folder, body }: Skill) => `# Skill ${name}\nSteps can read its files in ${folder}\n\n${body}`;

/** The index of skills, and the full text of those marked `always`. */
export function skillsPrompt(skills: readonly Skill[]): string {
  const shown = skills.filter((skill) => skill.always && !skill.missing.length);
  const index = skills
    .filter((skill) => !shown.includes(skill))
    .map(({ name, description, missing }) => {
      return `- ${name}: ${description}${missing.length ? ` (unavailable: needs ${listed(missing)})` : ""}`;
    });
  const heading = "Skills. Read one with load_skill before you do a task that it covers.";
  return [...(index.length ? [[heading, ...index].join("\n")] : []), ...shown.map(fullText)].join("\n\n");
}

export const skillTool = (skills: readonly Skill[]): Tool =>
  tool({
    name: "load_skill",
    description: "Read a skill's instructions.",
    parameters: z.object({ name: z.string() }),
    idempotent: true,
    run({ name }) {
      const skill = skills.find((candidate) => candidate.name === name);
      if (!skill) throw new Error(`There is no skill ${name}. There are: ${listed(skills.map((each) => each.name))}.`);
      if (skill.missing.length) throw new Error(`${name} is unavailable: it needs ${listed(skill.missing)}.`);
      return fullText(skill);
    },
  });
