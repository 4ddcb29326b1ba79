// The routes for customers and for the staff. A real backend would take the customer's name from its sign-in, and keep
// the approvals to its staff.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { approvals, ask, connect, decide, inbox } from "./desk.js";

/** @import { IncomingMessage } from "node:http" */

/**
 * Returns the body of the response, or nothing for 404.
 * @param {IncomingMessage} request
 * @param {Promise<unknown>} left
 */
async function route(request, left) {
  const [, collection, name = "", action] = (request.url ?? "").split("/").map(decodeURIComponent);
  switch ([request.method, collection, name && "*", action].join(" ").trim()) {
    case "POST customers * messages":
      return ask(name, await text(request), left);
    case "GET customers * inbox":
      return inbox(name);
    case "GET approvals":
      return approvals();
    case "POST approvals * approve":
    case "POST approvals * decline":
      return (await decide(name, action === "approve")) ? {} : undefined;
  }
}

const server = createServer(async (request, response) => {
  const left = new Promise((resolve) => response.on("close", () => response.writableEnded || resolve(undefined)));
  let body;
  try {
    body = await route(request, left);
    response.statusCode = body ? 200 : 404;
  } catch (error) {
    console.error(error);
    response.statusCode = 502;
  }
  response.setHeader("content-type", "application/json");
  response.end(`${JSON.stringify(body ?? { error: response.statusCode })}\n`);
});

await connect();
server.listen(Number(process.env.PORT ?? 4000), "127.0.0.1", () => {
  console.log(`The backend is at http://127.0.0.1:${Object(server.address()).port}`);
});
