"""A runner's training log: a single-page app with history routing over a small JSON API."""

import contextlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS: dict[str, tuple[str, str]] = {
    "workout_of_zero_distance": ("server_error", r"POST \S*/api/workouts answered 500"),
    "splits_without_laps": ("exception", r"Reduce of empty array"),
    "yearly_totals_dropped": ("failed_request", r"GET \S*/api/totals/year failed"),
    "track_file_missing": ("broken_link", r"/files/quarry_climb\.txt answered 404"),
    "profile_name_accents": ("exception", r"URI malformed"),
    "negative_shoe_mileage": ("console_error", r"Gauge: value out of range"),
    "marathon_plan": ("server_error", r"POST \S*/api/plans answered 500"),
    "rebalance_freezes": ("hang", r"Rebalance weeks"),
    "relay_entry_category": ("console_error", r"Unknown start wave"),
    "long_comment_dropped": ("failed_request", r"POST \S*/api/comments failed"),
}

SHELL = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Stridebook</title>
<link rel="icon" href="data:,"><style>body{font:15px system-ui;margin:0;display:flex}
nav{width:150px;padding:1em;background:#eef}nav a,label{display:block;margin:.6em 0}main{padding:1em 2em}
.card{border:1px solid #bbb;padding:.7em;margin:.5em 0;cursor:pointer}#error{color:#a00}</style>
<nav><a href="/">Today</a><a href="/workouts">Workouts</a><a href="/plans">Plans</a>
<a href="/routes">Routes</a><a href="/races">Races</a><a href="/totals">Totals</a><a href="/me">Me</a>
<a href="https://example.invalid/">Community</a></nav><main id="app"></main><script src="/app.js"></script>"""

# In the script, [[a|||b]] is a in the faulty app and b in the repaired one.
SCRIPT = r"""
const $ = s => document.querySelector(s);
const esc = s => String(s).replace(/[&<>"]/g, c => `&#${c.charCodeAt(0)};`);
const field = (label, name, more = '') => `<label>${label} <input name="${name}" ${more}></label>`;
const pick = (label, name, options) => `<label>${label} <select name="${name}">
  ${options.map(o => `<option>${o}</option>`).join('')}</select></label>`;
const form = (body, button) => `<form>${body}<button>${button}</button></form>`;
const list = (rows, base) => `<ul>${rows.map(r =>
  `<li><a href="/${base}/${r.id}">${esc(r.name)}</a></li>`).join('')}</ul>`;
const say = (id, text) => { if ($(id)) $(id).textContent = text; };
const show = (title, html) => { document.title = title;
  $('#app').innerHTML = `<h1>${esc(title)}</h1>${html}<p id="out"></p><p id="error" role="alert"></p>`; };
const onSubmit = action => $('form').onsubmit = e => { e.preventDefault(); say('#error', '');
  action(Object.fromEntries(new FormData(e.target))); };
async function api(path, body, method = body ? 'POST' : 'GET') {
  try {
    const reply = await fetch('/api/' + path, {method, body: body && JSON.stringify(body)});
    const data = await reply.json();
    if (reply.ok) return data;
    say('#error', data.error);
  } catch { say('#error', 'You seem to be offline.'); }
  return null;
}
const ROUTES = [{id: 1, name: 'Canal loop', file: 'canal-loop'}, {id: 2, name: 'Park laps', file: 'park'},
  {id: 3, name: 'Quarry climb', file: '[[quarry_climb|||quarry-climb]]'}];
const RACES = [{id: 1, name: 'Harbour 10K'}, {id: 2, name: 'Moorland Half'}];
let plan = {}, entry = {}, turn = 0;
const lost = () => show('Nothing here', '<a href="/">Back to today</a>');
// Each view names the resource it needs, if any, and draws itself once that has arrived.
const views = [
  ['/', 'workouts', rows => show('Today', `<a href="/workouts/new">Log a workout</a>
    <h2>Latest</h2>${list(rows.slice(-2), 'workouts')}`)],
  ['/workouts', 'workouts', rows => show('Workouts', '<a href="/workouts/new">Log a workout</a>' +
    rows.map(w => `<div class="card" role="link" tabindex="0" data-to="/workouts/${w.id}">
      ${esc(w.name)}, ${esc(w.km)} km</div>`).join(''))],
  ['/workouts/new', null, () => {
    show('Log a workout', form(field('Title', 'name', 'required') +
      field('Distance (km)', 'km', 'type="number" step="any" required') +
      field('Minutes', 'minutes', 'type="number" min="1" required'), 'Save workout'));
    onSubmit(async v => { const w = await api('workouts', v); if (w) go('/workouts/' + w.id); }); }],
  ['/workouts/:id', 'workouts/:id', w => {
    show(w.name, `<p>${esc(w.km)} km at ${w.pace} min/km</p><button id="splits">Show splits</button>
      <a href="/workouts/${w.id}/comments">Comments</a> <button id="drop">Delete workout</button>`);
    $('#splits').onclick = () => say('#out',
      `${w.laps.length} laps, ${w.laps.reduce((a, b) => a + b[[|||, 0]])} minutes`);
    $('#drop').onclick = async () => { if (confirm('Delete this workout?') &&
      await api('workouts/' + w.id, null, 'DELETE')) go('/workouts'); }; }],
  ['/workouts/:id/comments', 'comments', (rows, id) => {
    show('Comments', rows.filter(c => c.workout === id).map(c => `<p>${esc(c.name)}</p>`).join('') +
      form('<label>Your comment <textarea name="name" required></textarea></label>', 'Add comment'));
    onSubmit(async v => { if (await api('comments', {...v, workout: id})) render(); }); }],
  ['/plans', 'plans', rows => show('Plans', (rows.length ? list(rows, 'plans') : '<p>No plans yet.</p>') +
    '<button data-to="/plans/new/goal">Build a plan</button>')],
  ['/plans/new/goal', null, () => {
    show('Your goal', form(field('Plan name', 'name', 'required minlength="3"') +
      pick('Distance', 'goal', ['5K', '10K', 'Marathon']), 'Next'));
    onSubmit(v => { plan = v; go('/plans/new/schedule'); }); }],
  ['/plans/new/schedule', null, () => {
    if (!plan.goal) return go('/plans/new/goal', true);
    show('Your schedule', form(field('Weeks', 'weeks', 'type="number" min="4" max="24" required') +
      '<fieldset><legend>Training days</legend>' + ['Tuesday', 'Thursday', 'Sunday'].map(d =>
        field(d, d, 'type="checkbox"')).join('') + '</fieldset>', 'Next'));
    onSubmit(({weeks, ...days}) => {
      if (!Object.keys(days).length) return say('#error', 'Choose at least one training day.');
      plan = {...plan, weeks, days: Object.keys(days)}; go('/plans/new/review'); }); }],
  ['/plans/new/review', null, () => {
    if (!plan.weeks) return go('/plans/new/goal', true);
    show('Review', form(`<p>${esc(plan.name)}: ${plan.goal} in ${plan.weeks} weeks</p>`, 'Create plan'));
    onSubmit(async () => { const p = await api('plans', plan); if (p) { plan = {}; go('/plans/' + p.id); } });
  }],
  ['/plans/:id', 'plans/:id', p => {
    show(p.name, `<p>${p.goal}, peaking at ${p.peak} km a week.</p>
      <button id="even">Rebalance weeks</button>`);
    $('#even').onclick = () => { let left = p.peak, moved = 0;
      while (left [[!==|||>]] 0) { left -= 2; moved++; }
      say('#out', `Moved ${moved} runs.`); }; }],
  ['/routes', null, () => show('Routes', list(ROUTES, 'routes'))],
  ['/routes/:id', null, (_, id) => { const r = ROUTES[id - 1];
    if (!r) return lost();
    show(r.name, `<a href="/files/${r.file}.txt" target="_blank">Turn-by-turn directions</a>`); }],
  ['/races', null, () => show('Races', list(RACES, 'races'))],
  ['/races/:id', null, (_, id) => RACES[id - 1] ? show(RACES[id - 1].name,
    `<p>Free for members.</p><button data-to="/races/${id}/runner">Enter this race</button>`) : lost()],
  ['/races/:id/runner', null, (_, id) => {
    show('Runner', form(field('Name', 'name', 'required') + field('Email', 'email', 'type="email" required') +
      pick('Category', 'category', ['Open', 'Veteran', 'Relay']), 'Next'));
    onSubmit(v => { entry = v; go(`/races/${id}/safety`); }); }],
  ['/races/:id/safety', null, (_, id) => {
    if (!entry.name) return go(`/races/${id}/runner`, true);
    show('Safety', form(field('Emergency phone', 'phone', 'type="tel" required') +
      field('I am fit to take part', 'fit', 'type="checkbox" required'), 'Submit entry'));
    onSubmit(async v => { const e = await api('entries', {...entry, ...v});
      if (!e) return;
      const wave = {Open: 'A', Veteran: 'B'[[|||, Relay: 'C']]}[e.category];
      if (!wave) console.error('Unknown start wave for', e.category);
      show('You are in', `<p>Number ${e.id}, wave ${wave || '?'}.</p>`); }); }],
  ['/totals', null, () => {
    show('Totals', pick('Period', 'period', ['Week', 'Month', 'Year']));
    const load = async () => { const t = await api('totals/' + $('select').value.toLowerCase());
      if (t) say('#out', `${t.km} km`); };
    $('select').onchange = load; load(); }],
  ['/me', null, () => show('Me', `<p>${esc(localStorage.name || 'Runner')}</p><ul>
    <li><a href="/me/profile">Edit profile</a><li><a href="/me/shoes">Shoes</a>
    <li><a href="/me/about">About Stridebook</a></ul>`)],
  ['/me/profile', null, () => {
    show('Profile', form(field('Display name', 'name', 'required') + field('Club', 'club'), 'Save profile'));
    onSubmit(v => { localStorage.handle = [[decodeURIComponent(escape(v.name))|||v.name]].toLowerCase();
      localStorage.name = v.name; say('#out', 'Saved.'); }); }],
  ['/me/shoes', 'shoes', rows => {
    show('Shoes', rows.map(s => `<p>${esc(s.name)} <meter max="800" value="${s.km}"></meter></p>`).join('') +
      form(field('Model', 'name', 'required') + field('Kilometres so far', 'km', 'type="number" required'),
        'Add shoes'));
    onSubmit(async v => { const s = await api('shoes', v);
      if (!s) return;
      if (s.km < 0) console.error('Gauge: value out of range', s.km);
      render(); }); }],
  ['/me/about', null, () => show('About', '<p>A plain log for people who run.</p>')],
];
async function render() {
  const mine = ++turn;
  for (const [pattern, resource, draw] of views) {
    const match = location.pathname.match(`^${pattern.replace(':id', '(\\d+)')}$`);
    if (!match) continue;
    const data = resource && await api(resource.replace(':id', match[1]));
    if (mine !== turn) return;
    return resource && !data ? lost() : draw(data, match[1]);
  }
  lost();
}
function go(path, replace) { history[replace ? 'replaceState' : 'pushState'](null, '', path); render(); }
document.addEventListener('click', e => {
  const el = e.target.closest('a[href^="/"]:not([target]), [data-to]');
  if (el) { e.preventDefault(); go(el.dataset.to || el.getAttribute('href')); }
});
addEventListener('popstate', render);
render();
"""


class Invalid(Exception):
    """What was sent cannot be saved; the message is for the user."""


def number(body, key, low, high):
    with contextlib.suppress(ValueError, TypeError):
        if low <= (value := float(body.get(key))) <= high:
            return value
    raise Invalid(f"The {key} must be a number no higher than {high}, and not too low.")


def complete(kind, body, repaired):
    """Check a new record and add what the server works out for it."""
    if not str(body.get("name", "")).strip():
        raise Invalid("Please fill in the first field.")
    if kind == "workouts":
        km, minutes = number(body, "km", 0.01 if repaired else 0, 5000), number(body, "minutes", 1, 10000)
        return body | {"pace": round(minutes / km, 1), "laps": [minutes]}
    if kind == "plans":
        number(body, "weeks", 4, 24)
        peaks = {"5K": 25, "10K": 41, "Marathon" if repaired else "marathon": 75}
        if body.get("goal") not in ("5K", "10K", "Marathon"):
            raise Invalid("Choose a distance.")
        return body | {"peak": peaks[body["goal"]]}
    if kind == "shoes":
        return body | {"km": number(body, "km", 0 if repaired else float("-inf"), 10000)}
    if kind == "entries" and len(re.findall(r"\d", str(body.get("phone")))) < 7:
        raise Invalid("The phone number needs at least 7 digits.")
    return body


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    script = re.sub(r"\[\[(.*?)\|\|\|(.*?)\]\]", lambda m: m[2 if repaired else 1], SCRIPT)
    store = {"workouts": {}, "plans": {}, "shoes": {}, "comments": {}, "entries": {}}
    for n, name in enumerate(["Easy run", "Treadmill", "Hill repeats", "Long run", "Recovery jog"], 1):
        laps = [] if name == "Treadmill" else [12, 11, 13]
        store["workouts"][n] = {"id": n, "name": name, "km": 4 + n, "pace": 5.5, "laps": laps}

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def send(self, status, body, kind="application/json"):
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(data)))
            with contextlib.suppress(OSError):
                self.end_headers()
                self.wfile.write(data)

        def do_GET(self):
            path = self.path.partition("?")[0]
            if path == "/app.js":
                return self.send(200, script, "text/javascript")
            if re.fullmatch(r"/files/(canal-loop|park|quarry-climb)\.txt", path):
                return self.send(200, "Start at the car park and follow the yellow posts.", "text/plain")
            if path.startswith("/files/"):
                return self.send(404, "No such file.", "text/plain")
            if not path.startswith("/api/"):
                return self.send(200, SHELL, "text/html")
            kind, _, key = path[5:].partition("/")
            if kind == "totals":
                if key == "year" and not repaired:
                    return None
                return self.send(200, {"km": {"week": 31, "month": 122}.get(key, 1404)})
            if kind in store and not key:
                return self.send(200, list(store[kind].values()))
            row = store.get(kind, {}).get(int(key)) if key.isdecimal() else None
            return self.send(200, row) if row else self.send(404, {"error": "Not found."})

        def do_POST(self):
            kind = self.path[5:]
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if kind not in store:
                return self.send(404, {"error": "Not found."})
            try:
                row = complete(kind, json.loads(raw), repaired)
            except (Invalid, json.JSONDecodeError) as error:
                return self.send(422, {"error": str(error)})
            except Exception:
                return self.send(500, {"error": "Something went wrong."})
            if kind == "comments" and len(row["name"]) > 140 and not repaired:
                return None
            row["id"] = max(store[kind], default=0) + 1
            store[kind][row["id"]] = row
            return self.send(201, row)

        def do_DELETE(self):
            if match := re.fullmatch(r"/api/workouts/(\d+)", self.path):
                store["workouts"].pop(int(match[1]), None)
            self.send(200, {"deleted": bool(match)})

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    return server
