// A parts shop. It speaks MCP on its standard streams, or with `--http` on a free port, which it prints.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const PARTS = [
  { name: "chain", price: { dollars: 24 } },
  { name: "chainring", price: { dollars: 41 } },
];

const texts = (...blocks) => ({ content: blocks.map((text) => ({ type: "text", text })) });

function shop() {
  const server = new McpServer({ name: "parts", version: "1.0.0" });
  server.registerTool("find-parts", { inputSchema: { word: z.string() } }, ({ word }) => {
    const structuredContent = { parts: PARTS.filter((part) => part.name.includes(word)) };
    return { ...texts(JSON.stringify(structuredContent)), structuredContent };
  });
  server.registerTool("catalogue", {}, () => texts(...PARTS.map((part) => JSON.stringify(part))));
  server.registerTool("motto", {}, () => texts("Keep rolling."));
  server.registerTool("order", { inputSchema: { part: z.string() } }, ({ part }, { _meta }) =>
    PARTS.some(({ name }) => name === part)
      ? texts(JSON.stringify({ part, meta: _meta }))
      : { ...texts("We do not stock that."), isError: true },
  );
  server.registerTool("environment", {}, () => texts(JSON.stringify(process.env)));
  server.registerTool("hang", {}, () => new Promise(() => {}));
  server.registerTool("crash", {}, () => process.exit(1));
  return server;
}

if (process.argv.includes("--http")) {
  const sessions = new Map();
  const open = async () => {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    const server = shop();
    server.registerTool("forget", {}, () => {
      sessions.clear();
      return texts("forgotten");
    });
    await server.connect(transport);
    return transport;
  };
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer sesame") return response.writeHead(401).end();
    const id = request.headers["mcp-session-id"];
    const transport = id ? sessions.get(id) : await open();
    return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
  });
  http.listen(0, "127.0.0.1", () => console.log(String(http.address().port)));
} else {
  await shop().connect(new StdioServerTransport());
}
