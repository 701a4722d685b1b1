// A display's HTML as a tree of harmless elements. The page builds its nodes from that tree and never parses a
// step's markup, so no script, style, link or address of a step's reaches the browser.
import { type DefaultTreeAdapterTypes as Dom, parseFragment } from "parse5";
import type { Content } from "../page/data.js";
import { printable } from "../text.js";

const KEPT = new Set(
  `b blockquote br caption code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i kbd li mark ol p pre s samp small
   span strong sub summary sup table tbody td tfoot th thead tr u ul`.split(/\s+/),
);
/** What is inside these is not text for a reader. Any other unknown element gives way to its content. */
const DROPPED = new Set(
  "script style template svg iframe object noembed noframes noscript title textarea select".split(" "),
);
const NUMERIC_ATTRIBUTES = new Set(["colspan", "rowspan", "start"]);
const EMBEDDED_IMAGE = /^data:image\/(?:png|jpeg|gif|webp|svg\+xml)[;,]/;
const DEEPEST = 100;

function contentOf(node: Dom.ChildNode, depth: number): Content[] {
  if ("value" in node) return [printable(node.value)];
  if (!("tagName" in node) || DROPPED.has(node.tagName)) return [];
  if (depth > DEEPEST) return ["…"];
  const attribute = (wanted: string) => node.attrs.find(({ name }) => name === wanted)?.value ?? "";
  if (node.tagName === "img") {
    const [src, alt] = [attribute("src"), printable(attribute("alt"))];
    return [EMBEDDED_IMAGE.test(src) ? { tag: "img", attributes: { src, alt } } : `[image${alt && `: ${alt}`}]`];
  }
  const children = node.childNodes.flatMap((child) => contentOf(child, depth + 1));
  if (node.tagName === "a") return [{ tag: "u", attributes: { title: printable(attribute("href")) }, children }];
  if (!KEPT.has(node.tagName)) return children;
  const numeric = node.attrs.filter(({ name, value }) => NUMERIC_ATTRIBUTES.has(name) && /^\d{1,4}$/.test(value));
  const attributes = Object.fromEntries(numeric.map(({ name, value }) => [name, value]));
  return [{ tag: node.tagName, ...(numeric.length > 0 && { attributes }), children }];
}

export const safeHtml = (html: string): Content[] =>
  parseFragment(html).childNodes.flatMap((node) => contentOf(node, 0));

export const isBlank = (content: readonly Content[]): boolean =>
  content.every((one) => (typeof one === "string" ? !one.trim() : one.tag !== "img" && isBlank(one.children ?? [])));
