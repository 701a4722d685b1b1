/** Thrown by a node to end its workflow with this result. */
export class Terminate extends Error {
  override readonly name = "Terminate";
  readonly result: unknown;

  constructor(result?: unknown) {
    // Seen only when nothing catches it.
    super("Only a node's function can throw Terminate, not a hook or another callback.");
    this.result = result;
  }
}

/** Thrown by a node to give the next turn to the node named `to`. Without `data`, its own input is passed on. */
export class Handover extends Error {
  override readonly name = "Handover";
  readonly to: string;
  readonly data: unknown;

  constructor(to: string, data?: unknown) {
    super("Only a node's function can throw Handover, not a hook or another callback.");
    this.to = to;
    this.data = data;
  }
}

/** How a node finished, as data that a journal and a transport can carry. */
export type Outcome =
  | { readonly kind: "value" | "terminate"; readonly data: unknown }
  | { readonly kind: "handover"; readonly to: string; readonly data: unknown };

/** Runs a user's function on `input`. Only a failure is thrown on. */
export async function outcomeOf(input: unknown, work: () => unknown): Promise<Outcome> {
  try {
    return { kind: "value", data: await work() };
  } catch (thrown) {
    if (thrown instanceof Terminate) return { kind: "terminate", data: thrown.result };
    if (!(thrown instanceof Handover)) throw thrown;
    return { kind: "handover", to: thrown.to, data: thrown.data === undefined ? input : thrown.data };
  }
}
