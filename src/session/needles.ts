const WORD = 4;

const slotOf = (word: number) => Math.imul(word, 0x9e3779b1) >>> 16;

/** Byte strings that are searched for in one pass, however many they are: an environment has dozens. */
export class Needles {
  longest = 0;
  readonly #filter = new Uint8Array(1 << 16);
  /** By a word that they hold near their start, with its offset. */
  readonly #byWord = new Map<number, (readonly [Buffer, number])[]>();

  /**
   * A needle must have 7 bytes or more. Any occurrence of it then contains a 4-byte word at an offset divisible by 4.
   */
  add(needle: Buffer): void {
    this.longest = Math.max(this.longest, needle.length);
    for (let offset = 0; offset < WORD; offset++) {
      const word = needle.readInt32LE(offset);
      this.#filter[slotOf(word)] = 1;
      this.#byWord.set(word, [...(this.#byWord.get(word) ?? []), [needle, offset]]);
    }
  }

  anyIn(data: Uint8Array): boolean {
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    const filter = this.#filter;
    for (let at = 0; at + WORD <= data.length; at += WORD) {
      const word = view.getInt32(at, true);
      if (filter[slotOf(word)] === 1 && this.#holds(data, at, word)) return true;
    }
    return false;
  }

  #holds(data: Uint8Array, at: number, word: number): boolean {
    for (const [needle, offset] of this.#byWord.get(word) ?? []) {
      let same = 0;
      while (same < needle.length && data[at - offset + same] === needle[same]) same++;
      if (same === needle.length) return true;
    }
    return false;
  }
}
