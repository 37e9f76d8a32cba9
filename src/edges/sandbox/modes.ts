import { existsSync } from "node:fs";
import { SYSTEM_PATH } from "./paths.js";

/** One way to get the right to mount. */
export interface Mode {
  name: "root" | "sudo" | "user namespace";
  /** Goes before a command that needs that right. */
  elevate: string[];
  unshare: string[];
  nsenter: string[];
  /** How setpriv gives the right up again. */
  drop: string[];
}

/** By full path, since sudo searches a PATH of its own. */
export function systemProgram(name: string): string {
  const paths = SYSTEM_PATH.split(":").map((folder) => `${folder}/${name}`);
  return paths.find(existsSync) ?? name;
}

/** The modes that this user could have, best first. */
export function possibleModes(): Mode[] {
  const uid = process.getuid?.();
  const userNamespace = (drop: string[]): Mode => ({
    name: "user namespace",
    elevate: [],
    unshare: ["--user", "--map-current-user", "--keep-caps"],
    nsenter: ["--user", "--preserve-credentials"],
    drop,
  });
  if (uid === 0) {
    // With none of these, root cannot unpack an archive or edit a checkout that another user owns.
    const drop = ["--bounding-set=-all,+chown,+dac_override,+fowner", "--inh-caps=-all"];
    return [
      { name: "root", elevate: [], unshare: [], nsenter: [], drop: ["--clear-groups", ...drop] },
      userNamespace(drop),
    ];
  }
  const drop = [`--reuid=${uid}`, `--regid=${process.getgid?.()}`, "--clear-groups"];
  return [
    {
      name: "sudo",
      elevate: [systemProgram("sudo"), "-n"],
      unshare: [],
      nsenter: [],
      drop: [...drop, "--bounding-set=-all", "--inh-caps=-all"],
    },
    // A user other than root loses its capabilities when nsenter starts the next program.
    userNamespace([]),
  ];
}
