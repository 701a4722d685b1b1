const NAME = String.raw`[A-Za-z_]\w*`;
const ATOM = String.raw`(?:${NAME}|0|[1-9]\d*|\d+\.\d+|'[^'\\{}]*'|"[^"\\{}]*")`;
const KEYWORD =
  /\b(?:and|as|break|class|def|del|elif|else|for|from|if|import|in|is|not|or|pass|return|try|while|with)\b/;

/** Whether the text is surely a Python expression. A shell's own braces, as in `awk '{print $1}'`, are not. */
function isPlainExpression(text: string): boolean {
  let shape = text.replace(new RegExp(ATOM, "g"), (atom) =>
    /^[A-Za-z_]/.test(atom) ? (KEYWORD.test(atom) ? "!" : "n") : "v",
  );
  for (let before = ""; before !== shape; ) {
    before = shape;
    shape = shape
      .replace(/n\.n/g, "n")
      .replace(/v\.n(?=\()/g, "n")
      .replace(/n\((?: *[nv] *(?:, *[nv] *)*)?\)|n\[ *-?[nv] *\]|n\[-?[nv]?:-?[nv]?\]/g, "n")
      .replace(/(?<![nv)\]])\( *[nv] *\)/g, "n")
      .replace(/[nv] *(?:\*\*|\/\/|[-+*/%]) *[nv](?![.([])/g, "n");
  }
  return shape.trim() === "n";
}

/**
 * The arguments of `__magic__.expand` for a command in which `$name` and `{expression}` stand for Python values:
 * the command as written, and a function that gives its parts.
 */
export function shellArguments(command: string): string {
  const parts: string[] = [];
  let at = 0;
  // IPython leaves `$name` alone between single quotes.
  const fields = /\{\{|\}\}|\$\$|\$([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(?=(?:[^']*'[^']*')*[^']*$)|\{([^{}]*)\}/g;
  for (const { 0: whole, 1: name, 2: braced, index } of command.matchAll(fields)) {
    const [, code = name, format] =
      /^(.*?)(?::([^\]'"]*))?$/s.exec(braced ?? "")?.map((part) => part || undefined) ?? [];
    if ((name ?? braced) !== undefined && !isPlainExpression(code ?? "")) return JSON.stringify(command);
    const value = format ? `format(${code}, ${JSON.stringify(format)})` : code;
    parts.push(JSON.stringify(command.slice(at, index)), value ?? JSON.stringify(whole[0]));
    at = index + whole.length;
  }
  if (parts.length === 0) return JSON.stringify(command);
  return `${JSON.stringify(command)}, lambda: [${[...parts, JSON.stringify(command.slice(at))].join(", ")}]`;
}
