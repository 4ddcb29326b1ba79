// The least that an MCP server on the official Node SDK can be: one tool, and no database.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "minimal", version: "1.0.0" });
server.registerTool("macp_poll", {}, () => ({ content: [{ type: "text", text: '{"deliveries":[]}' }] }));
await server.connect(new StdioServerTransport());
