import { Checks, isAssertion } from "./checks.js";
import { contains } from "./code.js";
import { type Failure, type Frame, framesOf } from "./failure.js";
import type { Goals } from "./feedback.js";
import { codesOf, type ProgramView } from "./program.js";

/** One failure of one version of the program. The diagnosis, the rules and the judging of patches all start from it. */
export interface Incident {
  readonly program: ProgramView;
  readonly goals: Goals;
  /** A failure of a check function says which variables it read. */
  readonly failure: Failure & { readonly reads?: readonly string[] };
  readonly frames: readonly Frame[];
  readonly checks: Checks;
  /** A check failed, or a person wants another result. Otherwise the code crashed. */
  readonly isWrongAnswer: boolean;
}

function isWrongAnswer({ kind }: Failure, innermost: Frame | undefined, checks: Checks): boolean {
  const statement = innermost?.code.statementsAt(innermost.line).at(-1);
  if (!innermost || !statement) return kind === "check" || kind === "request";
  const isInCheck = checks.in(innermost.code).some((check) => contains(check, statement));
  const raises = /^(?:raise|throw)/.test(statement.type);
  // An assertion that fails inside a library is a crash like any other.
  return kind === "check" ? isInCheck || raises || isAssertion(statement) : isInCheck && raises;
}

export function incidentOf(program: ProgramView, failure: Incident["failure"], goals: Goals): Incident {
  const [frames, checks] = [framesOf(program, failure), new Checks(codesOf(program), goals.checkSteps)];
  return { program, goals, failure, frames, checks, isWrongAnswer: isWrongAnswer(failure, frames.at(-1), checks) };
}
