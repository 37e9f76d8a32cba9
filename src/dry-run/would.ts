import { log } from "../edges/log.js";

/** Says what a real run would do. The log redacts it, as it does every line. */
export function would(action: string, detail = ""): void {
  log.info(`[dry-run] would ${action}${detail && `:\n${detail.replace(/^/gm, "  | ")}`}`);
}
