import { StringDecoder } from "node:string_decoder";
import type { Channel } from "../node/channel.js";
import { Flag } from "../node/shared.js";

type Stream = "stdout" | "stderr";

/** After this many notices in one step, text is gathered, so that a loop of prints is not slowed. */
const EAGER_NOTICES = 200;
const GATHER_MS = 10;
const GATHER_CHARACTERS = 1 << 16;

/** Turns what Python writes to descriptors 1 and 2 during a step into notices. */
export class Output {
  readonly #channel: Channel;
  readonly #decoders = { stdout: new StringDecoder("utf8"), stderr: new StringDecoder("utf8") };
  #stream: Stream = "stdout";
  #text = "";
  #notices = 0;
  #due = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  write(stream: Stream, bytes: Uint8Array): number {
    if (this.#channel.flags[Flag.running]) this.#add(stream, this.#decoders[stream].write(bytes as Buffer));
    return bytes.length;
  }

  /** Ends any character that is incomplete. */
  endStep(): void {
    for (const stream of ["stdout", "stderr"] as const) this.#add(stream, this.#decoders[stream].end());
    this.flush();
    this.#notices = 0;
  }

  flushIfDue(): void {
    if (this.#text && performance.now() >= this.#due) this.flush();
  }

  flush(): void {
    if (!this.#text) return;
    this.#channel.notify({ kind: "output", stream: this.#stream, text: this.#text });
    this.#text = "";
    this.#notices++;
    this.#due = performance.now() + GATHER_MS;
  }

  #add(stream: Stream, text: string): void {
    if (stream !== this.#stream) this.flush();
    this.#stream = stream;
    this.#text += text;
    if (this.#notices < EAGER_NOTICES || this.#text.length > GATHER_CHARACTERS) this.flush();
  }
}
