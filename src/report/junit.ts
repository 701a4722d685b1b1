import { type FileRun, outcomesOf, type StepOutcome, tracebackOf } from "./outcome.js";
import { markup } from "./text.js";

function element(name: string, attributes: Readonly<Record<string, string | number>>, content = ""): string {
  const quoted = (value: string | number) => markup(String(value)).replaceAll("\n", "&#10;");
  const start = [name, ...Object.entries(attributes).map(([key, value]) => `${key}="${quoted(value)}"`)].join(" ");
  return content ? `<${start}>${content}</${name}>\n` : `<${start}/>\n`;
}

const seconds = (ms: number) => (ms / 1000).toFixed(3);

function testCase(run: FileRun, { step, outcome, reason, differences, current }: StepOutcome) {
  const differs = differences.map(({ message }) => message).join("\n");
  // A step that may not execute again blocks itself. Nothing else then shows why the run failed.
  const stuck = outcome === "blocked" && run.report.failed.length === 0;
  const { type = "Error", message = "" } = step.error ?? {};
  const failure =
    outcome === "failed"
      ? element("failure", { type, message }, markup(tracebackOf(step, run.document)))
      : differs
        ? element("failure", { type: "Differs", message: "The result differs from a fresh run's." }, markup(differs))
        : stuck && element("failure", { type: "Blocked", message: reason });
  const skipped = !failure && !current && element("skipped", { message: reason || "The run ended before this step." });
  const streams = [["system-out", step.stdout] as const, ["system-err", step.stderr] as const];
  const content = [
    element("properties", {}, element("property", { name: "outcome", value: outcome }).trimEnd()),
    failure || skipped || "",
    ...streams.map(([name, text]) => (current && text ? element(name, {}, markup(text)) : "")),
  ];
  const time = seconds(current && outcome !== "reused" ? step.durationMs : 0);
  return {
    failure,
    skipped,
    xml: element("testcase", { name: step.id, classname: run.file, time }, `\n${content.join("")}`),
  };
}

/** A suite for each file and a case for each step. A reused step passes, in no time. */
export function junit(runs: readonly FileRun[]): string {
  const suites = runs.map((run) => ({ run, cases: outcomesOf(run).map((outcome) => testCase(run, outcome)) }));
  const totals = (group: typeof suites) => {
    const cases = group.flatMap((suite) => suite.cases);
    return {
      tests: cases.length,
      failures: cases.filter(({ failure }) => failure).length,
      errors: 0,
      skipped: cases.filter(({ skipped }) => skipped).length,
      time: seconds(group.reduce((sum, { run }) => sum + run.report.durationMs, 0)),
    };
  };
  const body = suites.map((suite) =>
    element(
      "testsuite",
      { name: suite.run.file, ...totals([suite]) },
      `\n${suite.cases.map(({ xml }) => xml).join("")}`,
    ),
  );
  const root = element("testsuites", { name: "stepgraph", ...totals(suites) }, `\n${body.join("")}`);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${root}`;
}
