import { createServer } from "node:http";
import { connect } from "node:net";
import { listenForTest } from "./loopback.js";

/** A runner's proxy that wants a login, and takes every tunnel to one port on loopback. It resolves no name. */
export async function startJobProxy(port: number | string) {
  const password = "canary/of the proxy";
  const tunnels: string[] = [];
  const server = createServer().on("connect", ({ url, headers }, client) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa(`runner:${password}`)}`) {
      return client.end(`HTTP/1.1 407 Login\r\n\r\n${JSON.stringify(headers)}`);
    }
    tunnels.push(url);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(connect(Number(port), "127.0.0.1").on("error", () => client.destroy())).pipe(client);
  });
  const url = `http://runner:${encodeURIComponent(password)}@127.0.0.1:${await listenForTest(server)}`;
  return { url, tunnels, env: { http_proxy: url, https_proxy: url, no_proxy: "127.0.0.1,localhost" } };
}
