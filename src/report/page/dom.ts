// All that comes from a step enters the page through these, as text nodes and never as markup.
import type { Content } from "./data.js";

export type Child = Node | string | false | undefined;

export const byId = <T extends Element = HTMLElement>(id: string): T => document.querySelector(`#${id}`) as T;

export const present = (children: readonly Child[]) => children.filter((child): child is Node | string => !!child);

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export function makeSvg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...present(children));
  return element;
}

export function build(content: Content): Node {
  if (typeof content === "string") return document.createTextNode(content);
  const element = document.createElement(content.tag);
  for (const [name, value] of Object.entries(content.attributes ?? {})) element.setAttribute(name, value);
  for (const child of content.children ?? []) element.append(build(child));
  return element;
}

/** Nothing, if there is nothing to put under the title. */
export const section = (title: string, ...children: Child[]): Child =>
  children.some(Boolean) && make("section", {}, make("h3", {}, title), ...children);

/** A message of the command's, in which names stand between backticks. */
export const sentence = (text: string | false | undefined, className = ""): Child =>
  text && make("p", { className }, ...text.split("`").map((part, at) => (at % 2 ? make("samp", {}, part) : part)));
