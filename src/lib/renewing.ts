import { serially } from "./async.js";
import { messageOf } from "./errors.js";
import { log } from "./log.js";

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
