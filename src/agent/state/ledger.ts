import type { ModelReply, Usage } from "../../models/types.js";
import type { Journal } from "../../tools/journal.js";
import type { Spending } from "../guards.js";
import { addRunUsage, NO_USAGE, type RunUsage } from "../report.js";

/** A run's replies and what they cost, by key, so that a turn that is taken up again counts once. */
export class Ledger {
  readonly #journal: Journal;
  readonly #run: string;
  readonly #charges: Map<string, { usage: RunUsage; at: number }>;
  readonly #replies: Set<string>;

  constructor(journal: Journal, run: string) {
    this.#journal = journal;
    this.#run = run;
    const charges = journal.entries<RunUsage>(run, "usage");
    this.#charges = new Map(charges.map(({ key, value, at }) => [key, { usage: value, at: Date.parse(at) }]));
    this.#replies = new Set(journal.entries(run, "reply").map(({ key }) => key));
  }

  reply(key: string): ModelReply | undefined {
    return this.#journal.entry<ModelReply>(this.#run, key)?.value;
  }

  recordReply(key: string, reply: ModelReply): void {
    this.#journal.record(this.#run, key, "reply", reply);
    this.#replies.add(key);
  }

  /** Whether the charge is new. */
  charge(key: string, tokens: Usage): boolean {
    if (this.#charges.has(key)) return false;
    const usage = { ...tokens, modelCalls: 1 };
    this.#journal.record(this.#run, key, "usage", usage);
    this.#charges.set(key, { usage, at: Date.now() });
    return true;
  }

  /** The totals of a thread and of those that it started. */
  under(path: string): Omit<Spending, "durationMs"> {
    const isUnder = (key: string) => key.startsWith(`${path}/`);
    const charges = [...this.#charges].filter(([key]) => isUnder(key)).map(([, charge]) => charge);
    const minuteAgo = Date.now() - 60_000;
    return {
      turns: [...this.#replies].filter(isUnder).length,
      usage: charges.reduce((sum, { usage }) => addRunUsage(sum, usage), NO_USAGE),
      callsInLastMinute: charges.filter(({ at }) => at > minuteAgo).length,
    };
  }
}
