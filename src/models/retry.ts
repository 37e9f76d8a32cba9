import { setTimeout as sleep } from "node:timers/promises";
import { ActionError } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { explainFailure, type Failure, type FailureKind, failureOf } from "./failure.js";
import type { ModelTarget } from "./target.js";

export const PATIENCE = {
  /** Each wait is twice the one before. */
  firstWaitMs: 400,
  longestWaitMs: 30_000,
  totalWaitMs: 300_000,
  silenceMs: 600_000,
};

export type Patience = typeof PATIENCE;

const RETRIES: Partial<Record<FailureKind, number>> = {
  cut: 3,
  unreachable: 3,
  silent: 1,
  // Local servers answer 500 to requests that will never work.
  fault: 6,
  rate: 20,
  overload: 20,
};

interface Call<T> {
  target: ModelTarget;
  signal: AbortSignal;
  patience: Patience;
  attempt(): Promise<T>;
  /** Changes the request so that it may pass, and says whether it could. */
  mend?(failure: Failure): boolean;
}

export async function withRetries<T>({ target, signal, patience, attempt, mend }: Call<T>): Promise<T> {
  const failed: FailureKind[] = [];
  let waited = 0;
  for (;;) {
    signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ActionError) throw error;
      const failure = failureOf(error);
      if (mend?.(failure)) continue;
      const before = failed.filter((kind) => kind === failure.kind).length;
      const problem = explainFailure(failure, target, failed.push(failure.kind));
      const wait = failure.retryAfterMs ?? Math.min(patience.firstWaitMs * 2 ** before, patience.longestWaitMs);
      waited += wait;
      if (before >= (RETRIES[failure.kind] ?? 0) || waited > patience.totalWaitMs) throw problem;
      log.info(`Retrying in ${(wait / 1000).toFixed(1)} s. ${problem.message}`);
      await sleep(wait, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}
