// What the panel shows of the selected step.
import { counted, duration, overhead } from "../units.js";
import { classOf, type PageEdge, type PageStep } from "./data.js";
import { build, type Child, make, section, sentence } from "./dom.js";
import { link, links, list, timedLinks } from "./lists.js";
import { edgesInto, edgesOutOf, editCost, hashOf, stepAt, timeOf } from "./program.js";

const code = (source: string) => make("pre", { className: "source" }, source.replace(/\n$/, ""));

function facts({ place, codeMs, overhead: extra, effects }: PageStep): string {
  const time = codeMs !== undefined && `${duration(codeMs)}${extra ? `, plus ${overhead(extra)}` : ""}`;
  return [place, time, effects.length > 0 && `effects: ${effects.join(", ")}`].filter(Boolean).join(" · ");
}

function failure({ error, state, isStale }: PageStep): Child {
  if (!error) return undefined;
  const title = state === "failed" ? "Error" : isStale ? "Error of its last execution" : "Expected error";
  const traceback = make("details", {}, make("summary", {}, "Traceback"), make("pre", {}, error.traceback.trimEnd()));
  traceback.open = state === "failed";
  return section(title, make("p", { className: "error message" }, error.message), error.traceback && traceback);
}

function cost(index: number): Child {
  const step = stepAt(index);
  const { replays, mightRun, mightReplay } = editCost(index);
  const least = timeOf([index, ...replays]);
  const most = least + timeOf([...mightRun, ...mightReplay]);
  const range = duration(most) === duration(least) ? duration(least) : `${duration(least)} to ${duration(most)}`;
  const group = (indexes: readonly number[], what: string) => {
    const slowestFirst = indexes.toSorted((a, b) => stepAt(b).totalMs - stepAt(a).totalMs);
    return indexes.length > 0
      ? [sentence(`${counted(indexes.length, "step")} ${what}`), timedLinks(slowestFirst, 5)]
      : [];
  };
  return section(
    step.codeMs === undefined ? "After an edit" : `An edit would cost ${range}`,
    sentence(step.once ? "This step would be blocked until it is forced: it is a once step." : "This step will run."),
    ...group(replays, "will be replayed first, to rebuild what it reads:"),
    ...group(mightRun, "might run, if its results turn out different:"),
    ...group(mightReplay, "might be replayed for those:"),
  );
}

const neighbours = (edges: readonly PageEdge[], end: "from" | "to") =>
  list(edges, "links", 12, (edge) => [link(edge[end]), make("code", {}, edge.names.join(", "))]);

function history({ history }: PageStep): Child[] {
  return history.toReversed().map(({ at, source }, age) => {
    const summary = `Version ${history.length - age}, ${new Date(at).toLocaleString()}`;
    return make("details", {}, make("summary", {}, summary), code(source));
  });
}

export function details(index: number): Child[] {
  const step = stepAt(index);
  const { blocked, state } = step;
  const title = make("a", { href: hashOf(index), title: "A link to this step" }, step.id);
  return [
    make("h2", {}, title, " ", make("span", { className: `badge ${classOf(state)}` }, state)),
    make("p", { className: "quiet" }, facts(step)),
    failure(step),
    blocked && section("Blocked", sentence(blocked.message), links(blocked.by.filter((at) => at !== index))),
    section("Next run", sentence(step.next !== "blocked" && step.planned && `${step.next}: ${step.planned}`)),
    section("Source", code(step.source)),
    section(step.isStale ? "Output of its last execution" : "Output", ...step.outputs.map(build)),
    cost(index),
    section("Reads", neighbours(edgesInto(index), "from")),
    section("Read by", neighbours(edgesOutOf(index), "to")),
    section("Why it last ran", sentence(step.reason)),
    section("History", ...history(step)),
  ];
}
