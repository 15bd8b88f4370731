// Addresses: #/PROJECT/SECTION/ID?QUERY. Each names its project, so a link can be passed on.

import { withQuery } from "./api.js";

export function address(project, section, id, query) {
  return withQuery(`#/${[project, section, id].filter(Boolean).map(encodeURIComponent).join("/")}`, query);
}

export function currentPlace() {
  const [where, query] = location.hash.split(/\?(.*)/);
  const [project, section, id] = where.split("/").slice(1).map(decoded);
  return { project, section: section || "tasks", id, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Record a page's filters in its address, without drawing it again. */
export function noteQuery(query) {
  history.replaceState(null, "", withQuery(location.hash.split("?")[0], query));
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
