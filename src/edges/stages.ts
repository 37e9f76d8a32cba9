import { log } from "./log.js";

export interface Stage {
  name: string;
  /** Milliseconds since the epoch. */
  start: number;
  end: number;
  failed: boolean;
}

/** The stages that have ended in this process, for the debug log and for telemetry. */
export const stages: Stage[] = [];

export async function timed<T>(name: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now();
  let failed = true;
  try {
    const result = await work();
    failed = false;
    return result;
  } finally {
    const end = performance.now();
    stages.push({ name, start: performance.timeOrigin + start, end: performance.timeOrigin + end, failed });
    log.debug(`${name}: ${Math.round(start)} to ${Math.round(end)} ms`);
  }
}
