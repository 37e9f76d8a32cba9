// What no action can beat: bare node, and the bare CLI on the same script.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { checkOut } from "../support/checkout.js";
import { threeTodoFix } from "../support/jobs.js";
import { startModelServer } from "../support/model/server.js";
import { ACTION_NODE } from "../support/runner.js";
import { createStage } from "../support/stage.js";
import { repositoryFiles } from "./cases.js";
import { modelFigures } from "./measure.js";

async function timeProgram([program, ...args]: string[], options = {}) {
  const child = spawn(program, args, { stdio: "ignore", ...options });
  const startedAt = performance.now();
  const [code] = await once(child, "close");
  if (code !== 0) throw new Error(`${program} exited with ${code}.`);
  return { startedAt, whole: performance.now() - startedAt };
}

export const bareNode = async () => ({ whole: (await timeProgram([ACTION_NODE, "-e", ""], { env: {} })).whole });

/** The CLI's defaults, less what would block or wait: approvals, its own gateway, and telemetry. */
export async function bareCli(cli: string) {
  const stage = await createStage({ files: repositoryFiles(1), validate: false });
  await checkOut(stage.github, stage, "refs/heads/main");
  const model = await startModelServer(threeTodoFix);
  const gateway = createServer((incoming, response) => {
    if (incoming.url?.startsWith("/v1/models")) {
      return response.writeHead(200, { "content-type": "application/json" }).end('{"data":[{"id":"openai/gpt-4o"}]}');
    }
    const options = { method: "POST", headers: incoming.headers };
    const forward = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    return incoming.pipe(request(`${model.urlFor("openai")}/chat/completions`, options, forward));
  }).listen(0, "127.0.0.1");
  await once(gateway, "listening");
  mkdirSync(stage.home, { recursive: true });
  const task = join(stage.home, "task.md");
  writeFileSync(task, "add(2, 3) returns -1. Fix this.");
  const env = {
    PATH: process.env.PATH,
    HOME: stage.home,
    INFER_GATEWAY_RUN: "false",
    INFER_GATEWAY_URL: `http://127.0.0.1:${gateway.address().port}`,
    INFER_TOOLS_WRITE_REQUIRE_APPROVAL: "false",
    INFER_TELEMETRY_ENABLED: "false",
    INFER_TOOLS_SANDBOX_DIRECTORIES: "/",
  };
  try {
    const argv = [cli, "headless", "-m", "openai/gpt-4o", "-f", task, "--", "Do this."];
    const { startedAt, whole } = await timeProgram(argv, { cwd: stage.workspace, env });
    return { whole, ...modelFigures(model.requests, startedAt) };
  } finally {
    gateway.close();
    await Promise.all([model.close(), stage.close()]);
  }
}
