// What a tool call costs, and what large input does to a run. GitHub answers at once here, so that it hides nothing.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { processesUnder, processRow } from "../../src/sandbox/process-tree.js";
import { serveOnLoopback } from "../support/loopback.js";
import { bash, call, read, say, together } from "../support/model/steps.js";
import { createStage } from "../support/stage.js";
import { repositoryFiles, times } from "./cases.js";
import { median, peakIn, REPORT_PEAK } from "./measure.js";

const REPEATS = 11;
const NO_TOOL = "A call that fails";
const PAGE_DELAY_MS = 200;

/** The highest peak, in MB, among the running processes of the action whose arguments match. */
function peakOf(args: RegExp) {
  const peaks = processesUnder([processRow(process.pid)]).flatMap(({ pid }) => {
    try {
      const matches = args.test(readFileSync(`/proc/${pid}/cmdline`, "utf8"));
      return matches ? peakIn(readFileSync(`/proc/${pid}/status`, "utf8")) : [];
    } catch {
      return []; // It has ended.
    }
  });
  return peaks.length > 0 ? Math.max(...peaks) : undefined;
}

async function play(files, build) {
  const stage = await createStage({ files, validate: false });
  try {
    stage.github.warmUp();
    const { steps = [], status = "success", failures = 0, ...options } = build(stage);
    let peaks = {};
    const answer = () => {
      peaks = { cli: peakOf(/\0headless\0/), worker: peakOf(/\0tools\0$/) };
      return say("Done.");
    };
    const run = await stage.run({
      event: options.event ?? stage.mention("@infer look around"),
      ...options,
      script: [...steps, answer],
      wrap: ([node, ...args], step) => [node, ...(step === "main" ? ["--import", REPORT_PEAK] : []), ...args],
    });
    if (run.outputs.status !== status || Number(run.outputs["failed-tool-calls-count"]) > failures) {
      throw new Error(`The run went wrong:\n${run.log}`);
    }
    return { requests: run.model.requests, whole: run.durationMs, action: peakIn(run.log), ...peaks };
  } finally {
    await stage.close();
  }
}

const search = (n = 0) => call("Grep", { pattern: `\\w+Limit7 .*${n}\\);`, output_mode: "count", head_limit: 3 });
const module = (n: number) => read(`lib/part${n}/module${n}.js`);

function timeOf(argv: string[]) {
  const startedAt = performance.now();
  spawnSync(argv[0], argv.slice(1), { env: { PATH: process.env.PATH } });
  return performance.now() - startedAt;
}

/** The milliseconds from a reply to the request with its results. The CLI sleeps in each turn, which is in them too. */
/** Long enough for the CLI to have seen the turn before, as it has with any real model. */
const THINKING_MS = 200;

export async function replyTimes() {
  const site = await serveOnLoopback(() => sleep(PAGE_DELAY_MS, { body: "A page." }));
  const fetch = (n = 0) => call("WebFetch", { url: `${site.url}/${n}` });
  const replies = {
    // The model waits for the CLI here, as a failure may bring a reminder.
    [NO_TOOL]: (n) => call("Invented", { n }),
    "Bash `true`": (n) => bash(`true ${n}`),
    "One Read": module,
    "Ten Reads": (n) => together(...times(10, (more) => module(n + more))),
    "One Grep of 5,000 files": search,
    "Two such Greps": (n) => together(search(n), search(n + 1)),
    [`One WebFetch of ${PAGE_DELAY_MS} ms`]: fetch,
    "Four such WebFetches": (n) => together(...times(4, (more) => fetch(n + more))),
  };
  const figures = {
    "`bash -c true`, run directly": median(times(REPEATS, () => timeOf(["bash", "--norc", "-c", "true"]))),
  };
  const { requests } = await play(repositoryFiles(10), () => ({
    inputs: { "web-fetch-domains": new URL(site.url).host, model: "openai/gpt-4.1" },
    failures: REPEATS,
    steps: Object.values(replies).flatMap((reply) => times(REPEATS, (n) => ({ ...reply(n), delayMs: THINKING_MS }))),
  })).finally(site.close);
  for (const [index, name] of Object.keys(replies).entries()) {
    const gap = (turn) => requests[turn + 1].receivedAt - requests[turn].answeredAt;
    figures[name] = median(times(REPEATS, (n) => gap(index * REPEATS + n)));
  }
  return figures;
}

const LINES = { "data.txt": times(60_000, (n) => `${n < 40_000 ? "hit" : "row"} ${n} of the data\n`).join("") };
const BRACKETS = "[a](".repeat(16_250);

const withRemark = (text: string) => (stage) => {
  const issue = stage.github.openIssue();
  stage.github.comment(issue, text, { author: "outsider" });
  return { event: stage.mention("@infer look around", issue) };
};

const fromBystander = (text: string) => (stage) => {
  const comment = stage.github.comment(stage.github.openIssue(), `@infer ${text}`, { author: "outsider" });
  return { event: stage.github.events.issueComment(comment), status: "refused" };
};

const grepping = (pattern) => () => ({ steps: [call("Grep", { pattern, output_mode: "content" })] });
const running = (command) => () => ({ steps: [bash(command)] });

/** Each large case, after the small one that it is compared with. */
export const LOADS = [
  { "Grep, 1 hit": grepping("hit 7 "), "Grep, 40,000 hits": grepping("hit") },
  { "Bash, 1 line": running("head -1 data.txt"), "Bash, 60,000 lines": running("cat data.txt") },
  { "A short comment in the thread": withRemark("Me too."), "65,000 characters of `[a](`": withRemark(BRACKETS) },
  { "A bystander's short mention": fromBystander("hello"), "The same with `[a](`": fromBystander(BRACKETS) },
];

export async function measureLoad(build) {
  const { requests: _, ...figures } = await play(LINES, build);
  return figures;
}
