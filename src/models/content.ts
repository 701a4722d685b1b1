import type { InputPart, Message, ModelReply, ModelRequest, OutputPart, TextPart, ToolCallPart } from "./types.js";

export const partsOf = <Part extends InputPart | OutputPart>(
  content: string | readonly Part[],
): readonly (Part | TextPart)[] => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/** The text parts of a message's content, joined. */
export const textOf = (content: Message["content"]): string =>
  partsOf<InputPart | OutputPart>(content)
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("");

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `undefined` if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `sent` is JSON text or, from some servers, the value itself. Nothing at all means no arguments. */
export function toolCall(id: string, name: string, sent: unknown): ToolCallPart {
  const text = typeof sent === "string" ? sent : JSON.stringify(sent ?? {});
  const value = text.trim() ? parseJson(text) : {};
  return {
    type: "tool-call",
    id,
    name,
    ...(isRecord(value) ? { arguments: value } : { arguments: {}, malformed: text }),
  };
}

const isCommentary = (part: OutputPart): boolean => part.type === "text" && part.phase === "commentary";

/** A call that the output limit cut off may still parse, as `{}` or with some of its arguments, and must not run. */
function markedAsCutOff(content: readonly OutputPart[]): readonly OutputPart[] {
  const last = content.at(-1);
  if (last?.type !== "tool-call" || last.malformed) return content;
  return content.with(-1, { ...last, arguments: {}, malformed: JSON.stringify(last.arguments) });
}

/** The fields of a reply that follow from its content. Some servers say "stop" although they called tools. */
export function replyBody(
  parts: readonly OutputPart[],
  truncated: boolean,
): Pick<ModelReply, "message" | "text" | "toolCalls" | "stopReason"> {
  const content = truncated ? markedAsCutOff(parts) : parts;
  const toolCalls = content.filter((part) => part.type === "tool-call");
  const stopReason = truncated ? "length" : toolCalls.length ? "tool-calls" : "end";
  const text = textOf(content.filter((part) => !isCommentary(part))) || textOf(content);
  return { message: { role: "assistant", content }, text, toolCalls, stopReason };
}

/** Streams a finished reply word by word. */
export function emitDeltas({ onDelta }: ModelRequest, content: readonly OutputPart[]): void {
  if (!onDelta) return;
  for (const part of content) {
    if (part.type === "tool-call") continue;
    const type = isCommentary(part) ? "reasoning" : part.type;
    for (const text of part.text.match(/\S+\s*|\s+/g) ?? []) onDelta({ type, text });
  }
}
