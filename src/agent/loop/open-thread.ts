// Builds a thread from its parts.
import { definitionOf } from "../../tools/tool.js";
import { type CodeFacts, systemPrompt } from "../context/prompt.js";
import { ContextWindow, type FixedPrompt } from "../context/window.js";
import type { Emit } from "../events.js";
import { Halt } from "../guards.js";
import type { SpanScope } from "../spans.js";
import type { StageContext } from "../stage.js";
import type { Run } from "../state/run.js";
import { ROOT, ThreadState } from "../state/thread-state.js";
import type { Role } from "../team/role.js";
import { converse, emptyTurn } from "./loop.js";
import { modelAttributes } from "./model-attributes.js";
import { ModelClient } from "./model-client.js";
import { callFromStep } from "./step-calls.js";
import type { Thread, Toolbox } from "./thread.js";
import { toolboxOf } from "./toolbox.js";

interface Assignment {
  readonly run: Run;
  readonly role: Role;
  readonly path: string;
  readonly task: string;
  readonly spans: SpanScope;
  readonly parent?: Thread;
}

export function openThread({ run, role, path, task, spans, parent }: Assignment): Thread {
  const state = new ThreadState(run, path);
  const about = {
    run: run.id,
    conversation: run.conversation.id,
    agent: role.name,
  };
  const emit: Emit = (body) => run.listeners.emit({ ...body, ...about, turn: state.checkpoint.turn });
  let toolbox: Promise<Toolbox> | undefined;
  const thread: Thread = {
    run,
    role,
    parent,
    state,
    spans,
    emit,
    model: new ModelClient(role.options.model, { run, state, spans, emit }),
    window: new ContextWindow(role.options, state, () => fixedPrompt(thread)),
    context: stageContext(run, state, task, (job) => thread.withSession(job)),
    toolbox: () => (toolbox ??= toolboxOf(thread)),
    withSession: (job, context) =>
      run.withSession(job, {
        onEvent: (event) => emit({ type: "step", event }),
        onCall: (session, tool, call) => callFromStep({ thread, session, context }, tool, call),
      }),
    ask: (at, other, brief) => ask({ run, role: other, path: at, task: brief, spans, parent: thread }),
  };
  return thread;
}

function stageContext(run: Run, state: ThreadState, task: string, withSession: StageContext["withSession"]) {
  const context: StageContext = {
    runId: run.id,
    conversation: run.conversation.id,
    task,
    signal: run.signal,
    get turn() {
      return state.checkpoint.turn;
    },
    get usage() {
      return state.spending.usage;
    },
    input: [],
    ...emptyTurn(),
    withSession,
    stop(code, message) {
      throw new Halt("stopped", code, message, state.path);
    },
  };
  return context;
}

async function fixedPrompt(thread: Thread): Promise<FixedPrompt> {
  const { role } = thread;
  const toolbox = await thread.toolbox();
  const tools = role.options.toolCalling === false ? [] : [...toolbox.offered.values()].map(definitionOf);
  const system = systemPrompt(role, role.hasSteps ? await codeFacts(thread, toolbox) : undefined);
  return { system: system || undefined, tools: tools.length ? tools : undefined };
}

async function codeFacts({ run, withSession }: Thread, { offered, callable }: Toolbox): Promise<CodeFacts> {
  const packages = await run.journal.once(run.conversation.owner, "packages", "packages", () =>
    withSession(async (session) => (await session.packages()).map(({ name }) => name)),
  );
  const builtIn = [...offered.values()].filter((tool) => !callable.includes(tool)).map(({ name }) => name);
  return { language: run.host.language, packages, callable, builtIn };
}

function ask(assignment: Assignment): ReturnType<Thread["ask"]> {
  const { run, role, spans } = assignment;
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": role.name,
    ...modelAttributes(role.options.model),
  };
  let child: Thread;
  const work = spans.span(`invoke_agent ${role.name}`, attributes, async (_, inside) => {
    child = openThread({ ...assignment, spans: inside });
    await converse(child);
    return child.state.checkpoint;
  });
  return work.catch((error: unknown) => {
    const endsOnlyThreads = error instanceof Halt && (error.thread ?? ROOT) !== ROOT;
    if (endsOnlyThreads) return { ...child.state.checkpoint, stopped: error };
    // On its way up the error may pass a tool, which would hand it to a model as a mere failure.
    run.abort(error);
    throw error;
  });
}
