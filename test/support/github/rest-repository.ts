import { addRelease } from "./changes.js";
import { forbidden, found, isBot, Refusal } from "./records.js";
import type { Call, Routes } from "./rest.js";

const REPO = "/repos/{owner}/{repo}";
const LEGACY_PERMISSION = { maintain: "write", triage: "read" };

const releaseOf = ({ state, params }: Call) =>
  found(state.releases.find((release) => release.id === Number(params.release_id)));

export const repositoryRoutes: Routes = {
  "GET /meta": () => ({ installed_version: "3.19.0" }),
  "GET /user": ({ state, show }) => {
    if (isBot(state.settings.viewer)) throw forbidden();
    return show.user(state.settings.viewer);
  },
  "GET /users/{username}": ({ state, params, show }) =>
    show.user(found(state.nonUsers.has(params.username) ? undefined : params.username)),

  [`GET ${REPO}`]: ({ show }) => show.repository(),
  [`GET ${REPO}/collaborators/{username}/permission`]: ({ state, params: { username }, show }) => {
    if (state.nonUsers.has(username)) throw new Refusal(404, `${username} is not a user`);
    const role = state.permissions.get(username) ?? (isBot(username) ? "none" : "read");
    return { permission: LEGACY_PERMISSION[role] ?? role, role_name: role, user: show.user(username) };
  },
  [`GET ${REPO}/branches/{branch}`]: ({ state, params: { branch } }) => {
    const sha = state.repository.sha(`refs/heads/${branch}`);
    if (!sha) throw new Refusal(404, "Branch not found");
    return { name: branch, commit: { sha }, protected: state.settings.protectedBranches.includes(branch) };
  },

  [`GET ${REPO}/commits/{ref}/check-suites`]: ({ state }) => {
    if (!state.settings.canReadChecks) throw forbidden();
    return { total_count: 0, check_suites: [] };
  },
  [`GET ${REPO}/commits/{ref}/statuses`]: ({ state }) => {
    if (!state.settings.canReadChecks) throw forbidden();
    return [];
  },
  [`GET ${REPO}/actions/runs/{run_id}`]: ({ state, params }) => {
    if (!state.settings.canReadActions) throw forbidden();
    const id = Number(params.run_id);
    const status = state.runs.get(id) ?? "completed";
    if (status === "missing") throw new Refusal(404, "Not Found");
    return { id, status, html_url: `${state.repoUrl}/actions/runs/${id}` };
  },
  [`GET ${REPO}/actions/jobs/{job_id}/logs`]: (call) => {
    const { state, params } = call;
    if (!state.settings.canReadActions) throw forbidden();
    const job = found(state.checks.find((check) => check.kind === "actions" && check.id === Number(params.job_id)));
    call.reply = { status: 302, headers: { location: `${state.url}/job-logs/${job.id}` } };
  },

  [`GET ${REPO}/releases`]: ({ state, show }) => state.releases.toReversed().map(show.release),
  [`POST ${REPO}/releases`]: ({ state, body, show }) => show.release(addRelease(state, body)),
  [`GET ${REPO}/releases/latest`]: ({ state, show }) =>
    show.release(found(state.releases.findLast((release) => !release.draft && !release.prerelease))),
  [`GET ${REPO}/releases/tags/{tag}`]: ({ state, params, show }) =>
    show.release(found(state.releases.find((release) => release.tag === params.tag && !release.draft))),
  [`GET ${REPO}/releases/{release_id}`]: (call) => call.show.release(releaseOf(call)),
  [`PATCH ${REPO}/releases/{release_id}`]: (call) => {
    const release = releaseOf(call);
    const { tag_name: tag = release.tag, name, body, draft, prerelease } = { ...release, ...call.body };
    return call.show.release(Object.assign(release, { tag, name, body, draft, prerelease }));
  },
};
