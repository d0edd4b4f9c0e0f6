#!/usr/bin/env node
// Starts the binary that npm installed for this system, on this process's own stdin, stdout and stderr.
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { isatty } = require("node:tty");
const { name, optionalDependencies } = require("./package.json");

function fail(message) {
  console.error(`postern: ${message}`);
  process.exit(1);
}

const system = `${process.platform}-${process.arch}`;
const holder = `${name}-${system}`;
if (!optionalDependencies[holder]) {
  fail(`${name} has no binary for ${system}. Build one with Go.`);
}
let binary;
try {
  binary = require.resolve(`${holder}/${process.platform === "win32" ? "postern.exe" : "postern"}`);
} catch {
  fail(`the package ${holder} is missing. Install ${name} again, without --omit=optional.`);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // A terminal sends Ctrl-C to the binary itself.
  process.on(signal, () => (signal === "SIGINT" && isatty(0)) || child.kill(signal));
}
child.on("error", (error) => fail(`${binary} did not start: ${error.message}`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
