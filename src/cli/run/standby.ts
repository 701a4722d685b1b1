// Starts the kernel of the file that is likely to run next, on a core that would otherwise be idle.
import { availableParallelism } from "node:os";
import type { Parsed } from "../../documents/read.js";
import { openSession, type UnloadedSession } from "../file-session.js";
import { ownCodeOptions } from "../options.js";
import type { RunFlags } from "./flags.js";

export class Standby {
  readonly #flags: RunFlags;
  readonly #waiting = new Map<string, Promise<UnloadedSession | undefined>>();

  constructor(flags: RunFlags) {
    this.#flags = flags;
  }

  expect(name: string, parsed: Parsed): void {
    const { jobs = 1 } = this.#flags;
    if (this.#waiting.size > jobs || this.#waiting.has(name) || jobs >= availableParallelism()) return;
    // What a sandbox shows is fixed as it starts, and the files that run meanwhile may add to that.
    const { python, sandbox, launcher } = ownCodeOptions(this.#flags, parsed.language);
    if (parsed.language !== "python" || !python || sandbox !== "off" || launcher) return;
    const open = async () => {
      const opened = await openSession(name, parsed, this.#flags, { several: true });
      await opened.session.standBy(opened.session.definitions().length === 0);
      return opened;
    };
    // Whatever is wrong is reported when the file's turn comes.
    this.#waiting.set(
      name,
      open().catch(() => undefined),
    );
  }

  async take(name: string): Promise<UnloadedSession | undefined> {
    const waiting = this.#waiting.get(name);
    this.#waiting.delete(name);
    const opened = await waiting;
    await opened?.session.standBy(false);
    return opened;
  }

  /** Closes the sessions of files that did not run after all. */
  async close(): Promise<void> {
    for (const waiting of this.#waiting.values()) await (await waiting)?.session.close();
    this.#waiting.clear();
  }
}
