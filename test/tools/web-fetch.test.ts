import { readFileSync } from "node:fs";
import { encode } from "iconv-lite";
import { expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../support/loopback.js";
import { toolRig } from "./rig.js";
import { numbered, pdfOf } from "./samples.js";

async function site(pages) {
  const server = await serveOnLoopback(({ url }) => pages[url.pathname] ?? { status: 404, body: { said: "none" } });
  onTestFinished(server.close);
  return { ...server, host: new URL(server.url).host };
}

const typed = (type, body) => ({ headers: { "content-type": type }, body });
const redirect = (location) => ({ status: 302, headers: { location, "set-cookie": "a=b" } });

test("checks the host of the address and of every redirect, and sends nothing but a GET", async () => {
  const other = await site({});
  const listed = await site({
    "/in": redirect("/page"),
    "/page": typed("text/plain", "a\tpage"),
    "/out": redirect(`${other.url}/x`),
    "/data": redirect("data:text/plain,x"),
    "/loop": redirect("/loop"),
  });
  const { call } = await toolRig({ fetchDomains: [listed.host] });
  const fetch = (url, more = {}) => call("WebFetch", { url, ...more });
  const refusal = `WebFetch may reach only ${listed.host}.`;
  expect(await fetch(`${listed.url}/in`, { method: "POST" })).toBe("a\tpage\n[WebFetch has no parameter method.]");
  expect(await fetch(`${other.url}/?${listed.host}`)).toBe(`Error: ${refusal}`);
  expect(await fetch(`http://${listed.host}@${other.host}/`)).toBe(`Error: ${refusal}`);
  expect(await fetch(`${listed.url}/out`)).toBe(`Error: The page redirects to ${other.url}/x. ${refusal}`);
  expect(await fetch(`${listed.url}/data`)).toMatch(/only http and https/);
  expect(await fetch(`${listed.url}/loop`)).toMatch(/more than 10 times/);
  expect(await fetch(`http://me:word@${listed.host}/page`)).toBe("Error: WebFetch sends no login.");
  expect(await fetch(listed.url.replace("127.0.0.1", "camo.localhost"))).toMatch(/does not use GitHub's image proxy/);
  expect(await fetch(`${listed.url}/gone`)).toBe('Error: The server answered 404. {"said":"none"}');
  expect(other.requests).toEqual([]);
  for (const { method, headers } of listed.requests) {
    expect([method, headers.cookie, headers.authorization]).toEqual(["GET", undefined, undefined]);
  }
  listed.close();
  expect(await fetch(`${listed.url}/page`)).toMatch(/^Error: The request failed: /);
});

test("makes pages readable, and saves what is long or asked for", async () => {
  const html = `<title>T</title><script>x()</script><nav>menu</nav><h1>Größe</h1><p>See <a href="../b">this</a> &amp;
    <a href="#c">that</a>.</p><pre>a\n  b</pre><table><tr><th>k</th><td>v</td></tr></table>`;
  const archive = Buffer.of(0x1f, 0x8b, 0, 0, 0xff);
  const { url, host } = await site({
    "/docs/a": typed("text/html; charset=iso-8859-1", encode(html, "latin1")),
    "/deep": typed("text/html", `${"<div>".repeat(20_000)}x`),
    "/a.pdf": typed("application/pdf", pdfOf("Hello")),
    "/long": typed("text/plain", numbered(1000)),
    "/..%2Fa.gz": typed("application/gzip", archive),
    "/huge": typed("text/plain", Buffer.alloc(21 * 2 ** 20)),
  });
  const { call, read, folders } = await toolRig({ fetchDomains: [host], resultCharacters: 2000 });
  const fetch = (path, more = {}) => call("WebFetch", { url: url + path, ...more });
  expect(await fetch("/docs/a")).toBe(`Größe\n\nSee this [${url}/b] & that.\n\na\n  b\n\nk | v |`);
  expect(await fetch("/deep")).not.toMatch(/^Error/);
  expect(await fetch("/a.pdf")).toBe("[Page 1]\nHello");
  expect(await fetch("/huge")).toBe("Error: The answer is larger than 20 MiB");
  const [, saved, offset] = /Grep (.*), or Read it with offset (\d+)\.\]$/.exec(await fetch("/long"));
  expect(await read(saved, { offset })).toMatch(new RegExp(`^${offset}\tline ${offset}\n`));
  expect(await fetch("/..%2Fa.gz")).toMatch(/binary data .* Set download/);
  const path = (await fetch("/..%2Fa.gz", { download: true })).replace("Saved to ", "");
  expect([path.startsWith(`${folders.scratch}/`), readFileSync(path)]).toEqual([true, archive]);
});
