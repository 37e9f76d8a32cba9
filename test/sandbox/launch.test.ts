import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeRunner, inEachMode, lifeline, write } from "./fake-runner.js";

function launching(mode, isolate) {
  // Behind the wall, another program starts the command.
  const walls = isolate ? [false, true] : [false];

  test.each(walls)("passes arguments, variables, input and the exit code unchanged (wall: %s)", async (walled) => {
    const runner = fakeRunner(mode);
    const step = await runner.open({ isolate, inputs: walled ? {} : undefined });
    const odd = 'it\'s "$(odd)" \\ \n 日本語 `x`\u0001';
    const env = { "A-B": odd, EMPTY: "", LARGE: "é".repeat(50_000) };
    const script = `const input = fs.readFileSync(0, "utf8"); console.error("said");
      console.log(JSON.stringify([process.argv.slice(1), process.env, process.cwd(), input])); process.exitCode = 3`;
    const options = { env, cwd: runner.folders.scratch, input: "a\0b\n" };
    const result = await step.call("run", [process.execPath, "-e", script, odd, ""], options);
    expect(result).toMatchObject({ code: 3, stderr: "said\n" });
    expect(JSON.parse(result.stdout)).toMatchObject([[odd, ""], env, options.cwd, options.input]);
    const { stdout } = await step.call("run", ["/usr/bin/env"], { env: { ONLY: "this" } });
    expect(walled ? stdout.replace(/^.*proxy.*\n/gim, "") : stdout).toBe("ONLY=this\n");
    expect(await step.call("run", ["/etc/passwd"])).toMatchObject({ code: isolate ? 126 : 127 });
    expect(await step.call("run", ["no-such-program"])).toMatchObject({ code: 127 });
    expect(await step.call("run", ["true"], { cwd: "/no/such/folder" })).toMatchObject({ code: 127 });
    write(join(runner.folders.bin, "a=b"), "#!/bin/sh\necho ran", 0o755);
    expect(await step.call("run", [join(runner.folders.bin, "a=b")])).toMatchObject({ stdout: "ran\n" });
  });

  test.each(walls)("signals a program at any moment, with all that it started (wall: %s)", async (walled) => {
    const { port, hold, ended } = await lifeline();
    const own = [{ host: "127.0.0.1", port }];
    const step = await fakeRunner(mode).open({ isolate, inputs: walled ? {} : undefined, own });
    expect(await step.call("killAtOnce", "SIGKILL")).toBe(137);
    expect(await step.call("killAtOnce", "SIGTERM")).toBe(143);
    await step.call("start", "trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done");
    expect(await step.call("kill", "SIGTERM")).toBe(7);
    await step.call("start", "(sleep 0.1; echo up) & kill -STOP $$");
    expect(await step.call("kill", "SIGKILL")).toBe(137);

    await step.call("start", `${hold}; (sleep 600 &); set -m; sleep 600 & echo up; wait`);
    expect(await step.call("kill", "SIGKILL")).toBe(137);
    await ended;
  });

  test.each(["sweep", "close"])("%s ends what was left in the background", async (action) => {
    const step = await fakeRunner(mode).open({ isolate });
    const { hold, ended } = await lifeline();
    await step.sh(`${hold}; ${isolate ? "setsid" : ""} sleep 600 >/dev/null 2>&1 &`);
    await step.call(action);
    await ended;
    await step.call(action);
    if (action === "sweep") expect(await step.sh("echo usable")).toBe("usable\n");
    else if (isolate) expect(await step.attempt("true")).toMatchObject({ code: 127 });
  });

  test("nothing survives a killed step", async () => {
    const runner = fakeRunner(mode);
    const step = await runner.open({ isolate });
    const { hold, ended } = await lifeline();
    await step.call("start", `${hold}; trap '' TERM HUP; sleep 600 & echo up; wait`);
    await step.die();
    if (!isolate) await runner.open({ isolate });
    expect(await ended).toEqual([false]);
  });

  test("an online program gets its input, and all that it started ends with it", async () => {
    const step = await fakeRunner(mode).open({ isolate, inputs: {} });
    const { hold, ended } = await lifeline();
    const script = `${hold}; ${isolate ? "setsid" : ""} sleep 600 & cat; echo "$ONLY$HTTPS_PROXY" >&2; exit 3`;
    const input = "x".repeat(300_000);
    const options = { online: true, input, env: { ONLY: "this", PATH: "/usr/bin:/bin" } };
    const result = await step.call("run", ["bash", "--norc", "-c", script], options);
    expect(result).toEqual({ code: 3, stdout: input, stderr: "this\n" });
    await ended;
    expect(await step.call("killAtOnce", "SIGKILL", { online: true })).toBe(137);
    expect(await step.call("run", ["no-such-program"], { online: true })).toMatchObject({ code: 127 });
  });

  test.each(isolate ? ["sweep", "close", "die"] : ["sweep", "close"])("%s ends an online program", async (action) => {
    const step = await fakeRunner(mode).open({ isolate, inputs: {} });
    const { hold, ended } = await lifeline();
    await step.call("start", `${hold}; trap '' TERM HUP; sleep 600 & echo up; wait`, { online: true });
    await (action === "die" ? step.die() : step.call(action));
    expect(await ended).toEqual([false]);
  });

  test("asks for a checkout", async () => {
    const runner = fakeRunner(mode);
    rmSync(join(runner.workspace, ".git"), { recursive: true });
    await expect(runner.open({ isolate })).rejects.toThrow(/no git checkout.*actions\/checkout/);
  });

  test("removes the run's folders, except what is kept", async () => {
    const runner = fakeRunner(mode);
    const { folders, home } = runner;
    const transcript = join(folders.private, "transcript");
    write(transcript, "kept");
    write(join(home, "go/pkg/old"), "old");
    const step = await runner.open({ isolate });
    await step.sh(`for d in ~/go/pkg "${folders.scratch}"; do mkdir -p "$d/a/b"; chmod 0 "$d/a"; done`);
    await step.sh(`ln -s ~/go "${folders.agent}/link"`);
    await step.call("close");
    await step.call("remove", [transcript]);
    expect(readdirSync(folders.root, { recursive: true })).toEqual(["private", "private/transcript"]);
    expect(readFileSync(join(home, "go/pkg/old"), "utf8")).toBe("old");
    await step.call("remove", []);
    await step.call("remove", []);
    expect(existsSync(folders.root)).toBe(false);
  });
}

describe("without isolation", () => launching("root", false));

inEachMode((mode) => {
  launching(mode, true);

  test("is the mode in use, with every overlay", async () => {
    const step = await fakeRunner(mode).open();
    await expect.poll(step.log).toBe(`[debug] Sandbox mode: ${mode}\n`);
  });

  test("without a wall, reaches services on localhost, and sockets and files put in the shared folder later", async () => {
    const runner = fakeRunner(mode);
    const step = await runner.open();
    const path = join(runner.folders.shared, "s");
    write(join(runner.folders.bin, "late"), "late");
    for (const address of [
      { port: 0, host: "127.0.0.1" },
      { path, writableAll: true },
    ]) {
      const server = createServer((socket) => socket.end("hello")).listen(address);
      await once(server, "listening");
      const target = address.path ? { path } : { ...address, port: server.address().port };
      const script = `net.connect(${JSON.stringify(target)}).pipe(process.stdout)`;
      expect(await step.call("run", [process.execPath, "-e", script])).toMatchObject({ stdout: "hello" });
      server.close();
    }
    expect(await step.sh(`cat "${runner.folders.bin}/late"`)).toBe("late");
  });
});
