// Packs one binary as the npm package of its system. With the first system's go the package that chooses among them, and server.json.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const [binary, goos, goarch, version, dist] = process.argv.slice(2);
if (!dist) {
  console.error("usage: node npm.js BINARY GOOS GOARCH VERSION DIST");
  process.exit(2);
}

const here = (name) => new URL(name, import.meta.url);
const versioned = (name) => JSON.parse(fs.readFileSync(here(name), "utf8").replaceAll('"0.0.0"', JSON.stringify(version)));
const write = (file, value) => fs.writeFileSync(file, JSON.stringify(value, null, 2) + "\n");

function pack(manifest, files) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "postern-npm-"));
  try {
    for (const [name, source] of Object.entries({ ...files, LICENSE: here("../LICENSE") })) {
      fs.cpSync(source, path.join(folder, name));
    }
    write(path.join(folder, "package.json"), manifest);
    execFileSync("npm", ["pack", "--offline", "--loglevel=error", "--pack-destination", path.resolve(dist)], { cwd: folder });
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const main = versioned("npm/package.json");
const platform = goos === "windows" ? "win32" : goos;
const cpu = goarch === "amd64" ? "x64" : goarch;
const name = `${main.name}-${platform}-${cpu}`;
if (!main.optionalDependencies[name]) {
  throw new Error(`npm/package.json does not list ${name}`);
}
pack(
  { name, version, description: `The binary of ${main.name} for ${platform} on ${cpu}`, license: main.license, os: [platform], cpu: [cpu], preferUnplugged: true },
  { [path.basename(binary)]: binary },
);

if (name === Object.keys(main.optionalDependencies)[0]) {
  const server = versioned("server.json");
  write(path.join(dist, "server.json"), server);
  // By mcpName, the MCP registry checks that the package is this server's.
  pack({ ...main, mcpName: server.name }, { "postern.js": here("npm/postern.js"), "README.md": here("../README.md") });
}
