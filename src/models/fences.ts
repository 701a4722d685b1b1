export interface FencedBlock {
  /** The first word after the opening fence, in lower case, such as `python`. */
  readonly info: string;
  readonly code: string;
  /** False if the text ended first, as when a reply is cut off. */
  readonly closed: boolean;
}

/** The fenced code blocks of a Markdown text, in order. */
export function fencedBlocks(text: string): FencedBlock[] {
  const blocks: FencedBlock[] = [];
  let open: { indent: number; fence: string; info: string; lines: string[] } | undefined;
  for (const line of text.split(/\r?\n/)) {
    const [, space = "", fence, rest = ""] = /^( *)(`{3,}(?=[^`]*$)|~{3,})(.*)$/.exec(line) ?? [];
    if (!open) {
      const info = rest.trim().split(/\s/)[0]?.toLowerCase() ?? "";
      if (fence) open = { indent: space.length, fence, info, lines: [] };
    } else if (fence?.startsWith(open.fence) && !rest.trim() && space.length < open.indent + 4) {
      blocks.push({ info: open.info, code: open.lines.join("\n"), closed: true });
      open = undefined;
    } else {
      open.lines.push(line.slice(Math.min(open.indent, line.search(/[^ ]|$/))));
    }
  }
  if (open) blocks.push({ info: open.info, code: open.lines.join("\n"), closed: false });
  return blocks;
}

/** Puts text in a fence that nothing inside it can close. */
export function fenced(code: string, info = ""): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${info}\n${code.replace(/\n+$/, "")}\n${fence}`;
}
