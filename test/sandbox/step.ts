// Stands where the action would: a process of the job's user, with the job's variables, driven over IPC.
import { once } from "node:events";
import { planWall, relay } from "../../src/broker/network/doors.js";
import { connected } from "../../src/broker/network/proxy.js";
import { readConfig } from "../../src/config/config.js";
import { readJob } from "../../src/config/job.js";
import { createHostGit } from "../../src/git/git.js";
import { log } from "../../src/lib/log.js";
import { agentEnvironment } from "../../src/sandbox/environment.js";
import { foldersIn, removeFolders } from "../../src/sandbox/folders.js";
import { lfsObjectsFolder, openSandbox } from "../../src/sandbox/open.js";
import { runProgram } from "../../src/sandbox/process.js";

const job = readJob(process.env);
const folders = foldersIn(process.argv[2]);
const place = { cwd: job.workspace, env: agentEnvironment(job, []).env };
let sandbox;
let started;
const blocked = [];

const actions = {
  /** With `inputs`, there is a wall. */
  async open({ inputs, own = [], inContainer, ...plan }) {
    log.setDebug(true);
    const variables = Object.entries(inputs ?? {}).map(([name, value]) => [`INPUT_${name.toUpperCase()}`, value]);
    const { config } = readConfig(Object.fromEntries(variables));
    const seenAs = inContainer ? { ...job, workspace: "/__w/app/app" } : job;
    const doors = own.map((at) => relay(at, () => connected(at)));
    const wall = inputs && planWall({ job: seenAs, config, own: doors, onBlocked: (host) => blocked.push(host) });
    sandbox = await openSandbox({
      job,
      folders,
      hostGit: createHostGit(job, folders, async () => ""),
      isolate: true,
      passPaths: [],
      readable: [],
      wall,
      ...plan,
    });
  },
  async run(argv, options) {
    const { code, stdout, stderr } = await runProgram(sandbox, argv, { ...place, ...options });
    return { code, stdout, stderr };
  },
  /** Resolves once the script has printed something. */
  async start(script, options) {
    started = sandbox.launch(["bash", "--norc", "-c", script], { ...place, ...options });
    const ended = started.exit.then((code) => Promise.reject(new Error(`It ended with ${code}.`)));
    await Promise.race([once(started.stdout, "data"), ended]);
  },
  kill(signal) {
    started.kill(signal);
    return started.exit;
  },
  killAtOnce(signal, options) {
    started = sandbox.launch(["sleep", "600"], { ...place, ...options });
    return actions.kill(signal);
  },
  blocked: () => blocked,
  sweep: () => sandbox.sweep(),
  close: () => sandbox?.close(),
  remove: (keep) => removeFolders(folders, keep),
  lfsFolder: (isolate) => lfsObjectsFolder(folders, job, isolate),
};

process.on("message", async ({ action, args }) => {
  try {
    process.send({ value: await actions[action](...args) });
  } catch (error) {
    process.send({ error: `${error.message} ${error.remedy ?? ""}` });
  }
});
