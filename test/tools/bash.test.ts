import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { allowing, toolRig } from "./rig.js";
import { numbered } from "./samples.js";

test("gives the output and the exit status, and no input", async () => {
  const { bash, outcome } = await toolRig();
  expect(await bash("echo é; echo two >&2; printf '\\e[31mred\\e[0m' # it's a comment")).toBe("é\ntwo\nred");
  expect(await bash("cat")).toBe("(no output)");
  expect(await outcome("Bash", { command: "echo no; exit 3" })).toEqual({ text: "exit status 3: no", failed: true });
  expect(await bash("false")).toBe("exit status 1");
});

test("lets a script open its streams by name, wait for its jobs and end its group", async () => {
  const { bash } = await toolRig();
  expect(await bash("echo a > /dev/stdout; echo b | tee /dev/stderr; cat /dev/stdin")).toBe("a\nb\nb");
  expect(await bash("echo first & wait; echo second")).toBe("first\nsecond");
  expect(await bash("sleep 0.2; trap 'echo cleaned' TERM; kill 0; echo last")).toContain("cleaned\nlast");
});

test("takes a heredoc of 140 KB, and keeps both ends of 60,000 lines", async () => {
  const { bash, text } = await toolRig({ resultCharacters: 5000 });
  const content = numbered(7000, (n) => `${n} 'é' $HOME \\ \`x\` "`);
  expect(content.length).toBeGreaterThan(140_000);
  await bash(`cat > big <<'END'\n${content}END`);
  expect(text("big")).toBe(content);
  const flood = await bash("seq 60000; exit 1");
  expect(flood).toMatch(/^exit status 1: 1\n2\n.*characters left out.*\n60000\n\[To see it all/s);
  expect(flood.length).toBeLessThanOrEqual(5000);
});

test("ends a command at its timeout or the end of the run, and lets background jobs live on", async () => {
  const { bash, outcome, at } = await toolRig();
  await bash("mkfifo go; (read < go; echo still; touch lived; echo > go) &");
  expect(await bash("echo waiting; sleep 600", { timeout: "1" })).toMatch(/^exit status 124: .*\[Ended after 1s\./s);
  expect(await outcome("Bash", { command: "sleep 600" }, AbortSignal.timeout(100))).toMatchObject({ failed: true });
  await bash("echo > go; read < go");
  expect(existsSync(at("lived"))).toBe(true);
  const [, log] = /goes to (.*)/.exec(await bash("read < go; echo 'late'; echo > go", { detached: true }));
  expect(await bash(`echo > go; read < go; cat '${log}'`)).toBe("late");
});

test("holds a command to the allow-list, with verify-command allowed as it stands", async () => {
  const allowList = allowing({ patterns: [], reading: ["cat", "true"] });
  const { bash, blocked, at } = await toolRig({ allowList, verifyCommand: "echo checked" });
  expect(await bash("cat /dev/null && touch made")).toMatch(/^exit status 126: Refused `touch made`/);
  expect([existsSync(at("made")), blocked]).toEqual([false, [["touch made", "touch( .*)?"]]]);
  expect(await bash("echo checked | cat")).toBe("checked");
});
