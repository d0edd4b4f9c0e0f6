// A real OAuth provider on loopback, and a browser that signs in to it.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

// Starts the provider. Its tokens, JWTs by default, are for whichever resource the client asks for.
export async function startProvider({ format = "jwt", clients = [] } = {}) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    clients,
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    scopes: ["openid", "offline_access", "mcp"],
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    issueRefreshToken: () => true,
    features: {
      introspection: { enabled: true, allowedPolicy: (_, client) => client.clientId === "postern" },
      revocation: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: format }),
      },
    },
  });
  server.on("request", provider.callback());
  return issuer;
}

// Follows an authorization URL through the sign-in and consent forms, and returns the code.
export async function signIn(url, login, redirectUrl) {
  const cookies = new Map();
  let form;
  for (let step = 0; step < 20; step++) {
    const response = await fetch(url, {
      method: form ? "POST" : "GET",
      body: form,
      redirect: "manual",
      headers: { cookie: [...cookies.values()].join("; ") },
    });
    for (const [cookie] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(cookie.split("=")[0], cookie);
    }
    const page = await response.text();
    if (response.headers.has("location")) {
      [url, form] = [new URL(response.headers.get("location"), url), undefined];
      if (!url.href.startsWith(redirectUrl)) continue;
      if (!url.searchParams.has("code")) throw new Error(`refused: ${url.search}`);
      return url.searchParams.get("code");
    }
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!prompt) throw new Error(`${url} answered ${response.status}: ${page}`);
    form = new URLSearchParams({ prompt, login, password: "any" });
  }
  throw new Error("signing in did not end");
}
