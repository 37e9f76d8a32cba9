import { messageOf } from "./errors.js";
import { log } from "./log.js";

/** Returns a function that runs the tasks it is given one after another, whether or not they fail. */
export function serially(): <T>(task: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

/** For work that is awaited later. If it fails before then, that later `await` gets the failure. */
export function startEarly<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}

/** Rejects as soon as the signal fires, for work that takes no signal itself. */
export const untilAborted = <T>(work: Promise<T>, signal: AbortSignal) =>
  new Promise<T>((resolve, reject) => {
    work.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });

export interface Minted {
  token: string;
  lifeMs: number;
}

/**
 * Returns the current token, and mints another once half its life is over, so that whatever starts with a token has time
 * to finish. A caller passes the token that was `refused` to get a different one.
 */
export function renewing(mint: () => Promise<Minted>): (refused?: string) => Promise<string> {
  let held = { token: "", renewAt: 0, endsAt: 0 };
  const inTurn = serially();
  return (refused) =>
    inTurn(async () => {
      const now = Date.now();
      if (refused === held.token) held = { ...held, renewAt: 0, endsAt: 0 };
      if (now < held.renewAt) return held.token;
      try {
        const { token, lifeMs } = await mint();
        log.mask(token);
        held = { token, renewAt: now + lifeMs / 2, endsAt: now + lifeMs };
      } catch (error) {
        if (Date.now() >= held.endsAt) throw error;
        log.debug(`A token could not be renewed yet: ${messageOf(error)}`);
        held.renewAt = (Date.now() + held.endsAt) / 2;
      }
      return held.token;
    });
}
