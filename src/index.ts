export { StepgraphError } from "../analyzers/errors.js";
export { StepStatus } from "./graph/status.js";
