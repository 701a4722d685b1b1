// The workspace's own modules, which are part of the program as much as its steps are.
import { isUtf8 } from "node:buffer";
import { readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import { diffArrays } from "diff";
import type { Language } from "../../../analyzers/analysis.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { ifPresent } from "../../base/paths.js";
import { decode } from "../../documents/encoding.js";
import { newlineOf, withLineFeeds } from "../../documents/text.js";
import type { Step } from "../../session/types.js";
import type { FileEdit } from "../../store/records.js";
import { CALL, Code, calleeOf, isImport, nodesIn } from "./code.js";

const EXTENSIONS = { python: /\.py$/, javascript: /\.[cm]?js$/ };
const INSTALLED = /(?:^|\/)(?:site-packages|node_modules)\//;
const MOST_BYTES = 200_000;

const linesOf = (text: string): string[] => text.split(/(?<=\n|\r(?!\n))/);

export class Module extends Code {
  /** `content` is the file's text. The source has line feeds and no byte order mark, whatever the file has. */
  constructor(
    id: string,
    readonly content: string,
    language: Language,
  ) {
    super(id, withLineFeeds(content.replace(/^\uFEFF/, "")), language);
  }

  /** The change to the file that gives it this source. The lines that stay keep their own line ends. */
  editTo(source: string): FileEdit {
    const mark = this.content.startsWith("\uFEFF") ? "\uFEFF" : "";
    const written = linesOf(this.content.slice(mark.length));
    const parts = diffArrays(linesOf(this.source), linesOf(withLineFeeds(source))).map(({ added, removed, value }) => {
      if (added) return value.join("").replaceAll("\n", newlineOf(this.content));
      const lines = written.splice(0, value.length);
      return removed ? "" : lines.join("");
    });
    return { path: this.id, before: this.content, after: mark + parts.join("") };
  }

  /** Edits are written as UTF-8. Under a coding line that names another encoding, that is right only for ASCII. */
  canHold(source: string): boolean {
    const { after } = this.editTo(source);
    try {
      return decode(Buffer.from(after), this.id, this.language === "python").text === after.replace(/^\uFEFF/, "");
    } catch {
      return false;
    }
  }

  isImportedBy(statement: SyntaxNode): boolean {
    const name = path.posix.parse(this.id.replace(/\/(?:__init__|index)\.\w+$/, "")).name;
    if (!statement.text.includes(name)) return false;
    const loads = (node: SyntaxNode) =>
      isImport(node) || (CALL.test(node.type) && /(?:require|import|import_module)$/.test(calleeOf(node)));
    return nodesIn(statement, /import|^call/).some(
      (node) => loads(node) && node.text.split(/[^\p{L}\p{N}_-]+/u).includes(name),
    );
  }
}

/** The source files that steps were seen to read, and that an import names. A file that a step writes is a result. */
export function modulesOf(workspace: string, steps: readonly (Pick<Step, "files"> & { code: Code })[]): Module[] {
  const language = steps[0]?.code.language ?? "python";
  const written = new Set(steps.flatMap(({ files }) => files.writes));
  const read = [...new Set(steps.flatMap(({ files }) => files.reads))].flatMap((id) => {
    if (!EXTENSIONS[language].test(id) || INSTALLED.test(id) || written.has(id)) return [];
    const bytes = ifPresent(() => {
      // Through a link, a confined step could have this process read or change a file outside the workspace.
      const file = path.join(realpathSync(workspace), id);
      const stats = statSync(file);
      return realpathSync(file) === file && stats.isFile() && stats.size <= MOST_BYTES && readFileSync(file);
    });
    const module = bytes && isUtf8(bytes) ? new Module(id, bytes.toString(), language) : undefined;
    return module?.canHold(module.source) ? [module] : [];
  });
  const all = [...steps.map(({ code }) => code), ...read];
  return read.filter((module) => all.some(({ tree }) => module.isImportedBy(tree)));
}
