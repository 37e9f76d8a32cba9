// Behind the wall there is only loopback. The action listens on some of its addresses, and those are the only ways out.

import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { hostname } from "node:os";
import { text } from "node:stream/consumers";
import type { Env } from "../config/job.js";
import { log } from "../lib/log.js";
import type { Holder } from "./holder.js";
import { spawnWithChannel, systemProgram } from "./host.js";
import { visibleMounts } from "./mount-table.js";
import type { MountRule } from "./mounts.js";
import { entryAt } from "./paths.js";

/** An address inside the wall at which the action answers. A path that starts with NUL is an abstract socket. */
export interface Door {
  at: { host: string; port: number } | { path: string };
  accept(socket: Socket): void;
}

export interface Wall {
  doors: Door[];
  /** Loopback addresses by host name. No other name resolves. */
  names: Record<string, string>;
  /** A program's variables, with those that lead it to the doors. */
  environment(env: Env): Env;
}

/** A socket stays in the network namespace where it was made, whoever holds it. A runner may have no IPv6. */
const HAND_OVER = `(async () => {
  for (const [index, at] of JSON.parse(process.argv[1]).entries()) {
    const server = require("net").createServer().listen(at);
    try {
      await require("events").once(server, "listening");
      await new Promise((sent) => process.send(index, server, sent));
    } catch (error) {
      if (at.host !== "::1") console.error(error.message), process.exit(1);
    }
  }
  process.exit();
})()`;

/** Has a short-lived Node process listen inside the wall, and takes its sockets over. Returns what closes them. */
export async function openDoors({ pid, mode }: Holder, doors: Door[]): Promise<() => void> {
  if (doors.length === 0) return () => {};
  const child = spawnWithChannel([
    ...[...mode.elevate, systemProgram("nsenter"), `--target=${pid}`, ...mode.nsenter, "--net"],
    ...[systemProgram("setpriv"), ...mode.drop, systemProgram("env"), "-i", "NODE_CHANNEL_FD=0"],
    ...[process.execPath, "-e", HAND_OVER, JSON.stringify(doors.map(({ at }) => at))],
  ]);
  const open = new Set<Server | Socket>();
  child.on("message", (index: number, server: Server) => {
    open.add(server);
    server.on("error", (error) => log.debug(`wall: ${error.message}`));
    server.on("connection", (socket) => {
      open.add(socket.on("close", () => open.delete(socket)).on("error", () => {}));
      socket.allowHalfOpen = true;
      doors[index]?.accept(socket.setNoDelay());
    });
  });
  const [said, [code]] = await Promise.all([child.stderr && text(child.stderr), once(child, "close")]);
  function close(): void {
    for (const each of open) "destroy" in each ? each.destroy() : each.close();
  }
  if (code === 0 && open.size > 0) return close;
  close();
  throw new Error(said?.trim().split("\n")[0] || "no socket was handed over");
}

/** The runner's own name leads to loopback too, since test servers and the JVM listen on it. */
export function hostsFile({ names }: Wall): MountRule {
  const path = realpathSync("/etc/hosts");
  const added = Object.entries({ [hostname()]: "127.0.0.1", ...names }).map(([name, address]) => `${address} ${name}`);
  const local = readFileSync(path, "utf8").match(/^[ \t]*(127\.|::1\s).*/gm) ?? [];
  return { path, show: "text", text: ["127.0.0.1 localhost", ...added, ...local, ""].join("\n") };
}

/**
 * Sockets to cover one by one, since the checkout and some other places cannot be sealed: those that the runner's
 * programs have bound, and those that were mounted into its container.
 */
export function socketFiles(): string[] {
  const bound = readFileSync("/proc/net/unix", "utf8").match(/(?<=^\S+:(?: +\w+){6} )\/.*/gm) ?? [];
  const mounted = visibleMounts("self").map(({ path }) => path);
  return [...new Set([...bound, ...mounted])].filter((path) => entryAt(path)?.isSocket());
}
