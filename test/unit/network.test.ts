// Private addresses are only ever given to pure functions. Every connection goes to the test's own server on loopback.
import { once } from "node:events";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { networkProxy } from "../../src/broker/network/proxy.js";
import { blockedHost, isListed, mayConnect } from "../../src/broker/network/rules.js";
import { readConfig } from "../../src/config/config.js";
import { readDestination } from "../../src/config/parsers.js";
import { addSecret } from "../../src/lib/redact.js";
import { startJobProxy } from "../support/job-proxy.js";
import { listenForTest, serveOnLoopback } from "../support/loopback.js";

const read = (allow) => readConfig({ "INPUT_NETWORK-ALLOW": allow });
const entries = (allow) => read(allow).config["network-allow"];

test("`network-allow` is read as people type it", () => {
  const typed = "- HTTPS://Example.COM/\r\n- '*.example.org'  # mirrors\n[::1]:5432, 127.0.0.1:80 bücher.example.:8443";
  expect(entries(typed)).toEqual([
    { host: "example.com" },
    { host: "*.example.org" },
    { host: "localhost", port: 5432 },
    { host: "localhost", port: 80 },
    { host: "xn--bcher-kva.example", port: 8443 },
  ]);
  expect(["", "example.com", '"*"', "example.com, *"].map((allow) => read(allow).config.walled)).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test.each([
  "example.com/simple",
  "a*.example.com",
  "*.",
  "*:443",
  "a.example:0",
  "a.example:70000",
  "me@a.example",
  "10.0.0.0/8",
  "*.10.0.0.1",
  "localhost",
])("the entry %s is refused, and opens nothing", (entry) => {
  const { config, faults } = read(entry);
  expect(faults.get("network-allow")).toMatch(/localhost:5432/);
  expect(config["network-allow"]).toEqual([]);
});

test("`services` takes what the runner gives", () => {
  const services = (given) => readConfig({ INPUT_SERVICES: given });
  for (const none of ["", "null", "{}"]) expect(services(none).config.services).toEqual([]);
  const given = JSON.stringify({ DB: { id: "1", ports: { 5432: "32768" } }, redis: { ports: {} } }, null, 2);
  expect(services(given).config.services).toEqual([
    { name: "db", ports: [{ container: 5432, published: 32_768 }] },
    { name: "redis", ports: [] },
  ]);
  expect(services("postgres").faults.get("services")).toMatch(/leave the input out/);
});

test.each([
  ["example.com", "EXAMPLE.com.:8443", true],
  ["example.com", "www.example.com:443", false],
  ["example.com", "badexample.com:443", false],
  ["*.example.com", "a.b.example.com:443", true],
  ["*.example.com", "example.com:443", false],
  ["*.example.com", "badexample.com:443", false],
  ["*.example.com", "a.example.com.example.org:443", false],
  ["example.com:443", "example.com:22", false],
  ["localhost:5432", "0x7f.1:5432", true],
  ["localhost:5432", "localhost:5433", false],
])("%s lists %s: %s", (allow, authority, listed) => {
  expect(isListed(entries(allow), readDestination(authority))).toBe(listed);
});

test("whatever is read as a destination is short, plain text, and reads the same again", () => {
  const unit = fc.constantFrom(..."aZ09.-_:[]`\"'$*@/\\% \n(ü｀＂。", "::1", ":443", "x".repeat(100));
  fc.assert(
    fc.property(fc.string({ unit }), (authority) => {
      const { host } = readDestination(authority) ?? { host: "localhost" };
      expect(host).toMatch(/^([a-z\d_.-]{1,253}|\[[\da-f:]+\])$/);
      expect(readDestination(host)).toEqual({ host });
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("a private, loopback or link-local address needs an entry of its own", () => {
  const v4 = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.8.8.8 169.254.169.254 168.63.129.16 172.31.0.1 192.168.0.1";
  const inside = [
    ...v4.split(" ").flatMap((address) => [address, `::ffff:${address}`, `64:ff9b::${address}`]),
    ...["::", "::1", "fe80::1", "fd12::1", "ff02::1", "255.255.255.255"],
  ];
  const allowed = (allow, addresses) => addresses.filter((address) => mayConnect(entries(allow), address, 443));
  expect(allowed("*.example.com", inside)).toEqual([]);
  expect(allowed("10.1.2.3 192.168.0.1:80 [fd12:0::1]:443 localhost:443", inside)).toEqual([
    ...["10.1.2.3", "127.0.0.1", "::1", "fd12::1"],
  ]);
  const outside = ["203.0.113.7", "172.32.0.1", "2001:db8::1", "64:ff9b::203.0.113.7"];
  expect(allowed("", outside)).toEqual(outside);
});

test("the advice names the entry that is missing, and never a metadata service", () => {
  const at = (host, port = 443) => ({ host, port });
  expect(blockedHost(at("example.com"))).toEqual({ host: "example.com", entry: "example.com" });
  expect(blockedHost(at("example.com", 22)).entry).toBe("example.com:22");
  expect(blockedHost(at("example.com"), "10.0.0.5")).toEqual({ host: "example.com", entry: "10.0.0.5" });
  expect(blockedHost(at("example.com"), "169.254.169.254")).toEqual({ host: "example.com" });
  expect(blockedHost(at("[fd00:ec2::254]", 80)).entry).toBeUndefined();
});

describe("the proxy", () => {
  beforeEach(() => {
    for (const name of ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()])) {
      vi.stubEnv(name, "");
    }
    return () => void vi.unstubAllEnvs();
  });

  /** Every name leads to the one site. */
  async function proxyFor(allow) {
    const site = await serveOnLoopback(({ body }) => ({ status: 201, body: `got ${body.length}` }));
    onTestFinished(site.close);
    const { port } = new URL(site.url);
    const [blocked, resolved] = [[], []];
    const accept = networkProxy({
      entries: entries(allow.replaceAll("PORT", port)),
      services: [],
      onBlocked: (host) => blocked.push(host),
      resolve: async (host) => resolved.push(host) && ["127.0.0.1"],
    });
    const at = { host: "127.0.0.1", port: await listenForTest(createServer({ allowHalfOpen: true }, accept)) };
    async function post(host, headers = {}) {
      const options = { ...at, method: "POST", path: `http://${host}:${port}/a?b`, headers, agent: false };
      const [reply] = await once(request(options).end(Buffer.alloc(2_000_000)), "response");
      return `${reply.statusCode} ${await text(reply)}`;
    }
    /** Sends the request right behind the CONNECT, as some clients do. */
    function tunnel(host) {
      const socket = connect(at);
      socket.write(`CONNECT ${host}:${port} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n`);
      return text(socket);
    }
    return { at, site, port, blocked, resolved, post, tunnel };
  }

  test("passes requests and tunnels to a listed host, with one look-up each", async () => {
    const { site, port, post, tunnel, resolved, blocked } = await proxyFor("*.example.test localhost:PORT");
    expect(await post("a.example.test", { host: "other.test", "proxy-authorization": "x" })).toBe("201 got 2000000");
    expect(site.requests[0].url.href).toBe(`${site.url}/a?b`);
    expect(site.requests[0].headers.host).toBe(`a.example.test:${port}`);
    expect(site.requests[0].headers).not.toHaveProperty("proxy-authorization");
    expect(await tunnel("b.example.test")).toMatch(/^HTTP\/1.1 200 .*HTTP\/1.1 201 .*got 0$/s);
    expect([resolved, blocked]).toEqual([["a.example.test", "b.example.test"], []]);
  });

  test("refuses another host without looking it up, and a listed one that leads to loopback", async () => {
    const { site, port, tunnel, resolved, blocked } = await proxyFor("listed.test");
    addSecret("Canary0Of0The0Name");
    for (const host of ["other.test", "listed.test", "Canary0Of0The0Name.test"]) {
      expect(await tunnel(host)).toMatch(/^HTTP\/1.1 403 .*`network-allow`/s);
    }
    expect(await tunnel("a`b")).toMatch(/^HTTP\/1.1 40\d /);
    expect([site.requests, resolved]).toEqual([[], ["listed.test"]]);
    expect(blocked).toEqual([
      { host: `other.test:${port}`, entry: `other.test:${port}` },
      { host: `listed.test:${port}`, entry: `localhost:${port}` },
      { host: "***" },
    ]);
  });

  test("serves an old client, with headers that Node would not send", async () => {
    const { at, port } = await proxyFor("listed.test localhost:PORT");
    const socket = connect(at);
    socket.write(`POST http://listed.test:${port} HTTP/1.0\r\nTrailer: a\r\nContent-Length: 2\r\n\r\nab`);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 201 .*\r\n\r\ngot 2$/s);
  });

  test("says so when a listed server is down", async () => {
    const { site, tunnel, blocked } = await proxyFor("listed.test localhost:PORT");
    site.close();
    expect(await tunnel("listed.test")).toMatch(/^HTTP\/1.1 502 .*ECONNREFUSED/s);
    expect(blocked).toEqual([]);
  });

  test("goes through the job's proxy, except for `no_proxy`, and keeps its replies", async () => {
    const { site, port, post, tunnel, resolved } = await proxyFor("*.example.test localhost:PORT");
    const proxy = await startJobProxy(port);
    for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, proxy.url);
    vi.stubEnv("no_proxy", "near.example.test");
    expect(await post("a.example.test")).toBe("201 got 2000000");
    for (const host of ["b.example.test", "near.example.test"]) expect(await tunnel(host)).toMatch(/got 0$/);
    expect(await tunnel("other.test")).toMatch(/ 403 /);
    expect(proxy.tunnels).toEqual([`a.example.test:${port}`, `b.example.test:${port}`]);
    expect(resolved).toEqual(["near.example.test"]);
    expect(JSON.stringify(site.requests.map(({ headers }) => headers))).not.toContain("Basic");

    vi.stubEnv("https_proxy", proxy.url.replace("runner", "stranger"));
    expect(await tunnel("b.example.test")).toMatch(/\r\n\r\nThe connection failed: the runner's proxy answered 407\n$/);
  });
});
