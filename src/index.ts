export { getReads, getWrites } from "../analyzers/index.js";
export { StepgraphError } from "./base/errors.js";
export { openDocument } from "./documents/open.js";
export { readDocument } from "./documents/read.js";
export type { Document, DocumentStep } from "./documents/types.js";
export { formatDocument, writeDocument } from "./documents/write.js";
export { ExecutionStateGraph, type GraphNode, inferEdges } from "./graph/graph.js";
export { StepStatus } from "./graph/status.js";
export { type DiagnoseOptions, diagnose } from "./patcher/diagnose/diagnose.js";
export type { Failure, FailureKind } from "./patcher/diagnose/failure.js";
export type { Feedback } from "./patcher/diagnose/feedback.js";
export type { Diagnosis, Suspect } from "./patcher/diagnose/types.js";
export { applyPatch, diffSteps, type Edit, type Patch } from "./patcher/patch.js";
export { Patcher, type PatcherOptions, type Proposal, type ProposeOptions } from "./patcher/patcher.js";
export type { Attempt } from "./patcher/repair/proposals.js";
export type { RepairOptions, RepairResult } from "./patcher/repair/types.js";
export { Session } from "./session/session.js";
export type {
  DisplacedFile,
  Display,
  Edge,
  HostFunction,
  Limits,
  Output,
  PeekOptions,
  PeekResult,
  Plan,
  Reason,
  RunOptions,
  RunReport,
  SessionEvent,
  SessionInfo,
  SessionOptions,
  Step,
  StepDefinition,
  StepError,
  StepFlags,
  StepVersion,
  ValueSummary,
} from "./session/types.js";
