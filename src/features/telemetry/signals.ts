// The action's own spans and metrics, in OTLP's JSON encoding.

import { createHash } from "node:crypto";
import { PROVIDERS } from "../../config/providers.js";
import type { RunStatus } from "../../github/record.js";
import type { Timing } from "../../lib/log.js";
import { isProvider, splitModel } from "../../models/target.js";
import type { RunContext } from "../../run/context.js";
import type { OtlpRequest } from "./telemetry.js";

const scope = { name: "infer-action" };
const INTERNAL = 1;
const ERROR = 2;
const DELTA = 1;

type Values = Record<string, string | number | undefined>;

function attributesOf(values: Values) {
  const typed = (value: string | number) =>
    typeof value === "string" ? { stringValue: value } : { intValue: String(value) };
  return Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : { key, value: typed(value) }));
}

const nanoseconds = (ms: number) => `${Math.round(ms * 1000)}000`;

export function traceOf(run: RunContext, stages: Timing[], status: RunStatus): OtlpRequest {
  const { traceId, parentId, rootId, agentId } = traceContext(run);
  const { startedAt, task, agent } = run.journal;
  const { model, ending } = run.journal.run;
  const { result: delivery } = run.journal.delivery;
  const span = (id: string, parent: string | undefined, { name, start, end, failed }: Timing, values: Values = {}) => ({
    traceId,
    spanId: id,
    parentSpanId: parent,
    name,
    kind: INTERNAL,
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(end),
    attributes: attributesOf({ ...values, "error.type": failed ? "_OTHER" : undefined }),
    status: failed ? { code: ERROR } : {},
  });

  const start = Math.min(startedAt, ...stages.map((stage) => stage.start));
  const end = Math.max(Date.now(), ...stages.map((stage) => stage.end));
  const whole = { name: "infer-action", start, end, failed: status === "failed" };
  const spans = [
    span(rootId, parentId, whole, {
      "infer.run.outcome": status.replace("-", "_"),
      "infer.run.ending": ending?.kind,
      "infer.request.intent": task.intent,
      "vcs.change.id": delivery?.pull?.number.toString(),
    }),
    ...stages.map((stage, index) => {
      const id = spanId(run, String(index));
      if (!stage.isTool) return span(id, rootId, stage);
      const tool = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": stage.name };
      return span(id, agentId, { ...stage, name: `execute_tool ${stage.name}` }, tool);
    }),
  ];
  if (agent.startedAt) {
    const until = agent.durationMs === undefined ? end : agent.startedAt + agent.durationMs;
    const working = {
      name: "invoke_agent infer",
      start: agent.startedAt,
      end: until,
      failed: ending?.kind === "failed",
    };
    spans.push(
      span(agentId, rootId, working, {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "infer",
        "gen_ai.provider.name": providerName(model),
        "gen_ai.request.model": splitModel(model).name,
        "gen_ai.usage.input_tokens": agent.usage.inputTokens,
        "gen_ai.usage.cache_read.input_tokens": agent.usage.cachedTokens,
        "gen_ai.usage.output_tokens": agent.usage.outputTokens,
      }),
    );
  }
  const resource = { attributes: attributesOf(resourceOf(run)) };
  return { signal: "traces", body: { resourceSpans: [{ resource, scopeSpans: [{ scope, spans }] }] } };
}

/** The meter's totals, which include the side calls that the CLI never sees. They have names apart from the CLI's. */
export function metricsOf(run: RunContext, stages: Timing[]): OtlpRequest[] {
  const { startedAt, agent } = run.journal;
  const { model } = run.journal.run;
  const { requests, inputTokens, outputTokens, cost } = agent.usage;
  if (requests === 0) return [];
  const period = { startTimeUnixNano: nanoseconds(startedAt), timeUnixNano: nanoseconds(Date.now()) };
  const point = (values: Values, data: object) => ({ attributes: attributesOf(values), ...period, ...data });
  const sum = (name: string, unit: string, dataPoints: object[]) => ({
    name,
    unit,
    sum: { aggregationTemporality: DELTA, isMonotonic: true, dataPoints },
  });
  const byType = (amounts: Record<string, number>) =>
    Object.entries(amounts).map(([type, asDouble]) =>
      point({ "gen_ai.request.model": splitModel(model).name, "gen_ai.token.type": type }, { asDouble }),
    );
  // The workspace tools' calls, under the names that the CLI uses for its own tools.
  const tools = new Map<string, { values: Values; count: number; sum: number }>();
  for (const { name, failed, start, end } of stages.filter(({ isTool }) => isTool)) {
    const values = { "gen_ai.tool.name": name, "infer.tool.outcome": failed ? "error" : "success" };
    const { count = 0, sum = 0 } = tools.get(`${name} ${failed}`) ?? {};
    tools.set(`${name} ${failed}`, { values, count: count + 1, sum: sum + (end - start) / 1000 });
  }
  const calls = [...tools.values()].map(({ values, count }) => point(values, { asInt: count }));
  const dataPoints = [...tools.values()].map(({ values, ...totals }) => point(values, totals));
  const durations = {
    name: "gen_ai.execute_tool.duration",
    unit: "s",
    histogram: { aggregationTemporality: DELTA, dataPoints },
  };
  const metrics = [
    sum("infer.action.tokens", "{token}", byType({ input: inputTokens, output: outputTokens })),
    ...(cost ? [sum("infer.action.cost", "USD", byType(cost))] : []),
    ...(tools.size > 0 ? [sum("infer.agent.tool.calls", "{call}", calls), durations] : []),
  ];
  const resource = { attributes: attributesOf(resourceOf(run)) };
  return [{ signal: "metrics", body: { resourceMetrics: [{ resource, scopeMetrics: [{ scope, metrics }] }] } }];
}

// What identifies a run's telemetry. Main and post work it out alike.

const TRACEPARENT = /^00-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-[\da-f]{2}$/;

const idFor = ({ job, journal }: RunContext, name: string, digits: number) =>
  createHash("sha256")
    .update([job.runUrl, job.runAttempt, journal.key, name].join("\n"))
    .digest("hex")
    .slice(0, digits);

const spanId = (run: RunContext, name: string) => idFor(run, name, 16);

/** A job that is traced already says so in `TRACEPARENT`, and the run joins that trace. */
export function traceContext(run: RunContext) {
  const [, traceId = idFor(run, "trace", 32), parentId] = TRACEPARENT.exec(run.job.env.TRACEPARENT ?? "") ?? [];
  return { traceId, parentId, rootId: spanId(run, "root"), agentId: spanId(run, "agent") };
}

function providerName(model: string): string {
  const { provider } = splitModel(model);
  return (isProvider(provider) && PROVIDERS[provider].telemetryName) || provider;
}

export function resourceOf({ config, job, journal }: RunContext): Record<string, string> {
  const { env } = job;
  const attributes = {
    "service.name": config["otel-service-name"],
    "service.version": env.GITHUB_ACTION_REF || "local",
    "gen_ai.provider.name": providerName(journal.run.model),
    "cicd.pipeline.name": env.GITHUB_WORKFLOW,
    "cicd.pipeline.run.id": job.runId,
    "cicd.pipeline.run.url.full": job.runUrl,
    "cicd.pipeline.task.name": env.GITHUB_JOB,
    "vcs.repository.name": job.repo.repo,
    "vcs.repository.url.full": job.repoUrl,
    "vcs.ref.head.name": env.GITHUB_HEAD_REF || env.GITHUB_REF_NAME,
    "vcs.ref.head.revision": env.GITHUB_SHA,
    "github.repository": job.repository,
    "github.actor": env.GITHUB_ACTOR,
    "github.event_name": job.eventName,
    "github.run_attempt": job.runAttempt,
    "github.issue.number": journal.task.subject?.number.toString(),
    ...config["otel-resource-attributes"],
  };
  return Object.fromEntries(Object.entries(attributes).flatMap(([key, value]) => (value ? [[key, value]] : [])));
}
