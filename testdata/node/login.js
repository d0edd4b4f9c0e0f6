// A company's OpenID Connect provider, and the official TypeScript client. Each step prints a line of JSON.
//
//   node login.js
//
// 1. Prints the provider's issuer. Its one client is "postern".
// 2. Reads Postern's URL from a line of input, and prints where a browser must go.
// 3. Once the browser has come back, writes a note.
// 4. For each further line, lists the notes, and prints the requests that this took. For "twice", two connections do so, and refresh together.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import Provider from "oidc-provider";

console.info = console.error; // the provider's notices
const print = (value) => console.log(JSON.stringify(value));
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

const [providerServer, issuer] = await listen();
print({ issuer });
const serverUrl = new URL((await lines.next()).value);
const provider = new Provider(issuer, {
  clients: [{ client_id: "postern", client_secret: "s3cret", redirect_uris: [new URL("/oauth/callback", serverUrl).href] }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  claims: { email: ["email", "email_verified"] },
  ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Interaction: 600, Session: 600 },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@x.example`, email_verified: true }) }),
});
providerServer.on("request", provider.callback());

const [callbackServer, home] = await listen();
const saved = {};
const authProvider = {
  redirectUrl: `${home}/callback`,
  clientMetadata: { client_name: "typescript-check", redirect_uris: [`${home}/callback`], grant_types: ["authorization_code", "refresh_token"] },
  state: () => randomUUID(),
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  invalidateCredentials: () => void (saved.tokens = undefined),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  redirectToAuthorization: (url) => void (saved.authorization = url),
};

let requests = [];
let beforeRefresh = () => {};
async function recordedFetch(url, init) {
  if (new URL(url).pathname === "/oauth/token") await beforeRefresh();
  const response = await fetch(url, init);
  requests.push(`${init?.method ?? "GET"} ${new URL(url).pathname} ${response.status}`);
  return response;
}
const newTransport = () => new StreamableHTTPClientTransport(serverUrl, { authProvider, fetch: recordedFetch });

// Returns what a call gives, on a new connection, or else where the client wants a browser to go.
async function call(name, args) {
  const client = new Client({ name: "typescript-check", version: "1.0.0" });
  saved.authorization = undefined;
  try {
    await client.connect(newTransport());
    const result = (await client.callTool({ name, arguments: args })).structuredContent;
    await client.close();
    return { result };
  } catch (error) {
    return { error: String(error), authorization: saved.authorization };
  }
}

async function twice() {
  let arrived = 0, go;
  const both = new Promise((resolve) => (go = resolve));
  beforeRefresh = () => (++arrived === 2 && go(), both);
  const calls = await Promise.all([call("list_note", {}), call("list_note", {})]);
  return { totals: calls.map(({ result, error }) => result?.total ?? error) };
}

function report(outcome) {
  print({ ...outcome, requests });
  requests = [];
}

report(await call("list_note", {}));
const [request, response] = await once(callbackServer, "request");
response.end("Connected");
callbackServer.on("request", (_, later) => later.end());
await newTransport().finishAuth(new URL(request.url, home).searchParams.get("code"));
report(await call("create_note", { body: "from TypeScript" }));
for await (const line of { [Symbol.asyncIterator]: () => lines }) report(await (line === "twice" ? twice() : call("list_note", {})));
process.exit(0);
