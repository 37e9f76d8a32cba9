// A dry run's scenario is a scripted model behind the bundled agent.

import { once } from "node:events";
import type { Config } from "../config/config.js";
import { type ChatReply, type ChatRequest, type Models, NO_USAGE, textOf, type Usage } from "../models/chat.js";
import { estimateTokens } from "../models/meter.js";

interface Step {
  text?: string;
  call?: [name: string, args: object];
  /** Left out of a run that may only read. */
  changes?: boolean;
  hangs?: boolean;
}

const FILE = "infer-dry-run.md";
const TODOS = ["Look at the repository", "Add a note about the dry run"];
const CONTEXT_WINDOW = 1_000_000;

function plan(done: number): Step {
  const statusOf = (index: number) => (index < done ? "completed" : index === done ? "in_progress" : "pending");
  return { call: ["TodoWrite", { todos: TODOS.map((content, index) => ({ content, status: statusOf(index) })) }] };
}

const bash = (command: string, changes = true): Step => ({ call: ["Bash", { command }], changes });
const look: Step = { call: ["Tree", { max_depth: 1 }] };
const write: Step = { call: ["Write", { file_path: FILE, content: "A dry run wrote this file.\n" }], changes: true };
const read: Step = { call: ["Read", { file_path: FILE }], changes: true };
const commit = bash(`git add --force ${FILE} && git commit -m "Add a note about the dry run"`);
// On a person's branch git says "not yet".
const push = bash("git push origin HEAD || true");
const readMissing: Step = { call: ["Read", { file_path: "no-such-file.txt" }] };
const failCommand = bash("ls no-such-folder", false);
const answer: Step = { text: "This is a dry run: the agent followed a script, and no model was called." };
const begin = [plan(0), look, plan(1), write];

const SCRIPTS: Record<Config["mock-agent-scenario"], Step[]> = {
  happy: [...begin, read, commit, push, plan(2), answer],
  failures: [plan(0), readMissing, look, plan(1), write, failCommand, read, commit, push, plan(2), answer],
  "no-todos": [look, write, commit, push, answer],
  empty: [{}],
  incomplete: [...begin, { text: "This dry run's script ends in the middle of its plan." }],
  "no-git": [...begin, plan(2), answer],
  "commit-no-push": [...begin, commit, plan(2), answer],
  hang: [...begin, { hangs: true }],
};

/** The last step repeats, as the agent may be reminded of its open todos. */
function stepFor(script: Step[], turn: number, { tools, messages }: ChatRequest): Step {
  if (!tools) return { text: "No model was called for this, as it is a dry run." };
  const mayChange = tools.some((tool) => tool.function.name === "Write");
  const steps = script.filter((step) => mayChange || !step.changes);
  const step = steps[Math.min(turn, steps.length - 1)] ?? {};
  const wantsFindings = messages.some((message) => message.role === "system" && /json:findings/.test(textOf(message)));
  return step.text && wantsFindings ? { text: `${step.text}\n\n\`\`\`json:findings\n[]\n\`\`\`` } : step;
}

export function scriptedModels(scenario: Config["mock-agent-scenario"], onUsage: (usage: Usage) => void): Models {
  const usage: Usage = { ...NO_USAGE, cost: { input: 0, output: 0 }, estimated: true };
  let turn = 0;
  return {
    prepare: async () => ({ contextWindow: CONTEXT_WINDOW }),
    nearCap: () => false,
    image: async () => Response.json({ error: "A dry run makes no images." }, { status: 400 }),
    async complete(_, request, signal): Promise<ChatReply> {
      const step = stepFor(SCRIPTS[scenario], request.tools ? turn++ : turn, request);
      if (step.hangs && !signal.aborted) await once(signal, "abort");
      signal.throwIfAborted();
      const [inputTokens, outputTokens] = [estimateTokens(request), estimateTokens(step)];
      usage.requests++;
      usage.inputTokens += inputTokens;
      usage.outputTokens += outputTokens;
      onUsage({ ...usage });
      const [name, args] = step.call ?? [];
      const toolCalls: ChatReply["toolCalls"] = name
        ? [{ id: `call_${turn}`, type: "function", function: { name, arguments: JSON.stringify(args) } }]
        : [];
      return {
        text: step.text ?? "",
        toolCalls,
        finishReason: name ? "tool_calls" : "stop",
        inputTokens,
        outputTokens,
      };
    },
  };
}
