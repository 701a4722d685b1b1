import type { Hashes, IncomingBlobs, Kernel } from "../../../runtime/kernel.js";
import type { Trace, Version } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { Secrets } from "../secrets.js";

/** The large blobs of one execution, which go on arriving after its reply. */
export interface Save extends IncomingBlobs {
  /** None, if the sender dies before it has worked them out. */
  readonly hashes: Promise<Hashes>;
  /** The execution is recorded. Its hashes go into the trace, and its blobs to the store, those `held` so far too. */
  keep(trace: Trace, held: (hash: string) => Uint8Array | undefined): void;
}

/** A copy of plain data, with the hashes in place of their placeholders. */
export const withHashes = <T>(data: T, hashes: Hashes): T =>
  JSON.parse(JSON.stringify(data), (_, value) =>
    typeof value === "string" && Object.hasOwn(hashes, value) ? hashes[value] : value,
  );

/** The saves that are under way. Whatever reads saved values, or ends the kernel, waits for them first. */
export class Saves {
  readonly #store: Store;
  readonly #secrets: Secrets;
  readonly #open = new Set<Promise<void>>();
  /** For each save, the sizes of the blobs that are on their way to the store. */
  readonly #expected = new Set<ReadonlyMap<string, number>>();
  readonly #hashes = new Map<number, Promise<Hashes>>();
  #hashed = Promise.resolve();
  #failure: { readonly error: unknown } | undefined;

  constructor(store: Store, secrets: Secrets) {
    this.#store = store;
    this.#secrets = secrets;
  }

  /** Of a blob that is in the store or soon will be. */
  sizeOf(hash: string): number | undefined {
    return this.#expectedSize(hash) ?? this.#store.values.sizeOf(hash);
  }

  lacks(hash: string): boolean {
    return this.#expectedSize(hash) === undefined && !this.#store.values.has(hash);
  }

  /** `hold` takes the blobs that arrive before `keep` is called. */
  follow(
    kernel: Kernel,
    sizes: Readonly<Record<string, number>>,
    hold: (hash: string, data: Uint8Array) => void,
  ): Save {
    let isKept = false;
    const announced = new Map(Object.entries(sizes));
    let hashed: (hashes: Hashes) => void;
    const hashes = new Promise<Hashes>((resolve) => {
      hashed = resolve;
    });
    const receive = (hash: string, data: Uint8Array) =>
      this.#attempt(() => {
        if (!isKept) hold(hash, data);
        else if (announced.has(hash) && !this.#secrets.within(data)) this.#store.values.put(hash, data);
      });
    const incoming = kernel.receiveBlobs({
      hashed: (found) => {
        for (const [key, size] of Object.entries(sizes)) announced.set(found[key] ?? key, size);
        hashed(found);
      },
      receive,
    });
    this.#hashes.set(incoming.number, hashes);
    const done = incoming.done.then(() => {
      hashed({});
      this.#open.delete(done);
      this.#expected.delete(announced);
    });
    this.#open.add(done);
    const keep: Save["keep"] = (trace, held) => {
      isKept = true;
      // The trace does not name these yet, so they were not stored with it.
      for (const hash of [...announced.keys()].filter((one) => !(one in sizes))) {
        const data = held(hash);
        if (data) receive(hash, data);
      }
      if (this.#open.has(done)) this.#expected.add(announced);
      this.#hashed = hashes.then((found) => this.#attempt(() => this.#fillIn(trace, found)));
    };
    return { ...incoming, hashes, done, keep };
  }

  /** Of the save with that number. A checkpoint may ask long after it has ended. */
  hashesOf(number: number): Promise<Hashes> | undefined {
    return this.#hashes.get(number);
  }

  /** Until this resolves, the last trace may have placeholders. Whatever compares or records fingerprints waits. */
  hashed(): Promise<void> {
    return this.#hashed;
  }

  async wait(): Promise<void> {
    await Promise.all([...this.#open, this.#hashed]);
  }

  /** Waits, and throws what kept a blob from being stored, such as a full disk. */
  async finish(): Promise<void> {
    await this.wait();
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  #expectedSize(hash: string): number | undefined {
    for (const sizes of this.#expected) if (sizes.has(hash)) return sizes.get(hash);
    return undefined;
  }

  /** In place, since the timeline holds the trace's versions. */
  #fillIn(trace: Trace, hashes: Hashes): void {
    if (Object.keys(hashes).length === 0) return;
    const versions = Object.values(trace.writes).filter((version) => version?.token);
    const drafts = versions.flatMap((version) => version?.blobs?.slice(0, 1) ?? []).filter((hash) => hash in hashes);
    for (const version of versions) Object.assign(version as Version, withHashes(version, hashes));
    this.#store.transaction(() => {
      this.#store.updateTrace(trace);
      for (const hash of drafts) this.#store.values.delete(hash);
    });
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#failure ??= { error };
    }
  }
}
