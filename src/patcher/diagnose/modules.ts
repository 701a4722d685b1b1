// The workspace's own modules, which are part of the program as much as its steps are.
import { isUtf8 } from "node:buffer";
import { readFileSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import type { Language } from "../../../analyzers/analysis.js";
import type { SyntaxNode } from "../../../analyzers/syntax/tree.js";
import { ifPresent } from "../../base/paths.js";
import type { Step } from "../../session/types.js";
import type { FileEdit } from "../../store/records.js";
import { CALL, Code, calleeOf, isImport, nodesIn } from "./code.js";

const EXTENSIONS = { python: /\.py$/, javascript: /\.[cm]?js$/ };
const INSTALLED = /(?:^|\/)(?:site-packages|node_modules)\//;
const MOST_BYTES = 200_000;

export class Module extends Code {
  /** `content` is the file's text. The source has line feeds and no byte order mark, whatever the file has. */
  constructor(
    id: string,
    readonly content: string,
    language: Language,
  ) {
    super(id, content.replace(/^\uFEFF/, "").replaceAll(/(?<!\r)\n/.test(content) ? "\n" : "\r\n", "\n"), language);
  }

  /** The change to the file that gives it this source. */
  editTo(source: string): FileEdit {
    const text =
      this.content.includes("\r\n") && !this.source.includes("\r\n") ? source.replaceAll("\n", "\r\n") : source;
    return { path: this.id, before: this.content, after: this.content.startsWith("\uFEFF") ? `\uFEFF${text}` : text };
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
    return bytes && isUtf8(bytes) ? [new Module(id, bytes.toString(), language)] : [];
  });
  const all = [...steps.map(({ code }) => code), ...read];
  return read.filter((module) => all.some(({ tree }) => module.isImportedBy(tree)));
}
