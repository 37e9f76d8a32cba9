// The action's own spans and metrics, in OTLP's JSON encoding.
import { splitModel } from "../../config/model.js";
import type { Run } from "../../edges/feature.js";
import type { Stage } from "../../edges/stages.js";
import type { Payload } from "./collector.js";
import { resourceOf, spanId, traceContext } from "./resource.js";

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

export function traceOf(run: Run, stages: Stage[]): Payload {
  const { traceId, parentId, rootId, agentId } = traceContext(run);
  const { startedAt, request, model, agent, ending, status, delivery } = run.journal.state;
  const span = (id: string, parent: string | undefined, { name, start, end, failed }: Stage, values: Values = {}) => ({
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
      "infer.run.outcome": status?.replace("-", "_"),
      "infer.run.ending": ending?.kind,
      "infer.request.intent": request.intent,
      "vcs.change.id": delivery?.pull?.number.toString(),
    }),
    ...stages.map((stage) => span(spanId(run, `${stage.name} ${stage.start}`), rootId, stage)),
  ];
  if (agent.startedAt) {
    const { provider, name } = splitModel(model);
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
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": name,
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
export function metricsOf(run: Run): Payload[] {
  const { startedAt, model, agent } = run.journal.state;
  const { requests, inputTokens, outputTokens, cost } = agent.usage;
  if (requests === 0) return [];
  const sum = (name: string, unit: string, byType: Record<string, number>) => ({
    name,
    unit,
    sum: {
      aggregationTemporality: DELTA,
      isMonotonic: true,
      dataPoints: Object.entries(byType).map(([type, asDouble]) => ({
        attributes: attributesOf({ "gen_ai.request.model": splitModel(model).name, "gen_ai.token.type": type }),
        startTimeUnixNano: nanoseconds(startedAt),
        timeUnixNano: nanoseconds(Date.now()),
        asDouble,
      })),
    },
  });
  const metrics = [
    sum("infer.action.tokens", "{token}", { input: inputTokens, output: outputTokens }),
    ...(cost ? [sum("infer.action.cost", "USD", cost)] : []),
  ];
  const resource = { attributes: attributesOf(resourceOf(run)) };
  return [{ signal: "metrics", body: { resourceMetrics: [{ resource, scopeMetrics: [{ scope, metrics }] }] } }];
}
