import { stripVTControlCharacters } from "node:util";
import type { Job } from "../../config/job.js";
import { messageOf } from "../../lib/errors.js";
import { holdsSecret } from "../../lib/redact.js";
import { forwardReply, forwardRequest, type Route, readBody, sendJson } from "../server.js";
import type { Mutation } from "./operation.js";
import { OwnPull } from "./own-pull.js";
import { belowRepository, type GhGate, passMutation, passRest } from "./policy.js";
import { Refused, type WriteFields } from "./writes.js";

/** Sends the request on with the job's token. An object goes as JSON. */
type Send = (body?: object) => Promise<Response>;

/** These are POSTs, but change nothing. */
const RENDERING = /^\/(markdown|repos\/[\w.-]+\/[\w.-]+\/releases\/generate-notes)$/;

function readInput(body: Buffer): WriteFields {
  const input = body.length > 0 ? JSON.parse(body.toString()) : {};
  if (!input || typeof input !== "object" || Array.isArray(input)) throw new Refused("Send a JSON object.");
  return input;
}

/** The reply's text, if it cannot pass as it is. */
async function editedText(reply: Response, { path }: Destination): Promise<string | undefined> {
  // gh refuses to print a log that has colours.
  if (reply.ok && /\/actions\/jobs\/\d+\/logs$/.test(path)) return stripVTControlCharacters(await reply.text());
  // A private repository comes with a token that can clone it. With `?callback=`, its JSON comes as JavaScript.
  if (!/^[^;]*(json|javascript)/.test(reply.headers.get("content-type") ?? "")) return undefined;
  return (await reply.text()).replace(/(?<="temp_clone_token": ?")[^"]+/g, "");
}

/** Serves gh: reads pass, and each write is adopted, checked or refused. */
export function ghProxy(gate: GhGate): Route {
  const own = new OwnPull(gate);

  async function mutate(mutation: Mutation, send: Send): Promise<Response> {
    const adopted = await own.adopt(mutation);
    const input = adopted ? adopted.rest : mutation.input;
    if (input) return send(mutation.withInput(await passMutation(gate, mutation.name, input)));
    return Response.json({ data: { [mutation.alias]: mutation.selected(adopted?.reply ?? {}) } });
  }

  async function graphql(body: WriteFields, send: Send): Promise<Response> {
    const operation = (await import("./operation.js")).readOperation(body);
    if ("mutation" in operation) return mutate(operation.mutation, send);
    const found = await own.find(operation.read, send);
    return found ? Response.json(found) : send(operation.read);
  }

  async function write(method: string, { path }: Destination, given: WriteFields, send: Send): Promise<Response> {
    const route = `${method} ${belowRepository(gate, path)}`;
    const created = route === "POST /pulls" ? await own.create(given) : undefined;
    const edited = own.hasNumber(Number(/^PATCH \/(?:pulls|issues)\/(\d+)$/.exec(route)?.[1]));
    const input = edited ? own.propose(given) : given;
    if (created || (edited && Object.keys(input).length === 0)) {
      const { id, number, url } = own.pull;
      return Response.json({ node_id: id, number, html_url: url }, { status: created ? 201 : 200 });
    }
    const posted = await passRest(gate, method, path, input);
    return send(Object.keys(posted).length > 0 ? posted : undefined);
  }

  async function answer(method: string, destination: Destination, body: Buffer, send: Send): Promise<Response> {
    if (destination.api === "graphql") {
      if (method !== "POST") throw new Refused("Send GraphQL with POST.");
      return graphql(readInput(body), send);
    }
    if (method === "GET" || method === "HEAD") return send();
    if (destination.api === "uploads") {
      if (!/\/releases\/\d+\/assets$/.test(destination.path)) throw new Refused("Only a release takes uploads.");
      await passRest(gate, method, destination.path, {});
      if (holdsSecret(body.toString("latin1"))) throw new Refused("The file holds one of the run's secrets.");
      return send(body);
    }
    // GitHub also reads a write's fields from the query, where they would escape the checks.
    destination.url.search = "";
    if (method === "POST" && RENDERING.test(destination.path)) return send(readInput(body));
    return write(method, destination, readInput(body), send);
  }

  return async (request, response) => {
    const { job } = gate.run;
    const destination = destinationOf(job, request.headers.host ?? "", request.url ?? "");
    try {
      const body = await readBody(request);
      if (!destination) throw new Refused(`gh can reach only ${job.apiUrl} from here.`);
      const send: Send = async (sent) => {
        const isJson = sent !== undefined && !Buffer.isBuffer(sent);
        const token = await gate.run.token();
        return forwardRequest(destination.url.href, request, response, {
          body: isJson ? JSON.stringify(sent) : sent,
          headers: {
            ...(token && { authorization: `Bearer ${token}` }),
            ...(isJson && { "content-type": "application/json" }),
          },
        });
      };
      const reply = await answer(request.method ?? "", destination, body, send);
      await forwardReply(reply, response, await editedText(reply, destination));
    } catch (error) {
      if (response.headersSent) throw error;
      const refused = error instanceof Refused;
      const message = refused ? `Refused by the action. ${error.message}` : messageOf(error);
      // gh prints the message of a failed GraphQL request most plainly in this form.
      if (destination?.api === "graphql") sendJson(response, 200, { errors: [{ message }] });
      else sendJson(response, refused ? 403 : 400, { message });
    }
  };
}

interface Destination {
  api: "graphql" | "rest" | "uploads";
  /** Built from the job's own address, never from the agent's. */
  url: URL;
  /** Below the API's root, with dot segments resolved. */
  path: string;
}

const uploadsUrl = (apiUrl: string) =>
  apiUrl.endsWith("/api/v3") ? apiUrl.replace(/v3$/, "uploads") : apiUrl.replace("://api.", "://uploads.");

/** Which of the job's APIs a request is for, if any. gh leaves a port out, unless it follows a link that has one. */
export function destinationOf(job: Job, host: string, target: string): Destination | undefined {
  if (!target.startsWith("/")) return undefined;
  const { pathname, search } = new URL(`http://host${target}`);
  const roots = { graphql: job.graphqlUrl, rest: job.apiUrl, uploads: uploadsUrl(job.apiUrl) };
  for (const [api, root] of Object.entries(roots) as [Destination["api"], string][]) {
    const base = new URL(root);
    const prefix = base.pathname.replace(/\/$/, "");
    if ([base.host, base.hostname].includes(host.toLowerCase()) && `${pathname}/`.startsWith(`${prefix}/`)) {
      const path = pathname.slice(prefix.length);
      // Any other spelling of the GraphQL endpoint must not pass as a REST read.
      const isGraphql = api === "graphql" || /^(\/|%2f)+graphql/i.test(path);
      if (isGraphql) return { api: "graphql", url: new URL(job.graphqlUrl), path: "" };
      return { api, url: new URL(base.origin + pathname + search), path };
    }
  }
  return undefined;
}
