// Estimates, in milliseconds, what it takes to bring a kernel's process to the state before the step at the cursor.
import type { Holdings, Location } from "../../../runtime/protocol.js";
import type { Trace, Version } from "../../store/records.js";
import { readsAffectedBy } from "../locations.js";
import { replayRefusal } from "./planner.js";
import type { Program } from "./program.js";
import type { Timeline } from "./timeline.js";

const RESTORED_BYTES_PER_MS = 500_000;
/** What any execution costs beside its own code. */
const STEP_MS = 1;
/** A step that imported a package may have done much else, so its time says little beyond this. */
const LONGEST_IMPORT_MS = 2000;

/** The copies and imports that one kernel process has in memory. */
export class Inventory {
  readonly #tokens: ReadonlySet<string>;
  readonly #imports: ReadonlySet<Location>;
  readonly #irreversible: ReadonlySet<Location>;

  constructor({ tokens, imports, irreversible }: Holdings = { tokens: [], imports: [], irreversible: [] }) {
    this.#tokens = new Set(tokens);
    this.#imports = new Set(imports);
    this.#irreversible = new Set(irreversible);
  }

  get irreversible(): Location[] {
    return [...this.#irreversible];
  }

  has(location: Location, { token }: Version): boolean {
    return token === undefined || this.#tokens.has(token) || this.hasImported(location);
  }

  hasImported(location: Location): boolean {
    return this.#imports.has(location);
  }

  /** Whether the process can undo what steps wrote to this location. */
  canClear(location: Location): boolean {
    return !this.#irreversible.has(location);
  }
}

export class RebuildCost {
  readonly #program: Program;
  readonly #timeline: Timeline;
  readonly #sizeOf: (blob: string) => number | undefined;
  readonly #replayEffects: boolean;
  /** A large value has hundreds of blobs. It is taken to be in the store for as long as its first one is. */
  readonly #restoring = new WeakMap<readonly string[], number>();

  constructor(
    program: Program,
    timeline: Timeline,
    sizeOf: (blob: string) => number | undefined,
    replayEffects: boolean,
  ) {
    this.#program = program;
    this.#timeline = timeline;
    this.#sizeOf = sizeOf;
    this.#replayEffects = replayEffects;
  }

  /** The cost of restoring or replaying what the process lacks of `locations`. Counting stops past `enough`. */
  toSupply(inventory: Inventory, locations: readonly Location[], enough = Infinity): number {
    const { slots, entries, cursor } = this.#timeline;
    const needs = locations.map((location) => ({ location, before: cursor }));
    const counted = new Set<string | number>();
    let ms = 0;
    for (const { location, before } of needs) {
      let slot = slots.get(location);
      while (slot && slot.at >= before) slot = slot.previous;
      if (!slot && !inventory.canClear(location)) return Infinity;
      if (!slot || inventory.has(location, slot.version) || counted.has(slot.version.token as string)) continue;
      counted.add(slot.version.token as string);
      const restoring = this.#toRestore(slot.version);
      if (restoring === undefined && !counted.has(slot.at)) {
        counted.add(slot.at);
        const trace = entries[slot.at]?.trace as Trace;
        ms += this.#toReplay(trace);
        for (const read in trace.reads) needs.push({ location: read, before: slot.at });
      }
      ms += restoring ?? 0;
      if (ms > enough || ms === Infinity) break;
    }
    return ms;
  }

  /** The cost of recomputing the unsaved results that `left` has and `resumed` lacks, counting those still needed. */
  toLeave(left: Inventory, resumed: Inventory): number {
    const costs = new Map<Trace, number>();
    for (const [location, version, trace] of this.#lastingResults()) {
      if (version.blobs || !left.has(location, version) || resumed.has(location, version)) continue;
      const ms = left.hasImported(location) ? Math.min(trace.durationMs, LONGEST_IMPORT_MS) : this.#toReplay(trace);
      costs.set(trace, Math.max(ms, costs.get(trace) ?? 0));
    }
    return [...costs.values()].reduce((sum, ms) => sum + ms, 0);
  }

  /** The state at the cursor, and what the later steps wrote that do not depend on the step there. */
  *#lastingResults(): Generator<readonly [Location, Version, Trace]> {
    const { slots, entries, cursor } = this.#timeline;
    for (const [location, { version, at }] of slots) yield [location, version, entries[at]?.trace as Trace];
    const outdated = new Set<Location>();
    for (const [offset, step] of this.#program.steps.slice(cursor).entries()) {
      const trace = this.#program.goodTrace(step.id);
      if (!trace) continue;
      const lasts =
        offset > 0 && trace.source === step.hash && !Object.keys(trace.reads).some((one) => outdated.has(one));
      for (const [location, version] of Object.entries(trace.writes)) {
        if (!lasts) for (const read of readsAffectedBy(location)) outdated.add(read);
        else if (version) yield [location, version, trace];
      }
    }
  }

  #toRestore({ blobs }: Version): number | undefined {
    if (!blobs) return undefined;
    const known = this.#restoring.get(blobs);
    if (known !== undefined && this.#sizeOf(blobs[0] as string) !== undefined) return known;
    const sizes = blobs.map(this.#sizeOf);
    if (sizes.includes(undefined)) return undefined;
    const ms = (sizes as number[]).reduce((sum, size) => sum + size, 0) / RESTORED_BYTES_PER_MS;
    this.#restoring.set(blobs, ms);
    return ms;
  }

  #toReplay(trace: Trace): number {
    // A step may have been removed since the last run.
    const step = this.#program.has(trace.step) ? this.#program.get(trace.step) : undefined;
    return !step || replayRefusal(step, trace, this.#replayEffects) ? Infinity : trace.durationMs + STEP_MS;
  }
}
