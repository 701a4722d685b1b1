// The text with which the command, the tools and the server say what happened to files, and how to get them back.
import type { RunReport } from "../types.js";

export const UNTRACED =
  "System calls are not traced here, so the files of native code and child processes cannot be seen. What those write " +
  "is not undone. The paths that a step names count as its inputs, and for a child process the whole workspace does.";

/** For one reason, more files than this are counted and not named. */
const MOST_NAMED = 100;

export interface NoticeOptions {
  /** How to get a file back from the trash. Default: the command. Without it, each file's place there is given. */
  readonly command?: string | false;
  /** How to have a path left alone. */
  readonly ignore?: string;
  readonly mostNamed?: number;
}

const quoted = (file: string) => (/^[\w@%+=:,./-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`);
const printable = (text: string) => text.replace(/\p{Cc}/gu, (one) => JSON.stringify(one).slice(1, -1));

/** One sentence for each reason, naming its files, and then what the reader can do. */
export function fileNotices(
  { displacedFiles, removedFiles = [] }: Pick<RunReport, "displacedFiles" | "removedFiles">,
  { command = "stepgraph trash", ignore = "--ignore PATH", mostNamed = MOST_NAMED }: NoticeOptions = {},
): string[] {
  const list = (names: readonly string[]) =>
    names.slice(0, mostNamed).join(", ") + (names.length > mostNamed ? ` and ${names.length - mostNamed} more` : "");
  const groups = new Map<string, string[]>();
  for (const { path, trash, message } of displacedFiles) {
    const heading = `${trash ? "Moved to the trash" : "Left as it is"} (${message})`;
    const names = groups.get(heading) ?? [];
    names.push(trash && !command ? `${path} (now ${trash})` : path);
    groups.set(heading, names);
  }
  const notices = [...groups].map(([heading, names]) => `${heading}: ${list(names.sort())}.`);
  const example = displacedFiles.find(({ trash }) => trash)?.path;
  if (example !== undefined) {
    const restore = command
      ? `Get a file or a folder back with \`${command} restore ${quoted(example)}\`; \`${command} list\` shows all.`
      : "Copy a file from its place in the trash to get it back.";
    notices.push(`${restore} To leave a path such as checkpoints or logs untracked and in place, use ${ignore}.`);
  }
  if (removedFiles.length > 0) {
    notices.push(`Removed, as no step writes it any more: ${list(removedFiles)}. It comes back with its step.`);
  }
  return notices.map(printable);
}
