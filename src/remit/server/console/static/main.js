// Who is signed in, and which page the address names.

import { actAs, api, path, signals } from "./lib/api.js";
import { forgetDrafts, keepDraftsFor } from "./lib/drafts.js";
import { h } from "./lib/dom.js";
import { address, currentPlace, returnToPlace } from "./lib/place.js";
import { chatPage } from "./pages/chat.js";
import { citationPage } from "./pages/citation.js";
import { documentPage } from "./pages/document.js";
import { documentsPage } from "./pages/documents.js";
import { effectsPage } from "./pages/effects.js";
import { inboxPage } from "./pages/inbox.js";
import { keysPage } from "./pages/keys.js";
import { mandatesPage } from "./pages/mandates.js";
import { membersPage } from "./pages/members.js";
import { memoryPage } from "./pages/memory.js";
import { quotasPage } from "./pages/quotas.js";
import { racePage } from "./pages/race.js";
import { racesPage } from "./pages/races.js";
import { settingsPage } from "./pages/settings.js";
import { finishSignIn, isBackFromProvider, signInPage } from "./pages/signin.js";
import { taskPage } from "./pages/task.js";
import { tasksPage } from "./pages/tasks.js";
import { usagePage } from "./pages/usage.js";
import { showConnection, toast } from "./views/notices.js";
import { shell } from "./views/shell.js";
import { empty, failure, loading } from "./views/states.js";

// For each section: its own page, and the page of one thing in it.
const PAGES = new Map([
  ["tasks", [tasksPage, taskPage]],
  ["chat", [chatPage, chatPage]],
  ["inbox", [inboxPage]],
  ["remembered", [mandatesPage]],
  ["effects", [effectsPage]],
  ["races", [racesPage, racePage]],
  ["documents", [documentsPage, documentPage]],
  ["citations", [null, citationPage]],
  ["memory", [memoryPage]],
  ["usage", [usagePage]],
  ["settings", [settingsPage]],
  ["quotas", [quotasPage]],
  ["mandates", [mandatesPage]],
  ["members", [membersPage]],
  ["keys", [keysPage]],
]);
const ROLES = ["viewer", "member", "approver", "admin"];

const app = document.getElementById("app");
let me = null;
let frame = null;
let visit = new AbortController();

async function start() {
  if (isBackFromProvider()) return finishSignIn().then(enter, (error) => askForKey(error.message));
  const link = location.hash.match(/^#signin=(.+)/)?.[1];
  if (link) history.replaceState(null, "", "/"); // The secret stays out of the history.
  leave();
  try {
    enter(await (link ? api.post("/v1/session", { link }) : api.get("/v1/me")));
  } catch (error) {
    if (link) api.get("/v1/me").then(stayAs, () => askForKey(error.message));
    else if (error.status === 401) askForKey();
    else app.replaceChildren(h("main.alone", failure(error, start)));
  }
}

function stayAs(user) {
  enter(user);
  toast(`That sign-in link no longer works. You are still signed in as ${user.user}.`, "bad");
}

async function changeUser() {
  await start();
  if (me) toast(`Another tab has signed in as ${me.user}, so this one has changed too.`, "bad");
}

function enter(user) {
  me = user;
  actAs(me.user);
  keepDraftsFor(me.user);
  show();
}

function leave() {
  visit.abort();
  frame?.close();
  me = frame = null;
  actAs(null);
}

function askForKey(why) {
  leave();
  document.title = "Sign in · remit";
  app.replaceChildren(signInPage(why, enter));
  app.querySelector("input").focus();
}

async function signOut() {
  try {
    await api.delete("/v1/session");
  } catch (error) {
    if (error.status !== 401) return toast(`You are still signed in. ${error.message}`, "bad");
  }
  forgetDrafts();
  history.replaceState(null, "", "/");
  askForKey();
}

async function show() {
  const wantedProject = currentPlace().project;
  if (wantedProject && !me.projects.some((member) => member.project === wantedProject)) {
    const now = await api.get("/v1/me").catch(() => null); // They may have joined it since this page loaded.
    if (!me) return;
    if (now?.user === me.user) me = now;
  }
  const place = currentPlace();
  const names = me.projects.map((member) => member.project);
  const usual = names.includes(me.project) ? me.project : names[0];
  if (!place.project && usual) {
    history.replaceState(null, "", address(usual, "tasks"));
    return show();
  }
  visit.abort();
  const { signal } = (visit = new AbortController());
  app.querySelector("dialog")?.close();
  const project = names.includes(place.project) ? place.project : usual;
  const arriving = !frame;
  if (arriving || frame.project !== project) {
    frame?.close();
    frame = shell(me, project, signOut);
    app.replaceChildren(frame.element);
  }
  const { main } = frame;
  frame.mark(place.section);
  main.replaceChildren(loading());
  let content;
  try {
    content = await draw(place, project, signal);
  } catch (error) {
    content = failure(error, show);
  }
  if (signal.aborted) return;
  main.replaceChildren(h("div.page", content));
  const title = main.querySelector("h1, h2"); // A failure has only the second.
  title?.setAttribute("aria-level", 1);
  document.title = `${title?.textContent.slice(0, 60) ?? "Console"} · remit`;
  const followed = returnToPlace(main);
  const wanted = main.querySelector("[data-arrive]");
  if (wanted) wanted.focus();
  else if (!arriving) (followed ?? main).focus({ preventScroll: true });
}

async function draw(place, project, signal) {
  if (!project) return empty("No project yet", `Ask an admin to add you to one. Your user is \`${me.user}\`.`);
  if (project !== place.project)
    return empty("No such project", "It does not exist, or your key does not reach it.");
  const page = PAGES.get(place.section)?.[place.id ? 1 : 0];
  if (!page) return empty("No such page", "Check the address, or choose a section.");
  // Read for each page, since a role can change. It decides only what is offered: the server decides the rest.
  const { role, settings } = await api.get(path`/v1/projects/${project}`, {}, signal);
  frame.showRole(role);
  const can = (least) => ROLES.indexOf(role) >= ROLES.indexOf(least);
  return page({
    ...place,
    signal,
    settings,
    user: me.user,
    operator: me.operator,
    key: me.key?.id,
    can,
    canSteer: (owner) => can(owner === me.user ? "member" : "approver"),
    mayApprove: (owner) => can("approver") && !(settings.separate_approver && owner === me.user),
    get: (url, query) => api.get(url, { project, ...query }, signal),
    to: (...where) => address(project, ...where),
    recount: frame.recount,
  });
}

signals.addEventListener(
  "unauthenticated",
  () => me && askForKey("Your session has ended. Sign in to go on."),
);
signals.addEventListener("other_user", () => me && changeUser());
signals.addEventListener("reached", () => showConnection(true));
signals.addEventListener("unreachable", () => showConnection(!me));
addEventListener("hashchange", () => (location.hash.startsWith("#signin=") ? start() : me && show()));
start();
