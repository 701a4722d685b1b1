// What the command and the graph page call the parts of a plan.
import type { Plan } from "../session/types.js";

export type PlanWord = "will run" | "might run" | "reuse" | "blocked";

/** By step. */
export function planWords({ willRun, mightRun, reused, blocked }: Plan): Map<string, PlanWord> {
  const groups: [PlanWord, readonly string[]][] = [
    ["will run", willRun],
    ["might run", mightRun],
    ["reuse", reused],
    ["blocked", blocked],
  ];
  return new Map(groups.flatMap(([word, ids]) => ids.map((id) => [id, word] as const)));
}
