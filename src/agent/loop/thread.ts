import type { Session } from "../../session/session.js";
import type { Tool, ToolContext } from "../../tools/tool.js";
import type { SpanScope } from "../spans.js";
import type { Member } from "../team/member.js";
import type { ModelClient } from "./model-client.js";

export interface Toolbox {
  /** All that the model may call, by name. */
  readonly offered: ReadonlyMap<string, Tool>;
  /** Those that steps may call too. The others work on the session, which a running step holds. */
  readonly callable: readonly Tool[];
}

/**
 * One agent's exchange with its model. A run has a main thread, and one more for each piece of work handed on.
 * A thread has no state of its own: it only joins the parts that do.
 */
export interface Thread extends Member {
  readonly parent?: Thread;
  readonly model: ModelClient;
  readonly spans: SpanScope;
  toolbox(): Promise<Toolbox>;
  /** Lends the conversation's session. `call` is the tool call, if any, that the job serves. */
  withSession<T>(job: (session: Session) => T | Promise<T>, call?: ToolContext): Promise<T>;
}
