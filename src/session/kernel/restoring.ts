import type { Kernel } from "../../../runtime/kernel.js";
import type { Location } from "../../../runtime/protocol.js";
import { messageOf } from "../../base/errors.js";
import type { Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import { describe } from "../locations.js";
import type { Timeline } from "../plan/timeline.js";

const READ_BY_KERNEL_BYTES = 1 << 20;
const DAMAGED = "it is missing from the store or damaged";

/** Gives saved values back to a kernel. */
export class Restoring {
  readonly #timeline: Timeline;
  readonly #store: Store;
  readonly #warn: (message: string) => void;
  /** Copies whose saved form turned out to be of no use. */
  readonly #unusable = new Set<string>();

  constructor(timeline: Timeline, store: Store, warn: (message: string) => void) {
    this.#timeline = timeline;
    this.#store = store;
    this.#warn = warn;
  }

  /** Returns the locations that cannot be restored. `ready` waits for pending saves and gives the kernel. */
  async restore(locations: readonly Location[], ready: () => Promise<Kernel>): Promise<Location[]> {
    const wanted = new Map<string, { location: Location; version: Version }>();
    for (const location of locations) {
      const version = this.#timeline.slots.get(location)?.version;
      if (version?.token && !wanted.has(version.token)) wanted.set(version.token, { location, version });
    }
    const lost = () =>
      [...wanted]
        .filter(([token, one]) => !one.version.blobs || this.#unusable.has(token))
        .map(([, one]) => one.location);
    const giveUp = (token: string, why: string) => {
      this.#unusable.add(token);
      const location = wanted.get(token)?.location;
      if (location) this.#warn(`The saved value of ${describe(location)} is recomputed: ${why}.`);
    };
    if (lost().length) return lost();

    const kernel = await ready();
    const { values } = this.#store;
    const folder = kernel.valuesFolder;
    const parts: Uint8Array[] = [];
    const inFolder: Record<number, string> = {};
    for (const [token, { version }] of wanted) {
      for (const hash of version.blobs ?? []) {
        // The kernel checks what it reads by itself.
        const isReadThere = folder && (values.sizeOf(hash) ?? 0) > READ_BY_KERNEL_BYTES && values.has(hash);
        const blob = isReadThere ? new Uint8Array() : values.get(hash);
        if (isReadThere) inFolder[parts.length] = hash;
        if (blob) parts.push(blob);
        else giveUp(token, DAMAGED);
      }
    }
    if (lost().length) return lost();

    const copies = [...wanted].map(([token, { version }]) => ({ token, blobs: version.blobs?.length ?? 0 }));
    try {
      for (const { token, why } of (await kernel.request("restore", { copies, inFolder, folder }, { parts })).failed) {
        // Reading a damaged blob removes it, so that the replay stores it again.
        const damaged = wanted.get(token)?.version.blobs?.filter((hash) => !values.get(hash));
        giveUp(token, damaged?.length ? DAMAGED : why);
      }
    } catch (error) {
      for (const token of wanted.keys()) giveUp(token, messageOf(error));
    }
    return lost();
  }
}
