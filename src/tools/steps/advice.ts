// What a reply may tell the model to do. It names only tools that this model has.
import type { StepError } from "../../session/types.js";

export interface Abilities {
  has(tool: string): boolean;
  /** The model has no tool calling, and acts through code blocks whose first line is a directive. */
  readonly usesBlocks?: boolean;
}

export class Advice {
  readonly #abilities: Abilities;
  readonly #isPython: boolean;

  constructor(abilities: Abilities, language: "python" | "javascript") {
    this.#abilities = abilities;
    this.#isPython = language === "python";
  }

  /** A sentence, or nothing if the model has no way to do it. */
  rerun(id: string): string {
    if (this.#calls("rerun_step")) return `To run ${id} again, call rerun_step.`;
    if (this.#abilities.usesBlocks && this.#abilities.has("rerun_step")) {
      return `To run it again, send a block with only the line \`${this.#isPython ? "#" : "//"} rerun: ${id}\`.`;
    }
    return this.#calls("edit_step") ? `To run ${id} again, give edit_step the same source.` : "";
  }

  /** For a step that was set aside, which need not be sent whole again. */
  correct(id: string): string | undefined {
    return this.#calls("edit_step")
      ? `To correct ${id}, call edit_step with find and replace, or send it again.`
      : undefined;
  }

  /** A message of the session's, which advises a programmer, with advice for the model in its place. */
  reword(message: string): string {
    const [, step] = /.*\bstep (\S+) (?:acted on|may execute|is held|would overwrite)/.exec(message) ?? [];
    const plain = message
      .replace(/; force it[^.]*/, "")
      .replace(" Call run() first.", "")
      .replace(/\.?$/, ".");
    return step ? `${plain} ${this.rerun(step)}`.trim() : plain;
  }

  /** For code that was written for a notebook, or that imports what is not there. */
  about(error: StepError | undefined, source: string): string | undefined {
    if (!this.#isPython || !error) return undefined;
    const install = this.#calls("install_packages")
      ? "To get a package, call install_packages."
      : "Only the user can install packages.";
    if (error.type === "ModuleNotFoundError") {
      return this.#calls("list_packages") ? `${install} list_packages shows what there is.` : install;
    }
    const magic = /^(?:Syntax|Indentation)Error$/.test(error.type) && /^[ \t]*(?:\w+ *= *)?([!%].*)/m.exec(source)?.[1];
    if (!magic) return undefined;
    const plainPython = "A step is plain Python, without `!` or `%` lines.";
    if (/^[!%]\s*(?:python3? -m )?(?:uv |pip3?|conda|mamba)/.test(magic)) return `${plainPython} ${install}`;
    if (!/^(?:!|%%?(?:bash|sh|ls|cat|pwd)\b)/.test(magic)) return `${plainPython} Leave that line out.`;
    return `${plainPython} To run a command, ${this.#calls("shell") ? "call shell" : "use subprocess.run"}.`;
  }

  #calls(tool: string): boolean {
    return !this.#abilities.usesBlocks && this.#abilities.has(tool);
  }
}
