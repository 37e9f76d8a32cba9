// Which connections `network-allow` lets through. Nothing here touches the network.

import { BlockList, isIPv6 } from "node:net";
import { type Destination, readDestination } from "../../config/parsers.js";

export type Target = Required<Destination>;

function subnets(v4: string, v6: string): (address: string) => boolean {
  const list = new BlockList();
  for (const [network = "", bits] of v4.split(" ").map((subnet) => subnet.split("/"))) {
    list.addSubnet(network, Number(bits));
    // NAT64 carries an IPv4 address in the last four bytes.
    list.addSubnet(`64:ff9b::${network}`, 96 + Number(bits), "ipv6");
  }
  for (const [network = "", bits] of v6.split(" ").map((subnet) => subnet.split("/"))) {
    list.addSubnet(network, Number(bits), "ipv6");
  }
  return (address) => list.check(address, isIPv6(address) ? "ipv6" : "ipv4");
}

/** Link-local addresses, and the others at which clouds hand out a machine's credentials. */
const isMetadata = subnets("169.254.0.0/16 168.63.129.16/32 100.100.100.200/32", "fe80::/10 fd00:ec2::/32");

const isInternal = subnets(
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3",
  "::/96 64:ff9b:1::/48 fc00::/7 fec0::/10 ff00::/8",
);

export const withoutBrackets = (host: string) => host.replace(/^\[|\]$/g, "");

const hostOf = (address: string) => readDestination(isIPv6(address) ? `[${address}]` : address)?.host ?? address;

export const isListed = (entries: Destination[], { host, port }: Target) =>
  entries.some(
    (entry) =>
      (entry.port ?? port) === port &&
      (entry.host.startsWith("*.") ? host.endsWith(entry.host.slice(1)) : host === entry.host),
  );

/** Whoever runs a listed name's DNS chooses its address, so one inside the runner's network needs its own entry. */
export const mayConnect = (entries: Destination[], address: string, port: number) =>
  !(isInternal(address) || isMetadata(address)) || isListed(entries, { host: hostOf(address), port });

export interface BlockedHost {
  /** The model chose this text. */
  host: string;
  /** The `network-allow` entry that would let it through. */
  entry?: string;
}

const spelled = ({ host, port }: Target) =>
  host !== "localhost" && [80, 443].includes(port) ? host : `${host}:${port}`;

/** `address` is given if the name is listed and its address is not. No one is advised to open a metadata service. */
export function blockedHost(target: Target, address?: string): BlockedHost {
  const refused = address ? { ...target, host: hostOf(address) } : target;
  const isSensitive = isMetadata(withoutBrackets(refused.host)) || /^metadata(\.google\.internal)?$/.test(target.host);
  return { host: spelled(target), ...(!isSensitive && { entry: spelled(refused) }) };
}
