// What the panel shows while no step is selected: the whole program, or the results of a search.
import { counted, duration, overhead } from "../units.js";
import { type Child, make, section, sentence } from "./dom.js";
import { link, list, timedLinks } from "./lists.js";
import { data, positions, stepAt, steps, timeOf } from "./program.js";

const KEYS = {
  "↓ ↑ Home End": "next, previous, first and last step",
  "← →": "a step that it reads, or that reads it",
  Backspace: "back to the step before",
  f: "next failure",
  "/": "find by id, cell, status, error or source",
  "+ − 0": "zoom in, zoom out, fit",
  Esc: "this overview",
};
/** Less restoring and tracking than this, in a whole run, is not worth a line. */
const NOTICEABLE_MS = 100;

const described = (indexes: readonly number[], limit: number, text: (index: number) => string | undefined) =>
  list(indexes, "described", limit, (at) => [link(at), sentence(text(at), "quiet")]);

function lastRun(): Child {
  if (!data.lastRun) return undefined;
  const { counts, durationMs, savedMs, spent } = data.lastRun;
  const shown = Object.entries(counts).filter(([word, count]) => count > 0 || /^(executed|reused)$/.test(word));
  const tally = shown.map(([word, count]) => `${count} ${word}`).join(", ");
  const hasOverhead = spent.restoringMs + spent.trackingMs >= NOTICEABLE_MS;
  return section(
    "Last run",
    sentence(`${tally} in ${duration(durationMs)}${counts.reused ? `; reuse saved ${duration(savedMs)}` : ""}`),
    sentence(hasOverhead && `${duration(spent.codeMs)} in steps, plus ${overhead(spent)}`),
  );
}

function nextRun(): Child {
  const those = (word: string) => positions.filter((at) => stepAt(at).next === word);
  const [will, might, reused] = [those("will run"), those("might run"), those("reuse")];
  const isUnchecked = !data.checked && might.length + reused.length > 0;
  const part = (indexes: number[], words: string) =>
    `${indexes.length} ${words}${timeOf(indexes) > 0 ? ` (${duration(timeOf(indexes))})` : ""}`;
  return section(
    "Next run, with the times that the steps last took",
    sentence([part(will, "will run"), part(might, "might run"), part(reused, "reused")].join(", ")),
    sentence(isUnchecked && "Files and packages were not checked, and are taken to be unchanged.", "quiet"),
    described(will, 3, (at) => stepAt(at).planned),
  );
}

export function overview(): Child[] {
  if (steps.length === 0) return [make("p", {}, "There are no steps.")];
  const failed = positions.filter((at) => stepAt(at).state === "failed");
  const ran = positions.filter((at) => stepAt(at).codeMs !== undefined);
  const slowest = ran.toSorted((a, b) => stepAt(b).totalMs - stepAt(a).totalMs);
  const keys = Object.entries(KEYS).flatMap(([key, does]) => [make("dt", {}, key), make("dd", {}, does)]);
  return [
    make("h2", {}, counted(steps.length, "step")),
    sentence("Select a step to see its output, its edges and what an edit of it would cost.", "quiet"),
    section(
      "Failed",
      described(failed, 5, (at) => stepAt(at).error?.message),
    ),
    lastRun(),
    nextRun(),
    section("Slowest steps", timedLinks(slowest, 8)),
    section("Keys", make("dl", { className: "keys" }, ...keys)),
  ];
}

export function results(matches: readonly number[]): Child[] {
  const about = (at: number) => {
    const { place, error, source } = stepAt(at);
    return [place, error?.message ?? source.trim().split("\n")[0]].filter(Boolean).join(" · ");
  };
  if (matches.length === 0) return [make("p", {}, "No step matches.")];
  return [section("Enter goes to the first, and then to the next", described(matches, 30, about))];
}
