import { availableParallelism } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { StepgraphError } from "../../base/errors.js";
import { packagePath } from "../../base/package-root.js";
import { type Equipment, runSample, type Sample, type Settings } from "../../bench/sample.js";
import { checkReferences, SCRIPTS } from "../../bench/scripted.js";
import { SOLVERS } from "../../bench/solvers.js";
import { render, summarize } from "../../bench/summary.js";
import type { Task } from "../../bench/task.js";
import { checkDataFiles, readTasks, type TaskPlaces } from "../../bench/tasks.js";
import { withSession } from "../../bench/workspace.js";
import { digest } from "../../workflow/codec.js";
import { kafkaTransport, redisTransport, type Transport, Workflow, WorkflowError } from "../../workflow/index.js";
import { progress } from "../bench-progress.js";
import { addModelOptions, type ModelFlags, modelFromOptions } from "../model-options.js";
import { addKernelOptions, containedOptions, positiveInteger, type SessionFlags } from "../options.js";
import { interruption } from "../signals.js";
import { serveUntilStopped } from "../worker.js";

interface Flags extends Settings, ModelFlags, SessionFlags, TaskPlaces {
  readonly state: string;
  readonly concurrency?: number;
  readonly limit?: number;
  readonly resume?: boolean;
  readonly json?: boolean;
  readonly baseline?: boolean;
  readonly broker?: string;
  readonly worker?: boolean;
}

const STEP_SECONDS = 30;
/** How many samples a caller keeps on the broker. */
const QUEUED = 64;

export function define(command: Command): void {
  addKernelOptions(addModelOptions(command))
    .argument(
      "[tasks]",
      "HumanEval, MBPP, DABench, questions or multi-step tasks, as .jsonl or .jsonl.gz (default: the shipped ones)",
    )
    .addOption(new Option("--solver <name>", "what works on the tasks").choices(Object.keys(SOLVERS)).default("agent"))
    .addOption(
      new Option("--scripted <solutions>", "use no model, to check a task set")
        .choices(SCRIPTS)
        .conflicts(["model", "baseUrl"]),
    )
    .option("--baseline", "also run the agent on an append-only kernel, to compare")
    .option("--data <dir>", "where the questions' data files are (default: beside the tasks)")
    .option("--labels <file>", "DABench's expected answers (default: beside the questions)")
    .option("--samples <n>", "tries at each task, for pass@k", positiveInteger, 1)
    .option("--temperature <t>", "the model's temperature", temperature)
    .option("--max-turns <n>", "model calls for each prompt", positiveInteger, 10)
    .option("--limit <n>", "only the first tasks", positiveInteger)
    .option(
      "--concurrency <n>",
      `samples at once (default: one for each core, or ${QUEUED} on workers)`,
      positiveInteger,
    )
    .option("--no-compare", "do not compare selective re-execution with restarting")
    .option("--state <dir>", "where finished samples are kept", ".stepgraph/bench")
    .option("--resume", "go on with the latest run that had these tasks and settings")
    .option("--broker <url>", "run the samples on workers, through redis://HOST:PORT or kafka://HOST:PORT")
    .addOption(
      new Option("--worker", "be such a worker, with the model and the kernel given here").conflicts("scripted"),
    )
    .option("--json", "print the summary and every sample as one object")
    .action((file: string | undefined, flags: Flags) => (flags.worker ? work(file, flags) : bench(file, flags)));
}

function temperature(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError("Give a number, 0 or above.");
  return Number(text);
}

const misuse = (message: string) => new StepgraphError("BAD_ARGUMENT", message);

function transportTo(url: string): Transport {
  if (/^rediss?:/.test(url)) return redisTransport({ url });
  if (url.startsWith("kafka://")) return kafkaTransport({ brokers: url.slice("kafka://".length).split(",") });
  throw misuse("--broker takes redis://HOST:PORT or kafka://HOST:PORT.");
}

/** Starts a kernel once, so that a missing interpreter or sandbox is found before a model is paid. */
async function equip(flags: Flags): Promise<Equipment> {
  const { stateDir: _, ...kernel } = containedOptions({ timeout: STEP_SECONDS, ...flags });
  const model = modelFromOptions(flags);
  await withSession({}, kernel, async (session) => {
    await session.addStep("start", "pass");
    await session.run();
  });
  return { model, kernel };
}

type Input = { readonly tasks: readonly Task[]; readonly settings: Settings };

/** `equipment` is absent in a caller whose workers bring it. */
function benchWorkflow(flags: Flags, equipment: Equipment | undefined, stateDir?: string): Workflow {
  const transport = flags.broker === undefined ? undefined : transportTo(flags.broker);
  return new Workflow("stepgraph-bench", { transport, stateDir }).map(
    "samples",
    (item, { signal }) => runSample(item, equipment as Equipment, signal),
    {
      concurrency: flags.concurrency ?? (transport ? QUEUED : availableParallelism()),
      mapInput: ({ tasks, settings }: Input) =>
        tasks.flatMap((task) => Array.from({ length: settings.samples }, (_, sample) => ({ task, sample, settings }))),
    },
  );
}

async function work(file: string | undefined, flags: Flags): Promise<void> {
  if (flags.broker === undefined || file !== undefined) throw misuse("--worker needs --broker, and takes no tasks.");
  const concurrency = flags.concurrency ?? availableParallelism();
  await serveUntilStopped([benchWorkflow(flags, await equip(flags))], { concurrency });
}

async function bench(file: string | undefined, flags: Flags): Promise<void> {
  const { solver, scripted, samples, maxTurns, temperature, compare, broker, model, baseUrl } = flags;
  const tasks = readTasks(file ?? packagePath("tasks/multi-step.jsonl"), flags).slice(0, flags.limit);
  checkDataFiles(tasks);
  if (solver === "patcher" && tasks.some(({ stages }) => stages.some(({ answer }) => answer))) {
    throw misuse("The patcher changes programs, and cannot answer questions. Use --solver agent.");
  }
  const namesModel = (model ?? baseUrl) !== undefined;
  if (scripted === "reference") checkReferences(tasks);
  if (broker === undefined && !scripted && !namesModel) throw misuse("Give --model, --base-url or --scripted.");
  if (broker !== undefined && namesModel) throw misuse("With --broker, give the model to the workers.");
  const equipment = broker === undefined ? await equip(flags) : undefined;

  const flow = benchWorkflow(flags, equipment, flags.state);
  const signal = interruption();
  const score = async (settings: Settings) => {
    // Samples from different models or kernels must not be mixed in one score. A server's address is allowed to change.
    const { runtime, python, timeoutMs } = equipment?.kernel ?? {};
    const family = digest(JSON.stringify([tasks, settings, model ?? baseUrl, runtime, python, timeoutMs]));
    const earlier = flags.resume ? flow.runs().findLast(({ id }) => id.startsWith(family)) : undefined;
    if (flags.resume && !earlier)
      console.error(`${flags.state} has no run with these tasks and settings. Starting one.`);
    const id = earlier?.id ?? `${family}-${Date.now()}`;
    return summarize(await follow(flow, { tasks, settings }, { id, signal }), settings);
  };
  try {
    const settings = { solver, scripted, samples, maxTurns, temperature, compare };
    const summary = await score(settings);
    const baseline = flags.baseline ? await score({ ...settings, solver: "append-only", compare: false }) : undefined;
    if (flags.json) console.log(JSON.stringify({ ...summary, baseline }));
    else console.log([summary, ...(baseline ? [baseline] : [])].map(render).join("\n\n"));
  } catch (error) {
    if (!(error instanceof WorkflowError)) throw error;
    const why =
      error.code === "CANCELLED" ? "Interrupted." : `${(error.cause as Error | undefined)?.message ?? error.message}`;
    throw new StepgraphError(error.code, `${why}\nThe finished samples are kept: add --resume to go on.`);
  } finally {
    await flow.close();
  }
}

async function follow(flow: Workflow, input: Input, run: { id: string; signal: AbortSignal }): Promise<Sample[]> {
  const bar = progress(input.tasks.length * input.settings.samples);
  let results: Sample[] = [];
  try {
    for await (const event of flow.stream(input, run)) {
      if (event.final) results = event.result;
      else bar.add(event.data, event.replayed);
    }
  } finally {
    bar.end();
  }
  return results;
}
