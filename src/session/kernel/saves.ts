import type { IncomingBlobs, Kernel } from "../../../runtime/kernel.js";
import type { Store } from "../../store/store.js";
import type { Secrets } from "../secrets.js";

/** The large blobs of one execution, which go on arriving after its reply. */
export interface Save extends IncomingBlobs {
  /** The execution is recorded. From now on its blobs go to the store. */
  keep(): void;
}

/** The saves that are under way. Whatever reads saved values, or ends the kernel, waits for them first. */
export class Saves {
  readonly #store: Store;
  readonly #secrets: Secrets;
  readonly #open = new Set<Promise<void>>();
  /** The sizes of the blobs that are on their way to the store. */
  readonly #expected = new Map<string, number>();
  #failure: { readonly error: unknown } | undefined;

  constructor(store: Store, secrets: Secrets) {
    this.#store = store;
    this.#secrets = secrets;
  }

  /** Of a blob that is in the store or soon will be. */
  sizeOf(hash: string): number | undefined {
    return this.#expected.get(hash) ?? this.#store.values.sizeOf(hash);
  }

  lacks(hash: string): boolean {
    return !this.#expected.has(hash) && !this.#store.values.has(hash);
  }

  /** `hold` takes the blobs that arrive before `keep` is called. */
  follow(
    kernel: Kernel,
    sizes: Readonly<Record<string, number>>,
    hold: (hash: string, data: Uint8Array) => void,
  ): Save {
    let isKept = false;
    const receive = (hash: string, data: Uint8Array) => {
      try {
        if (!isKept) hold(hash, data);
        else if (hash in sizes && !this.#secrets.within(data)) this.#store.values.put(hash, data);
      } catch (error) {
        this.#failure ??= { error };
      }
    };
    const incoming = kernel.receiveBlobs(receive);
    const done = incoming.done.then(() => {
      this.#open.delete(done);
      for (const hash in sizes) this.#expected.delete(hash);
    });
    this.#open.add(done);
    const keep = () => {
      isKept = true;
      if (this.#open.has(done)) for (const [hash, size] of Object.entries(sizes)) this.#expected.set(hash, size);
    };
    return { ...incoming, done, keep };
  }

  async wait(): Promise<void> {
    await Promise.all(this.#open);
  }

  /** Waits, and throws what kept a blob from being stored, such as a full disk. */
  async finish(): Promise<void> {
    await this.wait();
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }
}
