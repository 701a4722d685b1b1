// Calls to tools from inside steps. A conversation keeps their results, so that a step can execute again
// without repeating them.
import { isRecord, textOf } from "../../models/content.js";
import type { Session } from "../../session/session.js";
import type { StepDefinition } from "../../session/types.js";
import type { RecordedCall } from "../../tools/replay-source.js";
import type { Intent } from "../../tools/steps/change.js";
import { digest } from "../../tools/text.js";
import { functionName, type Outcome, parameterNames, type Tool, type ToolContext } from "../../tools/tool.js";
import type { HostCall } from "../state/host.js";
import type { Run } from "../state/run.js";
import { callTool, interrupted } from "./calls.js";
import type { Thread } from "./thread.js";

/** Who holds a session, and for which of the model's calls. */
interface Caller {
  readonly thread: Thread;
  readonly session: Session;
  readonly context?: ToolContext;
}

interface Kept {
  readonly tool: string;
  readonly occurrence: number;
  /** The model's call in whose course it was made. */
  readonly during: string;
  /** How each version of the step, by its source's fingerprint, spelt the call. */
  readonly uses: Readonly<Record<string, Pick<RecordedCall, "args" | "named">>>;
  /** Absent while it is in flight. */
  readonly outcome?: Outcome;
}

const kindOf = (step: string) => `step-call:${digest(step)}`;

/** Steps may pass arguments by position, by keyword, or as one object. */
function argumentsOf(tool: Tool, { args, named }: HostCall): { args: object; fault?: string } {
  const names = parameterNames(tool);
  const [first] = args;
  const keys = isRecord(first) && args.length === 1 && !Object.keys(named).length ? Object.keys(first) : undefined;
  if (keys && (keys.length || !names.length) && keys.every((key) => names.includes(key)))
    return { args: first as object };
  const all = { ...Object.fromEntries(args.map((value, at) => [names[at] ?? at, value])), ...named };
  const fits = args.length <= names.length && !names.slice(0, args.length).some((name) => Object.hasOwn(named, name));
  const strays = Object.keys(named).some((name) => names.length && !names.includes(name));
  return { args: all, fault: fits && !strays ? undefined : `${tool.name} takes (${names.join(", ")}).` };
}

/** Each execution of a step has a signal of its own. The session's count would tell `f(1)` from `f(x=1)`. */
const counts = new WeakMap<AbortSignal, Map<string, number>>();

function occurrenceOf(signal: AbortSignal, call: string): number {
  const seen = counts.get(signal) ?? new Map<string, number>();
  counts.set(signal, seen.set(call, (seen.get(call) ?? -1) + 1));
  return seen.get(call) as number;
}

/** `known` is the tool as the agent has it, which this run may not be allowed to call anew. */
export async function callFromStep({ thread, session, context }: Caller, known: Tool, call: HostCall) {
  const { run } = thread;
  const { journal, conversation } = run;
  const { stepId, args, named } = call;
  if (!session.definitions().some(({ id }) => id === stepId)) {
    throw new Error(`A peek only looks, and cannot call ${known.name}. Call it in a step.`);
  }
  const tool = (await thread.toolbox()).callable.find(({ name }) => name === known.name);
  const { volatile } = tool ?? known;
  const given = argumentsOf(tool ?? known, call);
  const source = digest(session.getStep(stepId).source);
  const sorted = Object.entries(given.args).sort(([a], [b]) => (a < b ? -1 : 1));
  // The session keeps a result for each version of a step, and a volatile tool may have told each something else.
  const identity = digest([stepId, known.name, sorted, given.fault, volatile && source]);
  const occurrence = occurrenceOf(call.signal, identity);
  const key = `step-call/${identity}/${occurrence}`;
  const during = context?.callId ?? run.callId(thread.state.key("stage"));
  const kept = journal.entry<Kept>(conversation.owner, key)?.value;
  const uses = { ...kept?.uses, [source]: { args, named } };
  const keep = (value: Kept) => journal.record(conversation.owner, key, kindOf(stepId), value);

  // A call that did not succeed is made again only when the model itself runs that step again.
  const isAskedFor = context?.notes?.get<Intent>("intent")?.change.id === stepId;
  const isRepeated = kept?.outcome?.status === "ok" ? volatile && tool : isAskedFor || (volatile && kept?.outcome);
  let outcome = kept?.outcome ?? interrupted(known.name);
  if (!kept || kept.during === during || isRepeated) {
    const entry: Kept = { tool: functionName(known), occurrence, during, uses };
    const request = { key: `${run.keyOf(during)}/${key}`, tool: known.name, step: stepId, ...given };
    try {
      outcome = await callTool(thread, tool, { ...request, onStart: () => keep(entry) });
    } catch (error) {
      // The step must not go on, even if it catches the exception: aborting rolls it back.
      run.abort(error);
      throw error;
    }
    keep({ ...entry, outcome });
  } else if (!kept.uses[source]) keep({ ...kept, uses });

  if (outcome.status !== "ok") throw new Error(textOf(outcome.content));
  return outcome.value;
}

/** For an exported script. */
export function recordedCalls({ journal, conversation }: Run, step: StepDefinition): RecordedCall[] {
  const source = digest(step.source);
  return journal
    .entries<Kept>(conversation.owner, kindOf(step.id))
    .map((entry) => entry.value)
    .sort((a, b) => a.occurrence - b.occurrence)
    .flatMap(({ tool, uses, outcome = interrupted(tool) }) => {
      const ok = outcome.status === "ok";
      return uses[source] ? { tool, ...uses[source], ok, value: ok ? outcome.value : textOf(outcome.content) } : [];
    });
}
