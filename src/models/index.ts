export { type AiSdkOptions, fromAiSdk } from "./ai-sdk.js";
export { ModelError, type ModelErrorCategory } from "./errors.js";
export type { ModelOptions } from "./options.js";
export { recordModel, replayModel } from "./recording.js";
export { createModel } from "./remote.js";
export { type Responder, ScriptedModel, type ScriptedModelOptions, type ScriptedReply } from "./scripted.js";
export { generateObject, type ObjectReply, type ObjectRequest } from "./structured.js";
export type {
  ImagePart,
  InputPart,
  JsonSchema,
  Message,
  Model,
  ModelDelta,
  ModelReply,
  ModelRequest,
  ModelSettings,
  OutputPart,
  ReasoningPart,
  TextPart,
  ToolCallPart,
  ToolDefinition,
  Usage,
} from "./types.js";
export { addUsage, estimateTokens, type Price } from "./usage.js";
