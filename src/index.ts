export { StepgraphError } from "../analyzers/errors.js";
export { readDocument } from "./documents/read.js";
export type { Document, DocumentStep } from "./documents/types.js";
export { formatDocument, writeDocument } from "./documents/write.js";
export { StepStatus } from "./graph/status.js";
