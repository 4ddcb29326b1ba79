// tsc must accept this with no allowJs. Each expected error shows that a type is not `any`.
import { type Delivery, onMessage, ops, Priority } from "macp-host";
import { current } from "macp-host/kaiban";
import { testHost } from "macp-host/testing";

onMessage((c, message: Delivery) => {
  c.reply(message.content, { priority: Priority.steering });
  // @ts-expect-error
  c.reply(5);
  // @ts-expect-error
  c.do("state_set", { name: "key" });
  // @ts-expect-error
  ops.stateGet({ key: "key" }).entries.at(0);
  // @ts-expect-error
  current().c.answer();
});

const host = await testHost(async () => {});
// @ts-expect-error
await host.deliver({ content: 5 });
