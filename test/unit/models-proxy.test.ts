import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";

test("calls go through the runner's proxy", async () => {
  const tunnels: string[] = [];
  const proxy = createServer().on("connect", (request, client) => {
    tunnels.push(`${request.url}`);
    const upstream = connect(Number(request.url?.split(":")[1]), "127.0.0.1", () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
    for (const socket of [client, upstream]) socket.on("error", () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    vi.unstubAllEnvs();
  });
  vi.stubEnv("http_proxy", `http://127.0.0.1:${proxy.address().port}`);
  vi.stubEnv("no_proxy", "other.example, 0.0.2");
  // The proxy is read when the action loads.
  const { converse } = await import("../support/model/client.js");

  const chat = await converse("anthropic/claude-opus-4-8", [{ text: "Through" }]);

  expect((await chat.turn()).text).toBe("Through");
  expect(tunnels).toEqual([new URL(chat.server.urlFor("anthropic")).host]);

  // To NO_PROXY, 127.0.0.1 is a name under 0.0.1, which tests a subdomain without DNS.
  vi.stubEnv("no_proxy", "other.example, 0.0.1");
  vi.resetModules();
  const { httpFetch } = await import("../../src/lib/http.js");
  expect((await httpFetch(chat.server.urlFor("none"))).status).toBe(404);
  expect(tunnels).toHaveLength(1);
});
