// What the model is offered, and how its calls are handed to the CLI.
import { argumentsOf, type ChatTool, type ToolCall } from "../models/chat.js";
import { type Shell, shellQuote } from "../sandbox/shell.js";

/** Each tool's description, and the parameters worth their tokens. */
export const TOOLS: Record<string, [description: string, parameters: Record<string, string>]> = {
  Bash: ["Run an allowed command. Put a server in the background with &.", { command: "" }],
  Read: [
    "Read a text file or PDF, with line numbers. Up to 2000 lines a call.",
    { file_path: "", offset: "First line", limit: "Number of lines" },
  ],
  Write: ["Create or replace a file.", { file_path: "", content: "" }],
  Edit: [
    "Replace exact text in a file that you have read.",
    {
      file_path: "",
      old_string: "Without line numbers. Must be unique unless replace_all is set",
      new_string: "",
      replace_all: "",
    },
  ],
  MultiEdit: ["Several edits of one file, in order. All apply or none.", { file_path: "", edits: "" }],
  Delete: ["Delete a file or folder.", { path: "", recursive: "" }],
  Grep: [
    "Search file contents with a regular expression.",
    { pattern: "", path: "", glob: "File names, such as *.ts", output_mode: "", "-i": "Ignore case", head_limit: "" },
  ],
  Tree: ["List a folder as a tree.", { path: "", max_depth: "", show_hidden: "" }],
  TodoWrite: ["Set the whole plan, which people see live. At most one todo is in_progress.", { todos: "" }],
  ImageGeneration: ["Generate a PNG, only if asked for one.", { prompt: "", quality: "", size: "" }],
  ImageEdit: ["Change an image file as a prompt says.", { image: "", prompt: "" }],
  ImageVariation: ["Make a variation of an image file.", { image: "" }],
  ImageDecode: ["Have a vision model describe an image file.", { image: "", prompt: "A question about it" }],
  WebFetch: ["Fetch a URL on an allowed domain.", { url: "", download: "Save it to a file" }],
};

type Schema = { properties?: Record<string, object>; required?: string[] };

const NOISE = ["description", "$schema", "additionalProperties", "minLength", "minItems", "minimum", "maximum", "id"];

/** The CLI's own definitions are ten times as long, and describe approvals and options that do not exist here. */
export function slimTool(tool: ChatTool): ChatTool {
  const { name, parameters } = tool.function;
  const [description, kept] = TOOLS[name] ?? [];
  if (!kept) return tool;
  const { properties = {}, required }: Schema = JSON.parse(
    JSON.stringify(parameters, (key, value) => (NOISE.includes(key) ? undefined : value)),
  );
  const described = Object.entries(kept)
    .filter(([key]) => key in properties)
    .map(([key, hint]) => [key, { ...properties[key], ...(hint && { description: hint }) }]);
  return {
    type: "function",
    function: {
      name,
      description,
      parameters: { type: "object", properties: Object.fromEntries(described), required },
    },
  };
}

export const withArguments = (call: ToolCall, args: object): ToolCall => ({
  ...call,
  function: { name: call.function.name, arguments: JSON.stringify(args) },
});

const CHANGING = ["Bash", "Write", "Edit", "MultiEdit", "Delete", "Memory"];

/** The CLI runs the calls of one reply at the same time, so two edits of a file, or an edit and its test, would race. */
export function inOrder(calls: ToolCall[]): ToolCall[][] {
  const described = calls.map((call) => ({
    call,
    name: call.function.name,
    file: String(argumentsOf(call).file_path ?? "")
      .split("/")
      .at(-1),
  }));
  type Described = (typeof described)[number];
  const clash = (a: Described, b: Described) =>
    a.name === "TodoWrite" || b.name === "TodoWrite"
      ? a.name === b.name
      : (CHANGING.includes(a.name) || CHANGING.includes(b.name)) && (!a.file || !b.file || a.file === b.file);
  const batches: Described[][] = [];
  for (const next of described) {
    const batch = batches.at(-1);
    if (batch && !batch.some((earlier) => clash(earlier, next))) batch.push(next);
    else batches.push([next]);
  }
  return batches.map((batch) => batch.map(({ call }) => call));
}

/** The CLI looks for an allowed domain anywhere in the URL, so `https://example.org/?github.com` would pass. */
function fetchRefusal(url: unknown, domains: string[]): string | undefined {
  const { host = "", hostname = "" } = URL.canParse(String(url)) ? new URL(String(url)) : {};
  if (domains.some((domain) => [host, hostname].some((name) => name === domain || name.endsWith(`.${domain}`))))
    return undefined;
  return `Error: WebFetch may reach only ${domains.join(", ")}.`;
}

/** Our own answer to a call that the CLI would let through wrongly, or refuse with a misleading reason. */
export function callRefusal(call: ToolCall, domains: string[]): string | undefined {
  const { url, command } = argumentsOf(call);
  if (call.function.name === "WebFetch") return fetchRefusal(url, domains);
  const hasCommand = typeof command === "string" && command.trim();
  return call.function.name === "Bash" && !hasCommand ? 'Error: Bash takes a JSON object with a "command".' : undefined;
}

/** The CLI's Read hides carriage returns, so a model's edit of several lines would leave a file with mixed line ends. */
async function withFilesLineEnds(args: Record<string, unknown>, shell: Shell): Promise<object> {
  const plain = JSON.stringify(args);
  const crlf = JSON.stringify(args, (key, value) =>
    key.endsWith("_string") && typeof value === "string" ? value.replace(/\r?\n/g, "\r\n") : value,
  );
  if (crlf === plain) return args;
  const file = shellQuote(String(args.file_path));
  const { code } = await shell(`[ -f ${file} ] && IFS= read -r line < ${file} && [[ $line == *$'\\r' ]]`);
  return code === 0 ? JSON.parse(crlf) : args;
}

/** The call as the CLI needs it, in order to do what the model meant. */
export async function adapted(call: ToolCall, shell: Shell): Promise<ToolCall> {
  const { name } = call.function;
  const args = argumentsOf(call);
  if (name === "Grep") return withArguments(call, { ...args, "-n": true });
  if (name === "Edit" || name === "MultiEdit") return withArguments(call, await withFilesLineEnds(args, shell));
  return call;
}
