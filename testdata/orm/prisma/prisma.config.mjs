import { PrismaLibSQL } from "@prisma/adapter-libsql";

// With an adapter, Prisma migrates in WebAssembly and downloads no engine.
export default {
  experimental: { adapter: true },
  schema: "schema.prisma",
  adapter: async () => new PrismaLibSQL({ url: `file:${process.env.POSTERN_DB}` }),
};
