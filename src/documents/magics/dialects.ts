// A file's code has two forms: as written, for a kernel with IPython, and with its magics translated, for one without.
import { StepgraphError } from "../../base/errors.js";
import type { Document, Layout, Piece } from "../types.js";
import { keepDocstring, keepLastResult } from "./across-cells.js";
import { dedented, type Translation, translate, untranslated } from "./translate.js";

export interface Dialects {
  /** Whether the code needs IPython, or a translation. */
  readonly hasMagics: boolean;
  /** One for each of the layout's pieces. */
  readonly withIPython: readonly Translation[];
  /** The error, if a magic has no translation. */
  readonly withoutIPython: readonly Translation[] | StepgraphError;
}

/** nbconvert writes a magic as a call. A call that is guarded, as by `try`, only asks whether IPython is there. */
const CALLS_IPYTHON = /^get_ipython\(\)\./;

export function dialectsOf({ kind, pieces }: Layout, language: Document["language"], name: string): Dialects {
  const acrossCells = (alone: Translation[]) =>
    language !== "python" ? alone : kind === "notebook" ? keepLastResult(alone) : keepDocstring(alone);
  const isCode = ({ text }: Piece) => !/^[ \t]*(?:%[A-Za-z]|![\w./])/m.test(text);
  const plain = language !== "python" || (kind === "script" && pieces.every(isCode));
  const written = pieces.map(({ text }) => untranslated(plain || kind === "script" ? text : dedented(text)));
  const withIPython = acrossCells(written);
  const calls = language === "python" && pieces.some(({ text }) => CALLS_IPYTHON.test(text));
  if (plain) return { hasMagics: calls, withIPython, withoutIPython: withIPython };

  const place = ({ cell, line }: Piece, offset: number) =>
    `${cell === undefined ? "" : `cell ${cell} of `}${name}, line ${line + offset}`;
  try {
    const translated = pieces.map((piece, index) =>
      kind === "script" && isCode(piece)
        ? (written[index] as Translation)
        : translate(piece.text, (offset) => place(piece, offset)),
    );
    const differs = translated.some(({ source }, index) => source !== written[index]?.source);
    return {
      hasMagics: calls || differs,
      withIPython,
      withoutIPython: differs ? acrossCells(translated) : withIPython,
    };
  } catch (error) {
    if (!(error instanceof StepgraphError)) throw error;
    return { hasMagics: true, withIPython, withoutIPython: error };
  }
}

/** The translation of a piece that gave this source. */
export function translationOf({ withIPython, withoutIPython }: Dialects, index: number, source: string): Translation {
  const translated = withoutIPython instanceof Error ? undefined : withoutIPython[index];
  return translated?.source === source ? translated : (withIPython[index] as Translation);
}
