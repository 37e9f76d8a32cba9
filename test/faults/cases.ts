// Every call of every job, failed in each way and interrupted in each way, and interruptions at random moments.
import fc from "fast-check";
import type { Fault } from "../support/github/traffic.js";
import { type Call, JOBS, type Job } from "./jobs.js";
import { fill } from "./small-disk.js";

/** `cancel` is the runner's sequence with its real pauses. `short cancel` is the same three signals in 150 ms. */
export type Signals = "cancel" | "short cancel" | "SIGKILL";

export interface Case {
  name: string;
  job: Job;
  /** A fault that lasts ends with the main step. */
  fault?: Fault & { call: Call };
  /** After the second edit, the agent runs this command on a small disk. */
  filler?: string;
  /** Someone changes the default branch's workflows before the run's first push. */
  workflowsMove?: true | "for the API too";
  interrupt?: {
    signals: Signals;
    /** A call, the model's nth turn, the running check, or the nth request of any kind to GitHub or the model. */
    at: { call: Call } | { turn: number } | "check" | { request: number };
    delayMs?: number;
  };
}

export const TURNS = 5;
const RANDOM_CASES = 40;
/** No job makes fewer requests. */
const REQUESTS = 18;

const FAULTS: Record<string, Fault> = {
  "500": { status: 500 },
  "403": { status: 403 },
  "429": { status: 429, retryAfter: 1 },
  "a connection dropped afterwards": { drop: true, after: true },
  "503 for the whole step": { status: 503, times: "always" },
};

const calls = JOBS.flatMap((job) => job.calls.map((call) => ({ job, call })));
const issue = JOBS[0] as Job;

const failures = calls.flatMap(({ job, call }) =>
  Object.entries(FAULTS).map(([how, fault]) => ({
    name: `${job.name}: ${call.name} gets ${how}`,
    job,
    fault: { ...fault, call },
  })),
);

const stages = [
  ...calls.map(({ job, call }) => ({ job, stage: call.name, at: { call } })),
  ...Array.from({ length: TURNS }, (_, index) => ({ job: issue, stage: `turn ${index + 1}`, at: { turn: index + 1 } })),
  { job: issue, stage: "the check", at: "check" as const },
];

const interruptions = stages.flatMap(({ job, stage, at }) =>
  (["cancel", "SIGKILL"] as const).map((signals) => ({
    name: `${job.name}: ${signals} at ${stage}`,
    job,
    interrupt: { signals, at },
  })),
);

// GitHub does not answer, so the sequence runs to its SIGKILL.
const stalls = issue.calls
  .filter(({ name }) => ["the first comment", "the draft", "the last push", "the result"].includes(name))
  .map((call) => ({
    name: `issue: cancel while ${call.name} hangs`,
    job: issue,
    fault: { call, hang: true, after: true },
    interrupt: { signals: "cancel" as const, at: { call } },
  }));

const fullDisks = [
  ...JOBS.map((job) => ({ name: `${job.name}: a command fills the disk`, job, filler: fill("junk.bin") })),
  { name: "issue: a command fills the disk from /tmp", job: issue, filler: fill("/tmp/junk.bin") },
  {
    name: "issue: small files fill the disk",
    job: issue,
    filler: "mkdir junk; head -c 60000000 /dev/urandom | split -b 40000 -a 3 - junk/",
  },
  {
    name: "issue: a command fills the disk, and another waits for room",
    job: issue,
    filler: `${fill("junk.bin")}; (for i in $(seq 200); do head -c 200000 /dev/zero >> /tmp/more; sleep 0.02; done) 2>/dev/null &`,
  },
];

const movedWorkflows: Case[] = [
  { name: "issue: the base's workflows move", job: issue, workflowsMove: true },
  {
    name: "issue: the base's workflows move, and the API makes no branch",
    job: issue,
    workflowsMove: "for the API too",
  },
  ...(["cancel", "SIGKILL"] as const).map((signals) => ({
    name: `issue: the base's workflows move, the API makes no branch, and ${signals} at turn ${TURNS}`,
    job: issue,
    workflowsMove: "for the API too" as const,
    interrupt: { signals, at: { turn: TURNS } },
  })),
];

function randomMoments(seed: number): Case[] {
  const moment = fc.record({
    job: fc.constantFrom(...JOBS),
    signals: fc.constantFrom<Signals>("cancel", "short cancel", "SIGKILL"),
    request: fc.integer({ min: 1, max: REQUESTS }),
    delayMs: fc.integer({ min: 0, max: 200 }),
  });
  return fc
    .sample(moment, { seed, numRuns: RANDOM_CASES, unbiased: true })
    .map(({ job, signals, request, delayMs }) => ({
      name: `${job.name}: ${signals} ${delayMs} ms after request ${request}`,
      job,
      interrupt: { signals, at: { request }, delayMs },
    }));
}

export const allCases = (seed: number): Case[] => [
  ...failures,
  ...interruptions,
  ...stalls,
  ...fullDisks,
  ...movedWorkflows,
  ...randomMoments(seed),
];

const QUICK = [
  "issue: the first comment gets a connection dropped afterwards",
  "issue: the draft gets a connection dropped afterwards",
  "issue: the result gets 403",
  "issue: a command fills the disk",
  "issue: the base's workflows move, and the API makes no branch",
  "issue: SIGKILL at the draft",
  "issue: cancel while the last push hangs",
  "signed: SIGKILL at the branch's move",
  "a person's branch: SIGKILL at the push to their branch",
];

export const quickCases = (seed: number): Case[] => [
  ...allCases(seed).filter(({ name }) => QUICK.includes(name)),
  ...randomMoments(seed).slice(0, 2),
];
