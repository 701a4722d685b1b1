// Puts versions of the program into a session, as at most one change in its history, so that one `undo` takes back a
// whole repair.
import { isDeepStrictEqual } from "node:util";
import { StepgraphError } from "../../base/errors.js";
import type { Session } from "../../session/session.js";
import type { FileEdit } from "../../store/records.js";
import type { Module } from "../diagnose/modules.js";
import type { ProgramView } from "../diagnose/program.js";
import { definitionOf, type Version } from "../patch.js";

export class Draft {
  /** The modules that differ from the original now. */
  files: readonly FileEdit[];
  readonly #original: Version;
  /** Each as it was before any patch. */
  readonly #modules: Map<string, Module>;
  #steps: Version;
  #neverRan: readonly string[] | undefined;
  #touched = false;

  /** With a `parent`, the session is a fork of the parent's, and goes on from the version that it holds. */
  constructor(
    readonly session: Session,
    parent?: Draft,
  ) {
    this.#steps = session.definitions().map(definitionOf);
    this.#original = parent ? parent.#original : this.#steps;
    this.#modules = parent ? parent.#modules : new Map();
    this.files = parent?.files ?? [];
  }

  /** To be called before the program is patched. A repair may lead to modules that the first run never reached. */
  learn({ modules, steps }: ProgramView): void {
    for (const module of modules) if (!this.#modules.has(module.id)) this.#modules.set(module.id, module);
    this.#neverRan ??= steps.filter(({ status }) => status === "pending").map(({ id }) => id);
  }

  /** The program before the repair, with those modules that `version` has. */
  originalOf(version: Version): Version {
    return [...version.flatMap(({ id }) => this.#modules.get(id) ?? []), ...this.#original];
  }

  async put(version: Version): Promise<void> {
    const steps = version.filter(({ id }) => !this.#modules.has(id)).map(definitionOf);
    const files = version.flatMap(({ id, source }) => {
      const module = this.#modules.get(id);
      return module && module.source !== source ? module.editTo(source) : [];
    });
    if (isDeepStrictEqual([steps, files], [this.#steps, this.files])) return;
    if (!isDeepStrictEqual(this.session.definitions().map(definitionOf), this.#steps))
      throw new StepgraphError(
        "SESSION_CHANGED",
        "The steps were changed during a repair. They are left as they are now.",
      );
    if (this.files.length || !isDeepStrictEqual(this.#steps, this.#original)) await this.session.undo();
    [this.#steps, this.files] = [this.#original, []];
    await this.session.setStepsAndFiles(steps, files);
    [this.#steps, this.files, this.#touched] = [steps, files, true];
  }

  /** Not cancellable: its run is what takes back the variables and files of the patches. */
  async discard(): Promise<void> {
    if (!this.#touched) return;
    // A blocked step shows the outputs of its last execution. One that had none forgets the attempts' by leaving.
    await this.put(this.#original.filter(({ id }) => !this.#neverRan?.includes(id)));
    await this.put(this.#original);
    await this.session.run({ retryFailed: false });
  }
}
