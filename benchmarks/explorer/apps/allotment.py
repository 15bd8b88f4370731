"""Plotbook: an allotment planner with hash routes, modals, tabs, menus and no form elements."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS: dict[str, tuple[str, str]] = {
    "zero_spacing_loops": ("hang", r"#/tools/spacing.*Lay out row"),
    "soil_tab_without_test": ("exception", r"reading 'ph'"),
    "negative_bed_length": ("exception", r"Invalid array length"),
    "blank_rename": ("exception", r"reading 'toUpperCase'"),
    "greenhouse_climate": ("console_error", r"Unknown climate profile"),
    "long_journal_entry": ("console_error", r"Journal entry overflows"),
    "swap_by_post": ("server_error", r"/rpc/swap answered 500"),
    "accented_task": ("server_error", r"/rpc/task answered 500"),
    "backup_dropped": ("failed_request", r"/rpc/backup failed"),
    "blight_guide": ("broken_link", r"/guides/blight\.htm\b"),
}

GUIDES = {
    "compost": "Mix green and brown material, and turn it monthly.",
    "slugs": "Water in the morning and encourage frogs.",
    "blight": "Cut the stems down at the first brown patch.",
}

PAGE = r"""<!doctype html><html lang="en"><meta charset="utf-8"><title>Plotbook</title>
<style>
body{font:15px sans-serif;margin:0;display:flex}aside{width:170px;min-height:100vh;background:#e6efdc}
aside>a,aside>button{display:block;margin:14px}section{padding:24px;flex:1}label{display:block;margin:10px 0}
[role=tab]{display:inline-block;padding:8px;cursor:pointer}[aria-selected=true]{border-bottom:3px solid green}
[role=menu]{background:#fff;border:1px solid #999;width:150px}[role=menuitem]{padding:8px;cursor:pointer}
#veil{position:fixed;inset:0;background:#0007}#box{background:#fff;width:400px;margin:70px auto;padding:20px}
#toast{position:fixed;bottom:10px;right:10px;pointer-events:none}.bad{color:#b00}
</style>
<aside><a href="#/">Today</a><a href="#/beds">Beds</a><a href="#/tasks">Tasks</a>
<a href="#/journal">Journal</a><a href="#/swap">Seed swap</a><a href="#/tools">Tools</a>
<button aria-haspopup="menu" data-do="menu" data-arg="more">More</button>
<div role="menu" id="more" hidden><div role="menuitem" data-do="open" data-arg="prefs">Preferences</div>
<div role="menuitem" data-do="open" data-arg="pests">Pests and problems</div>
<div role="menuitem" data-do="open" data-arg="about">About</div></div></aside>
<section id="view"></section>
<div id="veil" hidden><div id="box" role="dialog" aria-modal="true"></div></div><div id="toast"></div>
<script>
var legacy = __LEGACY__;
var beds = [
  {name: 'Top bed', crop: 'Leeks', soil: {ph: 6.5}},
  {name: 'By the shed', crop: 'Beans', soil: {ph: 7.1}},
  {name: 'New ground', crop: 'Potatoes'}
];
var tasks = ['Net the cabbages', 'Oil the shears'], journal = ['First frost.'], offers = [], draft = {};

function el(id) { return document.getElementById(id); }
function val(id) { return el(id).value.trim(); }
function esc(s) {
  return String(s).replace(/[&<>"]/g, function (c) { return '&#' + c.charCodeAt(0) + ';'; });
}
function toast(text) { el('toast').textContent = text; }
function box(id, label, type) {
  return `<label>${label} <input id="${id}" type="${type || 'text'}"></label>`;
}
function pick(id, label, items) {
  return `<label>${label} <select id="${id}"><option>${items.join('<option>')}</select></label>`;
}
function btn(label, action, arg) {
  return `<button data-do="${action}" data-arg="${arg}">${label}</button> `;
}
function list(items) {
  return '<ul>' + items.map(function (i) { return '<li>' + esc(i); }).join('') + '</ul>';
}
function modal(title, html) {
  el('box').innerHTML = `<h2>${title}</h2>${html}${btn('Cancel', 'close')}<p class="bad" id="why"></p>`;
  el('box').setAttribute('aria-label', title);
  el('veil').hidden = false;
}
function refuse(text) { el('why').textContent = text; }
function rpc(name, body, done) {
  var xhr = new XMLHttpRequest();
  xhr.open('POST', '/rpc/' + name);
  xhr.onload = function () { xhr.status === 200 ? done() : toast(JSON.parse(xhr.responseText).error); };
  xhr.onerror = function () { toast('No connection.'); };
  xhr.send(JSON.stringify(body));
}

var views = {
  '': function () { return `<h1>Today</h1><p>${tasks.length} jobs to do.</p>` + btn('New bed', 'bed1'); },
  beds: function (id, tab) {
    if (!id) return '<h1>Beds</h1><ul>' + beds.map(function (b, i) {
      return `<li><a href="#/beds/${i}">${esc(b.name)}</a>`;
    }).join('') + '</ul>' + btn('New bed', 'bed1');
    var bed = beds[id];
    if (!bed) return '<h1>No such bed</h1>';
    tab = tab || 'Crops';
    var body = tab === 'Crops' ? bed.crop : 'Watered twice a week.';
    if (tab === 'Soil') body = legacy || bed.soil ? 'pH ' + bed.soil.ph : 'Not tested yet.';
    return `<h1>${esc(bed.name)}</h1>
      <button aria-haspopup="menu" aria-label="Bed actions" data-do="menu" data-arg="acts">&#8943;</button>
      <div role="menu" id="acts" hidden><div role="menuitem" data-do="rename" data-arg="${id}">Rename</div>
      <div role="menuitem" data-do="remove" data-arg="${id}">Delete bed</div></div><div role="tablist">` +
      ['Crops', 'Watering', 'Soil'].map(function (t) {
        return `<span role="tab" aria-selected="${t === tab}" data-do="open"
          data-arg="beds/${id}/${t}">${t}</span>`;
      }).join('') + `</div><p role="tabpanel">${body}</p>`;
  },
  tasks: function () { return '<h1>Tasks</h1>' + list(tasks) + box('job', 'New task') + btn('Add', 'task'); },
  journal: function () { return '<h1>Journal</h1>' + list(journal) + btn('Write an entry', 'write'); },
  swap: function () { return '<h1>Seed swap</h1>' + list(offers) + btn('Offer seeds', 'swap1'); },
  tools: function (tool) {
    if (tool === 'spacing') return '<h1>Plant spacing</h1>' + box('row', 'Row length (cm)', 'number') +
      box('gap', 'Spacing (cm)', 'number') + btn('Lay out row', 'space');
    if (tool === 'water') return '<h1>Water butt</h1>' + box('roof', 'Roof area', 'number') +
      btn('Estimate', 'water');
    return `<h1>Tools</h1><p><a href="#/tools/spacing">Plant spacing</a>
      <p><a href="#/tools/water">Water butt</a>`;
  },
  prefs: function (tab) {
    return `<h1>Preferences</h1><div role="tablist">
      <span role="tab" aria-selected="${!tab}" data-do="open" data-arg="prefs">General</span>
      <span role="tab" aria-selected="${!!tab}" data-do="open" data-arg="prefs/data">Data</span></div>` +
      (tab ? btn('Back up now', 'backup') + btn('Delete journal', 'wipe') :
        pick('units', 'Units', ['Metric', 'Imperial']) + btn('Apply', 'apply'));
  },
  pests: function () {
    return `<h1>Pests and problems</h1>
      <details><summary>Holes in leaves</summary><a href="/guides/slugs.html">Slug guide</a></details>
      <details><summary>Brown patches</summary>
      <a href="/guides/blight.${legacy ? 'htm' : 'html'}">Blight guide</a></details>
      <details><summary>Poor growth</summary><a href="/guides/compost.html">Compost guide</a></details>`;
  },
  about: function () { return '<h1>About</h1><a href="https://example.invalid/">The allotment society</a>'; }
};

var actions = {
  open: function (path) { location.hash = '#/' + path; },
  menu: function (id) { el(id).hidden = !el(id).hidden; },
  close: function () { el('veil').hidden = true; el('box').innerHTML = ''; },
  bed1: function () {
    modal('New bed (1 of 3)', box('name', 'Bed name *') +
      pick('kind', 'Kind', ['Open ground', 'Raised', 'Greenhouse']) + btn('Next', 'bed2'));
  },
  bed2: function () {
    if (!val('name')) return refuse('The bed needs a name.');
    draft = {name: val('name'), kind: val('kind'), soil: {ph: 7}};
    modal('New bed (2 of 3)', box('length', 'Length in metres *', 'number') + btn('Next', 'bed3'));
  },
  bed3: function () {
    draft.length = Math.round(val('length'));
    if (!draft.length || draft.length > 500 || (!legacy && draft.length < 0))
      return refuse('Enter a length of up to 500 metres.');
    modal('New bed (3 of 3)', pick('crop', 'First crop', ['Carrots', 'Kale', 'Squash']) +
      btn('Finish', 'bed4'));
  },
  bed4: function () {
    draft.rows = new Array(draft.length).fill(draft.crop = val('crop'));
    var climates = {'Open ground': 0, Raised: 1};
    climates[legacy ? 'Glasshouse' : 'Greenhouse'] = 6;
    if (!(draft.kind in climates)) console.error('Unknown climate profile: ' + draft.kind);
    actions.open('beds/' + (beds.push(draft) - 1));
    draw();
  },
  rename: function (id) { modal('Rename bed', box('name', 'New name') + btn('Save', 'renamed', id)); },
  renamed: function (id) {
    var name = val('name');
    if (!legacy && !name) return refuse('The bed needs a name.');
    beds[id].name = name[0].toUpperCase() + name.slice(1);
    draw();
  },
  remove: function (id) { if (confirm('Delete this bed?')) { beds.splice(id, 1); actions.open('beds'); } },
  task: function () {
    var text = val('job');
    rpc('task', {text: text}, function () { tasks.push(text); if (location.hash === '#/tasks') draw(); });
  },
  write: function () {
    modal('Journal entry', '<label>What happened? <textarea id="note"></textarea></label>' +
      pick('sky', 'Weather', ['Sun', 'Rain', 'Frost']) + btn('Save entry', 'written'));
  },
  written: function () {
    if (!val('note')) return refuse('Write something first.');
    if (legacy && val('note').length > 120) return console.error('Journal entry overflows its record');
    journal.push(val('sky') + ': ' + val('note'));
    draw();
  },
  swap1: function () {
    modal('Offer seeds', box('variety', 'Variety *') + box('packets', 'Packets *', 'number') +
      btn('Continue', 'swap2'));
  },
  swap2: function () {
    if (!val('variety') || !(val('packets') >= 1)) return refuse('Give a variety and at least one packet.');
    draft = {variety: val('variety')};
    modal('Handing over', box('mail', 'Your email *', 'email') +
      pick('how', 'Handover', ['At the gate', 'At the shop', 'By mail']) +
      box('rules', 'I agree to the swap rules', 'checkbox') + btn('List offer', 'swap3'));
  },
  swap3: function () {
    if (!/^\S+@\S+\.\S+$/.test(val('mail'))) return refuse('Enter a valid email address.');
    if (!el('rules').checked) return refuse('Please agree to the rules.');
    var variety = draft.variety;
    rpc('swap', {variety: variety, how: val('how')}, function () { offers.push(variety); draw(); });
  },
  space: function () {
    var row = parseFloat(val('row')), gap = parseFloat(val('gap')), plants = 0;
    if (!(row > 0 && row <= 1e5) || !(gap >= 1 || (legacy && gap === 0))) return toast('Check both lengths.');
    for (var at = 0; at < row; at += gap) plants++;
    toast(plants + ' plants fit.');
  },
  water: function () { toast(val('roof') > 0 ? val('roof') * 600 + ' litres a year.' : 'Enter an area.'); },
  apply: function () { console.warn('Preferences are not stored'); toast(val('units') + ' it is.'); },
  backup: function () { rpc('backup', {beds: beds}, function () { toast('Backed up.'); }); },
  wipe: function () { if (confirm('Delete every entry?')) { journal = []; toast('Journal deleted.'); } }
};

function draw() {
  var parts = location.hash.slice(2).split('/');
  actions.close();
  el('view').innerHTML = views[parts[0]] ? views[parts[0]](parts[1], parts[2]) : '<h1>Not found</h1>';
}
document.addEventListener('click', function (e) {
  var target = e.target.closest('[data-do]');
  if (!target || target.dataset.do !== 'menu')
    document.querySelectorAll('[role=menu]').forEach(function (m) { m.hidden = true; });
  if (target) actions[target.dataset.do](target.dataset.arg);
});
document.addEventListener('keydown', function (e) { if (e.key === 'Escape') actions.close(); });
window.onhashchange = draw;
draw();
</script></html>"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, text, kind="text/html"):
        data = text.encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    def do_GET(self):
        path = self.path.partition("?")[0]
        guides = {f"/guides/{name}.html": text for name, text in GUIDES.items()}
        if path == "/":
            self.answer(200, PAGE.replace("__LEGACY__", json.dumps(not self.server.repaired)))
        elif path in guides:
            self.answer(200, f'<!doctype html><h1>Guide</h1><p>{guides[path]}</p><a href="/#/pests">Back</a>')
        else:
            self.answer(404, '<!doctype html><h1>Not found</h1><a href="/">Plotbook</a>')

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        faulty = not self.server.repaired
        status, error = 200, ""
        if self.path == "/rpc/task":
            if not body.get("text"):
                status, error = 422, "Describe the task."
            elif faulty and not body["text"].isascii():
                status, error = 500, "Could not store the task."
        elif self.path == "/rpc/swap":
            if faulty and body.get("how") == "By mail":
                status, error = 500, "Could not list the offer."
        elif self.path != "/rpc/backup":
            status, error = 404, "Unknown call."
        elif faulty:
            return
        self.answer(status, json.dumps({"error": error}), "application/json")


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    server.repaired = repaired
    return server
