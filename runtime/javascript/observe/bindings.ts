// How a variable is stored on the global object, and how it is read back from there.
import type { Declared } from "../source/rewrite.js";
import type { Slot } from "../state/copies.js";
import { sameDescriptor } from "../values/builtins.js";

const RealTypeError = TypeError;

/**
 * A variable's tag is how it was declared, or else: `import` for a live binding, whose value is the module's
 * namespace and the export's name; `property` for unusual attributes, whose value is the descriptor; `deleted`
 * for a built-in global.
 */
export const isLexicalTag = (tag: string | undefined): boolean => tag === "let" || tag === "const" || tag === "import";

export interface Binding {
  /** Absent for a name that has no variable, or one that has not been looked up yet. */
  slot: Slot | undefined;
  /** What the kernel put on the global object. */
  installed: PropertyDescriptor | undefined;
  /**
   * `unread` is a trap that has not fired, and `declared` one for a name that the step is going to bind.
   * `assigned` replaces the value without having read it, and `written` the declaration too.
   */
  readonly status: "unread" | "declared" | "read" | "assigned" | "written";
  readonly declared?: Declared;
  readonly before?: Slot | undefined;
}

/** A global that the runtime provides. */
export interface Builtin {
  readonly trap: PropertyDescriptor;
  load(): unknown;
}

export interface Circumstances {
  readonly builtin: Builtin | undefined;
  readonly mayBeAssigned: boolean;
  /** While no step is running, a variable must not hide a built-in global from the kernel. */
  isStepRunning(): boolean;
}

/** A data property where that will do, since the engine reads one fastest. */
export function toProperty(binding: Binding, circumstances: Circumstances): PropertyDescriptor | undefined {
  const { builtin, mayBeAssigned, isStepRunning } = circumstances;
  const { slot } = binding;
  const common = { enumerable: slot ? slot.tag === "var" : builtin?.trap.enumerable, configurable: true };
  if (!slot) return builtin && { ...common, value: builtin.load(), writable: true };
  const { tag, value } = slot;
  if (tag === "deleted") return undefined;
  if (tag === "property") return { ...(value as PropertyDescriptor), configurable: true };
  // Sloppy code would assign to a read-only property in silence, so such a constant needs a setter.
  if (!builtin && tag !== "import" && !(tag === "const" && mayBeAssigned)) {
    return { ...common, value, writable: tag !== "const" };
  }
  const get = (): unknown => {
    if (builtin && !isStepRunning()) return builtin.load();
    return tag === "import" ? plainValue(slot) : binding.slot?.value;
  };
  const set = (value: unknown): void => {
    if (tag === "const" || tag === "import") throw new RealTypeError("Assignment to constant variable.");
    binding.slot = { tag, value };
  };
  return { ...common, get, set };
}

export function fromProperty(
  now: PropertyDescriptor | undefined,
  binding: Binding | undefined,
  isBuiltin: boolean,
): Slot | undefined {
  const { slot, installed } = binding ?? {};
  if (sameDescriptor(now, installed) && (now || slot || !isBuiltin)) return slot;
  if (!now) return isBuiltin ? { tag: "deleted", value: undefined } : undefined;
  const keepsAttributes = sameDescriptor({ ...now, value: installed?.value }, installed);
  if (keepsAttributes && slot?.tag !== "property") return { tag: slot?.tag ?? "var", value: now.value };
  return now.writable && now.enumerable ? { tag: "var", value: now.value } : { tag: "property", value: now };
}

/** Throws for a getter, which only a step may run. */
export function plainValue({ tag, value }: Slot): unknown {
  if (tag === "import") {
    const imported = value as [Record<string, unknown>, string];
    return imported[0][imported[1]];
  }
  if (tag !== "property") return value;
  if ((value as PropertyDescriptor).get) throw new Error("It is a getter.");
  return (value as PropertyDescriptor).value;
}
