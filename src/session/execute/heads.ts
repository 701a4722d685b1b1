// Going on below a slow top-level statement. The part of a step above a checkpoint is its head. A worker that is
// resumed there reports the head like a step, the rest of the new source runs like another, and the two are merged.
import type { Kernel, RequestHandlers } from "../../../runtime/kernel.js";
import type { Effect, Holdings, Location, Notice, Ran, Reply, Requests } from "../../../runtime/protocol.js";
import type { Trace } from "../../store/records.js";
import { applySnapshot, type FileSnapshot, takeSnapshot } from "../files/snapshot.js";
import type { StepFiles } from "../files/step-files.js";
import type { Checkpoint } from "../kernel/checkpoints.js";
import { inWorkspace, inWorld, subjectOf } from "../locations.js";
import type { Using } from "../parts.js";
import { stateAt } from "../state.js";
import type { Reason } from "../types.js";
import { headOf, joinResults, tailOf, writtenBy } from "./head-and-tail.js";
import type { OutputNotice } from "./output-log.js";

export type HeadParts = Using<
  "settings" | "store" | "program" | "timeline" | "workspace" | "world" | "secrets" | "link"
>;
type Request = Omit<Requests["execute"], "view">;

/** What the host knew of an execution when it came to a checkpoint. */
interface Head {
  readonly line: number;
  readonly text: string;
  readonly holdings: Holdings;
  readonly durationMs: number;
  readonly shown: readonly OutputNotice[];
  readonly calls: ReadonlyMap<string, number>;
  readonly files: FileSnapshot;
  /** If this execution had itself been resumed: the result of the head that it went on from. */
  readonly earlier?: Ran;
  /** Of the whole execution. The head has read no more than that, and is good for as long as those reads are. */
  trace?: Trace;
}

const heads = new WeakMap<Checkpoint, Head>();

/** The heads of one attempt: the one that it goes on from, and those that it leaves for later ones. */
export class Heads {
  readonly #parts: HeadParts;
  readonly #step: Pick<Request, "id" | "source">;
  readonly #files: StepFiles;
  readonly #calls: Map<string, number>;
  readonly #taken: Checkpoint[] = [];
  /** Dropped once there is too much to keep. */
  #shown: OutputNotice[] | undefined = [];
  #shownChars = 0;
  #earlier: Ran | undefined;

  /** `calls` counts the attempt's calls of the host's functions. */
  constructor(parts: HeadParts, step: Pick<Request, "id" | "source">, files: StepFiles, calls: Map<string, number>) {
    this.#parts = parts;
    this.#step = step;
    this.#files = files;
    this.#calls = calls;
  }

  shown(notice: OutputNotice): void {
    if (!this.#shown) return;
    this.#shownChars += 100 + (notice.kind === "output" ? notice.text : JSON.stringify(notice)).length;
    if (this.#shownChars > 4 * this.#parts.settings.limits.outputChars) this.#shown = undefined;
    else this.#shown.push(notice);
  }

  /** Answers the kernel's offer of a checkpoint below `line`, `elapsedMs` after the code started. */
  offered({ lastLine: line, holdings }: { lastLine: number; holdings: Holdings }, elapsedMs: number): number | null {
    const { link, workspace } = this.#parts;
    const files = this.#shown && takeSnapshot(this.#files, workspace);
    if (!files || !this.#shown) return null;
    const durationMs = elapsedMs + (this.#earlier?.durationMs ?? 0);
    const last = this.#taken.at(-1);
    const checkpoint = link.askForCheckpoint(this.#step.id, durationMs - ((last && heads.get(last)?.durationMs) ?? 0));
    const [text, shown, calls] = [headOf(this.#step.source, line), [...this.#shown], new Map(this.#calls)];
    heads.set(checkpoint, { line, text, holdings, durationMs, shown, calls, files, earlier: this.#earlier });
    this.#taken.push(checkpoint);
    return checkpoint.number;
  }

  /** The attempt is over. Without a trace that lists all that it read, its checkpoints are of no use. */
  conclude(trace: Trace | undefined): void {
    if (!trace) this.#parts.link.drop(this.#taken);
    for (const checkpoint of this.#taken.splice(0)) (heads.get(checkpoint) as Head).trace = trace;
  }

  /** Executes the step, below the longest head that is still good if there is one. */
  async execute(
    kernel: Kernel,
    request: Request,
    reason: Reason,
    handlers: RequestHandlers,
  ): Promise<Reply<"execute">> {
    const { link } = this.#parts;
    const checkpoint = await this.#choose(kernel, reason);
    if (checkpoint) return this.#goOn(kernel, checkpoint, request, handlers);
    const reply = await kernel.request("execute", { ...request, view: link.view() }, handlers);
    if (reply.kind === "ran") link.heard(reply);
    return reply;
  }

  /** Drops the step's other heads, but for the shorter ones. */
  async #choose(kernel: Kernel, { kind }: Reason): Promise<Checkpoint | undefined> {
    const { link, program, timeline } = this.#parts;
    const { id, source } = this.#step;
    const all = link.checkpointsOf(id).filter((one) => heads.has(one));
    if (all.length === 0 || kind === "replay") return undefined;
    const state = stateAt(this.#parts, timeline);
    const lines = program.get(id).volatile ? [] : (await kernel.request("statements", { source })).lastLines;
    const isGood = ({ line, text, trace, calls }: Head) =>
      trace !== undefined &&
      lines.includes(line) &&
      text === headOf(source, line) &&
      // An unchanged step is retried in the hope of another answer from outside, so a head that used the outside runs
      // again.
      (kind === "edited" || (kind === "retry" && calls.size === 0 && trace.effects.every((one) => one === "clock"))) &&
      Object.entries(trace.reads).every(([location, seen]) => state.fingerprint(location) === seen);
    const good = all.filter((one) => isGood(heads.get(one) as Head));
    link.drop(all.filter((one) => !good.includes(one)));
    const longest = good.at(-1);
    const head = longest && heads.get(longest);
    // Resuming loses the values in the live process, which may cost more to rebuild than the head does.
    return head && (await link.costOfLeaving(head.holdings)) <= head.durationMs ? longest : undefined;
  }

  async #goOn(kernel: Kernel, checkpoint: Checkpoint, request: Request, handlers: RequestHandlers) {
    const { link, timeline } = this.#parts;
    const head = heads.get(checkpoint) as Head;
    const analysis = await link.analyze(request.source);
    const shown = [...head.shown];
    const first = await this.#finish(checkpoint, head, handlers, shown);
    if (!first) return { kind: "retry", locations: [], effects: [] } satisfies Reply<"execute">;
    this.#earlier = first;
    for (const [key, count] of head.calls) this.#calls.set(key, count);

    const written = writtenBy(first);
    const isFromHead = (location: Location) =>
      written.has(location) || (inWorkspace(location) && head.files.has(subjectOf(location)));
    const tail = {
      ...request,
      ...{ source: tailOf(request.source, head.line), wholeSource: request.source },
      tainted: request.tainted.filter((location) => !isFromHead(location)),
    };
    const tailHandlers: RequestHandlers = {
      onNotice: (notice, parts) => {
        handlers.onNotice?.(notice, parts);
        for (const earlier of notice.kind === "started" ? shown : []) handlers.onNotice?.(earlier, []);
      },
      onCall: (call) => {
        if (call.kind === "order") return [...new Set([...timeline.order(), ...written])];
        return call.kind === "checkpoint" ? null : handlers.onCall?.(call);
      },
    };
    let reply: Reply<"execute">;
    do {
      // What the head wrote stays in the kernel's view until the tail has run.
      link.heard(first);
      reply = await kernel.request("execute", { ...tail, view: link.view(written) }, tailHandlers);
    } while (
      reply.kind === "missing" &&
      !reply.locations.some(isFromHead) &&
      !(await link.restore(reply.locations)).length
    );
    link.heard(first);

    if (reply.kind === "ran") {
      link.heard(reply);
      return { ...joinResults(first, { ...reply, reads: reply.reads.filter((one) => !isFromHead(one)) }), analysis };
    }
    if (reply.kind === "blocked") return { ...reply, analysis };
    if (reply.kind === "retry" && !reply.locations.some(isFromHead)) return reply;
    // The tail needs what this process cannot be given, so the step starts from the top.
    link.drop(link.checkpointsOf(request.id).filter((one) => heads.has(one)));
    const effects: Effect[] = reply.kind === "retry" ? reply.effects : [];
    return { kind: "retry", locations: [], effects } satisfies Reply<"execute">;
  }

  /** Resumes the checkpoint, and gives the head's result. What it shows on the way is added to `shown`. */
  async #finish(checkpoint: Checkpoint, head: Head, { onCall, onNotice }: RequestHandlers, shown: Notice[]) {
    const { link } = this.#parts;
    const hear: RequestHandlers["onNotice"] = (notice, parts) => {
      if (notice.kind === "blob") onNotice?.(notice, parts);
      else if (notice.kind !== "started" && notice.kind !== "finished") shown.push(notice);
    };
    const isApplied = applySnapshot(head.files, this.#files, this.#parts);
    const reply = isApplied ? await link.resume(checkpoint, { onCall, onNotice: hear }) : undefined;
    if (reply?.kind !== "ran" || reply.failed) {
      link.drop([checkpoint]);
      this.#files.discard();
      return undefined;
    }
    // The files that the head used were reported when the execution that it was part of ended.
    const reads = Object.entries(head.trace?.reads ?? {});
    const probes = reads.flatMap(([location, seen]) => (inWorld(location) && seen !== null ? [[location, seen]] : []));
    const { earlier } = head;
    // The saved values of an earlier head went with its attempt, unless they were stored.
    const isStored = (hash: string) => this.#parts.store.values.has(hash);
    const copies = earlier?.copies.map((copy) => (copy.blobs?.every(isStored) ? copy : { ...copy, blobs: undefined }));
    const ran = earlier && copies ? joinResults({ ...earlier, copies }, reply) : reply;
    return {
      ...ran,
      reads: [...ran.reads, ...reads.map(([location]) => location).filter(inWorkspace)],
      probes: { ...Object.fromEntries(probes), ...ran.probes },
      effects: [...new Set([...ran.effects, ...(head.trace?.effects ?? [])])],
      durationMs: head.durationMs,
    } satisfies Ran;
  }
}
