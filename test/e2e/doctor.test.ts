import { expect, test } from "vitest";
import { hasMode } from "../sandbox/modes.js";
import { canSandbox } from "../support/capabilities.js";
import { installApp } from "../support/github/app.js";
import { scene } from "../support/scene.js";

const linesWith = (mark, { outputs }) => outputs.response.split("\n").filter((line) => line.includes(mark));
const set = (settings) => (s) => void Object.assign(s.github.settings, settings);
const forbid = (match) => (s) => void s.github.fault({ match, status: 403, times: "always" });

async function ask(prepare, files?) {
  const s = await scene({ files: { ".github/workflows/ci.yml": "on: pull_request\n", ...files } });
  const run = await s.run({ event: s.mention("@infer /doctor"), ...prepare(s) });
  expect([s.github.pushes, s.github.pulls, s.github.issues.length]).toEqual([[], [], 1]);
  return { ...run, s };
}

test("a sound workflow passes, by one tiny call and with no agent", async () => {
  const files = { "package-lock.json": '{"lockfileVersion":3,"packages":{}}' };
  const run = await ask(
    (s) => ({ inputs: { ...installApp(s.github).inputs, model: "anthropic/claude-opus-4-8" } }),
    files,
  );
  expect(run).toMatchObject({ exitCode: 0, outputs: { status: "success", result: "The workflow is ready" } });
  expect(run.model.requests.map(({ body }) => body.length < 1000)).toEqual([true]);
  const { body } = run.s.github.issueComments[1];
  for (const text of [body, run.summary, run.log])
    expect(text).toMatch(/answers, and has .* 1,000,000 tokens. That call cost/);
  expect(body).toMatch(/`contents: write`.*`statuses: read`[\s\S]*knows its own[\s\S]*pushes start it/);
  expect(run.s.github.app.tokens).toMatchObject([{ revoked: true }]);
  if (!canSandbox) return;
  expect(body).toMatch(/network is closed[\s\S]*npm ci/);
  expect(linesWith("⚠️", run)).toEqual([]);
});

test.each([
  ["an input", () => ({ inputs: { "max-turns": "many" } }), /Inputs.*`max-turns`/],
  ["the CLI", () => ({ inputs: { "infer-path": "/no/such/infer" } }), /CLI.*`infer-path`/],
  [
    "the download",
    (s) => ({ inputs: { "infer-path": "", "releases-url": `${s.github.url}/none` } }),
    /CLI.*`releases-url`/,
  ],
  [
    "the OIDC login",
    () => ({ inputs: { model: "anthropic/x", "anthropic-federation-rule-id": "r", "anthropic-organization-id": "o" } }),
    /Model.*`id-token: write`/,
  ],
  ["the key", () => ({ script: { status: 401 } }), /Model.*`openai-api-key`/],
  ["the price under a cap", () => ({ inputs: { model: "nvidia/x", "max-cost-usd": 1 } }), /Model.*`model-pricing`/],
  ["a fallback", () => ({ inputs: { "fallback-model": "groq/x" } }), /Fallback model.*`groq-api-key`/],
  ["contents", forbid(({ query }) => query.service === "git-receive-pack"), /Add `contents: write` to the workflow's/],
  ["issues", forbid(/^POST .*\/issues$/), /Add `issues: write`/],
  ["pull-requests", forbid(/^POST .*\/pulls$/), /Add `pull-requests: write`/],
  ["the setting", set({ canCreatePulls: false }), /Pull requests.*Allow GitHub Actions to create/],
  ["the identity", set({ viewer: "other[bot]", knowsViewer: false }), /Comments.*`github-app-slug: other`/],
  [
    "the App",
    (s) => ({ inputs: Object.assign(installApp(s.github), { installed: false }).inputs }),
    /Login.*install the App/,
  ],
])("with %s broken, that line alone fails and names the change", async (_, prepare, line) => {
  const run = await ask(prepare);
  expect(linesWith("❌", run)).toEqual([expect.stringMatching(line)]);
  expect([run.exitCode, run.outputs.status]).toEqual([1, "failed"]);
  expect(run.s.github.issueComments.slice(1)).toMatchObject([{ body: expect.stringMatching(line) }]);
});

test.runIf(hasMode("root")).each([
  ["sandbox", "-sys_admin,-setfcap", /Sandbox.*`sandbox: false`/],
  ["wall", "-net_admin,-setfcap", /Sandbox.*`network-allow: "\*"`/],
])("a runner that cannot make the %s fails that line", async (_, capabilities, line) => {
  const run = await ask(() => ({ wrap: (argv) => ["setpriv", `--bounding-set=${capabilities}`, ...argv] }));
  expect(linesWith("❌", run)).toEqual([expect.stringMatching(line)]);
});

test("without a checkout, each line that needs one says so", async () => {
  const failures = linesWith("❌", await ask(() => ({ checkout: false })));
  expect(failures.at(-1)).toContain("Set-up");
  for (const line of failures) expect(line).toContain("`actions/checkout`");
});

test("as a direct prompt, what a run can do without is a warning", async () => {
  const run = await ask((s) => {
    set({ canReadChecks: false, canReadActions: false })(s);
    const inputs = { "direct-prompt": "/doctor", model: "nvidia/x", "network-allow": "*" };
    return { event: s.github.events.workflowDispatch(), inputs };
  });
  const advice = [
    "sandbox|network-allow",
    "model-pricing",
    "context-window",
    "actions: read",
    "checks: read",
    "statuses: read",
    "target-issue",
    "github-app-client-id",
  ];
  expect(linesWith("⚠️", run)).toEqual(advice.map((change) => expect.stringMatching(`Next:.*(${change})`)));
  expect([run.exitCode, run.summary]).toEqual([0, expect.stringContaining("The workflow is ready")]);
});
