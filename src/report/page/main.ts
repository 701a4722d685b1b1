// The graph page's script: the selection, which lives in the address, and the keys and clicks that change it.
import * as canvas from "./canvas.js";
import { details } from "./details.js";
import { byId, type Child, make, present } from "./dom.js";
import { overview, results } from "./overview.js";
import { edgesInto, edgesOutOf, hashOf, indexOfHash, positions, stepAt, steps } from "./program.js";
import { search } from "./search.js";

const panel = byId("details");
const find = byId<HTMLInputElement>("find");
let selected: number | undefined;
/** Where Enter has got to among the matches of the present query. */
let match: number | undefined;

/** How many of the browser's history entries lie behind this one and belong to this page. */
const depth = (): number => history.state?.depth ?? 0;
const back = () => depth() > 0 && history.back();

function fill(children: readonly Child[]): void {
  panel.replaceChildren(...present(children));
  panel.scrollTop = 0;
}

function show(index: number | undefined): void {
  selected = index;
  canvas.showSelection(index);
  const bar = make(
    "nav",
    {},
    make("button", { onclick: back, disabled: depth() === 0 }, "← Back"),
    make("a", { href: hashOf(undefined), className: "link" }, "Overview"),
  );
  fill(index === undefined ? overview() : [bar, ...details(index)]);
}

/** With `replace`, going back passes over the step that is left: walking down a list is no path. */
function select(index: number | undefined, { focus = true, replace = false } = {}): void {
  if (replace && selected !== undefined) history.replaceState(history.state, "", hashOf(index));
  else if (index !== selected) history.pushState({ depth: depth() + 1 }, "", hashOf(index));
  show(index);
  if (focus) (canvas.boxes[index ?? -1] ?? canvas.pane).focus({ preventScroll: true });
}

/** Typing selects nothing, so a query that ends with no match leaves the selection as it was. */
function setQuery(query: string): number[] {
  const matches = search(query);
  find.value = query;
  match = undefined;
  byId<HTMLOutputElement>("matches").value = query.trim() ? `${matches.length} found` : "";
  canvas.showMatches(matches);
  if (query.trim()) fill(results(matches));
  else show(selected);
  return matches;
}

function nextMatch(direction: 1 | -1): void {
  const matches = search(find.value);
  if (matches.length === 0) return;
  const replace = match !== undefined;
  match = match === undefined ? 0 : (match + direction + matches.length) % matches.length;
  byId<HTMLOutputElement>("matches").value = `${match + 1} of ${matches.length}`;
  select(matches[match], { focus: false, replace });
}

function nextFailure(): void {
  const failed = positions.filter((at) => stepAt(at).state === "failed");
  if (failed.length > 0) select(failed.find((at) => at > (selected ?? -1)) ?? failed[0]);
}

function leaveSearch(): void {
  setQuery("");
  select(selected);
}

const searchKeys: Record<string, (event: KeyboardEvent) => unknown> = {
  Enter: ({ shiftKey }) => nextMatch(shiftKey ? -1 : 1),
  ArrowDown: () => nextMatch(1),
  ArrowUp: () => nextMatch(-1),
  Escape: leaveSearch,
};
const pageKeys: Record<string, () => unknown> = {
  "/": () => {
    setQuery("");
    find.focus();
  },
  Escape: () => {
    setQuery("");
    select(undefined);
  },
  Backspace: back,
  f: nextFailure,
  "+": () => canvas.zoom(1.25),
  "=": () => canvas.zoom(1.25),
  "-": () => canvas.zoom(0.8),
  0: canvas.fit,
};
/** From a step to another, if there is one. They work only in the drawing, since the panel scrolls with them. */
const moves: Record<string, (at: number) => number | undefined> = {
  ArrowDown: (at) => (selected === undefined ? at : at + 1),
  ArrowUp: (at) => at - 1,
  ArrowLeft: (at) => edgesInto(at).at(-1)?.from,
  ArrowRight: (at) => edgesOutOf(at)[0]?.to,
  Home: () => 0,
  End: () => steps.length - 1,
  Enter: (at) => at,
  " ": (at) => at,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const action = (target === find ? searchKeys : pageKeys)[key];
  const move = (target === document.body || canvas.pane.contains(target as Node)) && moves[key];
  if (action) action(event);
  else if (move) {
    const to = move(selected ?? Math.max(0, canvas.boxes.indexOf(target as SVGGElement)));
    if (to !== undefined && steps[to]) select(to, { replace: key === "ArrowDown" || key === "ArrowUp" });
  } else return;
  event.preventDefault();
});
find.addEventListener("input", () => setQuery(find.value));
canvas.pane.addEventListener("click", ({ target }) => {
  const index = canvas.boxes.indexOf((target as Element).closest(".step") as SVGGElement);
  // A click on the pane itself may be one on its scroll bar.
  if (target !== canvas.pane) select(index < 0 ? undefined : index);
});
panel.addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  select(indexOfHash(link.hash));
});
byId("legend").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const isRepeated = find.value === target.value && match !== undefined;
  if (!isRepeated) setQuery(target.value);
  nextMatch(1);
});
byId("in").addEventListener("click", () => canvas.zoom(1.25));
byId("out").addEventListener("click", () => canvas.zoom(0.8));
byId("fit").addEventListener("click", canvas.fit);
addEventListener("popstate", () => show(indexOfHash(location.hash)));

canvas.start();
show(indexOfHash(location.hash));
