import { anthropic } from "./anthropic.js";
import { azure, deepSeek, gemini, ollama, openAiChat, openRouter } from "./chat.js";
import { responses } from "./responses.js";

export const FAKES = [anthropic, responses, openAiChat, azure, gemini, openRouter, deepSeek, ollama];
