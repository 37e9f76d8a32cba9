// What each conversation starts with: the system prompt and the task.

import { buildTask } from "../agent/first-message.js";
import { History } from "../agent/history.js";
import type { Agent } from "../agent/loop.js";
import { describeWorkspace, systemPrompt } from "../agent/prompts.js";
import { untrusted } from "../agent/thread-text.js";
import { reachableHosts } from "../broker/network/doors.js";
import { fetchDomains, remindersFor } from "../infer-cli/settings.js";
import { paragraphs } from "../lib/format.js";
import { log } from "../lib/log.js";
import { beginPart } from "../review/state.js";
import type { Prepared } from "./set-up.js";

/** Each part of a long review repeats the thread, so it gets less of it. */
const THREAD_IN_A_PART = 20_000;

function systemFor({ session: { run, thread }, extras, allowList, briefing }: Prepared): string {
  const { config, job, folders, plan, task, explain } = run;
  const commands = allowList.anything ? undefined : allowList.summary;
  const workspace = describeWorkspace({
    workspace: job.workspace,
    scratch: folders.scratch,
    commands,
    reachable: config.walled ? reachableHosts(job, config) : undefined,
    verify: allowList.writable ? config["verify-command"] : "",
    reviewing: task.intent === "review",
    today: new Date().toISOString().slice(0, 10),
  });
  const added = extras.flatMap(({ prompt }) => prompt || []);
  const system = systemPrompt(config, task, plan, { pull: thread.pull, workspace, briefing, added });
  explain("System prompt", system);
  explain("Reminders", remindersFor(config));
  explain("Allowed commands", commands?.join("\n") ?? "Any");
  explain("Web fetch domains", fetchDomains(config, job.env).join(", "));
  return system;
}

/** `added` is the CLI's part of the system prompt. */
export function conversationsOf(prepared: Prepared, added: string): Pick<Agent, "conversations" | "openConversation"> {
  const { session, extras, instructions, taskParts } = prepared;
  const { config, journal, explain } = session.run;
  const { diff } = taskParts;
  const system = systemFor(prepared) + added;
  const conversations = Math.max(1, diff?.parts.length ?? 0);
  const budget = conversations > 1 ? Math.min(taskParts.budget, THREAD_IN_A_PART) : taskParts.budget;
  return {
    conversations,
    async openConversation(index, soFar) {
      if (diff && index > 0) beginPart(journal, diff, index);
      if (conversations > 1) log.info(`Reviewing part ${index + 1} of ${conversations}.`);
      instructions.forgetScoped();
      const task = paragraphs(
        await instructions.forPaths(diff?.parts[index]?.paths ?? []),
        buildTask(config, { ...taskParts, budget, part: { index, soFar } }),
        ...extras.map(({ context }) => context && untrusted(context)),
      );
      explain("Task", task);
      return new History(
        session,
        system,
        task,
        extras.flatMap(({ images }) => images ?? []),
      );
    },
  };
}
