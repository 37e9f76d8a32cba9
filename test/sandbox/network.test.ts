// Every server here is the test's own, on loopback.
import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isolate } from "../../src/sandbox/isolate.js";
import { fakeRunner, inEachMode, write } from "./fake-runner.js";

/** Answers once the client has finished sending, which takes a connection that is half closed. */
async function streamServer(at, reached = () => {}) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    reached();
    let size = 0;
    socket.on("error", () => {}).on("data", (chunk) => (size += chunk.length));
    socket.on("end", () => socket.end(`got ${size}`));
  });
  await once(server.listen({ ...at, writableAll: at.path?.startsWith("/") }), "listening");
  onTestFinished(() => void server.close());
  return at.path ? at : { ...at, port: server.address().port };
}

async function datagramServer(reached) {
  const socket = createSocket("udp4", (message, from) => {
    reached();
    // For a DNS query, this is the reply that there is no such name.
    message.writeUInt16BE(0x8183, 2);
    socket.send(message, from.port, from.address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  onTestFinished(() => void socket.close());
  return socket.address().port;
}

const abstractName = () => `\0${randomBytes(54).toString("hex").slice(1)}`;
const onLoopback = (host = "127.0.0.1") => ({ host, port: 0 });

const connecting = (at, bytes = 5) =>
  `net.connect(${JSON.stringify(at)}).on("error", (e) => console.log(e.code)).end(Buffer.alloc(${bytes})).pipe(process.stdout)`;

const node = async (step, script, options) =>
  (await step.call("run", [process.execPath, "-e", script], options)).stdout.trim();

/** A server of each kind, and a script that tries it. `reached` fills with the kinds that were. */
async function waysOut({ top }) {
  const reached = new Set();
  const note = (kind) => () => reached.add(kind);
  mkdirSync(join(top, "daemon"));
  const streams = {
    TCP: onLoopback(),
    IPv6: onLoopback("::1"),
    "abstract socket": { path: abstractName() },
    "socket on a read-only mount": { path: join(top, "daemon/socket") },
  };
  const scripts = {
    UDP: `const socket = dgram.createSocket("udp4").on("message", process.reallyExit).on("error", () => process.exit());
      socket.connect(${await datagramServer(note("UDP"))}, "127.0.0.1", () => socket.send("hello"))`,
    DNS: `dns.setServers(["127.0.0.1:${await datagramServer(note("DNS"))}"]); dns.resolve4("data.example.com", () => {})`,
  };
  for (const [kind, at] of Object.entries(streams)) scripts[kind] = connecting(await streamServer(at, note(kind)));
  return { scripts, reached };
}

inEachMode((mode) => {
  for (const walled of [true, false]) {
    test(walled ? "nothing gets through the wall" : "without the wall, every server is reached", async () => {
      const runner = fakeRunner(mode);
      const { scripts, reached } = await waysOut(runner);
      const step = await runner.open({ inputs: walled ? {} : undefined });
      for (const script of Object.values(scripts)) await node(step, script);
      expect([...reached]).toEqual(walled ? [] : Object.keys(scripts));
    });
  }

  test("there is only loopback, where the agent's own servers work on any port and by any local name", async () => {
    const step = await fakeRunner(mode).open({ inputs: {} });
    expect(step.log()).toBe(`[debug] Sandbox mode: ${mode}\n`);
    expect(await step.sh("tail -qn +3 /proc/{self,1}/net/dev | cut -d: -f1; tail -n +2 /proc/net/route")).toMatch(
      /^ *lo\n *lo\n$/,
    );
    const script = `http.createServer((_, response) => response.end("own")).listen(80, async () => {
      for (const host of ["localhost", "127.0.0.1", "[::1]", os.hostname()])
        console.log(await (await fetch("http://" + host)).text());
      process.exit();
    })`;
    expect(await node(step, script)).toBe("own\nown\nown\nown");
  });

  test("the action's servers, the job's services and listed ports are reached, and no others", async () => {
    const runner = fakeRunner(mode);
    const [broker, service, listed, other] = await Promise.all(
      ["127.0.0.1", "127.0.0.1", "::1", "127.0.0.1"].map((host) => streamServer(onLoopback(host))),
    );
    const gh = await streamServer({ path: abstractName() });
    const passed = await streamServer({ path: join(runner.top, "passed.sock") });
    const services = JSON.stringify({ postgres: { id: "1", ports: { 5432: String(service.port) } } });
    const inputs = { services, "network-allow": `localhost:${listed.port}, localhost:${service.port}` };
    const step = await runner.open({ inputs, own: [broker, gh], passPaths: [passed.path] });
    for (const at of [broker, gh, passed, service, listed, { ...listed, host: "127.0.0.1" }]) {
      expect(await node(step, connecting(at, 3_000_000))).toBe("got 3000000");
    }
    expect(await node(step, connecting(other))).toBe("ECONNREFUSED");
    await step.call("sweep");
    expect(await node(step, connecting(broker))).toBe("got 5");
  });

  test.runIf(mode === "root")("a container job reaches its services by name", async () => {
    const runner = fakeRunner(mode);
    const [published, listed] = await Promise.all([1, 2].map(() => streamServer(onLoopback("127.0.0.9"))));
    const hosts = join(runner.top, "hosts");
    write(hosts, `${readFileSync("/etc/hosts")}\n127.0.0.9 db\n`);
    runner.wrapper.push("unshare", "--mount", "bash", "--norc", "-c", 'mount --bind "$0" /etc/hosts; exec "$@"', hosts);
    const services = JSON.stringify({ db: { ports: { [published.port]: String(published.port) } } });
    const step = await runner.open({ inContainer: true, inputs: { services, "network-allow": `db:${listed.port}` } });
    for (const online of [false, true]) {
      for (const { port } of [published, listed]) {
        expect(await node(step, connecting({ host: "db", port }), { online })).toBe("got 5");
      }
    }
  });

  test("an online program has the job's network and the agent's files, and the agent cannot see it", async () => {
    const runner = fakeRunner(mode);
    write(join(runner.home, ".ssh/id"), "canary");
    const server = await streamServer(onLoopback());
    const step = await runner.open({ inputs: {} });
    expect(await node(step, connecting(server), { online: true })).toBe("got 5");

    const look =
      "cat ~/.ssh/id; test -w /proc/sys/kernel/core_pattern && echo writable; grep -E '^(NoNewPrivs|CapEff)' /proc/self/status";
    const online = await step.call("run", ["bash", "--norc", "-c", `touch ~/a /tmp/b; ${look}`], { online: true });
    expect(online.stdout).toMatch(/^CapEff:.*\nNoNewPrivs:\s1\n$/);
    expect(online.stdout).toBe(await step.sh(`test -f ~/a -a -f /tmp/b; set +e; ${look}`));

    await step.call("start", "echo up; exec sleep 612", { online: true });
    expect(await step.sh("cat /proc/[0-9]*/comm")).toMatch(/^(bash\n)+cat\n$/);
    expect(await step.call("kill", "SIGTERM")).toBe(143);
  });

  test.runIf(mode === "root")("opens although a socket that was to be covered has gone", async () => {
    const { top, folders } = fakeRunner(mode);
    const rules = [{ path: join(top, "gone.sock"), show: "text", text: "" }];
    const { holder } = await isolate(folders.private, { rules, links: [] });
    expect(holder.alive()).toBe(true);
    holder.release();
  });

  test.runIf(mode === "root")("names `network-allow` where it may mount and not make a network", async () => {
    const runner = fakeRunner(mode);
    runner.wrapper.push("setpriv", "--bounding-set=-net_admin,-setfcap");
    await expect(runner.open({ inputs: {} })).rejects.toThrow(
      /cannot close the sandbox's network.*`network-allow: "\*"`/,
    );
    expect(await (await runner.open()).sh("echo open")).toBe("open\n");
  });
});
