import { cut } from "../../base/text.js";
import { partsOf, textOf } from "../../models/content.js";
import type { InputPart, Message, OutputPart } from "../../models/types.js";
import type { Session } from "../../session/session.js";
import { programText } from "../../tools/step-text.js";
import { digest, jsonText } from "../../tools/text.js";
import type { EventBody } from "../events.js";
import type { ThreadState } from "../state/thread-state.js";
import { type Exchange, messagesOf } from "../state/transcript.js";
import type { ContextWindow } from "./window.js";

/** Shares of the window. */
const WORTH_A_CACHE_MISS = 0.05;
const PROGRAM = 0.15;
const SUMMARY = 0.08;
const EARLIER_TASKS = 0.1;
const SUMMARY_INPUT = 0.7;
/** A summary brings the prompt down to this much of the size that called for it. */
const AFTER_SUMMARY = 0.6;
const CHARS_PER_TOKEN = 3;

const SUMMARIZE =
  "Summarize these earlier turns of an agent's work, for the agent to go on from. Keep the user's wishes, facts found, " +
  "decisions, what failed and why, and what is left to do. Leave out code: the agent is shown its program separately.";

type Exchanges = readonly Exchange[];

export interface Compaction {
  readonly state: ThreadState;
  readonly window: ContextWindow;
  readonly signal: AbortSignal;
  /** Absent for a role that has no steps. */
  readonly withSession?: <T>(job: (session: Session) => T | Promise<T>) => Promise<T>;
  /** Gives the model's reply to one message. A key is asked and charged only once. */
  askModel(key: string, content: string): Promise<string>;
}

/** Leaves the transcript as it is until it nears the window, so that the prompt only grows at its end. */
export async function compact(job: Compaction): Promise<EventBody | undefined> {
  const { state, withSession } = job;
  const { trimAt = 0.75, summarizeAt = 0.9, resultChars = 3000 } = job.window.options;
  const window = job.window.tokens;
  const size = await job.window.measure();
  const before = size(state.transcript.exchanges);
  const full = window * summarizeAt;
  if (before < Math.min(window * trimAt, full)) return undefined;
  const savesLittle = (list: Exchanges) => before - size(list) < window * WORTH_A_CACHE_MISS;
  const chars = (share: number) => Math.floor((window * share * CHARS_PER_TOKEN) / state.checkpoint.scale);

  const current = await withoutSuperseded(withSession, state.transcript.exchanges);
  // The model has not read the latest result yet, so that is cut only if cutting the others is not enough.
  let list: Exchanges = [...shortened(current.slice(0, -1), resultChars), ...current.slice(-1)];
  if (size(list) >= window * trimAt) list = shortened(list, resultChars);
  if (before < full && savesLittle(list)) return undefined;

  const addProgram = async (to: Exchanges) =>
    withSession
      ? withProgram(to, await withSession((session) => programText(session, Math.min(chars(PROGRAM), 24_000))))
      : to;
  if (current.length < state.transcript.exchanges.length) list = await addProgram(list);
  if (before < full && savesLittle(list)) return undefined;

  let kind: "trim" | "summary" = "trim";
  if (size(list) >= full || savesLittle(list)) {
    list = await addProgram(list);
    for (let limit = resultChars; size(split(list, 0, 0, size).kept) >= full && limit > 200; ) {
      limit = Math.floor(limit / 2);
      list = shortened(list, limit);
    }
    let { old, kept } = split(list, full * AFTER_SUMMARY - window * SUMMARY, window * EARLIER_TASKS, size);
    // What is left of the latest turn is the model's own words, which cannot be cut.
    const latest = kept.at(-1);
    if (size(kept) >= window && latest?.kind === "turn") [old, kept] = [[...old, latest], kept.slice(0, -1)];
    if (old.some((exchange) => exchange.kind !== "summary")) {
      const text = cut(await summarize(job, old, chars(SUMMARY_INPUT)), chars(SUMMARY));
      const at = kept.findIndex((exchange) => exchange.kind !== "task");
      list = kept.toSpliced(at < 0 ? -1 : at, 0, note("summary", `A summary of the earlier turns:\n${text}`));
      kind = "summary";
    }
  }
  state.transcript.replace(list);
  return { type: "compaction", kind, before, after: size(list) };
}

const note = (kind: Exchange["kind"], content: string): Exchange => ({ kind, messages: [{ role: "user", content }] });

function withProgram(list: Exchanges, program: string): Exchanges {
  const text = `Earlier turns were removed to save room. This is the program after the turn that follows.\n${program}`;
  const rest = list.filter((exchange) => exchange.kind !== "program");
  const at = rest.length - (rest.at(-1)?.kind === "turn" ? 1 : 0);
  return rest.toSpliced(at, 0, note("program", at < rest.length ? text : `This is the program now.\n${program}`));
}

/** Without the turns, but for the latest, whose steps have all been edited or removed since. */
async function withoutSuperseded(withSession: Compaction["withSession"], list: Exchanges): Promise<Exchanges> {
  if (!list.some((exchange) => exchange.attempts) || !withSession) return list;
  const sources = await withSession((session) => new Map(session.definitions().map((step) => [step.id, step.source])));
  const isLive = ([id, source]: readonly [string, string]) => digest(sources.get(id)) === source;
  return list.filter((exchange) => exchange === list.at(-1) || (exchange.attempts?.some(isLive) ?? true));
}

/** With each result cut to `limit` characters, and the images of all but the latest turn left out. */
function shortened(list: Exchanges, limit: number): Exchanges {
  return list.map((exchange) => {
    if (exchange.kind !== "turn") return exchange;
    const messages = exchange.messages.map((message): Message => {
      if (message.role === "assistant") return message;
      const images = partsOf(message.content).filter((part) => part.type === "image");
      const keeps = exchange === list.at(-1) ? images.slice(-1) : [];
      const text = cut(textOf(message.content) + (images.length > keeps.length ? "\n[image removed]" : ""), limit);
      return { ...message, content: keeps.length ? [{ type: "text", text }, ...keeps] : text };
    });
    return { ...exchange, messages };
  });
}

/** Keeps the task, the program and the latest exchange whatever their size, and then the newest that fit. */
function split(list: Exchanges, room: number, roomForTasks: number, size: (list: Exchanges) => number) {
  const task = list.findLast((exchange) => exchange.kind === "task");
  const keep = new Set(list.filter((one) => one === task || one === list.at(-1) || one.kind === "program"));
  const fixed = size([]);
  const fill = (kind: Exchange["kind"], tokens: number) => {
    let left = tokens;
    for (const exchange of list.toReversed().filter((one) => one.kind === kind && !keep.has(one))) {
      left -= size([exchange]) - fixed;
      if (left < 0) return;
      keep.add(exchange);
    }
  };
  fill("task", roomForTasks);
  fill("turn", room - size([...keep]));
  return { old: list.filter((one) => !keep.has(one)), kept: list.filter((one) => keep.has(one)) };
}

function rendered({ role, content }: Message): string {
  const parts = partsOf<InputPart | OutputPart>(content).flatMap((part) => {
    if (part.type === "tool-call") return `${part.name}(${jsonText(part.arguments)})`;
    return part.type === "text" ? part.text : [];
  });
  return `${role}: ${parts.join("\n")}`;
}

async function summarize(
  { state, window, signal, askModel }: Compaction,
  old: Exchanges,
  limit: number,
): Promise<string> {
  const turns = old.map((exchange) => messagesOf([exchange]).map(rendered).join("\n"));
  // The longest turns give way first, so that none is lost whole.
  let each = limit;
  const fitted = () => turns.map((turn, at) => (old[at]?.kind === "summary" ? turn : cut(turn, each))).join("\n");
  while (fitted().length > limit && each > 100) each = Math.floor(each * 0.8);
  const text = cut(fitted(), limit);
  const key = `summary/${digest(text)}`;
  const custom = window.options.summarize;
  if (custom) return state.once(key, () => custom(text, signal));
  return askModel(key, `${text}\n\n${SUMMARIZE} Use at most ${Math.floor((window.tokens * SUMMARY) / 2)} words.`);
}
