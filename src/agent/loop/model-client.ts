import { messageOf, StepgraphError } from "../../base/errors.js";
import { untilAborted } from "../../base/waiting.js";
import { ModelError } from "../../models/errors.js";
import type { Model, ModelReply, ModelRequest, Usage } from "../../models/types.js";
import type { Emit } from "../events.js";
import { Halt } from "../guards.js";
import type { SpanScope } from "../spans.js";
import type { Run } from "../state/run.js";
import type { ThreadState } from "../state/thread-state.js";
import { replyAttributes, requestAttributes } from "./model-attributes.js";

interface Caller {
  readonly run: Pick<Run, "signal" | "ledger">;
  readonly state: Pick<ThreadState, "key">;
  readonly spans: SpanScope;
  readonly emit: Emit;
}

/** Calls a thread's model, and charges the run for it. */
export class ModelClient {
  readonly #model: Model;
  readonly #caller: Caller;

  constructor(model: Model, caller: Caller) {
    this.#model = model;
    this.#caller = caller;
  }

  /** A failure ends the run as `failed`, from where it can be resumed. */
  generate(request: ModelRequest): Promise<ModelReply> {
    const model = this.#model;
    const { run, spans, emit } = this.#caller;
    const { signal } = run;
    return spans.span(`chat ${model.name}`, requestAttributes(model, request), async (span) => {
      try {
        const reply = await untilAborted(model.generate({ ...request, signal }), signal);
        span.setAttributes(replyAttributes(reply));
        for (const repair of reply.repairs ?? []) emit({ type: "request-repair", ...repair });
        return reply;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ModelError && error.usage) this.charge(`failed/${Date.now()}`, error.usage);
        throw new Halt("failed", error instanceof StepgraphError ? error.code : "MODEL_ERROR", messageOf(error));
      }
    });
  }

  /** Each name is charged once in a turn, however often the turn is resumed. */
  charge(name: string, usage: Usage): void {
    const { run, state, emit } = this.#caller;
    if (run.ledger.charge(state.key(`${name}#usage`), usage)) emit({ type: "usage", usage });
  }
}
