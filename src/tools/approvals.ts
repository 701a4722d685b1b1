import { randomBytes } from "node:crypto";
import { fromWire, toWire } from "../../runtime/values.js";
import { StepgraphError } from "../base/errors.js";
import type { Database } from "../store/sqlite.js";

/** A request for a person's leave to make one call, with exactly these arguments. */
export interface ApprovalTicket {
  readonly id: string;
  /** The run that waits for the answer. */
  readonly run: string;
  readonly tool: string;
  readonly args: unknown;
  /** The step that made the call, if it came from inside one. */
  readonly step?: string;
  readonly status: "pending" | "approved" | "denied";
  /** Given with the answer. The model is told why a call was denied. */
  readonly reason?: string;
  readonly requestedAt: string;
  readonly answeredAt?: string;
}

export interface ApprovalAnswer {
  readonly approved: boolean;
  readonly reason?: string;
}

type Row = { ticket: string };
const toTicket = (row: Row) => fromWire(JSON.parse(row.ticket)) as ApprovalTicket;

/** The tickets in a journal. */
export class Approvals {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** The ticket for the call that `key` names within a run, made on the first asking. */
  ask(run: string, key: string, call: Pick<ApprovalTicket, "tool" | "args" | "step">): ApprovalTicket {
    const id = randomBytes(8).toString("hex");
    const ticket: ApprovalTicket = { id, run, ...call, status: "pending", requestedAt: new Date().toISOString() };
    this.#db.run(
      "INSERT OR IGNORE INTO approvals (id, run, key, status, ticket) VALUES (?, ?, ?, ?, ?)",
      ...[id, run, key, ticket.status, JSON.stringify(toWire(ticket))],
    );
    return this.find(run, key) as ApprovalTicket;
  }

  find(run: string, key: string): ApprovalTicket | undefined {
    const row = this.#db.get<Row>("SELECT ticket FROM approvals WHERE run = ? AND key = ?", run, key);
    return row && toTicket(row);
  }

  /** Giving the same answer again is harmless. Changing it is an error, as the call may already have been made. */
  answer(id: string, { approved, reason }: ApprovalAnswer): ApprovalTicket {
    if (typeof approved !== "boolean") throw new StepgraphError("BAD_ARGUMENT", "`approved` must be true or false.");
    return this.#db.transaction(() => {
      const ticket = this.get(id);
      if (!ticket) throw new StepgraphError("UNKNOWN_TICKET", `There is no approval ticket ${JSON.stringify(id)}.`);
      const status = approved ? "approved" : "denied";
      if (ticket.status === status) return ticket;
      if (ticket.status !== "pending") {
        throw new StepgraphError("TICKET_ANSWERED", `Ticket ${id} was already ${ticket.status}.`);
      }
      const answered: ApprovalTicket = { ...ticket, status, reason, answeredAt: new Date().toISOString() };
      const text = JSON.stringify(toWire(answered));
      this.#db.run("UPDATE approvals SET status = ?, ticket = ? WHERE id = ?", status, text, id);
      return answered;
    });
  }

  get(id: string): ApprovalTicket | undefined {
    const row = this.#db.get<Row>("SELECT ticket FROM approvals WHERE id = ?", id);
    return row && toTicket(row);
  }

  /** All the tickets of a run, oldest first. */
  of(run: string): ApprovalTicket[] {
    return this.#db.all<Row>("SELECT ticket FROM approvals WHERE run = ? ORDER BY seq", run).map(toTicket);
  }

  /** The unanswered tickets of all runs, oldest first. */
  pending(): ApprovalTicket[] {
    return this.#db.all<Row>("SELECT ticket FROM approvals WHERE status = 'pending' ORDER BY seq").map(toTicket);
  }
}
