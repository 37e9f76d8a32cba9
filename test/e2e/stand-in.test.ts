// The CLI's stand-in must keep the plan and give reminders as the real CLI does.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { realCli } from "../support/capabilities.js";
import { bash, call, read, say, todos, together } from "../support/model/steps.js";
import { ACTION_NODE, ACTION_ROOT } from "../support/runner.js";
import { scene } from "../support/scene.js";

const REMINDERS = JSON.stringify({
  enabled: true,
  reminders: [
    { name: "a", text: "once", trigger: "once" },
    { name: "b", text: "third", trigger: "interval", interval: 3 },
    { name: "c", text: "failure", hook: "post_tool", trigger: "on_failure" },
    { name: "d", text: "{tool_name} {count}", hook: "post_tool", trigger: "on_repeated_failure", threshold: 3 },
    { name: "e", text: "open:\n{todo_list}", hook: "post_stream", trigger: "on_stalled_todos", threshold: 2 },
    { name: "f", text: "cut off", hook: "post_stream", trigger: "on_truncation" },
  ].map((reminder) => ({ ...reminder, text: `<system-reminder>${reminder.text}</system-reminder>` })),
});

describe.each(["the real CLI", "the stand-in"])("%s", (which) => {
  /** The reminders that come with each request. */
  async function remindersFor(script) {
    const s = await scene();
    const standIn = join(s.toolCache, "infer");
    writeFileSync(standIn, `#!/bin/sh\nexec '${ACTION_NODE}' '${ACTION_ROOT}/dist/index.js' "$@"\n`, { mode: 0o755 });
    const inputs = { "reminders-config": REMINDERS, "infer-path": which === "the stand-in" ? standIn : realCli };
    const run = await s.run({ event: s.mention("@infer look"), inputs, script });
    const given = run.model.requests.map(({ all }) => all.match(/(?<=<system-reminder>)[^<]*/g) ?? []);
    return { run, news: given.map((texts, turn) => texts.slice(given[turn - 1]?.length ?? 0).sort()) };
  }
  const whenThere = test.skipIf(which === "the real CLI" && !realCli);

  whenThere("sees every turn, and each failure of the action's own tools", async () => {
    const missing = read("missing");
    const { news } = await remindersFor([
      together(read("test.js"), bash("true")),
      missing,
      missing,
      missing,
      read("test.js"),
      say("Seen."),
    ]);
    expect(news).toEqual([["once"], [], ["failure", "third"], ["failure"], ["Read 3", "failure"], ["third"]]);
  });

  whenThere("keeps the plan, refuses a bad one, and speaks up after a cut-off or with todos open", async () => {
    const { run, news } = await remindersFor([
      call("TodoWrite", { todos: [{ content: "Look", status: "someday" }] }),
      todos(["Look", "completed"], ["Tell", "in_progress"]),
      say("I stop."),
      todos(["Look", "completed"], ["Tell", "completed"]),
      { text: "Half", finish: "length" },
      say("and the rest."),
    ]);
    expect(news).toEqual([
      ["once"],
      ["failure"],
      ["third"],
      ["open:\n- [in_progress] Tell\n"],
      [],
      ["cut off", "third"],
    ]);
    expect(run.model.requests[2].toolResults).toEqual([expect.stringMatching(/^Error: .*status/), "Noted."]);
    expect(run.outputs.status).toBe("success");
  });
});
