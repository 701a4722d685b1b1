/** Aborts at the first Ctrl-C or SIGTERM, so that the running step rolls back. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, status] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ] as const) {
    process.on(name, () => (controller.signal.aborted ? process.exit(status) : controller.abort()));
  }
  return controller.signal;
}
