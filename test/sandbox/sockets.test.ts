// Every Unix socket here is the test's own. A vsock socket is only ever created: the machine's host may listen there.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fakeRunner, inEachMode, write } from "./fake-runner.js";

const isRoot = process.getuid?.() === 0;
const SYSTEM = { env: { PATH: "/usr/bin:/bin" } };

/** Listens at `path` from the folder `cwd`, in a process that `wrapper` starts. */
async function daemon(cwd, path, wrapper = []) {
  const script = `net.createServer((socket) => socket.end("canary"))
    .listen({ path: process.argv[1], writableAll: true }, () => console.log("up"))`;
  const [program, ...args] = [...wrapper, process.execPath, "-e", script, path];
  const child = spawn(program, args, { ...SYSTEM, cwd });
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
}

/** The names of the sockets that answer. */
async function reached(step, sockets) {
  const script = `for (const [name, path] of Object.entries(${JSON.stringify(sockets)}))
    net.connect(path).on("data", () => console.log(name)).on("error", () => {})`;
  const { stdout, code } = await step.call("run", [process.execPath, "-e", script]);
  expect(code).toBe(0);
  return stdout.split("\n").filter(Boolean).sort();
}

/** Mounts for the step alone. */
const mounting = (runner, script) =>
  runner.wrapper.push("unshare", "--mount", "bash", "--norc", "-ec", `${script}; exec "$@"`, "-");

/** Prints each way in which it got a vsock socket, or a ring that could make one. */
const PROBE = `#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
static void say(const char *way, long result) { if (result >= 0) puts(way); fflush(stdout); }
static unsigned ring[30], vsock[] = { AF_VSOCK, SOCK_STREAM, 0 };
int main(void) {
  say("unix", socket(AF_UNIX, SOCK_STREAM, 0));
  say("socket", socket(AF_VSOCK, SOCK_STREAM, 0));
  say("high bits", syscall(SYS_socket, 1L << 32 | AF_VSOCK, SOCK_STREAM, 0));
  say("io_uring", syscall(SYS_io_uring_setup, 1, ring));
#ifdef __x86_64__
  say("x32", syscall(0x40000000 | SYS_socket, AF_VSOCK, SOCK_STREAM, 0));
  int result;
  __asm__ volatile("int $0x80" : "=a"(result) : "a"(359), "b"(AF_VSOCK), "c"(SOCK_STREAM), "d"(0) : "memory");
  say("x86", result);
  __asm__ volatile("int $0x80" : "=a"(result) : "a"(102), "b"(1), "c"(vsock) : "memory");
  say("socketcall", result);
#endif
}`;
const canProbe = spawnSync("sh", ["-c", "cc --version && perl -e 'socket S, 40, 1, 0 or exit 1'"], SYSTEM).status === 0;

inEachMode((mode) => {
  for (const walled of [true, false]) {
    const inputs = walled ? {} : undefined;
    const title = walled ? "does not reach" : "without the wall, reaches";

    test(`${title} sockets that no list shows when it opens`, async () => {
      const runner = fakeRunner(mode);
      const [disk, volume] = ["daemons, a:b", "volume"].map((name) => join(runner.top, name));
      const cargo = join(runner.home, ".cargo");
      for (const path of [disk, volume, cargo]) mkdirSync(path);
      const sockets: Record<string, string> = { relative: join(disk, "relative"), late: join(disk, "new/late") };
      await daemon(disk, "relative");
      if (isRoot) {
        Object.assign(sockets, { container: join(disk, "container"), mounted: join(volume, "relative") });
        await daemon(disk, sockets.container, ["unshare", "--net"]);
        mounting(runner, `mount --bind "${disk}" "${volume}"`);
      }
      const step = await runner.open({ inputs });
      write(join(disk, "new/file"), "seen");
      await daemon(disk, sockets.late);
      expect(await reached(step, sockets)).toEqual(walled ? [] : Object.keys(sockets).sort());
      expect(await step.sh(`cat "${disk}/new/file"; test -S "${sockets.late}"; ! touch "${disk}/x"`)).toBe("seen");
      expect(step.log()).toBe(`[debug] Sandbox mode: ${mode}\n`);
    });

    // The fake runner lies in a hidden folder, so only this reaches the rule for the rest of the machine.
    test.runIf(isRoot)(`${title} a late socket in one of the system's folders`, async () => {
      const runner = fakeRunner(mode);
      const disk = join(runner.top, "disk");
      mkdirSync(disk);
      mounting(runner, `mount --bind "${disk}" /usr/src`);
      const step = await runner.open({ inputs });
      await daemon(disk, "late");
      expect(await reached(step, { late: "/usr/src/late" })).toEqual(walled ? [] : ["late"]);
    });

    test.runIf(canProbe)(walled ? "cannot create a vsock socket" : "without the wall, creates one", async () => {
      const runner = fakeRunner(mode);
      const probe = join(runner.top, "probe");
      execFileSync("cc", ["-no-pie", "-xc", "-o", probe, "-"], { ...SYSTEM, input: PROBE });
      const outside = spawnSync(probe, { env: {}, encoding: "utf8" }).stdout;
      expect(outside).toMatch(/^unix\nsocket\nhigh bits\n/);
      const step = await runner.open({ inputs });
      expect((await step.call("run", [probe])).stdout).toBe(walled ? "unix\n" : outside);
    });
  }

  test("a program under the filter has the same rights as one that setpriv starts", async () => {
    const runner = fakeRunner(mode);
    if (mode === "root") runner.wrapper.push("setpriv", "--groups=7", "--inh-caps=+sys_admin");
    const look = `grep -E '^([UG]id|Groups|Cap(Inh|Prm|Eff|Amb${mode === "user namespace" ? "" : "|Bnd"})|NoNewPrivs|Sig(Ign|Blk)):' /proc/self/status
      cat /proc/self/[ug]id_map; ls /proc/self/fd`;
    const plain = await runner.open();
    const expected = await plain.sh(look);
    await plain.call("close");
    expect(expected).toMatch(/^CapEff:\s0+b?$/m);
    expect(await (await runner.open({ inputs: {} })).sh(look)).toBe(expected);
  });

  test.runIf(isRoot)("runs programs on a runner without perl", async () => {
    const runner = fakeRunner(mode);
    mkdirSync(join(runner.top, "layer"));
    mounting(runner, "mknod layer/perl c 0 0; mount -t overlay -o lowerdir=layer:/usr/bin overlay /usr/bin");
    const step = await runner.open({ inputs: {} });
    expect(await step.sh("test ! -e /usr/bin/perl; grep NoNewPrivs /proc/self/status")).toMatch(/1/);
  });

  test("reaches the sockets that `pass-paths` names, and its own", async () => {
    const runner = fakeRunner(mode);
    const { top, home, workspace, folders } = runner;
    mkdirSync(join(home, ".cargo"));
    const passed = { disk: join(top, "s"), home: join(home, "s"), toolchain: join(home, ".cargo/s") };
    for (const path of Object.values(passed)) await daemon(top, path);
    const step = await runner.open({ inputs: {}, passPaths: Object.values(passed) });
    const own = { tmp: "/tmp/s", checkout: join(workspace, "s"), cache: join(home, ".cargo/own"), shm: "/dev/shm/s" };
    const serve = `for (const path of ${JSON.stringify(Object.values(own))}) net.createServer((s) => s.end("own")).listen(path);
      console.log("up")`;
    await step.call("start", `exec "${process.execPath}" -e '${serve}'`);
    const all = { ...passed, ...own };
    expect(await reached(step, all)).toEqual(Object.keys(all).sort());

    await step.sh(`test ! -e "${folders.bin}/late"`);
    write(join(folders.bin, "late"), "late");
    expect(await step.sh(`cat "${folders.bin}/late"`)).toBe("late");
  });

  test.runIf(isRoot)("warns, and still covers listed sockets, where a mount takes no overlay", async () => {
    const runner = fakeRunner(mode);
    const { top, home } = runner;
    for (const name of ["empty", "low", "middle", "high"]) mkdirSync(join(top, name));
    mkdirSync(join(home, ".cargo"));
    // The kernel stacks overlays only two deep.
    const stack = (lower, path) => `mount -t overlay -o lowerdir=${lower}:empty overlay ${path}`;
    mounting(runner, `${stack("low", "middle")}; ${stack("middle", "high")}`);
    await daemon(top, join(top, "s"));
    const step = await runner.open({ inputs: {} });
    expect(await reached(step, { listed: join(top, "s") })).toEqual([]);
    await step.sh("touch ~/.cargo/new");
    expect(step.log()).toContain("hides only the Unix sockets that it can list now");
  });
});
