// Keys are made at run time, so that no scanner finds one in this repository.
import { generateKeyPairSync, randomBytes } from "node:crypto";

export const randomText = (length: number) =>
  randomBytes(length * 2)
    .toString("base64")
    .replace(/[^A-Za-z\d]/g, "")
    .slice(0, length - 1)
    .concat("7");

export const githubToken = () => `ghp_${randomText(36)}`;

export const privateKey = (type: "ed25519" | "ec" | "rsa" = "ed25519", format = "pkcs8", options = {}) =>
  generateKeyPairSync(type as "rsa", { modulusLength: 1024, namedCurve: "P-256" } as never)
    .privateKey.export({ type: format as "pkcs8", format: "pem", ...options })
    .toString();
