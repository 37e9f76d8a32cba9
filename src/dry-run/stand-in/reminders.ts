// The bundled agent's reading of `INFER_REMINDERS_CONFIG`. It has no built-in reminders to merge with.
import { parse } from "yaml";
import type { Todo } from "../../agent/state.js";

interface Reminder {
  text: string;
  hook?: string;
  trigger?: string;
  interval?: number;
  threshold?: number;
}

interface Moment {
  turn: number;
  open?: Todo[];
  /** Replies in a row that called no tool. */
  stalls?: number;
  cutOff?: boolean;
  tool?: string;
  /** How often in a row this very call has failed. */
  failures?: number;
}

function isDue({ trigger = "always", interval = 10, threshold = 3 }: Reminder, moment: Moment): boolean | undefined {
  const { turn, open = [], stalls = 0, cutOff, failures = 0 } = moment;
  return {
    always: true,
    once: turn === 1,
    once_after: turn === threshold,
    interval: turn % interval === 0,
    on_truncation: cutOff,
    on_stalled_todos: open.length > 0 && stalls < threshold,
    on_failure: failures > 0,
    on_repeated_failure: failures >= threshold,
  }[trigger];
}

function fill({ text }: Reminder, { open = [], tool = "", failures = 0 }: Moment): string {
  return text
    .replaceAll("{tool_name}", () => tool)
    .replaceAll("{count}", String(failures))
    .replaceAll("{todo_list}", () => open.map(({ status, content }) => `- [${status}] ${content}\n`).join(""));
}

export function readReminders(yaml = "") {
  const config: { enabled?: boolean; reminders?: Reminder[] } | null = parse(yaml);
  const reminders = (config?.enabled && config.reminders) || [];
  return (hook: "pre_stream" | "post_stream" | "post_tool", moment: Moment) =>
    reminders
      .filter((reminder) => (reminder.hook ?? "pre_stream") === hook && isDue(reminder, moment))
      .map((reminder) => fill(reminder, moment));
}
