// node app.js seed FORMAT adds an order to POSTERN_DB, with times in that format.
// node app.js read FORMAT prints the order that Postern made, found by values that the database must compare.
import { PrismaLibSQL } from "@prisma/adapter-libsql";
import { PrismaClient } from "./client/index.js";

const [command, timestampFormat] = process.argv.slice(2);
const db = new PrismaClient({ adapter: new PrismaLibSQL({ url: `file:${process.env.POSTERN_DB}` }, { timestampFormat }) });

if (command === "seed") {
  await db.customer.create({ data: { name: "Old", orders: { create: { total: "1.5", paid: false, due: new Date("2024-01-01T00:00:00Z") } } } });
} else {
  const recent = { gt: new Date(Date.now() - 600_000), lt: new Date(Date.now() + 600_000) };
  const order = await db.order.findFirstOrThrow({
    where: { paid: true, due: new Date("2031-02-03T04:05:06Z"), updatedAt: recent, customer: { joinedAt: recent, createdAt: recent } },
  });
  console.log(JSON.stringify({ customer: order.customerId, total: order.total, due: order.due, idLength: order.id.length }));
}
await db.$disconnect();
