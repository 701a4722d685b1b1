import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { storageError } from "../../store/sqlite.js";
import type { Exchange } from "../http/exchange.js";
import { type Route, route } from "../http/route.js";
import type { Sessions } from "../sessions/sessions.js";
import { Workspace } from "../sessions/workspace.js";

const BYTES = "application/octet-stream";

export function fileRoutes(sessions: Sessions): Route[] {
  const { registry, limits } = sessions.hosting;
  /** Between runs, and on the open session, which first undoes a step that a crash cut short. */
  const inWorkspace = <T>(id: string, exchange: Exchange, work: (workspace: Workspace) => T) =>
    sessions.get(id).use(exchange, ({ info }) => work(new Workspace(info.workspace, registry.root)));

  return [
    route({
      name: "listFiles",
      summary: "List the plain files of the workspace",
      method: "GET",
      path: "/sessions/{session}/files",
      result: z.object({ files: z.array(z.object({ path: z.string(), bytes: z.int() })), truncated: z.boolean() }),
      handle: ({ params, exchange }) => inWorkspace(params.session, exchange, (workspace) => workspace.list()),
    }),
    route({
      name: "download",
      summary: "Read a file of the workspace",
      method: "GET",
      path: "/sessions/{session}/files/{path}",
      produces: BYTES,
      async handle({ params, exchange }) {
        const fd = await inWorkspace(params.session, exchange, (workspace) => workspace.open(params.path));
        exchange.response.writeHead(200, { "Content-Type": BYTES, "Content-Disposition": "attachment" });
        // A failure drops the connection, which is how the client learns that the file is not whole.
        await pipeline(fs.createReadStream("", { fd }), exchange.response).catch(() => undefined);
      },
    }),
    route({
      name: "upload",
      summary: "Write a file of the workspace, whole or not at all. The steps that read it become stale",
      method: "PUT",
      path: "/sessions/{session}/files/{path}",
      consumes: BYTES,
      async handle({ params, exchange }) {
        sessions.get(params.session);
        const upload = path.join(registry.uploads, randomUUID());
        try {
          await fs.promises.writeFile(upload, exchange.body(limits.fileBytes, "--max-file")).catch((error) => {
            throw storageError(error, params.path);
          });
          await inWorkspace(params.session, exchange, (workspace) => workspace.receive(params.path, upload));
        } finally {
          fs.rmSync(upload, { force: true });
        }
      },
    }),
    route({
      name: "deleteFile",
      summary: "Delete a file of the workspace",
      method: "DELETE",
      path: "/sessions/{session}/files/{path}",
      handle: ({ params, exchange }) =>
        inWorkspace(params.session, exchange, (workspace) => workspace.remove(params.path)),
    }),
  ];
}
