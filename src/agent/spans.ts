import { type Attributes, type Context, context, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { messageOf, StepgraphError } from "../base/errors.js";
import { Halt } from "./guards.js";

/** `type` is one of a small set of codes, by which failures can be counted. */
export function markFailed(span: Span, type = "_OTHER", message?: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR, message });
}

/** A thread's current OpenTelemetry span. It is kept here so that spans nest even where no context manager is set up. */
export class SpanScope {
  #current: Context;

  constructor(parent: Context = context.active()) {
    this.#current = parent;
  }

  /** Runs the work in a child span, and gives it a scope of its own below that span. Prompts are never recorded. */
  async span<T>(name: string, attributes: Attributes, work: (span: Span, inside: SpanScope) => Promise<T>): Promise<T> {
    const kind = attributes["gen_ai.operation.name"] === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = trace.getTracer("stepgraph").startSpan(name, { attributes, kind }, this.#current);
    const inside = trace.setSpan(this.#current, span);
    try {
      return await context.with(inside, () => work(span, new SpanScope(inside)));
    } catch (error) {
      if (!(error instanceof Halt) || error.status === "failed") {
        markFailed(
          span,
          error instanceof Halt || error instanceof StepgraphError ? error.code : undefined,
          messageOf(error),
        );
      }
      throw error;
    } finally {
      span.end();
    }
  }

  /** Like `span`, but the child is this scope's current span until the work ends. Not for work that runs in parallel. */
  enter<T>(name: string, attributes: Attributes, work: () => Promise<T>): Promise<T> {
    const outside = this.#current;
    return this.span(name, attributes, (_, inside) => {
      this.#current = inside.#current;
      return work().finally(() => {
        this.#current = outside;
      });
    });
  }
}
