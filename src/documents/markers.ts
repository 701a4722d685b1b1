// The `# %%` lines that editors and jupytext split a script at, and the tags that cells carry.
import type { StepDefinition, StepFlags } from "../session/types.js";
import type { Document } from "./types.js";

export interface Marker {
  readonly title?: string;
  readonly type: "code" | "markdown" | "raw";
  readonly tags: readonly string[];
}

/** `# %%time` is a magic that jupytext commented out, so a marker's text is set off by a space. */
export const MARKER = /^[ \t]*(?:#|\/\/)[ \t]*%%+(?:[ \t]+(.*)|(\[.*))?$/;

const FLAG_TAGS = { volatile: "volatile", once: "once", mayRaise: "raises-exception" } as const;
const FLAGS = Object.keys(FLAG_TAGS) as (keyof typeof FLAG_TAGS)[];

export const flagsOf = (tags: readonly string[]): StepFlags =>
  Object.fromEntries(FLAGS.filter((flag) => tags.includes(FLAG_TAGS[flag])).map((flag) => [flag, true]));

export const tagsOf = (flags: StepFlags): string[] =>
  FLAGS.filter((flag) => flags[flag]).map((flag) => FLAG_TAGS[flag]);

/** Reads `# %% Title [markdown] tags=["once"]`, and the older form with its metadata in JSON. */
export function parseMarker(line: string): Marker {
  const match = MARKER.exec(line);
  const rest = match?.[1] ?? match?.[2] ?? "";
  const metadata = rest.search(/(?:^|\s)(?:[\w.-]+=|tags\s*=|\{\s*["}])/);
  const head = metadata < 0 ? rest : rest.slice(0, metadata);
  const type = /\[(markdown|md|raw)\]/i;
  const named = (type.exec(head) ?? /\bcell_type"?\s*[=:]\s*"(markdown|raw)"/.exec(rest))?.[1]?.toLowerCase();
  const listed = /\btags"?\s*[=:]\s*(\[[^\]]*\]|\S+)/.exec(rest)?.[1] ?? "";
  const title = head.replace(type, "").replace(/\s+/g, " ").trim();
  return {
    ...(/[\p{L}\p{N}]/u.test(title) && { title }),
    type: named === undefined ? "code" : named === "raw" ? "raw" : "markdown",
    tags: listed.split(",").flatMap((tag) => tag.replace(/["'[\]]/g, "").trim() || []),
  };
}

export function formatMarker(step: StepDefinition, language: Document["language"]): string {
  const tags = tagsOf(step);
  // An id must neither leave the comment nor read as metadata.
  const title = step.id
    .replace(/[\s\p{Cc}=[\]{}]+/gu, " ")
    .replace(/coding:/g, "coding ")
    .trim();
  return `${language === "python" ? "#" : "//"} %% ${title}${tags.length ? ` tags=${JSON.stringify(tags)}` : ""}`;
}
