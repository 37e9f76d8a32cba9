// A job of 60 turns and 200 calls on a real tree, which is this project's source, with a model that takes 1 s a turn.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { plan } from "../support/jobs.js";
import { bash, call, edit, read, say, together } from "../support/model/steps.js";
import { PROJECT } from "../support/sources.js";
import { createStage } from "../support/stage.js";
import { times } from "./cases.js";
import { LATENCY_MS } from "./measure.js";

const [TURNS, CALLS, TURN_MS, TODOS] = [60, 200, 1000, 6];

function script(files: Record<string, string>) {
  const paths = Object.keys(files).sort();
  const steps = times(TODOS, (n) => `Explain part ${n + 1}`);
  const kinds = [
    (path) => read(path),
    (path) => call("Grep", { pattern: /(?:function|const) (\w+)/.exec(files[path])?.[1] ?? "export" }),
    (path) => read(path),
    (path) => bash(`wc -l ${path} && git status --short`),
    (path) => edit(path, files[path].slice(0, 200), `// Explained.\n${files[path].slice(0, 200)}`),
  ];
  const calls = times(CALLS, (n) => kinds[n % kinds.length](paths[n]));
  for (let done = 0; done <= TODOS; done++) calls[Math.floor((done * (CALLS - 1)) / TODOS)] = plan(steps, done);
  const bound = (turn: number) => Math.round((turn * CALLS) / (TURNS - 1));
  const replies = times(TURNS - 1, (turn) => together(...calls.slice(bound(turn), bound(turn + 1))));
  return [...replies, say("Explained.")].map((reply) => ({ ...reply, delayMs: TURN_MS }));
}

/** The share of all input tokens that stand, in whole messages, at the start of the request before. */
function repeatedShare(requests): number {
  const pieces = requests.map(({ json }) =>
    [json.tools, ...(json.messages ?? json.input)].map((one) => JSON.stringify(one)),
  );
  const sizes = new Map([...new Set<string>(pieces.flat())].map((piece) => [piece, countTokens(piece)]));
  const sizeOf = (some: string[]) => some.reduce((sum, piece) => sum + sizes.get(piece), 0);
  const repeated = pieces.flatMap((own, at) =>
    own.slice(
      0,
      own.findIndex((piece, n) => piece !== pieces[at - 1]?.[n]),
    ),
  );
  return sizeOf(repeated) / sizeOf(pieces.flat());
}

export async function measureLongJob() {
  const paths = globSync("src/**/*.ts", { cwd: PROJECT });
  const files = Object.fromEntries(paths.map((path) => [path, readFileSync(join(PROJECT, path), "utf8")]));
  const stage = await createStage({ files, validate: false, latencyMs: LATENCY_MS });
  try {
    stage.github.warmUp();
    const run = await stage.run({
      event: stage.mention("@infer explain each part in a comment"),
      inputs: { model: "openai/gpt-4.1" },
      script: script(files),
    });
    const { status, "total-tool-calls-count": calls, "failed-tool-calls-count": failed } = run.outputs;
    if (status !== "success" || Number(calls) !== CALLS || failed !== "0")
      throw new Error(`The run went wrong:\n${run.log}`);
    const whole = run.durationMs + run.post.durationMs;
    return { whole, added: whole / (TURNS * TURN_MS) - 1, repeated: repeatedShare(run.model.requests) };
  } finally {
    await stage.close();
  }
}
