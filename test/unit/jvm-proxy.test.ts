import fc from "fast-check";
import { expect, test } from "vitest";
import { jvmProxyOptions } from "../../src/sandbox/jvm-proxy.js";

const properties = (env) => Object.fromEntries(jvmProxyOptions(env).map((option) => option.slice(2).split("=")));

test.for([
  [{ HTTPS_PROXY: "http://proxy.example.com:3128/" }, "3128"],
  [{ HTTPS_PROXY: " proxy.example.com:3128\n" }, "3128"],
  [{ https_proxy: "http://name:password@proxy.example.com", HTTPS_PROXY: "http://other.example.com:1" }, "80"],
])("%j names the proxy for HTTPS alone", ([env, port]) => {
  expect(properties(env)).toEqual({
    "https.proxyHost": "proxy.example.com",
    "https.proxyPort": port,
    "aether.connector.http.useSystemProperties": "true",
  });
});

test.for(["", "socks5://proxy.example.com:1080", "not a proxy"])("%j gives no option", (HTTPS_PROXY) =>
  expect(jvmProxyOptions({ HTTPS_PROXY, NO_PROXY: "example.com" })).toEqual([]),
);

test.for([
  ["example.com:8443", "example.com|*.example.com"],
  [".a.example.com, *.b.example.com,", "a.example.com|*.a.example.com|b.example.com|*.b.example.com"],
  ["10.0.0.0/8,192.168.4.0/24 10.1.2.3/32", "10.*|192.168.4.*|10.1.2.3"],
])("NO_PROXY=%s is %s", ([NO_PROXY, patterns]) =>
  expect(properties({ HTTP_PROXY: "proxy.example.com", NO_PROXY })["http.nonProxyHosts"]).toBe(patterns),
);

test("no value splits an option or opens a quote, which would stop every JVM", () => {
  const property = fc.property(fc.string(), fc.string(), (HTTPS_PROXY, NO_PROXY) => {
    for (const option of jvmProxyOptions({ HTTP_PROXY: "proxy.example.com", HTTPS_PROXY, NO_PROXY }))
      expect(option).toMatch(/^-D[^\s"']+$/);
  });
  fc.assert(property, { seed: 20, examples: [["a'b", '"']] });
});
