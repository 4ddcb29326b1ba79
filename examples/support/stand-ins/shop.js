// A shop that keeps its orders in memory, and refunds each at most once.

const orders = [
  { id: "A-1", customer: "ann", item: "kettle", euros: 35, refunded: false },
  { id: "B-1", customer: "bob", item: "bicycle", euros: 640, refunded: false },
];

/** @param {string} route */
export function shop(route) {
  const [, method, customer, id, refund] =
    route.match(/^(\w+) \/customers\/([^/]+)\/orders\/([^/]+)(\/refund)?$/) ?? [];
  const order = orders.find((o) => o.id === id && o.customer === customer);
  if (!order) return { status: 404, body: { error: "the customer has no such order" } };
  if (method === "POST" && refund && !order.refunded) {
    order.refunded = true;
    console.log(`Refunded ${order.euros} € to ${customer}`);
  }
  return { body: order };
}
