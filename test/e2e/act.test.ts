import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { canSandbox, has, sandboxMode } from "../support/capabilities.js";
import { expectFixed } from "../support/main-job.js";
import { PROJECT } from "../support/sources.js";

/** The command that runs `argv` as this user, with no network but loopback. */
function offline(argv: string[]) {
  const enter = ["--net", "sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"];
  if (sandboxMode === "root") return ["unshare", ...enter, ...argv];
  if (sandboxMode === "user namespace") return ["unshare", "--map-root-user", ...enter, ...argv];
  const back = ["setpriv", `--reuid=${process.getuid()}`, `--regid=${process.getgid()}`, "--init-groups"];
  return ["sudo", "-n", "--preserve-env", "unshare", ...enter, ...back, "env", `PATH=${process.env.PATH}`, ...argv];
}

test.skipIf(!canSandbox || !has("act") || !has("ip"))("the original's Quick Start runs under act", async () => {
  const job = ["--import=tsx", "test/support/act-job.ts", `${PROJECT}/test/fixtures/quick-start.yml`];
  const [program, ...args] = offline([process.execPath, ...job]);
  const outcome = JSON.parse((await promisify(execFile)(program, args, { cwd: PROJECT })).stdout);
  expect(outcome, outcome.log).toMatchObject({ exitCode: 0, keyWasSent: true });
  expectFixed(outcome);
  expect(outcome.log).toMatch(/Success - Post your-org\/infer-action/);
});

test.skipIf(!has("actionlint"))("the project's own workflows pass actionlint", async () => {
  await expect(promisify(execFile)("actionlint", { cwd: PROJECT })).resolves.toMatchObject({ stdout: "" });
});
