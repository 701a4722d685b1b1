import type { Location } from "../../../runtime/protocol.js";
import type { Trace } from "../../store/records.js";
import { inWorld, kindOf, subjectOf } from "../locations.js";
import type { SessionOptions } from "../types.js";
import type { KernelLink } from "./link.js";

/** What steps read but do not own: outside files, inherited variables, installed packages, the interpreter. */
export class WorldFingerprints {
  readonly #link: KernelLink;
  readonly #document: SessionOptions["document"];
  readonly #seen = new Map<Location, string>();
  #changed = false;

  constructor(link: KernelLink, document: SessionOptions["document"]) {
    this.#document = document;
    this.#link = link;
  }

  fingerprint(location: Location): string | undefined {
    return this.#seen.get(location);
  }

  /** The locations that these traces read and that have not been looked at yet. */
  unseen(traces: Iterable<Trace>): Location[] {
    const unseen = new Set<Location>();
    for (const { reads } of traces) {
      for (const location in reads) if (inWorld(location) && !this.#seen.has(location)) unseen.add(location);
    }
    return [...unseen];
  }

  async look(locations: readonly Location[]): Promise<void> {
    const { fingerprints } = await (await this.#link.kernel()).request("probe", { locations });
    const found = (one: Location) => (kindOf(one) === "line" ? this.#line(one) : fingerprints[one]);
    // A kernel that does not know a location gives it a fingerprint that no trace has.
    this.note(Object.fromEntries(locations.map((location) => [location, found(location) ?? "unknown"])));
  }

  #line(location: Location): string {
    const [line, ...step] = subjectOf(location).split(":");
    return String(this.#document?.lineOf?.(step.join(":"), Number(line)));
  }

  note(fingerprints: Readonly<Record<Location, string>>): void {
    for (const [location, fingerprint] of Object.entries(fingerprints)) {
      if ((this.#seen.get(location) ?? fingerprint) !== fingerprint) this.#changed = true;
      this.#seen.set(location, fingerprint);
    }
  }

  /** Looks again at all that can change while a session is open. */
  async lookAgain(): Promise<void> {
    const changeable = [...this.#seen.keys()].filter((location) => /^(outside|output|installed|line):/.test(location));
    if (changeable.length) await this.look(changeable);
  }

  /** True if anything has changed since the last call. */
  async refresh(): Promise<boolean> {
    await this.lookAgain();
    const changed = this.#changed;
    this.#changed = false;
    return changed;
  }
}
