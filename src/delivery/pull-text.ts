import { oneLine, paragraphs } from "../text/format.js";
import { plain } from "../text/markdown.js";
import { tamed } from "../text/prose.js";
import { marker } from "../text/record.js";
import { askedFor, titleOf } from "../text/title.js";
import { checklist, checksText, fileList } from "../text/work.js";
import { openTodos } from "../values/run.js";
import type { Delivering } from "./push.js";

const MOST_CHARACTERS = 65_000;
const END = marker("end");

export function pullTitle({ journal, config }: Delivering): string {
  const { request, proposed } = journal.state;
  const issue = request.kind !== "direct" && request.subject?.isPull === false && request.subject.number;
  return oneLine(proposed?.title || `${issue ? `Fix #${issue}: ` : ""}${titleOf(request, config)}`, 200);
}

function opening({ journal }: Delivering): string {
  const { subject, kind } = journal.state.request;
  const link = subject && `${subject.isPull || kind === "direct" ? "Requested in" : "Resolves"} #${subject.number}`;
  return paragraphs(marker("pull"), link);
}

function summary({ journal, config, job }: Delivering, first: boolean): string {
  const { agent, files, proposed, request } = journal.state;
  const text = proposed?.body || agent.answer;
  return paragraphs(
    first ? text && "## Summary" : `## Follow-up: ${plain(askedFor(request, config))}`,
    text && tamed(text, 20_000, `*The rest is in the [job summary](${job.runUrl}).*`),
    files?.length && `${first ? "##" : "###"} Changes\n\n${fileList(files)}`,
  );
}

function status({ journal, job }: Delivering): string {
  const { agent, ending } = journal.state;
  const remaining = openTodos(agent);
  if (!ending) return `## Status\n\nThe agent is [still working](${job.runUrl}) on this.`;
  return paragraphs(
    "## Status",
    ending.kind !== "done" && `The agent stopped before it had finished. The [job](${job.runUrl}) says why.`,
    remaining.length > 0 && `What remains:\n\n${checklist(remaining)}`,
    checksText(journal.state),
  );
}

const section = (name: string, text: string) => `${marker(name)}\n${text}\n${END}`;

function without(body: string, name: string): string {
  const start = body.indexOf(marker(name));
  const end = body.indexOf(END, start);
  return start < 0 || end < 0 ? body : paragraphs(body.slice(0, start).trim(), body.slice(end + END.length).trim());
}

/** Replaces this run's part and the status. What earlier runs and people wrote stays. */
export function pullBody(run: Delivering, current = ""): string {
  const own = `run ${run.journal.state.key}`;
  const rest = without(without(current, own), "status") || opening(run);
  const parts = [section(own, summary(run, !rest.includes("<!-- infer-action:run "))), section("status", status(run))];
  const candidates = [paragraphs(rest, ...parts), paragraphs(rest, parts[1])];
  return candidates.find((body) => body.length < MOST_CHARACTERS) ?? current;
}
