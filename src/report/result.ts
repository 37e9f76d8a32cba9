// The result as Markdown, for the comment and for the job summary.
import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { World } from "../edges/world.js";
import { paragraphs, plural, shortSha } from "../text/format.js";
import { bullets, code, details, fenced, plain, urlPath } from "../text/markdown.js";
import { tamed } from "../text/prose.js";
import { FOOTER_MARKER } from "../text/record.js";
import { redact } from "../text/redact.js";
import { checklist, checksText, lineCounts } from "../text/work.js";
import type { Problem } from "../values/error.js";
import type { Artifacts, RunState } from "../values/journal.js";
import { type AgentRun, openTodos } from "../values/run.js";
import type { Delivery, Patch } from "../values/work.js";
import { reviewSection } from "./findings.js";
import { footer } from "./footer.js";
import type { Report } from "./report.js";

type Setting = Pick<World, "job" | "config">;

const HEADINGS = {
  success: "## ✅ Infer Result: Success",
  "stopped-early": "## ⚠️ Infer Result: Stopped early",
  failed: "## ❌ Infer Result: Failed",
};

const quoted = (text: string) => text.replace(/^/gm, "> ");
const problemText = ({ cause, remedy }: Problem) => quoted(tamed(`${cause}\n\n**Next:** ${remedy}`, 4000));

function whereTheWorkIs(state: RunState, { branch, pull, compareUrl }: Delivery, { job, config }: Setting): string {
  const size = state.files?.length ? ` · ${plural(state.files.length, "file")}, ${lineCounts(state.files)}` : "";
  const branchLink = branch && `[${code(branch)}](${job.repoUrl}/tree/${urlPath(branch)})`;
  const link = pull && `[#${pull.number}](${pull.url})`;
  if (compareUrl) return `**Branch:** ${branchLink}${size} · [Compare and open a pull request](${compareUrl})`;
  if (!pull) return "";
  if (pull.closed) return `**Pull request:** ${link} was ${pull.closed} during the run${size}`;
  if (!pull.own) return `**Pushed** to ${branchLink}${size}`;
  const draft = config["require-push-approval"] ? "is a draft, for you to approve" : "is a draft";
  const open = state.draftsRefused ? "is open (this repository has no drafts)" : "is ready for review";
  return `**Pull request:** ${link} ${pull.draft ? draft : open}${size}`;
}

function patchText({ path, holds, url }: Patch, state: RunState, room: number, runUrl: string): string {
  const name = basename(path);
  const base = holds === "everything" ? ` on ${shortSha(state.onto ?? state.plan?.start ?? "")}` : "";
  const how = `Apply it${base} with \`git ${holds === "submodules" ? "apply" : "am"} ${name}\`.`;
  const bytes = statSync(path).size < room ? readFileSync(path) : undefined;
  const shown = bytes && isUtf8(bytes) && (!url || bytes.length < 10_000);
  const where = url ? `[${name}](${url})` : shown ? "below" : `in the [job summary](${runUrl}), or at ${code(path)}`;
  return paragraphs(`**Patch:** ${where}. ${how}`, shown && details(name, fenced(`${bytes}\n`, "diff")));
}

function planText(agent: AgentRun): string {
  const { todos } = agent;
  const open = openTodos(agent).length;
  if (open > 0) return `**Plan** (${todos.length - open} of ${todos.length} done)\n\n${checklist(todos)}`;
  return todos.length > 0 ? details(`Plan: ${plural(todos.length, "step")}, all done`, checklist(todos)) : "";
}

function blockedText({ blocked }: AgentRun): string {
  const lines = blocked.map(
    ({ command, entry }) => `${code(command, 200)}${entry ? ` needs ${code(entry, 100)}` : ""}`,
  );
  return paragraphs(
    `**${plural(blocked.length, "command")} blocked.** Set \`allow-commands: true\` for the usual development tools, or add an entry to \`bash-allow-append\`:`,
    bullets(lines, 10),
  );
}

function artifactsText({ url, files, images }: Artifacts): string {
  const names = files.slice(0, 20).map((file) => code(file, 100));
  return paragraphs(
    ...images.map((image) => `![${plain(image.name, 100)}](${image.url})`),
    files.length > 0 &&
      `**${url ? `[Artifacts](${url})` : "Artifacts"}:** ${names.join(", ")}${files.length > 20 ? ", …" : ""}`,
  );
}

/** At most `most` characters. The answer gives way to the rest, and `whenCut` then says where all of it is. */
export function renderResult(report: Report, setting: Setting, most: number, whenCut: string): string {
  const { state, status, problems } = report;
  const { agent, delivery, artifacts } = state;
  const { job, config } = setting;
  const patches = delivery?.patches ?? [];
  const before = redact(paragraphs(HEADINGS[status], ...problems.map(problemText)));
  const after = redact(
    paragraphs(
      state.reviewResult && reviewSection(state, job),
      delivery && whereTheWorkIs(state, delivery, setting),
      ...patches.map((patch) => patchText(patch, state, most / 2 / patches.length, job.runUrl)),
      (delivery?.branch || patches.length > 0) && checksText(state),
      planText(agent),
      agent.blocked.length > 0 && blockedText(agent),
      artifacts && artifactsText(artifacts),
      ...state.notes,
      FOOTER_MARKER,
      config["show-footer"] ? `---\n\n${footer(report, job)}` : status !== "success" && `[View Job](${job.runUrl})`,
    ),
  );
  const room = Math.max(2000, most - before.length - after.length - 1000);
  const whole = paragraphs(before, agent.answer && tamed(redact(agent.answer), room, whenCut), after);
  return whole.length <= most ? whole : tamed(whole.replace(FOOTER_MARKER, ""), most - 1000, whenCut);
}
