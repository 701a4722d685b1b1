/** Misuse or broken infrastructure. A step that raises is a result, not one of these. */
export class StepgraphError extends Error {
  override readonly name: string = "StepgraphError";
  /** Stable across releases, such as `UNKNOWN_STEP`. docs/errors.md lists them. */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
