// What is taken out of the earlier messages before they are sent again.
import type { AssistantMessage, ImagePart, InputPart, Message, Original, OutputPart, TextPart } from "../types.js";

export type Source = Required<Omit<Original, "block">>;
export type Omission = NonNullable<AssistantMessage["omitsEarlier"]>[number];

export const placeholder = (why: string): TextPart => ({ type: "text", text: `\n[An image was left out: ${why}.]` });

/** Takes from each part of the model's messages the provider's own fields, unless `keep` wants them. */
export function keepingOriginals(messages: readonly Message[], keep: (original: Original) => boolean): Message[] {
  const change = (part: OutputPart): OutputPart[] => {
    const { original, ...plain } = part;
    if (original && keep(original)) return [part];
    return part.type === "reasoning" ? [] : [plain];
  };
  return messages.map((message) =>
    message.role === "assistant" && typeof message.content !== "string"
      ? { ...message, content: message.content.flatMap(change) }
      : message,
  );
}

export const isFrom = ({ provider, host, model }: Original, source: Source): boolean =>
  provider === source.provider && (host === undefined || host === source.host || model === source.model);

/** Notes in a reply's parts where their provider's own fields came from. */
export const stamped = (content: readonly OutputPart[], source: Source): OutputPart[] =>
  content.map((part) => (part.original ? { ...part, original: { ...part.original, ...source } } : part));

/** `change` is called in order, with the index of the image's message. */
export function mapImages(
  messages: readonly Message[],
  change: (image: ImagePart, at: number) => InputPart,
): Message[] {
  return messages.map((message, at) =>
    message.role === "assistant" || typeof message.content === "string"
      ? message
      : { ...message, content: message.content.map((part) => (part.type === "image" ? change(part, at) : part)) },
  );
}

const OMIT: Record<Omission, (messages: readonly Message[]) => Message[]> = {
  reasoning: (messages) => keepingOriginals(messages, () => false),
  images: (messages) => mapImages(messages, () => placeholder("the server refused the images so far")),
};

/**
 * Leaves out what the server has refused: from all of the messages if that was `now`, and else from those before the
 * reply that says so. The conversation itself holds that memory, so it outlasts the process and concerns no other.
 */
export function withoutRefused(messages: readonly Message[], what: Omission, now: boolean): Message[] {
  const says = (message: Message) => message.role === "assistant" && message.omitsEarlier?.includes(what);
  const end = now ? messages.length : Math.max(0, messages.findLastIndex(says));
  return [...OMIT[what](messages.slice(0, end)), ...messages.slice(end)];
}
