export const StepStatus = {
  PENDING: "pending",
  EXECUTING: "executing",
  SUCCESS: "success",
  FAILED: "failed",
  STALE: "stale",
} as const;

export type StepStatus = (typeof StepStatus)[keyof typeof StepStatus];
