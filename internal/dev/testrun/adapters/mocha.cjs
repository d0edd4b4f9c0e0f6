// A reporter for Mocha, which writes a line of JSON for each test beside the usual output.
const { appendFileSync, realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { inspect } = require("node:util");

const { Spec } = createRequire(realpathSync(process.argv[1]))("mocha").reporters;
const write = (test) => appendFileSync(join(__dirname, "report"), JSON.stringify(test) + "\n");
const clip = (text) => (text.length > 8000 ? text.slice(0, 4000) + "\n[…]\n" + text.slice(-4000) : text);

function describe(error) {
  const text = error.stack || String(error.message);
  if (error.generatedMessage || error.expected === undefined) return text;
  const show = (value) => inspect(value, { depth: 6 });
  return text.replace(/\n +at |$/, (rest) => `\nactual: ${show(error.actual)}, expected: ${show(error.expected)}${rest}`);
}

module.exports = class extends Spec {
  constructor(runner, options) {
    // Before Spec's own listener, which turns the values of an error into text.
    runner.on("fail", (test, error) => {
      const isTest = test.type === "test";
      const message = clip((isTest ? "" : test.fullTitle() + "\n") + describe(error));
      write({ status: "failed", file: test.file, name: isTest ? test.fullTitle() : "", message });
    });
    runner.on("pass", (test) => write({ status: "passed", file: test.file }));
    runner.on("pending", (test) => write({ status: "skipped", file: test.file }));
    super(runner, options);
  }
};
