import { getPage } from "../lib/api.js";
import { card, heading, pager, table } from "../lib/parts.js";

export default async function () {
  const page = await getPage("/api/payments");
  const columns = {
    Reference: (payment) => payment.reference,
    "#Amount": (payment) => (payment.cents / 100).toFixed(2),
  };
  return [heading("Payments"), card(null, table(page.items, columns)), pager(page)];
}
