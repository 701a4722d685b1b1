import type { Store } from "../../store/store.js";
import { subjectsOf } from "../locations.js";
import type { Prediction } from "../plan/forecast.js";
import type { Program } from "../plan/program.js";
import type { Workspace } from "./workspace.js";

/**
 * A run with other parameters is a separate run, not a correction of the last one. So the steps that are about to get
 * another result hand their old files to the user. The other steps keep theirs, so that they can be reused.
 */
export function enterVariant(
  { store, program, workspace }: { readonly store: Store; readonly program: Program; readonly workspace: Workspace },
  variant: string,
  predict: () => ReadonlyMap<string, Prediction>,
): void {
  if ((store.settings.get("variant") ?? "") === variant) return;
  const unreached = new Set<string>();
  const reached = new Set<string>();
  for (const [id, prediction] of predict()) {
    const shown = program.shownTrace(id);
    const files = prediction.kind === "reused" && prediction.trace === shown ? unreached : reached;
    for (const file of subjectsOf(Object.keys(shown?.writes ?? {}), "file")) files.add(file);
  }
  workspace.keep([...workspace.managed.paths()].filter((file) => reached.has(file) || !unreached.has(file)));
  store.settings.set("variant", variant);
}
