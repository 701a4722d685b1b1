export type { Dag, DagNode } from "./dag.js";
export { WorkflowError } from "./errors.js";
export { Handover, Terminate } from "./jumps.js";
export { Registry, type RegistryEntry } from "./registry.js";
export { type KafkaTransportOptions, kafkaTransport } from "./transports/kafka.js";
export { type RedisTransportOptions, redisTransport } from "./transports/redis.js";
export type { Transport } from "./transports/types.js";
export type {
  Branch,
  NodeContext,
  NodeFunction,
  NodeOptions,
  NodeReport,
  Runnable,
  RunState,
  WorkflowContext,
  WorkflowEvent,
  WorkflowReport,
  WorkflowRunOptions,
  WorkflowTask,
} from "./types.js";
export { Workflow, type WorkflowOptions } from "./workflow.js";
