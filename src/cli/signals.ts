/** Aborts at the first Ctrl-C, SIGTERM or SIGHUP, so that the running step rolls back. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, status] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ] as const) {
    process.on(name, () => (controller.signal.aborted ? process.exit(status) : controller.abort()));
  }
  // A terminal that closes may send this twice.
  process.on("SIGHUP", () => controller.abort());
  return controller.signal;
}
