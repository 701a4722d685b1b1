import type { Store } from "../../store/store.js";
import { subjectsOf } from "../locations.js";
import type { Prediction } from "../plan/forecast.js";
import type { Program } from "../plan/program.js";
import type { Workspace } from "./workspace.js";

/**
 * A run with other parameters is another run, and no correction of the last one. So the steps that are about to get
 * another result leave their files. The other steps' files remain theirs, which lets those steps be reused.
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
