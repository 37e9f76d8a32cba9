// Stands where the action would: a process of the job's user, with the job's variables, driven over IPC.
import { once } from "node:events";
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

const actions = {
  async open(plan) {
    log.setDebug(true);
    sandbox = await openSandbox({
      job,
      folders,
      hostGit: createHostGit(job, folders, async () => ""),
      isolate: true,
      passPaths: [],
      readable: [],
      ...plan,
    });
  },
  async run(argv, options) {
    const { code, stdout, stderr } = await runProgram(sandbox, argv, { ...place, ...options });
    return { code, stdout, stderr };
  },
  /** Resolves once the script has printed something. */
  async start(script) {
    started = sandbox.launch(["bash", "--norc", "-c", script], place);
    await once(started.stdout, "data");
  },
  kill(signal) {
    started.kill(signal);
    return started.exit;
  },
  killAtOnce(signal) {
    started = sandbox.launch(["sleep", "600"], place);
    return actions.kill(signal);
  },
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
