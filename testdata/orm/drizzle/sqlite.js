import { randomUUID } from "node:crypto";
import { integer, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

const now = () => new Date();

export const customers = sqliteTable("customers", {
  id: text("id").primaryKey().$defaultFn(randomUUID),
  name: text("name").notNull(),
  createdAt: integer("created_at", { mode: "timestamp" }).notNull().$defaultFn(now),
});

export const orders = sqliteTable("orders", {
  id: integer("id").primaryKey({ autoIncrement: true }),
  customerId: text("customer_id").notNull().references(() => customers.id),
  total: real("total").notNull(),
  paid: integer("paid", { mode: "boolean" }).notNull(),
  due: integer("due_at", { mode: "timestamp_ms" }).notNull(),
  updatedAt: integer("updated_at", { mode: "timestamp_ms" }).notNull().$onUpdate(now),
});
