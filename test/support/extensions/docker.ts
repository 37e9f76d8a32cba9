import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { listenForTest } from "../loopback.js";

export type Env = Record<string, string>;

/** Gives what serves a container's ports, or a string that it prints before it stops. */
export type Image = (env: Env) => RequestListener | string;

/** Sends its arguments and variables to the test, which plays the engine. */
const program = (port: number) => `#!${process.execPath}
const request = require("node:http").request({ host: "127.0.0.1", port: ${port}, method: "POST" }, (reply) => {
  process.exitCode = reply.statusCode === 200 ? 0 : 1;
  reply.pipe(process.exitCode ? process.stderr : process.stdout);
});
request.end(JSON.stringify({ args: process.argv.slice(2), env: process.env }));
`;

/** A recording `docker` program. Its bridge is loopback, and its containers are servers in this process. */
export async function startDocker(folder: string, images: Record<string, Image>, { down = false } = {}) {
  const calls: string[][] = [];
  const containers = new Map<string, { env: Env; port?: number; printed: string }>();
  const pending = await Promise.all(
    Object.keys(images).map(async (image) => {
      const server = createServer();
      return [image, { server, port: await listenForTest(server) }] as const;
    }),
  );
  const listeners = new Map(pending);

  function runContainer(args: string[], clientEnv: Env) {
    const valuesOf = (flag: string) => args.filter((_, index) => args[index - 1] === flag);
    const image = args.at(-1) ?? "";
    const listener = listeners.get(image);
    if (!listener) throw new Error(`docker: Error response from daemon: manifest for ${image} not found`);
    const env = Object.fromEntries(valuesOf("--env").map((name) => [name, clientEnv[name]]));
    const started = images[image](env);
    if (typeof started !== "string") listener.server.on("request", started);
    const state = typeof started === "string" ? { printed: started } : { port: listener.port, printed: "" };
    containers.set(valuesOf("--name")[0], { env, ...state });
    return "0123456789ab";
  }

  function answer([verb, ...args]: string[], env: Env) {
    if (down) throw new Error("Cannot connect to the Docker daemon. Is the docker daemon running?");
    if (verb === "network") return "127.0.0.1";
    if (verb === "run") return runContainer(args, env);
    if (verb === "rm") return args.filter((name) => containers.delete(name)).join("\n");
    const container = containers.get(verb === "port" ? args[0] : (args.at(-1) ?? ""));
    if (!container) throw new Error("Error response from daemon: No such container");
    if (verb === "logs") return container.printed;
    if (verb === "inspect") return String(container.port !== undefined);
    if (!container.port) throw new Error(`no public port '${args[1]}' published for ${args[0]}`);
    return `127.0.0.1:${container.port}`;
  }

  const engine = createServer(async (request, reply) => {
    const { args, env } = (await json(request)) as { args: string[]; env: Env };
    calls.push(args);
    try {
      reply.end(`${answer(args, env)}\n`);
    } catch (error) {
      reply.writeHead(500).end((error as Error).message);
    }
  });
  const bin = join(folder, "docker-bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "docker"), program(await listenForTest(engine)), { mode: 0o755 });
  return { calls, containers, env: { PATH: bin + delimiter + process.env.PATH } };
}
