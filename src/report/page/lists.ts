// Lists of links to steps.
import { duration } from "../units.js";
import { classOf, SIGNS } from "./data.js";
import { type Child, make } from "./dom.js";
import { hashOf, stepAt, steps } from "./program.js";

const slowestMs = steps.reduce((most, { totalMs }) => Math.max(most, totalMs), 1);

export function link(index: number): HTMLAnchorElement {
  const { id, state } = stepAt(index);
  const sign = make("span", { className: "sign", ariaHidden: "true" }, `${SIGNS[state]} `);
  return make("a", { href: hashOf(index), className: `link ${classOf(state)}` }, sign, id);
}

/** Shows the first `limit` items, and a button that shows the rest. */
export function list<T>(items: readonly T[], className: string, limit: number, show: (item: T) => Child[]): Child {
  const entries = (some: readonly T[]) => some.map((item) => make("li", {}, ...show(item)));
  const whole = make("ul", { className }, ...entries(items.slice(0, limit)));
  if (items.length <= limit) return items.length > 0 && whole;
  const open = () => {
    const rest = entries(items.slice(limit));
    more.replaceWith(...rest);
    rest[0]?.querySelector("a")?.focus();
  };
  const more = make("li", { className: "more" }, make("button", { onclick: open }, `and ${items.length - limit} more`));
  whole.append(more);
  return whole;
}

export const links = (indexes: readonly number[]): Child => list(indexes, "links", 12, (at) => [link(at)]);

/** One step to a line, with its time and a bar in which restoring and tracking are the paler part. */
export function timedLinks(indexes: readonly number[], limit: number): Child {
  const bar = (className: string, ms: number) => {
    const element = make("span", { className });
    element.style.width = `${(100 * ms) / slowestMs}%`;
    return element;
  };
  return list(indexes, "timed", limit, (at) => {
    const { codeMs, totalMs } = stepAt(at);
    if (codeMs === undefined) return [link(at)];
    const bars = make("span", { className: "bars" }, bar("in-code", codeMs), bar("overhead", totalMs - codeMs));
    return [link(at), bars, make("span", { className: "amount" }, duration(totalMs))];
  });
}
