// Runs a workflow under act, against the stand-ins, and prints the outcome as JSON.
// act looks for a route to the internet whenever it starts, so this runs only where there is just loopback.
import { spawn } from "node:child_process";
import { cpSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { CLI_PIN } from "../../src/config/inputs.js";
import { checkOut, refOf } from "./checkout.js";
import { cliProgram, writeTree } from "./download-site.js";
import { FIX, outcomeOn } from "./main-job.js";
import { startModelServer } from "./model/server.js";
import { ACTION_NODE, ACTION_ROOT } from "./runner.js";
import { createStage } from "./stage.js";

if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("Run this inside `unshare --net`.");

const [stage, model] = await Promise.all([createStage(), startModelServer(FIX)]);
const { github, root } = stage;
try {
  const event = github.events.issues(github.openIssue({ body: "@infer add(2, 3) returns -1." }));
  // For actions/checkout, act copies the folder that it starts in.
  await checkOut(github, stage, refOf(github, event).ref, { credentials: "v5" });
  // In the tool cache, where the sandbox lets the bundled agent read it.
  const action = join(root, "act/tool_cache/action");
  for (const name of ["action.yml", "dist"]) cpSync(join(ACTION_ROOT, name), join(action, name), { recursive: true });
  const cached = `act/tool_cache/infer/${CLI_PIN.slice(1)}/${process.arch}`;
  writeTree(root, {
    "event.json": JSON.stringify(event.payload),
    [`${cached}/infer`]: cliProgram(action),
    [`${cached}.complete`]: "",
  });

  const variables = {
    GITHUB_SERVER_URL: github.url,
    GITHUB_API_URL: github.apiUrl,
    GITHUB_GRAPHQL_URL: github.graphqlUrl,
    GITHUB_REPOSITORY: event.payload.repository.full_name,
    ANTHROPIC_API_URL: model.urlFor("anthropic"),
  };
  const args = [
    ...["issues", "--workflows", process.argv[2], "--eventpath", join(root, "event.json")],
    ...["--platform", "ubuntu-24.04=-self-hosted", "--container-daemon-socket", "-", "--action-offline-mode"],
    ...["--no-cache-server", "--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"],
    ...["--action-cache-path", join(root, "act"), "--local-repository", `your-org/infer-action@main=${action}`],
    ...["--secret", `GITHUB_TOKEN=${github.token}`, "--secret", `ANTHROPIC_API_KEY=${stage.apiKey}`],
    ...Object.entries(variables).flatMap(([name, value]) => ["--env", `${name}=${value}`]),
  ];
  const PATH = `${join(ACTION_NODE, "..")}:${process.env.PATH}`;
  const env = { PATH, HOME: stage.home, ACT_DISABLE_VERSION_CHECK: "1" };
  const act = spawn("act", args, { cwd: stage.workspace, env, stdio: ["ignore", "pipe", "pipe"] });
  const exit = new Promise((resolve) => act.on("close", resolve));
  const log = (await Promise.all([text(act.stdout), text(act.stderr)])).join("");
  const keyWasSent = model.requests.every(({ headers }) => headers["x-api-key"] === stage.apiKey);
  console.log(JSON.stringify({ exitCode: await exit, log, keyWasSent, ...outcomeOn(github) }));
} finally {
  await Promise.all([stage.close(), model.close()]);
}
