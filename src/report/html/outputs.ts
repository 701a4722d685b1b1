// A step's outputs, in their order, as the page shows them.
import MarkdownIt from "markdown-it";
import type { Display, Output, Step } from "../../session/types.js";
import type { Content } from "../page/data.js";
import { overprinted, printable } from "../text.js";
import { isBlank, safeHtml } from "./safe-html.js";

const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];
/** Python's default `repr`, and the like: it names a class and shows nothing of the value. */
const SAYS_NOTHING = /^(?:<[^\n]*>|[\w.]+\(\.\.\.\))?$/;
/** Such HTML is an application, and reads badly without its scripts and styles. */
const INTERACTIVE = /<(?:script|input)\b/i;

const markdown = new MarkdownIt({ html: true });

const element = (tag: string, className: string, ...children: Content[]): Content => ({
  tag,
  attributes: { class: className },
  children,
});
const block = (text: string, className: string) => element("pre", className, text.replace(/\n+$/, ""));

function displayOf({ data }: Display): Content {
  const plain = printable(data["text/plain"] ?? "");
  const image = IMAGES.find((type) => data[type] !== undefined);
  if (image) {
    const bytes = Buffer.from(data[image] ?? "", image === "image/svg+xml" ? "utf8" : "base64");
    return {
      tag: "img",
      attributes: { src: `data:${image};base64,${bytes.toString("base64")}`, alt: plain || "Figure" },
    };
  }
  const html = data["text/html"] ?? (data["text/markdown"] && markdown.render(data["text/markdown"])) ?? "";
  const plainWillDo = !SAYS_NOTHING.test(plain);
  const rich = plainWillDo && INTERACTIVE.test(html) ? [] : safeHtml(html);
  if (!isBlank(rich)) return { tag: "div", attributes: { class: "rich" }, children: rich };
  const source = data["text/latex"] ?? data["application/json"];
  const others = Object.keys(data).filter((type) => type !== "text/plain");
  if (plainWillDo || others.length === 0) return block(plain, "text");
  if (source !== undefined) return block(printable(source), "text");
  return element(
    "p",
    "quiet",
    `A display that needs a script (${printable(others.join(", "))}) is not shown. ${plain}`,
  );
}

/** A progress bar rewrites one line in many writes, which must be read as one text. */
function joinStreams(outputs: readonly Output[]): Output[] {
  const joined: Output[] = [];
  for (const output of outputs) {
    const last = joined.at(-1);
    const continues = output.type === "stream" && last?.type === "stream" && last.stream === output.stream;
    if (continues) joined[joined.length - 1] = { ...last, text: last.text + output.text };
    else joined.push(output);
  }
  return joined;
}

/** Without the step's own error, which the page puts first. */
export function outputsOf({ outputs, error }: Step): Content[] {
  const own = error ? outputs.findLastIndex(({ type }) => type === "error") : -1;
  return joinStreams(outputs.filter((_, at) => at !== own)).map((output) => {
    if (output.type === "stream") return block(overprinted(output.text), output.stream);
    if (output.type !== "error") return displayOf(output);
    return block(printable(output.error.traceback || `${output.error.type}: ${output.error.message}`), "error");
  });
}
