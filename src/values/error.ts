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

export const noCheckout = () =>
  new ActionError(
    "The workspace holds no git checkout.",
    "Add `actions/checkout`, without `path`, as a step before this one. It needs git 2.18 or later on the runner.",
  );

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  return {
    cause: messageOf(error),
    remedy: error instanceof ActionError ? error.remedy : "Run it again with `debug: true` to see more in the job log.",
  };
}
