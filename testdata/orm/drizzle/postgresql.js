import { randomUUID } from "node:crypto";
import { boolean, numeric, pgTable, serial, text, timestamp } from "drizzle-orm/pg-core";

const now = () => new Date();

export const customers = pgTable("customers", {
  id: text("id").primaryKey().$defaultFn(randomUUID),
  name: text("name").notNull(),
  createdAt: timestamp("created_at", { withTimezone: true }).notNull().defaultNow(),
});

export const orders = pgTable("orders", {
  id: serial("id").primaryKey(),
  customerId: text("customer_id").notNull().references(() => customers.id),
  total: numeric("total", { precision: 10, scale: 2 }).notNull(),
  paid: boolean("paid").notNull(),
  due: timestamp("due_at", { withTimezone: true }).notNull(),
  updatedAt: timestamp("updated_at").notNull().$onUpdate(now),
});
