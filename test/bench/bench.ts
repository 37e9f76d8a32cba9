// npm run bench [-- NAME…]   BENCH_RUNS sets the runs for each median, and BENCH_LOG=1 prints each run's log.
import { cpus } from "node:os";
import { describeCapabilities, realCli } from "../support/capabilities.js";
import { CASES, hugeTranscript, notTriggered, repositoryFiles, reviewOf } from "./cases.js";
import { bareCli, bareNode } from "./floor.js";
import { measureLongJob } from "./long-job.js";
import { measure, median } from "./measure.js";
import { LOADS, measureLoad, replyTimes } from "./tools.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 7);
const names = process.argv.slice(2);
const wanted = (name: string) => names.length === 0 || names.includes(name);

const COLUMNS = {
  cooking: "To first comment (ms)",
  firstCall: "To first model call (ms)",
  result: "Last call to result (ms)",
  whole: "Whole step (ms)",
  calls: "Model calls",
  tokens: "Input tokens",
  requests: "API requests",
};

async function medians(sample: () => Promise<object>): Promise<Record<string, number>> {
  const samples = [];
  for (let run = 0; run < RUNS; run++) samples.push(await sample());
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((one) => one[key]))]));
}

const row = (cells: string[]) => console.log(`| ${cells.join(" | ")} |`);
const shown = (value?: number) => (value === undefined ? "" : Math.round(value).toLocaleString("en-US"));

async function report(name: string, sample: () => Promise<object>) {
  const figures = await medians(sample);
  row([name, ...Object.keys(COLUMNS).map((key) => shown(figures[key]))]);
  return figures;
}

console.log([...describeCapabilities(), `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`].join("\n"));
console.log(`Medians of ${RUNS} runs.${realCli ? "" : " Without the real CLI there is no floor to compare with."}\n`);
row(["", ...Object.values(COLUMNS)]);
row(["---", ...Object.keys(COLUMNS).map(() => "--:")]);

const ratios: string[] = [];
const ratio = (what: string, ours: number, floor: number) => ratios.push(`${what}: ${(ours / floor).toFixed(2)}`);

if (wanted("skip")) {
  const node = await report("Floor: bare node", bareNode);
  const skipped = await report("Not triggered", () => measure(notTriggered, {}));
  ratio("Not triggered (main step) / bare node", skipped.main, node.whole);
}
const floor = realCli && wanted("issue") && (await report("Floor: bare CLI", () => bareCli(realCli)));
for (const [name, build] of Object.entries(CASES)) {
  for (const [label, scale] of [
    [name, 1],
    [`${name} ×10`, 10],
  ]) {
    if (!wanted(label.replace(" ×", "-x").replaceAll(" ", "-"))) continue;
    const figures = await report(label, () => measure((stage) => build(stage, scale), repositoryFiles(scale)));
    if (label !== "issue" || !floor) continue;
    ratio("Issue, whole step / bare CLI", figures.whole, floor.whole);
    ratio("Issue, input tokens / bare CLI", figures.tokens, floor.tokens);
  }
}
if (wanted("open-network")) {
  const build = (stage) => ({ ...CASES.issue(stage, 1), inputs: { "network-allow": "*" } });
  await report("issue, open network", () => measure(build, repositoryFiles(1)));
}
for (const files of wanted("long-reviews") ? [20, 200, 2000] : []) {
  await report(`review of ${files} files`, () => measure(reviewOf(files), {}));
}
console.log(`\n${ratios.join("\n")}`);
if (wanted("memory")) {
  const { transcript, peak } = await measure(hugeTranscript.build, hugeTranscript.files, { memory: true });
  console.log(`Peak memory with a ${shown(transcript)} MB transcript: ${shown(peak)} MB`);
}
if (wanted("long-job")) {
  const { whole, added, repeated } = await measureLongJob();
  const percent = (share: number) => `${(share * 100).toFixed(1)}%`;
  console.log(
    `60 turns of 1 s: ${shown(whole)} ms, ${percent(added)} added. ${percent(repeated)} of input tokens repeat.`,
  );
}

if (wanted("calls")) {
  console.log("\n| A reply with | To the next request (ms) |\n| --- | --: |");
  for (const [name, ms] of Object.entries(await medians(replyTimes))) row([name, ms.toFixed(1)]);
}
if (wanted("loads")) {
  console.log("\n| | Main step (ms) | Against the small one | Action (MB) | CLI (MB) | Tools' worker (MB) |");
  row(["---", ...Array(5).fill("--:")]);
  for (const pair of LOADS) {
    let small;
    for (const [name, build] of Object.entries(pair)) {
      const { whole, action, cli, worker } = await medians(() => measureLoad(build));
      row([name, shown(whole), small ? (whole / small).toFixed(2) : "", ...[action, cli, worker].map(shown)]);
      small = whole;
    }
  }
}
