// A reporter for node --test, which writes a line of JSON for each test.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { inspect } from "node:util";

const clip = (text) => (text.length > 8000 ? text.slice(0, 4000) + "\n[…]\n" + text.slice(-4000) : text);

function describe(error) {
  const cause = error?.cause ?? error;
  const text = typeof cause === "string" ? cause : (cause?.stack ?? inspect(cause));
  if (cause?.generatedMessage !== false || cause.operator === "fail") return text;
  return text.replace(/\n +at |$/, (rest) => `\nactual: ${inspect(cause.actual)}, expected: ${inspect(cause.expected)}${rest}`);
}

export default async function* (events) {
  const stderr = new Map();
  let held = []; // a test is reported before its parent, which may be part of its name
  for await (const { type, data } of events) {
    if (type === "test:stderr" && data.file) {
      const file = resolve(data.file);
      stderr.set(file, clip((stderr.get(file) ?? "") + data.message));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { name, nesting, file, line, details } = data;
    const isSuite = details.type === "suite";
    const children = held.splice(held.findLastIndex((test) => test.nesting <= nesting) + 1);
    for (const child of children) held.push({ ...child, nesting, name: isSuite ? child.name : `${name} > ${child.name}` });

    const failed = type === "test:fail" && details.error?.failureType !== "subtestsFailed";
    if (nesting === 0 && /\.[cm]?[jt]s$/.test(name) && existsSync(name)) {
      // A file stands for itself when it does not load, and when none of its tests ran.
      const message = stderr.get(resolve(name)) || describe(details.error);
      held.push({ nesting, file: resolve(name), ...(failed && { status: "failed", message: clip(message) }) });
    } else if (data.skip || data.todo) {
      held.push({ nesting, file, ...(data.skip !== "test name does not match pattern" && { status: "skipped" }) });
    } else if (failed) {
      held.push({ nesting, file, line, name, status: "failed", message: clip(describe(details.error)) });
    } else if (!isSuite && children.length === 0) {
      held.push({ nesting, file, status: "passed" });
    }
    if (nesting > 0) continue;
    for (const test of held) yield JSON.stringify(test) + "\n";
    held = [];
  }
}
