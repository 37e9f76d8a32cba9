import { bash, say } from "./model/steps.js";
import type { RunOptions, Stage } from "./stage.js";

/** A command, or a function that gives it when its turn has come. */
export type Commands = Record<string, string | (() => string | Promise<string>)>;

/** A run in which the model gives one command a turn. `saw` holds what it was told of each, under the same name. */
export async function runCommands(stage: Stage, commands: Commands, options: Partial<RunOptions> = {}) {
  const saw: Record<string, string> = {};
  const names = Object.keys(commands);
  const script = [...names, undefined].map((name, turn) => async ({ toolResults }) => {
    if (turn > 0) saw[names[turn - 1]] = toolResults.at(-1);
    const command = name && commands[name];
    return command ? bash(typeof command === "string" ? command : await command()) : say("Finished.");
  });
  const event = options.event ?? stage.mention("@infer do it");
  const result = await stage.run({ ...options, event, script, inputs: { "max-turns": 200, ...options.inputs } });
  return { ...result, saw };
}
