import type { Config } from "../config/config.js";
import type { Ending } from "../values/run.js";

const WRAP_UP_TURNS = 5;
const WRAP_UP_MS = 120_000;

export interface Limits {
  config: Config;
  nearCap: boolean;
  turnsLeft: number;
  startedAt: number;
  deadline?: number;
}

/** The limit that is so close that the agent should wrap up. A small limit keeps a smaller share for that. */
export function nearEnding({ config, nearCap, turnsLeft, startedAt, deadline }: Limits): Ending | undefined {
  if (nearCap) {
    const caps = (["max-cost-usd", "max-total-tokens"] as const).filter((name) => config[name] !== undefined);
    const names = caps.map((name) => `\`${name}\``).join(" or ");
    const cause = "The run came close to its spend cap, so the agent wrapped up.";
    return { kind: "cap", problem: { cause, remedy: `Ask again to carry on, or raise ${names}.` } };
  }
  if (turnsLeft <= Math.min(WRAP_UP_TURNS, config["max-turns"] / 5)) return { kind: "turn-limit" };
  if (deadline && deadline - Date.now() < Math.min(WRAP_UP_MS, (deadline - startedAt) / 8)) return { kind: "deadline" };
  return undefined;
}
