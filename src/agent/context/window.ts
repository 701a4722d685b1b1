import type { ModelRequest } from "../../models/types.js";
import { estimateTokens } from "../../models/usage.js";
import type { AgentOptions, ContextOptions } from "../options.js";
import type { ThreadState } from "../state/thread-state.js";
import { type Exchange, messagesOf } from "../state/transcript.js";

/** The part of the prompt that no turn changes. */
export type FixedPrompt = Pick<ModelRequest, "system" | "tools">;

const MAX_SCALE = 3;
const SHRINK = 0.85;

/** How much a thread's prompt may hold, and how much it does. */
export class ContextWindow {
  readonly options: ContextOptions;
  readonly #assumed: number;
  readonly #state: ThreadState;
  readonly #buildFixed: () => Promise<FixedPrompt>;
  #fixed?: Promise<FixedPrompt>;

  constructor({ context = {}, model }: AgentOptions, state: ThreadState, buildFixed: () => Promise<FixedPrompt>) {
    this.options = context;
    this.#assumed = context.window ?? model.contextWindow;
    this.#state = state;
    this.#buildFixed = buildFixed;
  }

  get tokens(): number {
    return Math.min(this.#assumed, this.#state.checkpoint.window ?? Infinity);
  }

  fixedPrompt(): Promise<FixedPrompt> {
    this.#fixed ??= this.#buildFixed();
    return this.#fixed;
  }

  /** Gives the size, in tokens, that the prompt would have with some exchanges. */
  async measure(): Promise<(exchanges: readonly Exchange[]) => number> {
    const fixed = await this.fixedPrompt();
    const estimate = (prompt: ModelRequest) => Math.ceil(estimateTokens(prompt) * this.#state.checkpoint.scale);
    const count = this.options.countTokens ?? estimate;
    return (exchanges) => count({ ...fixed, messages: messagesOf(exchanges) });
  }

  /** Corrects later estimates by the server's count of a request's tokens. */
  calibrate(request: ModelRequest, counted: number): void {
    const scale = counted / Math.max(1, estimateTokens(request));
    this.#state.commit({ scale: Math.min(Math.max(scale, 1), MAX_SCALE) });
  }

  /** The server found the prompt too long, so the window is smaller than was assumed. */
  async shrink(): Promise<void> {
    const size = (await this.measure())(this.#state.transcript.exchanges);
    this.#state.commit({ window: Math.floor(Math.min(size, this.tokens) * SHRINK) });
  }
}
