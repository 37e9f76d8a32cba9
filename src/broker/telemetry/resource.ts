// What identifies a run's telemetry. Main and post work it out alike.
import { createHash } from "node:crypto";
import { splitModel } from "../../config/model.js";
import type { Run } from "../../edges/feature.js";

const TRACEPARENT = /^00-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-[\da-f]{2}$/;

const idFor = ({ job, journal }: Run, name: string, digits: number) =>
  createHash("sha256")
    .update([job.runUrl, job.runAttempt, journal.state.key, name].join("\n"))
    .digest("hex")
    .slice(0, digits);

export const spanId = (run: Run, name: string) => idFor(run, name, 16);

/** A job that is traced already says so in `TRACEPARENT`, and the run joins that trace. */
export function traceContext(run: Run) {
  const [, traceId = idFor(run, "trace", 32), parentId] = TRACEPARENT.exec(run.job.env.TRACEPARENT ?? "") ?? [];
  return { traceId, parentId, rootId: spanId(run, "root"), agentId: spanId(run, "agent") };
}

export function resourceOf({ config, job, journal }: Run): Record<string, string> {
  const { env } = job;
  const attributes = {
    "service.name": config["otel-service-name"],
    "service.version": env.GITHUB_ACTION_REF || "local",
    "gen_ai.provider.name": splitModel(journal.state.model).provider,
    "cicd.pipeline.name": env.GITHUB_WORKFLOW,
    "cicd.pipeline.run.id": job.runId,
    "cicd.pipeline.run.url.full": job.runUrl,
    "cicd.pipeline.task.name": env.GITHUB_JOB,
    "vcs.repository.name": job.repo,
    "vcs.repository.url.full": job.repoUrl,
    "vcs.ref.head.name": env.GITHUB_HEAD_REF || env.GITHUB_REF_NAME,
    "vcs.ref.head.revision": env.GITHUB_SHA,
    "github.repository": `${job.owner}/${job.repo}`,
    "github.actor": env.GITHUB_ACTOR,
    "github.event_name": job.eventName,
    "github.run_attempt": job.runAttempt,
    "github.issue.number": journal.state.request.subject?.number.toString(),
    ...config["otel-resource-attributes"],
  };
  return Object.fromEntries(Object.entries(attributes).flatMap(([key, value]) => (value ? [[key, value]] : [])));
}
