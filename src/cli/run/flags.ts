import type { FileFlags } from "../file-session.js";
import type { ReportFlags } from "../reports.js";

export interface RunFlags extends FileFlags, ReportFlags {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly keepGoing?: boolean;
  /** `true` stands for every step. */
  readonly force?: true | readonly string[];
  readonly watch?: boolean;
  readonly jobs?: number;
  /** From the settings: what to run if nothing is named. */
  readonly paths?: readonly string[];
}
