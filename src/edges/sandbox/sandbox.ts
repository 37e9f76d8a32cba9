import type { Launcher } from "../process.js";

/** Where the CLI, its shell, hooks and every git command that touches the work tree run. */
export interface Sandbox extends Launcher {
  /** Ends every process inside, and leaves the sandbox usable. */
  sweep(): Promise<void>;
  /** Ends every process inside, and the sandbox. Safe to repeat. */
  close(): Promise<void>;
}
