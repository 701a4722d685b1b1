import { isCompound } from "../../analyzers/syntax/python-lines.js";
import { lineEnd, newlineOf, nextLine, type Splice, spliced } from "./text.js";
import type { Piece, Placed, Span } from "./types.js";

export interface Located extends Piece {
  readonly code: Span;
  /** What goes when the step does: the code with its marker, or its lines. */
  readonly block: Span;
}

export const endsLine = (text: string, at: number) => /^[\s;]*(?:$|#|\/\/)/.test(text.slice(at, lineEnd(text, at)));

/** Whether `code` can stand where `old` does, even between other statements on a line. */
const canShareLine = (code: string, old: string) =>
  code !== "" && !/[\n#]|\/\//.test(code) && !isCompound(code) && code.endsWith(";") === old.endsWith(";");

/** `marker` gives a new cell's first line, and is absent for a plain script. */
export function rewriteScript(
  text: string,
  pieces: readonly Located[],
  steps: readonly Placed[],
  marker?: (placed: Placed) => string,
) {
  const newline = newlineOf(text);
  const native = (code: string) => code.replaceAll("\n", newline);
  const staying = new Map(steps.flatMap((placed) => (placed.stays ? [[placed.piece, placed] as const] : [])));
  const splices: Splice[] = [];
  // Statements that share a line with a changed one each get a line of their own.
  const inFile = pieces.toSorted((a, b) => a.code.start - b.code.start);
  const position = new Map(inFile.map((piece, index) => [piece, index]));
  const parted = new Set<Located>();
  const part = (piece: Located) => {
    const at = position.get(piece) ?? 0;
    for (const [left, right] of [
      [inFile[at - 1], piece],
      [piece, inFile[at + 1]],
    ]) {
      if (!left || !right || parted.has(right)) continue;
      const gap = { start: left.code.end, end: right.code.start };
      if (!/^(?:[ \t;]|\\\r?\n)*$/.test(text.slice(gap.start, gap.end))) continue;
      parted.add(right);
      splices.push({ ...gap, text: newline });
    }
  };

  for (const [index, piece] of pieces.entries()) {
    const placed = staying.get(index);
    if (placed?.text === piece.text) continue;
    if (placed && canShareLine(placed.text, piece.text)) {
      splices.push({ ...piece.code, text: placed.text });
      continue;
    }
    part(piece);
    const semicolon = marker
      ? 0
      : (/^[ \t]*;(?=[ \t]*(?:$|[#\r\n]))/.exec(text.slice(piece.code.end))?.[0].length ?? 0);
    const span = placed ? piece.code : piece.block;
    splices.push({
      start: span.start,
      end: Math.max(span.end, piece.code.end + semicolon),
      text: native(placed?.text ?? ""),
    });
  }

  let previous: Located | undefined;
  let closeLastLine = text !== "" && !/[\r\n]$/.test(text);
  for (const [index, placed] of steps.entries()) {
    const piece = pieces[placed.piece ?? -1];
    if (placed.stays) {
      previous = piece;
      continue;
    }
    // Hoisted steps come first wherever they stand, so the next step is not always the next in the file.
    const later = new Set(steps.slice(index).flatMap((step) => (step.stays ? [pieces[step.piece ?? -1]] : [])));
    const following = inFile.find((candidate) => later.has(candidate));
    const own = piece && text.slice(piece.block.start, piece.code.start);
    const head = own || (marker ? marker(placed) + newline : "");
    const body = head + native(placed.text) + newline;
    if (following && (marker || !previous || previous.code.start > following.code.start)) {
      part(following);
      const at = following.block.start;
      // The code before the first marker has none, and would join the new cell.
      const unmarked = marker && at === following.code.start && steps[index + 1]?.stays;
      const tail = unmarked ? marker(steps[index + 1] as Placed) + newline : "";
      splices.push({ start: at, end: at, text: body + (marker ? newline : "") + tail });
    } else if (previous && !marker && !endsLine(text, previous.code.end)) {
      part(previous);
      splices.push({ start: previous.code.end, end: previous.code.end, text: newline + native(placed.text) });
    } else {
      const at = previous && !marker ? nextLine(text, previous.code.end) : text.length;
      const closing = at === text.length && closeLastLine ? newline : "";
      closeLastLine &&= !closing;
      splices.push({ start: at, end: at, text: closing + (marker ? newline : "") + body });
    }
  }
  return spliced(text, splices);
}
