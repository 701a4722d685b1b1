// One `execute` request, from what the step needs to what it changed.
import { createHash } from "node:crypto";
import { performance } from "node:perf_hooks";
import type { Copy, Effect, Ran, Reply, Requests } from "../protocol.js";
import { fromWire } from "../values.js";
import { atLine, describeError } from "./errors.js";
import { Evaluator, lineOf, type Outcome, type Runnable } from "./evaluate.js";
import type { Hooks } from "./observe/hooks.js";
import { consoleLocations } from "./observe/output.js";
import { patchLocations } from "./observe/patches.js";
import { probe } from "./observe/probes.js";
import { processLocations } from "./observe/process.js";
import { mentionedProperties } from "./source/mentions.js";
import { rewrite } from "./source/rewrite.js";
import { Access, Unavailable } from "./state/access.js";
import { abandon, commit, type NewCopy } from "./state/commit.js";
import { commitDeclarations } from "./state/declarations.js";
import { foresee } from "./state/needs.js";
import { save } from "./state/saving.js";
import { analyzeStep, type Step } from "./step.js";

type Request = Requests["execute"];

const now = performance.now.bind(performance);
/** Asking the host whether it has a smaller blob costs more than sending it. */
const ASKED_BYTES = 1 << 16;

export class Executor {
  readonly #hooks: Hooks;
  readonly #settings: Requests["configure"];
  readonly #evaluator: Evaluator;

  constructor(hooks: Hooks, settings: Requests["configure"]) {
    this.#hooks = hooks;
    this.#settings = settings;
    this.#evaluator = new Evaluator(hooks, settings.document);
  }

  async execute(request: Request): Promise<Reply<"execute">> {
    const { hookState, globals } = this.#hooks;
    const why = hookState.obstacle();
    if (why) return { kind: "restart", why };
    const step = analyzeStep(request.source);
    const tainted = new Set(request.tainted);
    const access = new Access(hookState.copies, tainted);
    if (request.input) {
      const location = `name:${request.input.name}`;
      access.writes.set(location, { tag: "var", value: fromWire(request.input.value) });
      access.declarations.set(request.input.name, "var");
      return this.#conclude({ ...step, analysis: { ...step.analysis, writes: [location] } }, access, {}, false, 0);
    }

    const patches = step.ast ? patchLocations(mentionedProperties(step.ast, (name) => globals.isBuiltin(name))) : [];
    const wanted = foresee(hookState.copies, [...step.wanted, ...patches, ...request.alsoReads], "code");
    const blocking = [...tainted].filter(
      (one) => wanted.reached.has(one) || wanted.reached.has(one.replace(/:.*/s, ":*")),
    );
    if (blocking.length) return { kind: "blocked", locations: blocking, analysis: step.analysis };
    const settings = foresee(hookState.copies, [...processLocations(hookState), ...consoleLocations], "values");
    const missing = [...wanted.missing, ...settings.missing];
    if (missing.length) return { kind: "missing", locations: missing };

    const runnable = this.#prepare(step, request);
    hookState.notify({ kind: "started" });
    const start = now();
    const outcome =
      "compiled" in runnable
        ? await this.#run(runnable, access, wanted.reached.has("builtin:*") ? ["builtin:*"] : patches, request.mayExit)
        : runnable;
    const durationMs = now() - start;
    hookState.notify({ kind: "finished" });

    const raised = outcome.error !== undefined && !(request.mayRaise && !outcome.interrupted);
    const failed = raised || request.peek === true;
    for (const tracker of "compiled" in runnable ? this.#hooks.trackers : []) {
      try {
        tracker.end(access, !failed);
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
      }
    }
    try {
      if (access.lacking.size === 0 || outcome.interrupted)
        return this.#conclude(step, access, outcome, failed, durationMs);
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
    }
    abandon(access, hookState);
    return { kind: "retry", locations: [...access.lacking], effects: effectsOf(access) };
  }

  #prepare({ ast, fault }: Step, { id, source, peek }: Request): Runnable | Outcome {
    if (!ast) return { error: describeError(atLine(fault?.error, id, fault?.line ?? 1)) };
    const { functions } = this.#hooks.hookState;
    try {
      const rewritten = rewrite(source, ast, this.#settings.document?.path.endsWith(".mjs") ?? false);
      const { strict } = rewritten;
      const compiled = functions.compile(rewritten.script, id, strict, rewritten.statements.flat());
      const made = rewritten.functions.map(({ name, text, line, column }) => ({
        name,
        value: functions.make({ step: id, line, column, text, form: "declaration", strict }),
      }));
      const hasValue = rewritten.hasValue && (peek === true || this.#settings.document?.kind !== "script");
      return { ...rewritten, id, compiled, made, hasValue };
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
      return { error: describeError(atLine(new SyntaxError(error.message), id, lineOf(error, id))) };
    }
  }

  async #run(
    runnable: Runnable,
    access: Access,
    patchLocations: readonly string[],
    mayExit?: boolean,
  ): Promise<Outcome> {
    const { hookState, trackers, patches } = this.#hooks;
    try {
      for (const tracker of trackers) tracker.begin?.(access);
      patches.enter(access, patchLocations);
      hookState.access = access;
      return await this.#evaluator.evaluate(runnable, access, mayExit);
    } catch (error) {
      if (error instanceof Unavailable) return {};
      throw error;
    } finally {
      hookState.access = undefined;
      patches.lift(access);
    }
  }

  #conclude(step: Step, access: Access, outcome: Outcome, failed: boolean, durationMs: number): Ran {
    const { hookState } = this.#hooks;
    const { error, exited, repr, value } = outcome;
    hookState.functions.noteRun({
      evaluated: access.reads.has("name:eval") || access.reads.has("name:Function"),
      usedHidden: [...access.touched.keys()].some(({ digest }) => digest === null),
    });
    const changed = failed ? abandon(access, hookState) : [];
    const copies = failed ? [] : commit(access, hookState, step).map((made) => this.#send(made));
    const declarations = failed ? { copies: [], removed: [] } : commitDeclarations(access);
    copies.push(...declarations.copies);
    const removed = [...access.writes].filter(([, slot]) => !slot).map(([location]) => location);
    return {
      ...{ kind: "ran", analysis: step.analysis, copies, changed, failed, error, exited, repr, value, durationMs },
      reads: [...access.reads],
      probes: { ...access.probes, "runtime:version": probe(hookState.workspace, "runtime:version") },
      removed: [...removed, ...declarations.removed],
      effects: effectsOf(access),
      unrepeatable: access.unrepeatable,
    };
  }

  #send(made: NewCopy): Copy {
    const { hookState } = this.#hooks;
    const blobs = save(made, hookState, this.#settings.savedValueBytes)?.map((bytes) => ({
      bytes,
      hash: createHash("sha256").update(bytes).digest("hex"),
    }));
    const large = (blobs ?? []).filter(({ bytes }) => bytes.length > ASKED_BYTES).map(({ hash }) => hash);
    const lacked = new Set(large.length ? (hookState.call({ kind: "lacks", hashes: large }) as string[]) : []);
    for (const { bytes, hash } of blobs ?? []) {
      if (bytes.length <= ASKED_BYTES || lacked.has(hash)) hookState.channel.notify({ kind: "blob", hash }, [bytes]);
    }
    const { token, members, links } = made.copy;
    return {
      token,
      members: [...members.values()].map(({ location, fingerprint }) => ({
        location,
        fingerprint,
        ...(made.incidental.has(location) && { incidental: true }),
      })),
      links: [...links],
      blobs: blobs?.map(({ hash }) => hash),
    };
  }
}

const effectsOf = ({ effects }: Access) => Object.keys(effects).sort() as Effect[];
