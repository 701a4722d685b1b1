import { addRunUsage, NO_USAGE, type RunUsage } from "../agent/report.js";
import { duration } from "../report/text.js";
import type { Comparison, Effort } from "./compare.js";
import type { Sample, Settings } from "./sample.js";

export interface Summary {
  readonly format: 1;
  readonly solver: string;
  /** Several, if workers were started with different ones. */
  readonly models: readonly string[];
  /** The replies came from a script, so no figure here is a model's. */
  readonly scripted: boolean;
  readonly tasks: number;
  readonly samples: number;
  readonly passed: number;
  readonly stages: { readonly total: number; readonly passed: number };
  /** By k. */
  readonly passAtK: Readonly<Record<number, number>>;
  readonly usage: RunUsage;
  /** Summed over the samples, which ran side by side. */
  readonly durationMs: number;
  readonly stepsExecuted: number;
  readonly comparison?: Comparison;
  readonly results: readonly Sample[];
}

/** The chance that k samples drawn from these n hold one that passes: 1 - C(n - passed, k) / C(n, k). */
export function passAtK(n: number, passed: number, k: number): number {
  let allFail = 1;
  for (let drawn = 0; drawn < k; drawn++) allFail *= Math.max(0, n - passed - drawn) / (n - drawn);
  return 1 - allFail;
}

const sum = <T>(items: readonly T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);
const countPassed = (items: readonly { passed: boolean }[]) => sum(items, ({ passed }) => Number(passed));

export function summarize(results: readonly Sample[], settings: Settings): Summary {
  const passes = new Map<string, number>();
  for (const { task, passed } of results) passes.set(task, (passes.get(task) ?? 0) + Number(passed));
  const n = settings.samples;
  const mean = (k: number) => sum([...passes.values()], (passed) => passAtK(n, passed, k)) / passes.size;
  const stages = results.flatMap((result) => result.stages);
  const compared = results.flatMap((result) => result.comparison ?? []);
  const effort = (way: "selective" | "restart"): Effort => ({
    steps: sum(compared, (one) => one[way].steps),
    stepMs: sum(compared, (one) => one[way].stepMs),
    totalMs: sum(compared, (one) => one[way].totalMs),
  });
  const comparison = {
    programs: sum(compared, (one) => one.programs),
    agreed: sum(compared, (one) => one.agreed),
    selective: effort("selective"),
    restart: effort("restart"),
  };
  return {
    format: 1,
    solver: settings.solver,
    models: [...new Set(results.map(({ model }) => model))],
    scripted: settings.scripted !== undefined,
    tasks: passes.size,
    samples: results.length,
    passed: countPassed(results),
    stages: { total: stages.length, passed: countPassed(stages) },
    passAtK: Object.fromEntries([1, 5, 10, 100, n].filter((k) => k <= n).map((k) => [k, mean(k)])),
    usage: results.reduce((total, { usage }) => addRunUsage(total, usage), NO_USAGE),
    durationMs: sum(results, (result) => result.durationMs),
    stepsExecuted: sum(results, (result) => result.stepsExecuted),
    comparison: settings.compare ? comparison : undefined,
    results,
  };
}

export function render(summary: Summary): string {
  const { scripted, usage, comparison, stages } = summary;
  const effort = ({ steps, stepMs, totalMs }: Effort) =>
    `${steps} steps, ${duration(stepMs)} in them, ${duration(totalMs)} in all`;
  const row = (label: string, value: string) => `${label.padEnd(16)}${value}`;
  const solver = summary.solver === "append-only" ? "agent on an append-only kernel" : summary.solver;
  const label = scripted ? " (scripted)" : "";
  const tokens = `${usage.inputTokens} in, ${usage.outputTokens} out, in ${usage.modelCalls} calls`;
  const lines = [
    scripted
      ? `SCRIPTED: the ${solver} was fed ${summary.models.join(", ")}. These figures are no model's score.`
      : `The ${solver} with ${summary.models.join(", ")}`,
    row("passed", `${summary.passed} of ${summary.samples}${label}`),
    stages.total > summary.samples && row("stages passed", `${stages.passed} of ${stages.total}${label}`),
    ...Object.entries(summary.passAtK).map(([k, rate]) => row(`pass@${k}`, `${(rate * 100).toFixed(1)}%${label}`)),
    row("tokens", `${tokens}${usage.estimated ? " (estimated)" : ""}`),
    row("cost", scripted ? "none" : usage.cost === null ? "unknown" : `$${usage.cost.toFixed(4)}`),
    row("time", `${duration(summary.durationMs)}, summed over the samples`),
    row("steps executed", String(summary.stepsExecuted)),
  ];
  if (comparison) {
    lines.push(
      `\nThe ${comparison.programs} programs that the replies led to, run again both ways:`,
      row("selective", effort(comparison.selective)),
      row("restart", effort(comparison.restart)),
      row("same output", `${comparison.agreed} of ${comparison.programs}`),
    );
  }
  return lines.filter(Boolean).join("\n");
}
