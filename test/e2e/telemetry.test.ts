import { expect, onTestFinished, test } from "vitest";
import { canSandbox, realCli } from "../support/capabilities.js";
import { bash, say, together, write } from "../support/model/steps.js";
import { startOtlpReceiver } from "../support/otlp-receiver.js";
import { scene } from "../support/scene.js";

const SECRET = "otlp-canary-5f1c0e7a92";

async function collector(...answer: Parameters<typeof startOtlpReceiver>) {
  const receiver = await startOtlpReceiver(...answer);
  onTestFinished(receiver.close);
  return receiver;
}

test("one trace covers the action's stages and the CLI's spans", async () => {
  const stage = await scene();
  const commentsAtExport: string[] = [];
  const receiver = await collector(() => {
    commentsAtExport.push(stage.github.issueComments.at(-1).body);
    return {};
  });
  const run = await stage.run({
    event: stage.mention("@infer add a note"),
    inputs: {
      "otel-exporter-otlp-endpoint": `${receiver.url}/otlp/`,
      "otel-exporter-otlp-headers": `Authorization=Bearer%20${SECRET}, x-scope=tenant-one,`,
      "otel-service-name": "widgets agent",
      "otel-resource-attributes": "team=broker,note=a%2Cb=c",
      "bash-allow-append": ".*",
    },
    env: { GITHUB_ACTION_REF: "v1" },
    script: [together(write("NOTE.md", "A note.\n"), bash("env; cat /proc/$PPID/environ")), say("Added.")],
  });
  expect(run.outputs.status).toBe("success");
  expect(run.annotations).toEqual([]);

  const spans = receiver.spans();
  const named = (name: string) => spans.filter((span) => span.name === name);
  const [root, ...otherRoots] = spans.filter((span) => !span.parentSpanId);
  expect(otherRoots).toEqual([]);
  expect(root).toMatchObject({ name: "infer-action", attributes: { "infer.run.outcome": "success" } });
  expect(spans.filter((span) => span.parentSpanId === root.spanId).length).toBeGreaterThan(3);
  expect(new Set(spans.map((span) => span.spanId)).size).toBe(spans.length);
  for (const span of spans) {
    expect(span.traceId).toBe(root.traceId);
    expect(["", ...spans.map(({ spanId }) => spanId)]).toContain(span.parentSpanId);
    expect(span.startTimeUnixNano).toBeGreaterThanOrEqual(root.startTimeUnixNano);
    expect(span.endTimeUnixNano).toBeLessThanOrEqual(root.endTimeUnixNano);
  }
  for (const { resource } of [...spans, ...receiver.points()]) {
    expect(resource).toMatchObject({
      "service.name": "widgets agent",
      "service.version": "v1",
      "gen_ai.provider.name": "openai",
      "cicd.pipeline.name": "Infer",
      "cicd.pipeline.run.id": String(run.runId),
      "vcs.repository.url.full": stage.github.repoUrl,
      "github.event_name": "issue_comment",
      team: "broker",
      note: "a,b=c",
    });
  }

  const [agent] = named("invoke_agent infer");
  const { input, output } = run.model.totals;
  expect(agent.attributes).toMatchObject({ "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output });
  const total = (name: string) =>
    receiver.points().reduce((sum, point) => sum + (point.name === name ? point.value : 0), 0);
  expect(total("infer.action.tokens")).toBe(input + output);
  expect(total("infer.action.cost")).toBeCloseTo(Number(run.outputs["cost-usd"]), 4);
  if (realCli) {
    expect(named("session")).toMatchObject([{ parentSpanId: agent.spanId }]);
    expect(named("execute_tool Write")).toHaveLength(1);
    expect(named("chat gpt-4o").map(({ attributes }) => attributes)).toMatchObject(
      Array(2).fill({ "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o" }),
    );
    expect(total("gen_ai.client.token.usage")).toBe(input + output);
  }

  for (const { url, headers } of receiver.requests) {
    expect(url.pathname).toMatch(/^\/otlp\/v1\/(traces|metrics)$/);
    expect(headers).toMatchObject({ authorization: `Bearer ${SECRET}`, "x-scope": "tenant-one" });
  }
  for (const comment of commentsAtExport) expect(comment).toContain("Infer Result: Success");
  const seen = run.model.requests.at(-1).toolResults.at(-1);
  expect(seen).toContain("GITHUB_REPOSITORY=");
  if (canSandbox) expect(seen).not.toContain(SECRET);
  expect(run.log).not.toContain(SECRET);
});

test("without the relay, a failed run exports the action's spans, inside the job's own trace", async () => {
  const [stage, receiver] = [await scene(), await collector()];
  const [traceId, parentSpanId] = ["ab".repeat(16), "cd".repeat(8)];
  const run = await stage.run({
    event: stage.mention("@infer what does add do?"),
    inputs: { "otel-exporter-otlp-endpoint": `${receiver.url}/v1/traces`, "otel-collector": false },
    env: { TRACEPARENT: `00-${traceId}-${parentSpanId}-01` },
    script: [{ status: 401 }],
  });
  expect(run.outputs.status).toBe("failed");
  expect(receiver.requests.map(({ url }) => url.pathname)).toEqual(["/v1/traces"]);
  expect(new Set(receiver.spans().map(({ scope }) => scope))).toEqual(new Set(["infer-action"]));
  expect(receiver.spans()[0]).toMatchObject({
    traceId,
    parentSpanId,
    status: { code: 2 },
    attributes: { "infer.run.outcome": "failed" },
    resource: { "service.name": "infer-action" },
  });
});

test("post exports the trace of a killed run", async () => {
  const [stage, receiver] = [await scene(), await collector()];
  const running = await stage.start({
    event: stage.mention("@infer what does add do?"),
    inputs: { "otel-exporter-otlp-endpoint": receiver.url },
    script: [{ hang: true }],
  });
  await running.model.waitForRequest();
  await running.kill();
  const spans = receiver.spans();
  const [root, ...otherRoots] = spans.filter(({ name }) => name === "infer-action");
  const agent = spans.find(({ name }) => name === "invoke_agent infer");
  expect(otherRoots).toEqual([]);
  expect(agent.parentSpanId).toBe(root.spanId);
  expect(spans.filter((span) => span.endTimeUnixNano <= agent.startTimeUnixNano).length).toBeGreaterThan(0);
});

test("a collector that hangs or redirects costs a warning, and its headers go nowhere else", async () => {
  const [stage, elsewhere] = [await scene(), await collector()];
  const receiver = await collector(({ url }) =>
    url.pathname === "/v1/traces" ? new Promise(() => {}) : { status: 307, headers: { location: elsewhere.url } },
  );
  const run = await stage.run({
    event: stage.mention("@infer what does add do?"),
    inputs: { "otel-exporter-otlp-endpoint": receiver.url, "otel-exporter-otlp-headers": `x-key=${SECRET}` },
    script: [say("It subtracts.")],
  });
  expect([run.exitCode, run.postExitCode, run.outputs.status]).toEqual([0, 0, "success"]);
  expect(run.annotations).toEqual([
    { level: "warning", message: expect.stringContaining("could not be reached") },
    { level: "warning", message: expect.stringContaining("answered 307 to the metrics") },
  ]);
  expect(elsewhere.requests).toEqual([]);
});

test("a login in the endpoint is pointed out, and not printed", async () => {
  const [stage, receiver] = [await scene(), await collector()];
  const run = await stage.run({
    event: stage.mention("@infer what does add do?"),
    inputs: { "otel-exporter-otlp-endpoint": receiver.url.replace("://", `://ci:${SECRET}@`) },
    script: [say("It subtracts.")],
  });
  expect(run.annotations).toEqual([{ level: "warning", message: expect.stringContaining("holds a login") }]);
  expect(run.log).not.toContain(SECRET);
});
