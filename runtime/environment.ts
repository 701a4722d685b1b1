import path from "node:path";

export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";

/** What makes Python's results repeatable and its figures need no display. Nothing overrides these. */
export const FIXED_PYTHON_ENV = { PYTHONHASHSEED: "0", MPLBACKEND: "Agg" } as const;

/** What a kernel gets unless it is given its own. */
export const defaultEnv = (program: string): Record<string, string> =>
  process.platform === "win32" ? {} : { LANG: "C.UTF-8", PATH: `${path.dirname(program)}:${SYSTEM_PATH}` };
