import { StepgraphError } from "../base/errors.js";
import { Semaphore } from "../base/waiting.js";
import { inputOf, needsOf } from "./dag.js";
import { listed, quote } from "./errors.js";
import type { Outcome } from "./jumps.js";
import { type NamedNodes, type Node, type NodeOf, referenceTo } from "./nodes.js";
import { callOnce, childScope, Paused, type Scope, withContext } from "./scope.js";
import { withTimeout } from "./timeout.js";

const DEFAULT_CONCURRENCY = 8;
/** Without `maxIterations`, how many make a loop a runaway. */
const RUNAWAY_ITERATIONS = 1000;

type RunPart = (node: Node, data: unknown, scope: Scope) => Promise<Outcome>;

/** A part's `Terminate` or `Handover` becomes that of the whole. */
export async function runComposite(
  node: NodeOf<"parallel" | "conditional" | "map" | "loop" | "dag">,
  input: unknown,
  scope: Scope,
  run: RunPart,
): Promise<Outcome> {
  switch (node.kind) {
    case "parallel": {
      const parts = [...node.branches].map(([id, branch]) => ({
        id,
        start: (scope: Scope) => run(branch, input, childScope(scope, { key: id, name: id })),
      }));
      return runConcurrently(parts, node.concurrency, scope, Object.fromEntries);
    }
    case "map": {
      if (!Array.isArray(input))
        throw new StepgraphError("INVALID_INPUT", "A map takes a list. Use mapInput to make one.");
      const parts = Array.from(input, (item, at) => ({
        id: String(at),
        start: (scope: Scope) =>
          run(node.body, item, childScope(scope, { key: at, name: String(at), segment: node.body.name })),
      }));
      // The history holds the whole list, which would otherwise travel with each of its items.
      const bare = withContext(scope, { history: [] });
      return runConcurrently(parts, node.concurrency, bare, (outputs) => outputs.map(([, output]) => output));
    }
    case "conditional": {
      const pick = (key: string) => {
        const branch = node.branches.get(key);
        if (branch) return branch;
        const known = listed(node.branches.keys());
        throw new StepgraphError("UNKNOWN_NODE", `The condition gave ${quote(key)}, and the branches are ${known}.`);
      };
      const key = await callOnce(scope, "branch", input, async () => {
        const chosen = await node.choose(input, scope.context);
        return chosen === false && !node.branches.has("false") ? null : pick(String(chosen)).name;
      });
      return key === null
        ? { kind: "value", data: input }
        : run(pick(key), input, childScope(scope, { key, name: key }));
    }
    case "loop": {
      const { body, until, maxIterations } = node;
      let data = input;
      for (let count = 1; count <= (maxIterations ?? RUNAWAY_ITERATIONS); count++) {
        const outcome = await run(
          body,
          data,
          childScope(scope, { key: count, name: String(count - 1), segment: body.name }),
        );
        if (outcome.kind !== "value" || count === maxIterations) return outcome;
        data = outcome.data;
        if (until && (await callOnce(scope, `until ${count}`, data, async () => Boolean(await until(data, count))))) {
          return outcome;
        }
      }
      throw new StepgraphError("LIMIT", `The loop did not end in ${RUNAWAY_ITERATIONS} iterations. Set maxIterations.`);
    }
    case "dag": {
      const { plan, maxNodes } = node;
      const parse = (value: unknown) => (scope.registry as NamedNodes).parseDag(value, { maxNodes });
      const planned = async () => parse(typeof plan === "function" ? await plan(input, scope.context) : plan);
      const parts = (await callOnce(scope, "plan", input, planned)).nodes.map((step) => ({
        id: step.id,
        needs: needsOf(step),
        start(scope: Scope, outputs: ReadonlyMap<string, unknown>) {
          const here = childScope(scope, { key: step.id, name: step.id, segment: step.use });
          return run(referenceTo(step.use, step.id), inputOf(step, input, outputs), here);
        },
      }));
      return runConcurrently(parts, node.concurrency, scope, Object.fromEntries);
    }
  }
}

interface Part {
  readonly id: string;
  readonly needs?: readonly string[];
  start(scope: Scope, outputs: ReadonlyMap<string, unknown>): Promise<Outcome>;
}

/**
 * Starts each part once those it needs have finished and a slot is free. The first failure or jump cancels the rest;
 * a part that pauses holds up only those that need it.
 */
function runConcurrently(
  parts: readonly Part[],
  concurrency: number | undefined,
  scope: Scope,
  combine: (outputs: [id: string, output: unknown][]) => unknown,
): Promise<Outcome> {
  return withTimeout({ parent: scope.context.signal }, async (controller) => {
    const inner = withContext(scope, { signal: controller.signal });
    const slots = new Semaphore(concurrency ?? DEFAULT_CONCURRENCY);
    const outputs = new Map<string, unknown>();
    const ends = new Map<string, Promise<void>>();
    let early: { jump: Outcome } | { error: unknown } | undefined;
    const endEarly = (how: typeof early) => {
      early ??= how;
      controller.abort(new StepgraphError("CANCELLED", "A node beside it failed or jumped."));
    };

    async function runWhenReady({ id, needs = [], start }: Part): Promise<void> {
      // Lets `ends` fill first, as a part may need a later one.
      await null;
      await Promise.all(needs.map((other) => ends.get(other)));
      if (!needs.every((other) => outputs.has(other))) return;
      await slots.use(async () => {
        try {
          const outcome = await start(inner, outputs);
          if (outcome.kind === "value") outputs.set(id, outcome.data);
          else endEarly({ jump: outcome });
        } catch (error) {
          if (!(error instanceof Paused)) endEarly({ error });
        }
      });
    }

    for (const part of parts) ends.set(part.id, runWhenReady(part));
    await Promise.all(ends.values());
    if (early && "error" in early) throw early.error;
    if (early) return early.jump;
    if (outputs.size < parts.length) throw new Paused();
    return { kind: "value", data: combine(parts.map(({ id }) => [id, outputs.get(id)])) };
  });
}
