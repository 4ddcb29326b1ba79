// Serves a shop and a model, so that the example needs no account and no network.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { model } from "./model.js";
import { shop } from "./shop.js";

/**
 * @param {string} name
 * @param {string} port
 * @param {(route: string, body: string) => { status?: number, body: object }} answer
 */
async function serve(name, port, answer) {
  const server = createServer(async (request, response) => {
    const { status = 200, body } = answer(`${request.method} ${request.url}`, await text(request));
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
  console.log(`The ${name} is at http://127.0.0.1:${Object(server.address()).port}`);
}

await serve("shop", process.env.SHOP_PORT ?? "4100", shop);
await serve("model", process.env.MODEL_PORT ?? "4101", model);
