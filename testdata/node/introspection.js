// Starts a provider of opaque tokens and prints its issuer. Then, for each line "RESOURCE SCOPE...", it prints ana's tokens;
// and for "revoke TOKEN", the status of that.
import { createInterface } from "node:readline";
import { signIn, startProvider } from "./oauth-provider.js";

const redirect_uri = "http://127.0.0.1/callback";
const issuer = await startProvider({
  format: "opaque",
  clients: [
    { client_id: "chat", token_endpoint_auth_method: "none", redirect_uris: [redirect_uri], grant_types: ["authorization_code", "refresh_token"] },
    { client_id: "postern", client_secret: "s3cret +:%", redirect_uris: [], grant_types: [], response_types: [] },
  ],
});
console.log(JSON.stringify({ issuer }));

const post = (path, form) => fetch(issuer + path, { method: "POST", body: new URLSearchParams({ client_id: "chat", ...form }) });
const code_verifier = "v".repeat(43);
const code_challenge = Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(code_verifier))).toString("base64url");

for await (const line of createInterface({ input: process.stdin })) {
  const [resource, ...rest] = line.split(" ");
  if (resource === "revoke") {
    console.log((await post("/token/revocation", { token: rest[0] })).status);
    continue;
  }
  const query = new URLSearchParams({
    client_id: "chat", response_type: "code", redirect_uri, resource, scope: rest.join(" "), code_challenge, code_challenge_method: "S256",
  });
  const code = await signIn(`${issuer}/auth?${query}`, "ana", redirect_uri);
  const tokens = await post("/token", { grant_type: "authorization_code", code, code_verifier, redirect_uri, resource });
  console.log(await tokens.text());
}
process.exit();
