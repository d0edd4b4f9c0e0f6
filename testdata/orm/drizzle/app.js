// node app.js seed FOLDER applies the migrations there to POSTERN_DB, and adds an order.
// node app.js read prints the order that Postern made, found by values that the database must compare.
import { and, between, eq } from "drizzle-orm";

const [command, migrationsFolder] = process.argv.slice(2);
const dsn = process.env.POSTERN_DB;
const [dialect, driver, url] = dsn.startsWith("postgres") ? ["postgresql", "node-postgres", dsn] : ["sqlite", "libsql", `file:${dsn}`];
const { customers, orders } = await import(`./${dialect}.js`);
const db = (await import(`drizzle-orm/${driver}`)).drizzle(url);

if (command === "seed") {
  await (await import(`drizzle-orm/${driver}/migrator`)).migrate(db, { migrationsFolder });
  const [old] = await db.insert(customers).values({ name: "Old" }).returning();
  await db.insert(orders).values({ customerId: old.id, total: 1.5, paid: false, due: new Date("2024-01-01T00:00:00Z") });
} else {
  const recent = (column) => between(column, new Date(Date.now() - 600_000), new Date(Date.now() + 600_000));
  const [found] = await db
    .select()
    .from(orders)
    .innerJoin(customers, eq(customers.id, orders.customerId))
    .where(and(eq(orders.paid, true), eq(orders.due, new Date("2031-02-03T04:05:06Z")), recent(orders.updatedAt), recent(customers.createdAt)));
  console.log(JSON.stringify({ customer: found?.customers.id, total: Number(found?.orders.total) }));
}
await (db.$client.end ?? db.$client.close).call(db.$client);
