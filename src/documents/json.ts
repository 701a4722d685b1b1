export type Json = Record<string, unknown>;

export interface Notebook extends Json {
  readonly cells: readonly Json[];
}

export const isObject = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const field = (value: unknown, key: string): unknown => (isObject(value) ? value[key] : undefined);
