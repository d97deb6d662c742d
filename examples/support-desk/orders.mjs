import { ToolError } from "millrace";

const CATALOG = { 1001: { item: "Kettle", euros: 49, status: "delivered" } };

/** The shop's own records, in the database that also keeps the threads. */
export async function openOrders(database) {
  await database.query(`CREATE TABLE IF NOT EXISTS refunds (
    customer text, "order" text, key text NOT NULL, PRIMARY KEY (customer, "order"))`);

  async function find(customer, order) {
    if (!Object.hasOwn(CATALOG, order)) throw new ToolError(`There is no order ${order}.`);
    const { rows } = await database.query(
      `SELECT FROM refunds WHERE customer = $1 AND "order" = $2`,
      [customer, order],
    );
    return { ...CATALOG[order], ...(rows.length > 0 && { status: "refunded" }) };
  }

  /** The primary key refunds an order once. The call's key tells a repeat of it from a new call. */
  async function refund(customer, order, key) {
    const { euros } = await find(customer, order);
    const { rows } = await database.query(
      `INSERT INTO refunds VALUES ($1, $2, $3)
      ON CONFLICT (customer, "order") DO UPDATE SET key = refunds.key RETURNING key`,
      [customer, order, key],
    );
    if (rows[0].key !== key) throw new ToolError(`Order ${order} has been refunded already.`);
    return { euros };
  }

  return { find, refund };
}
