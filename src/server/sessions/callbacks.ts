// A step's calls to the functions of a client.
import { createHash, randomUUID } from "node:crypto";
import * as z from "zod";
import { fromWire, toWire } from "../../../runtime/values.js";
import { StepgraphError } from "../../base/errors.js";
import { untilAborted } from "../../base/waiting.js";
import type { HostFunction } from "../../session/types.js";
import type { Registry } from "./registry.js";

/** The request on whose behalf a session works. */
export interface Caller {
  readonly signal: AbortSignal;
  abort(reason: StepgraphError): void;
  /** Whether it takes events and calls before its result. */
  readonly streams: boolean;
  send(type: "event" | "call", data: unknown): void;
}

export const callMessage = z
  .object({
    id: z.string(),
    name: z.string(),
    args: z.array(z.unknown()),
    named: z.record(z.string(), z.unknown()),
    stepId: z.string(),
    occurrence: z.int().describe("How often this execution of the step has already made this call"),
  })
  .meta({ id: "Call" });

export const callAnswer = z
  .strictObject({ value: z.unknown(), error: z.string().describe("Raised in the step") })
  .partial();
type Answer = z.infer<typeof callAnswer>;

export class Callbacks {
  readonly #session: string;
  readonly #registry: Registry;
  readonly #waiting = new Map<string, (answer: Answer) => void>();

  constructor(session: string, registry: Registry) {
    this.#session = session;
    this.#registry = registry;
  }

  /** `caller` gives the request that is being served when the step calls. */
  hostFunction(name: string, recorded: boolean, caller: () => Caller | undefined): HostFunction {
    return async ({ args, named, stepId, occurrence, signal }) => {
      const call = {
        name,
        args: args.map((value) => toWire(value)),
        named: Object.fromEntries(Object.entries(named).map(([key, value]) => [key, toWire(value)])),
        stepId,
        occurrence,
      };
      const key = recorded ? createHash("sha256").update(JSON.stringify(call)).digest("hex") : undefined;
      const earlier = key && this.#registry.recordedAnswer(this.#session, key);
      const answer: Answer = earlier ? JSON.parse(earlier) : await this.#ask(caller(), call, signal);
      if (key && !earlier) this.#registry.recordAnswer(this.#session, key, JSON.stringify(answer));
      if (answer.error !== undefined) throw new Error(answer.error);
      return fromWire(answer.value ?? null);
    };
  }

  answer(id: string, answer: Answer): void {
    const resolve = this.#waiting.get(id);
    if (!resolve) throw new StepgraphError("UNKNOWN_CALL", "No step waits for this call. It may have been cancelled.");
    resolve(answer);
  }

  async #ask(
    caller: Caller | undefined,
    call: Omit<z.infer<typeof callMessage>, "id">,
    signal: AbortSignal,
  ): Promise<Answer> {
    if (!caller?.streams) {
      throw new Error(`${call.name}() is a client's function, and this request does not accept text/event-stream.`);
    }
    const id = randomUUID();
    const answered = new Promise<Answer>((resolve) => this.#waiting.set(id, resolve));
    caller.send("call", { id, ...call });
    try {
      // A replay for `get` has no signal from the request, and must not outwait a client that has gone.
      return await untilAborted(untilAborted(answered, signal), caller.signal);
    } finally {
      this.#waiting.delete(id);
    }
  }
}
