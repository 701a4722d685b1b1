import { randomUUID } from "node:crypto";
import * as z from "zod";
import { StepgraphError } from "../../base/errors.js";
import { cut } from "../../base/text.js";
import { Database } from "../../store/sqlite.js";
import { digest } from "../../tools/text.js";
import { type Tool, ToolResult, tool } from "../../tools/tool.js";

export interface EmbeddingModel {
  /** Notes are embedded again when this changes. */
  readonly name: string;
  embed(texts: readonly string[], signal?: AbortSignal): Promise<readonly (readonly number[])[]>;
}

export interface MemoryOptions {
  /** Recalls by meaning, in place of by words. */
  readonly embeddings?: EmbeddingModel;
  /** Of the notes in a pack. Default 5. */
  readonly limit?: number;
  /** Also keeps each task with its answer as a note. */
  readonly rememberAnswers?: boolean;
}

export interface Note {
  readonly id: string;
  readonly text: string;
  /** Where it comes from: a document, an address, a conversation. */
  readonly source: string;
  readonly at: string;
}

export interface MemoryPack {
  /** The best match first. */
  readonly notes: readonly Note[];
  /** The notes with their sources, as a model is given them. */
  readonly text: string;
}

export const DEFAULT_SCOPE = "default";
const EMBEDDING_BATCH = 64;
const MIGRATIONS = [
  `CREATE TABLE notes (
     seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, conversation TEXT,
     note TEXT NOT NULL, embedder TEXT, vector BLOB);
   CREATE INDEX notes_by_scope ON notes (scope);
   CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61');
   CREATE TRIGGER forget AFTER DELETE ON notes BEGIN DELETE FROM words WHERE rowid = old.seq; END;`,
];

// SQLite would take a sentence of Chinese, Japanese or Thai for one word.
const wordsOf = (text: string): string[] =>
  [...new Intl.Segmenter("en", { granularity: "word" }).segment(text)].flatMap((at) =>
    at.isWordLike ? at.segment : [],
  );

/** Notes that outlive a conversation. A scope, such as a user's id, sees only its own. */
export class Memory {
  readonly #db: Database;
  readonly #options: MemoryOptions;

  /** @internal */
  constructor(file: string, options: MemoryOptions) {
    this.#db = new Database(file, MIGRATIONS);
    this.#db.all("PRAGMA secure_delete = ON");
    this.#options = options;
  }

  /** Giving the `id` of a note that is kept already changes nothing. A note goes when its `conversation` is deleted. */
  add(text: string, options: { source?: string; scope?: string; id?: string; conversation?: string } = {}): Note {
    const { source = "the user", scope = DEFAULT_SCOPE, id = randomUUID(), conversation = null } = options;
    const note: Note = { id, text, source, at: new Date().toISOString() };
    return this.#db.transaction(() => {
      const kept = this.#db.get<{ note: string }>("SELECT note FROM notes WHERE id = ?", id);
      if (kept) return JSON.parse(kept.note);
      const row = [id, scope, conversation, JSON.stringify(note)];
      this.#db.run("INSERT INTO notes (id, scope, conversation, note) VALUES (?, ?, ?, ?)", ...row);
      this.#db.run("INSERT INTO words (rowid, text) VALUES (last_insert_rowid(), ?)", wordsOf(text).join(" "));
      return note;
    });
  }

  async recall(query: string, options: { scope?: string; limit?: number; signal?: AbortSignal } = {}) {
    const { scope = DEFAULT_SCOPE, limit = this.#options.limit ?? 5, signal } = options;
    const { embeddings } = this.#options;
    const rows = embeddings ? await this.#near(embeddings, query, scope, signal) : this.#matching(query, scope, limit);
    const notes = rows.slice(0, limit).map((row) => JSON.parse(row.note) as Note);
    const text = notes.map((note, at) => `[${at + 1}] ${cut(note.text, 1500)} (source: ${note.source})`).join("\n");
    return { notes, text } as MemoryPack;
  }

  remove(id: string): void {
    this.#db.run("DELETE FROM notes WHERE id = ?", id);
  }

  /** @internal */
  forget(conversation: string, ownScope: string): void {
    this.#db.run("DELETE FROM notes WHERE conversation = ? OR scope = ?", conversation, ownScope);
    // The index keeps deleted words until it is merged.
    this.#db.run("INSERT INTO words (words) VALUES ('optimize')");
  }

  /** @internal */
  close(): void {
    this.#db.close();
  }

  #matching(query: string, scope: string, limit: number): { note: string }[] {
    const terms = [...new Set(wordsOf(query.slice(0, 4000)))].map((word) => `"${word.replaceAll('"', '""')}"`);
    if (!terms.length) return [];
    return this.#db.all(
      "SELECT note FROM words JOIN notes ON seq = words.rowid WHERE words MATCH ? AND scope = ? ORDER BY rank LIMIT ?",
      ...[terms.join(" OR "), scope, limit],
    );
  }

  async #near(model: EmbeddingModel, query: string, scope: string, signal?: AbortSignal) {
    const embed = async (texts: readonly string[]) => {
      const vectors = await model.embed(texts, signal);
      if (vectors.length === texts.length) return vectors.map(unit);
      throw new StepgraphError(
        "BAD_ARGUMENT",
        `${model.name} gave ${vectors.length} vectors for ${texts.length} texts.`,
      );
    };
    for (;;) {
      const batch = this.#db.all<{ seq: number; note: string }>(
        "SELECT seq, note FROM notes WHERE scope = ? AND embedder IS NOT ? LIMIT ?",
        ...[scope, model.name, EMBEDDING_BATCH],
      );
      if (!batch.length) break;
      const vectors = await embed(batch.map((row) => JSON.parse(row.note).text));
      for (const [at, { seq }] of batch.entries()) {
        const bytes = Buffer.from((vectors[at] as Float32Array).buffer);
        this.#db.run("UPDATE notes SET embedder = ?, vector = ? WHERE seq = ?", model.name, bytes, seq);
      }
    }
    const sql = "SELECT note, vector FROM notes WHERE scope = ? AND embedder = ?";
    const rows = this.#db.all<{ note: string; vector: ArrayBuffer }>(sql, scope, model.name);
    const [wanted] = rows.length ? await embed([query]) : [];
    const likeness = (vector: Float32Array) => vector.reduce((sum, x, at) => sum + x * (wanted?.[at] ?? 0), 0);
    return rows
      .map(({ note, vector }) => ({ note, score: likeness(new Float32Array(vector)) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
  }
}

function unit(vector: readonly number[]): Float32Array {
  const length = Math.sqrt(vector.reduce((sum, x) => sum + x * x, 0)) || 1;
  return Float32Array.from(vector, (x) => x / length);
}

export const memoryTools = (memory: Memory, scope: string): Tool[] => [
  tool({
    name: "remember",
    description: "Keep a note for later tasks.",
    parameters: z.object({ text: z.string().min(1), source: z.string().optional() }),
    idempotent: true,
    run({ text, source }, { callId, conversation }) {
      memory.add(text, { scope, conversation, id: digest(callId), source: source ?? `conversation ${conversation}` });
      return "Noted.";
    },
  }),
  tool({
    name: "recall",
    description: "Search the notes from earlier tasks.",
    parameters: z.object({ query: z.string() }),
    idempotent: true,
    async run({ query }, { signal }) {
      const { notes, text } = await memory.recall(query, { scope, signal });
      return new ToolResult(text || "No note matches.", { value: notes });
    },
  }),
];
