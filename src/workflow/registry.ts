import * as z from "zod";
import { StepgraphError } from "../base/errors.js";
import type { JsonSchema } from "../models/types.js";
import { type Dag, dagSchema, parseDag } from "./dag.js";
import { quote } from "./errors.js";
import { bodyOf, checkNodes, makeNode, type Node } from "./nodes.js";
import type { Data, Runnable, RunnableOptions } from "./types.js";

export interface RegistryEntry {
  readonly name: string;
  readonly kind: "function" | "agent" | "workflow";
  readonly description?: string;
  readonly input?: JsonSchema;
  readonly output?: JsonSchema;
}

/** What can be run by name: by a workflow's nodes, and by a DAG given as data. */
export class Registry {
  readonly #entries = new Map<string, Node>();

  register<Input = Data>(
    name: string,
    runnable: Exclude<Runnable<Input>, string>,
    options: RunnableOptions<Input> = {},
  ): this {
    if (this.#entries.has(name)) throw new StepgraphError("DUPLICATE_NODE", `${quote(name)} is already registered.`);
    if (typeof runnable === "string") {
      throw new StepgraphError("BAD_ARGUMENT", `Register a function, an Agent or a Workflow as ${quote(name)}.`);
    }
    this.#entries.set(name, makeNode(name, bodyOf(name, runnable), options));
    return this;
  }

  /** Plain JSON, fit for a model's prompt. */
  list(): RegistryEntry[] {
    const json = (schema: z.ZodType | undefined, io: "input" | "output") =>
      schema && z.toJSONSchema(schema, { io, unrepresentable: "any" });
    return [...this.#entries.values()].map((node) => {
      const { description, input, output } = {
        ...(node.kind === "workflow" && node.definition.options),
        ...node.options,
      };
      const kind = node.kind as RegistryEntry["kind"];
      return { name: node.name, kind, description, input: json(input, "input"), output: json(output, "output") };
    });
  }

  /** Throws `BAD_WORKFLOW`, listing every missing reference and other fault in the registered workflows. */
  check(): void {
    checkNodes(this.#entries.values(), this);
  }

  /** Accepts just the DAGs that can run. As an agent's `output`, it sends the faults of a plan back to the model. */
  dagSchema({ maxNodes }: { readonly maxNodes?: number } = {}): z.ZodType<Dag> {
    return dagSchema(this.names(), maxNodes);
  }

  /** Throws `BAD_DAG`, listing the faults. */
  parseDag(value: unknown, options: { readonly maxNodes?: number } = {}): Dag {
    return parseDag(this.dagSchema(options), value);
  }

  /** @internal */
  entry(name: string): Node | undefined {
    return this.#entries.get(name);
  }

  /** @internal */
  names(): string[] {
    return [...this.#entries.keys()];
  }
}
