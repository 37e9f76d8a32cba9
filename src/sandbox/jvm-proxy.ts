// The JVM ignores the proxy variables that other programs read, and takes system properties instead.

import type { Env } from "../config/job.js";

/** Java's patterns have no ports, name subdomains apart, and match a subnet only by its whole bytes. */
function hostPatterns(entry: string): string[] {
  const [, address, bits] = /^([\d.]+)\/(\d+)$/.exec(entry) ?? [];
  if (address) return [[...address.split(".").slice(0, Number(bits) >> 3), "*"].slice(0, 4).join(".")];
  const host = entry.replace(/^\*?\.|(?<=^[^:]*|\]):\d+$/g, "");
  return [host, `*.${host}`];
}

/** The options that say what the variables say. The JVM speaks only plain HTTP to a proxy. */
export function jvmProxyOptions(env: Env): string[] {
  const variable = (name: string) => (env[name] || env[name.toUpperCase()] || "").trim();
  const proxies = ["http", "https"].flatMap((scheme) => {
    const address = variable(`${scheme}_proxy`).replace(/^(?!\w+:\/\/)/, "http://");
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url?.protocol !== "http:" || /["']/.test(url.hostname)) return [];
    return [`-D${scheme}.proxyHost=${url.hostname}`, `-D${scheme}.proxyPort=${url.port || 80}`];
  });
  if (proxies.length === 0) return [];
  const direct = (variable("no_proxy").match(/[^\s,"']+/g) ?? []).flatMap(hostPatterns);
  return [
    ...proxies,
    ...(direct.length > 0 ? [`-Dhttp.nonProxyHosts=${direct.join("|")}`] : []),
    // Maven's own downloads ignore the others without it.
    "-Daether.connector.http.useSystemProperties=true",
  ];
}
