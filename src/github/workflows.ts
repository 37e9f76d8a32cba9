export const WORKFLOWS = ".github/workflows";

/** No more are read to learn how a project checks itself. */
const MOST_WORKFLOWS = 20;

export const workflowsAmong = (paths: string[]) =>
  paths.filter((path) => path.startsWith(`${WORKFLOWS}/`) && /\.ya?ml$/.test(path)).slice(0, MOST_WORKFLOWS);
