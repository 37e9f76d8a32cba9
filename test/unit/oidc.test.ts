import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { readConfig } from "../../src/config/config.js";
import { redact } from "../../src/lib/redact.js";
import { oidcLogins } from "../../src/models/oidc.js";
import { targetOf } from "../../src/models/target.js";
import { listenForTest } from "../support/loopback.js";
import { configOf, converse } from "../support/model/client.js";

const ANTHROPIC = {
  "anthropic-federation-rule-id": "fdrl_1",
  "anthropic-organization-id": "org_1",
  "anthropic-service-account-id": "svac_1",
  "anthropic-workspace-id": "wrkspc_1",
};
const OPENAI = { "openai-identity-provider-id": "idp_1", "openai-service-account-id": "sa_1" };

/** The runner's token service, a provider's exchange and its API, all on one loopback server. */
async function logIn(model, inputs, { status = 200 } = {}) {
  const seen = { exchanges: [], calls: [], urls: [], revoked: "", status };
  let issued = 0;
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (pathname === "/id") return send(200, { value: `id-token-${++issued} for ${searchParams.get("audience")}` });
    if (pathname.endsWith("/oauth/token")) {
      const count = seen.exchanges.push({ beta: request.headers["anthropic-beta"], ...(await json(request)) });
      return send(
        seen.status,
        seen.status === 200 ? { access_token: `access-${count}`, expires_in: 600 } : { error: "no" },
      );
    }
    seen.calls.push(request.headers);
    send(request.headers.authorization === seen.revoked ? 401 : 200, {});
  });
  const origin = `http://127.0.0.1:${await listenForTest(server)}`;
  const env = { ACTIONS_ID_TOKEN_REQUEST_URL: `${origin}/id?v=1`, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "request-token" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  const target = targetOf(model, configOf(inputs), env);
  target.connection.fetch = (url, init) => seen.urls.push(url) && fetch(origin + new URL(url).pathname, init);
  const { connection } = oidcLogins(env)(target);
  const headers = { "x-api-key": connection.apiKey, "anthropic-beta": "other" };
  return { seen, call: () => connection.fetch(`${connection.baseURL}/messages`, { headers }) };
}

test("Anthropic's token comes from a new assertion at half its life, or when it is refused", async () => {
  const { seen, call } = await logIn("claude-opus-4-8", ANTHROPIC);
  await Promise.all([call(), call()]);
  vi.advanceTimersByTime(301_000);
  await call();
  seen.revoked = "Bearer access-2";
  expect((await call()).status).toBe(200);
  expect(seen.urls[0]).toBe("https://api.anthropic.com/v1/oauth/token");
  expect(seen.exchanges).toEqual(
    [1, 2, 3].map((n) => ({
      beta: "oauth-2025-04-20,oidc-federation-2026-04-01",
      grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
      assertion: `id-token-${n} for https://api.anthropic.com`,
      federation_rule_id: "fdrl_1",
      organization_id: "org_1",
      service_account_id: "svac_1",
      workspace_id: "wrkspc_1",
    })),
  );
  expect(seen.calls.map(({ authorization }) => authorization.slice(-1)).join("")).toBe("11223");
  expect(seen.calls[0]["anthropic-beta"]).toBe("other, oauth-2025-04-20");
  expect(seen.calls[0]).not.toHaveProperty("x-api-key");
  expect(redact(`access-3 request-token ${seen.exchanges[0].assertion}`)).toBe("*** *** ***");
});

test("OpenAI's token comes from a token exchange, and outlasts a failed renewal", async () => {
  const { seen, call } = await logIn("openai/gpt-5.4", { ...OPENAI, "openai-oidc-audience": "acme" });
  await call();
  seen.status = 503;
  vi.advanceTimersByTime(301_000);
  await call();
  expect(seen.urls[0]).toBe("https://auth.openai.com/oauth/token");
  expect(seen.exchanges[0]).toEqual({
    grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
    subject_token: "id-token-1 for acme",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    identity_provider_id: "idp_1",
    service_account_id: "sa_1",
  });
  expect(seen.calls.map(({ authorization }) => authorization)).toEqual(["Bearer access-1", "Bearer access-1"]);
});

test("a refused exchange, a missing permission and half a login each name what to change", async () => {
  const { call } = await logIn("openai/gpt-5.4", OPENAI, { status: 403 });
  await expect(call()).rejects.toMatchObject({ remedy: expect.stringContaining("`openai-identity-provider-id`") });
  const chat = await converse("anthropic/claude-opus-4-8", [], { inputs: ANTHROPIC });
  await expect(chat.turn()).rejects.toMatchObject({ remedy: expect.stringContaining("`id-token: write`") });
  const { faults } = readConfig({ INPUT_MODEL: "x", "INPUT_ANTHROPIC-FEDERATION-RULE-ID": "fdrl_1" });
  expect([...faults.values()]).toEqual([expect.stringContaining("Give `anthropic-organization-id` too")]);
});
