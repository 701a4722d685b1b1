import type { Location, Requests } from "../../../runtime/protocol.js";
import { fromWire } from "../../../runtime/values.js";
import { StepgraphError } from "../../base/errors.js";
import type { Rebuild } from "../execute/run.js";
import type { Checkpoint } from "../kernel/checkpoints.js";
import type { Using } from "../parts.js";
import type { Entry } from "../plan/timeline.js";

type ReadParts = Using<"program" | "timeline" | "link">;

/** An input is known without a run, unless a step has rebound, changed or deleted it. */
export async function readValue(
  parts: ReadParts,
  rebuild: Rebuild,
  name: string,
  signal: AbortSignal,
  form: "value" | "python" = "value",
): Promise<unknown> {
  const { program, timeline } = parts;
  const input = program.input(name);
  const touched = (entry: Entry) => entry.step !== input?.id && entry.trace?.writes[`name:${name}`] !== undefined;
  if (input && !timeline.entries.some(touched)) {
    return fromWire(JSON.parse(input.source));
  }
  return fromWire(await readVariable(parts, rebuild, { name, form }, signal));
}

/** A variable as the last run left it, or as it was before a step. It is restored, or rebuilt, if need be. */
export async function readVariable(
  parts: ReadParts,
  rebuild: Rebuild,
  { name, form, before }: Pick<Requests["read"], "name" | "form"> & { readonly before?: string },
  signal: AbortSignal,
): Promise<unknown> {
  const { timeline, program, link } = parts;
  let value: unknown;
  const attempt = async (): Promise<readonly Location[]> => {
    const waitsFor = timeline.tainted.get(`name:${name}`);
    if (!timeline.slots.has(`name:${name}`)) {
      const hint = waitsFor
        ? `: it waits for step ${waitsFor.join(", ")}`
        : before
          ? ` before step ${before}`
          : " after the last run";
      throw new StepgraphError("UNKNOWN_NAME", `There is no variable \`${name}\`${hint}.`);
    }
    const tried = new Set<Checkpoint>();
    for (;;) {
      const kernel = await link.kernel();
      const onCall = () => timeline.order();
      const reply = await kernel.request("read", { view: link.view(), name, form }, { onCall });
      if (reply.kind === "unconvertible")
        throw new StepgraphError("UNCONVERTIBLE", `Cannot get \`${name}\`: ${reply.message}`);
      if (reply.kind !== "value" && (await link.goBack(reply, [], tried))) continue;
      if (reply.kind === "restart") await link.restart(reply.why);
      else if (reply.kind === "missing") {
        const lost = await link.restore(reply.locations);
        if (lost.length) return lost;
      } else {
        value = reply.value;
        return [];
      }
    }
  };

  const index = before === undefined ? undefined : program.indexOf(before);
  const last = before === undefined ? -1 : timeline.entries.findIndex(({ step }) => step === before);
  timeline.seek(last < 0 ? Infinity : last);
  try {
    if ((await attempt()).length === 0) return value;
  } finally {
    timeline.seek(Infinity);
  }
  await rebuild({ index: index ?? program.steps.length, attempt }, signal);
  return value;
}
