import { badFile, lineFinder } from "./text.js";

export interface Decoded {
  /** Without any byte-order mark. */
  readonly text: string;
  /** In the file's own encoding, with its mark. */
  encode(text: string): Uint8Array;
}

const CODING_LINE = /^(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)/;
const ALIASES: Readonly<Record<string, string>> = { cp932: "sjis", cp936: "gbk", cp949: "euc-kr", cp950: "big5" };

/** Reads a file's bytes by its byte-order mark, else by its Python coding line, else as UTF-8. */
export function decode(content: Uint8Array, name: string, python: boolean): Decoded {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const head = bytes.toString("latin1", 0, 2048);
  if (head.startsWith("\xef\xbb\xbf")) return unicode(bytes, name, "utf-8", "\ufeff");
  if (head.startsWith("\xff\xfe")) return unicode(bytes, name, "utf-16le", "\ufeff");
  if (head.startsWith("\xfe\xff")) return unicode(bytes, name, "utf-16be", "\ufeff");
  const coding = (python && CODING_LINE.exec(head)?.[1]?.toLowerCase().replaceAll("_", "-")) || "utf-8";
  return /^utf-?8(-|$)/.test(coding) ? unicode(bytes, name, "utf-8", "") : legacy(bytes, name, coding);
}

function unicode(bytes: Buffer, name: string, encoding: string, mark: string): Decoded {
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    const loose = new TextDecoder(encoding).decode(bytes);
    const line = lineFinder(loose)(loose.indexOf("\ufffd"));
    throw badFile(`${name} is not valid ${encoding.toUpperCase()} at line ${line}. Save it as UTF-8.`, cause);
  }
  if (text.includes("\0")) throw badFile(`${name} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.`);
  return {
    text,
    encode(changed) {
      const encoded = Buffer.from(mark + changed, encoding === "utf-8" ? "utf8" : "utf16le");
      return encoding === "utf-16be" ? encoded.swap16() : encoded;
    },
  };
}

function legacy(bytes: Buffer, name: string, coding: string): Decoded {
  // The web's "latin1" is Windows-1252, and Python's is not.
  const latin1 = /^((iso-)?latin-?1|l1|iso-?8859-1)(-|$)/.test(coding);
  const label = ALIASES[coding] ?? coding.replace(/^latin-9$/, "l9").replace(/^(latin|mac)-/, "$1");
  const read = (input: Buffer, fatal: boolean) => {
    if (latin1) return input.toString("latin1");
    const decoder = new TextDecoder(label.replace("macroman", "macintosh"), { fatal });
    // Unless streaming, some versions of Node read Windows-1252 as Latin-1.
    return decoder.decode(input, { stream: true }) + decoder.decode();
  };
  let text: string;
  try {
    text = read(bytes, true);
  } catch (cause) {
    throw badFile(`${name} cannot be read as ${coding}, which its coding line names. Save it as UTF-8.`, cause);
  }
  return {
    text,
    encode(changed) {
      const table = new Map(Array.from({ length: 256 }, (_, byte) => [read(Buffer.of(byte), false), byte]));
      const encoded = Array.from(changed, (character) => {
        const byte = character === "\ufffd" ? undefined : table.get(character);
        if (byte === undefined) throw badFile(`Cannot write "${character}" to ${name} in ${coding}. Save it as UTF-8.`);
        return byte;
      });
      return Buffer.from(encoded);
    },
  };
}
