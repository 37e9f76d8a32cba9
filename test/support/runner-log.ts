import { EventEmitter, once } from "node:events";

export interface Annotation {
  level: "error" | "warning" | "notice";
  message: string;
  title?: string;
}

const COMMANDS = new Set(
  `add-mask add-matcher add-path debug echo endgroup error group notice remove-matcher save-state set-env set-output
   stop-commands warning`.split(/\s+/),
);

const decode = (text: string) => text.replace(/%(0D|0A|3A|2C|25)/g, decodeURIComponent);

/** A job's log, read line by line as the runner reads it. */
export function createLog() {
  const raw: string[] = [];
  const shown: string[] = [];
  const masks: string[] = [];
  const annotations: Annotation[] = [];
  const commands: { name: string; message: string }[] = [];
  const changes = new EventEmitter().setMaxListeners(0);
  let resumeToken: string | undefined;
  let ended = false;

  const mask = (text: string) =>
    masks.toSorted((a, b) => b.length - a.length).reduce((masked, secret) => masked.replaceAll(secret, "***"), text);

  /** What the line shows as, if anything. */
  function interpret(line: string) {
    // The older form counts anywhere in a line.
    const parts = /^\s*::([^\s:]+) ?(.*?)::(.*)$/s.exec(line) ?? /##\[([^\s\]]+) ?(.*?)\](.*)$/s.exec(line);
    const [, name = "", properties = "", data = ""] = parts ?? [];
    if (resumeToken !== undefined) {
      if (name !== resumeToken) return line;
      resumeToken = undefined;
      return undefined;
    }
    if (!COMMANDS.has(name)) return line;
    const message = decode(data);
    commands.push({ name, message });
    if (name === "stop-commands") resumeToken = message;
    if (name === "add-mask") masks.push(...[message, ...message.split(/[\r\n]+/)].filter((part) => part.trim()));
    if (name === "error" || name === "warning" || name === "notice") {
      const title = /(?:^|,)title=([^,]*)/.exec(properties)?.[1];
      annotations.push({ level: name, message: mask(message), ...(title && { title: mask(decode(title)) }) });
    }
    return ["add-mask", "stop-commands"].includes(name) ? undefined : `##[${name}]${message}`;
  }

  return {
    masks,
    annotations,
    commands,
    raw: () => raw.join("\n"),
    shown: () => shown.join("\n"),
    add(line: string) {
      raw.push(line);
      const text = interpret(line);
      if (text !== undefined) shown.push(mask(text));
      changes.emit("change");
      return text === undefined ? undefined : shown.at(-1);
    },
    /** Each step starts with commands on. */
    startStep() {
      resumeToken = undefined;
    },
    end() {
      ended = true;
      changes.emit("change");
    },
    async waitFor(pattern: RegExp | string) {
      for (;;) {
        const text = raw.join("\n");
        if (typeof pattern === "string" ? text.includes(pattern) : text.search(pattern) >= 0) return;
        if (ended) throw new Error(`The run ended without logging ${pattern}:\n${shown.join("\n")}`);
        await once(changes, "change");
      }
    },
  };
}
