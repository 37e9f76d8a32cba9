import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { foldersIn, transcriptFile } from "../../src/sandbox/folders.js";
import { createStage } from "../support/stage.js";

export const LATENCY_MS = 100;

/** Prints the process's own peak, which the usage that a parent sees would mix with its children's. */
export const REPORT_PEAK = `data:text/javascript,import{readFileSync}from"fs";process.on("exit",()=>console.error(/VmHWM.*/.exec(readFileSync("/proc/self/status","utf8"))[0]))`;

/** In MB, from a process's status. */
export const peakIn = (status: string) => Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1000;

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const modelFigures = (requests, startedAt: number) => ({
  firstCall: requests[0] && requests[0].receivedAt - startedAt,
  calls: requests.length,
  tokens: requests.reduce((sum, { body }) => sum + countTokens(body), 0),
});

/** Runs one case. A comment counts from the moment that GitHub has it. */
export async function measure(build, files, { memory = false } = {}) {
  const stage = await createStage({ files, validate: false, latencyMs: LATENCY_MS });
  const tidying = [];
  try {
    stage.github.warmUp();
    const { killAt, ...options } = await build({ ...stage, atEnd: (tidy) => tidying.push(tidy) });
    const written: number[] = [];
    stage.github.onRequest(({ isWrite, path }) => {
      if (isWrite && /\/comments(\/\d+)?$/.test(path)) written.push(performance.now() + LATENCY_MS);
    });
    let transcript = 0;
    const wrap = ([node, ...args], step) => [
      node,
      ...(memory && step === "main" ? ["--import", REPORT_PEAK] : []),
      ...args,
    ];
    const beforePost = () => {
      const folder = memory && readdirSync(stage.temp).find((name) => name.startsWith("infer-"));
      if (folder) transcript = statSync(transcriptFile(foldersIn(join(stage.temp, folder)))).size / 1e6;
    };
    const env = { ...options.env, ...(process.env.BENCH_LOG && { RUNNER_DEBUG: "1" }) };
    const running = await stage.start({ ...options, env, wrap, beforePost });
    const startedAt = performance.now();
    if (killAt) await running.model.waitForRequest(killAt).then(() => running.kill());
    const run = await running.finished;
    if (killAt ? stage.github.pulls.length !== 1 : !["success", "skipped"].includes(run.outputs.status)) {
      throw new Error(`The run went wrong:\n${run.log}`);
    }
    if (process.env.BENCH_LOG) console.log(run.log);
    if (killAt) return { whole: run.post.durationMs };
    if (memory) return { transcript, peak: peakIn(run.log) };
    const lastCall = run.model.requests.at(-1)?.receivedAt;
    return {
      cooking: written.length > 1 ? written[0] - startedAt : undefined,
      ...(lastCall && modelFigures(run.model.requests, startedAt)),
      result: lastCall && (written.at(-1) ?? startedAt + run.durationMs) - lastCall,
      main: run.durationMs,
      whole: run.durationMs + run.post.durationMs,
      requests: stage.github.requests.filter(({ kind }) => kind !== "git").length,
    };
  } finally {
    await Promise.all([stage.close(), ...tidying.map((tidy) => tidy())]);
  }
}
