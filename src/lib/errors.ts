/** Something that went wrong, in the user's terms: what happened, and what to change. */
export interface Problem {
  cause: string;
  remedy: string;
}

export class ActionError extends Error {
  constructor(
    cause: string,
    readonly remedy: string,
  ) {
    super(cause);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  return {
    cause: messageOf(error),
    remedy: error instanceof ActionError ? error.remedy : "Run it again with `debug: true` to see more in the job log.",
  };
}

/** For a record that the run can do without until it has made room. */
export function unlessDiskFull(write: () => void): void {
  try {
    write();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
  }
}
