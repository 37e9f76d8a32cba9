import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { redact } from "../../src/lib/redact.js";
import { converse } from "../support/model/client.js";
import { bash } from "../support/model/steps.js";

async function fileWith(name: string, content: string) {
  const folder = await mkdtemp(join(tmpdir(), "infer-login-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, name), content, { mode: 0o755 });
  return { folder, path: join(folder, name) };
}

/** What google-github-actions/auth leaves for workload identity federation, with both exchanges on loopback. */
async function googleLogin() {
  const server = createServer((request, response) => {
    const body = request.url === "/id" ? { value: "job-identity" } : { access_token: "google-token", expires_in: 3600 };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const credentials = {
    type: "external_account",
    audience: "pool",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/token`,
    credential_source: {
      url: `${url}/id`,
      headers: { Authorization: "Bearer made-up-request-token" },
      format: { type: "json", subject_token_field_name: "value" },
    },
  };
  const { path } = await fileWith("credentials.json", JSON.stringify(credentials));
  return { GOOGLE_APPLICATION_CREDENTIALS: path, GOOGLE_CLOUD_PROJECT: "project" };
}

test("Bedrock signs with the job's AWS session", async () => {
  const env = {
    AWS_REGION: "eu-west-1",
    AWS_ACCESS_KEY_ID: "MADEUP",
    AWS_SECRET_ACCESS_KEY: "made-up-aws-secret",
    AWS_SESSION_TOKEN: "made-up-aws-session",
  };
  const chat = await converse("bedrock/amazon.nova-pro-v1:0", [], { inputs: { "bedrock-api-key": "" }, env });
  await chat.turn();
  expect(chat.server.requests[0].headers).toMatchObject({
    authorization: expect.stringMatching(/^AWS4-HMAC-SHA256 Credential=MADEUP\/\d+\/eu-west-1\/bedrock/),
    "x-amz-security-token": "made-up-aws-session",
  });
  expect(redact("made-up-aws-secret made-up-aws-session")).toBe("*** ***");
});

test.each([
  ["gemini-3-pro-preview", 0],
  ["claude-sonnet-4-5@20250929", 4],
])("Vertex calls %s with the job's Google login", async (name, marks) => {
  const env = await googleLogin();
  const chat = await converse(`vertex/${name}`, [{ ...bash("ls"), thinking: "Hm" }], {
    inputs: { "vertex-api-key": "" },
    env,
  });
  await chat.turn();
  chat.messages.push({ role: "user", content: "A reminder." });
  await chat.turn();
  const { headers, body } = chat.server.requests[1];
  expect(headers.authorization).toBe("Bearer google-token");
  expect(body).toContain("signature-1");
  expect(body.match(/cache_control/g) ?? []).toHaveLength(marks);
  expect(redact("made-up-request-token")).toBe("***");
});

test("Claude on Vertex is refused without a login, before any request", async () => {
  const { models } = await converse("vertex/claude-opus-4-8", []);
  const call = models.complete("vertex/claude-opus-4-8", { messages: [] }, new AbortController().signal);
  await expect(call).rejects.toThrow("GOOGLE_APPLICATION_CREDENTIALS");
});

// The host's environment is read once in a process, so both tests put their `az` in the same folder.
const programs = mkdtempSync(join(tmpdir(), "az-"));
vi.stubEnv("PATH", `${programs}:${process.env.PATH}`);
afterAll(() => rmSync(programs, { recursive: true }));

function withAz(script) {
  writeFileSync(join(programs, "az"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return converse("azure/gpt-5", [], { inputs: { "azure-api-key": "" } });
}

test("Azure asks `az` for one token", async () => {
  const chat = await withAz('echo "azure-token-$$"');
  await chat.turn();
  await chat.turn();
  const [first, second] = chat.server.requests.map(({ headers }) => `${headers.authorization}`);
  expect(first).toMatch(/^Bearer azure-token-\d+$/);
  expect(second).toBe(first);
  expect(redact(first)).toBe("Bearer ***");
});

test("Azure without a key or a login names both", async () => {
  const chat = await withAz("echo Please run az login >&2; exit 1");
  await expect(chat.turn()).rejects.toMatchObject({ remedy: "Set `azure-api-key`, or run `azure/login` first." });
});
