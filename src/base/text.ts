/** At most `limit` characters. The head and the tail are kept, as errors come last, and `mark` stands between them. */
export function cut(text: string, limit: number, mark = `\n[… cut from ${text.length} characters …]\n`): string {
  if (text.length <= limit) return text;
  if (limit < 2 * mark.length) return `${whole(text.slice(0, Math.max(0, limit - 1)))}…`;
  const half = Math.floor((limit - mark.length) / 2);
  return whole(text.slice(0, half)) + mark + whole(text.slice(-half));
}

/** For text inside a sentence: the mark adds no line. */
export const cutInline = (text: string, limit: number): string => cut(text, limit, " … ");

/** Without half a surrogate pair at either end, which providers reject. */
export const whole = (text: string): string => text.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
