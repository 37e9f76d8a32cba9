import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { found, Refusal } from "./records.js";
import type { Routes } from "./rest.js";
import type { State } from "./state.js";

const GRANTED = {
  ...{ contents: "write", issues: "write", pull_requests: "write", actions: "write", checks: "read" },
  ...{ statuses: "read", metadata: "read", workflows: "write", administration: "write" },
};

let keys: ReturnType<typeof generateKeyPairSync>;

/** Installs an App with a made-up key, and returns it with the inputs that log in as it. */
export function installApp(state: State, { lifeMs = 3_600_000, permissions = GRANTED as object } = {}) {
  keys ??= generateKeyPairSync("rsa", { modulusLength: 2048 });
  const privateKey = keys.privateKey.export({ type: "pkcs1", format: "pem" }) as string;
  const tokens: { token: string; endsAt: number; revoked?: boolean; asked: object }[] = [];
  state.settings.viewer = "infer-bot[bot]";
  state.app = {
    ...{ lifeMs, permissions, tokens, privateKey, installed: true },
    inputs: { "github-app-client-id": "Iv23liMadeUp", "github-app-private-key": privateKey },
  };
  return state.app;
}

export const isLiveAppToken = ({ app }: State, token: string) =>
  Boolean(app?.tokens.some((one) => one.token === token && !one.revoked && Date.now() < one.endsAt));

export function isAppJwt({ app }: State, token: string) {
  const [header, claims, signature] = token.split(".");
  if (!app || !signature) return false;
  const { iss, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
  const isSigned = verify(
    "sha256",
    Buffer.from(`${header}.${claims}`),
    keys.publicKey,
    Buffer.from(signature, "base64url"),
  );
  return isSigned && iss === app.inputs["github-app-client-id"] && exp * 1000 > Date.now();
}

/** These take the App's JWT, and no other route does. */
export const APP_PATH = /^\/app\/|^\/repos\/.*\/installation$/;

export const appRoutes: Routes = {
  "GET /repos/{owner}/{repo}/installation": ({ state: { app } }) =>
    found(app.installed ? { id: 7, app_slug: "infer-bot", account: null, permissions: app.permissions } : undefined),
  "POST /app/installations/{installation_id}/access_tokens": ({ state: { app }, body }) => {
    if (!app.installed) throw new Refusal(404, "Not Found");
    if (
      Object.entries(body.permissions ?? {}).some(([name, level]) => ![level, "write"].includes(app.permissions[name]))
    ) {
      throw new Refusal(422, "The permissions requested are not granted to this installation.");
    }
    const [token, endsAt] = [`ghs_7_canary${randomBytes(16).toString("hex")}`, Date.now() + app.lifeMs];
    app.tokens.push({ token, endsAt, asked: body });
    return { token, expires_at: new Date(endsAt).toISOString() };
  },
  "DELETE /installation/token": ({ state: { app }, token }) => {
    found(app.tokens.find((one) => one.token === token)).revoked = true;
  },
};
