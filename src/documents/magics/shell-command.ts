import { isExpression } from "../../../analyzers/syntax/python-lines.js";
import { parseSource, type SyntaxNode } from "../../../analyzers/syntax/tree.js";

// The parser accepts more than Python does, such as `01` or a keyword as a name, so only these forms are taken.
const PLAIN_NODE =
  /^(?:identifier|attribute|subscript|slice|call|argument_list|(?:unary|binary)_operator|parenthesized_expression|string.*)$/;
const NUMBER = /^(?:0|[1-9]\d*|\d+\.\d+)$/;
const KEYWORD = /^(?:and|as|break|class|def|del|elif|else|for|from|if|import|in|is|not|or|pass|return|try|while|with)$/;

/** Whether the text is surely Python that reads a variable. A shell's own braces, as in `awk '{print $1}'`, are not. */
function isPlainExpression(text: string): boolean {
  const code = text.trim();
  const nodes = isExpression(code) ? parseSource(code, "python").descendants().slice(2) : [];
  const isPlain = ({ named, type, text }: SyntaxNode) =>
    !named || (PLAIN_NODE.test(type) && !KEYWORD.test(text)) || NUMBER.test(text);
  return nodes[0]?.text === code && nodes.every(isPlain) && nodes.some(({ type }) => type === "identifier");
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
