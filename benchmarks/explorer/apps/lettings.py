"""A letting agency's back office: long tables with filters and pagination, tabs, modals and wizards."""

import contextlib
import json
import re
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

FAULTS: dict[str, tuple[str, str]] = {
    "last_page_of_units": ("server_error", r"GET \S*/units\?\S* answered 500"),
    "on_hold_filter": ("console_error", r"No badge style for status"),
    "meters_tab_dropped": ("failed_request", r"GET \S*/fragments/meters\S* failed"),
    "insurance_link": ("broken_link", r"/documents/insurance\.pdf answered 404"),
    "negative_hours": ("exception", r"Invalid count value"),
    "note_with_accents": ("server_error", r"POST \S*/actions/note answered 500"),
    "quarterly_lease": ("exception", r"reading 'months'"),
    "lease_without_deposit": ("server_error", r"POST \S*/actions/lease answered 500"),
    "inspection_notice_link": ("broken_link", r"/documents/undefined answered 404"),
    "report_by_contractor": ("hang", r"GET \S*/reports/costs\?\S* did not answer"),
}
BUILDINGS = ["Alder Court", "Beacon House", "Cedar Wharf"]
TABLES = {
    "units": ("Unit", 67, ["Let", "Vacant"], ["Overview", "History", "Meters"]),
    "tenants": ("Tenant", 54, ["Current", "Leaving"], ["Overview", "Ledger", "Notes"]),
    "jobs": ("Job", 88, ["Open", "Scheduled", "Done", "On hold"], ["Overview", "Labour"]),
    "contractors": ("Contractor", 23, ["Approved", "Pending"], ["Overview", "Documents"]),
}
DOCUMENTS = {"agreement": "Framework agreement", "insurance": "Insurance cover", "notice": "Notice of entry"}
PAGE_SIZE = 20
STYLE = """body{font:14px Arial;margin:0}header{background:#234;padding:.8em}header a{color:#fff;margin:.7em}
main{padding:1em}td,th{padding:.2em 1.2em;border-bottom:1px solid #ddd;text-align:left}
dialog label,fieldset label{display:block;margin:.6em 0}[aria-selected=true]{font-weight:bold}"""
SCRIPT = """
var FIXED = %s;
function all(selector, root) { return Array.from((root || document).querySelectorAll(selector)); }
function values(form) { return Object.fromEntries(new FormData(form)); }
function load(tab) {
  all('[role=tab]').forEach(function (t) { t.setAttribute('aria-selected', t === tab); });
  fetch(tab.dataset.src).then(function (r) { return r.text(); })
    .catch(function () { return 'This tab could not be loaded.'; })
    .then(function (html) { document.getElementById('panel').innerHTML = html; });
}
function post(form) {
  var note = form.querySelector('output');
  fetch(form.getAttribute('action'), {method: 'POST', body: new URLSearchParams(new FormData(form))})
    .then(function (r) { return r.json(); })
    .catch(function () { return {error: 'No connection.'}; })
    .then(function (answer) {
      if (answer.error) { note.textContent = answer.error; return; }
      if (answer.next) { location.href = answer.next; return; }
      if (form.closest('dialog')) form.closest('dialog').close();
      var toast = document.getElementById('toast');
      toast.textContent = 'Saved.';
      if (form.id === 'inspection') {
        form.hidden = true;
        toast.innerHTML = 'Inspection booked. <a href="/documents/' + (FIXED ? answer.document : answer.doc) +
          '">View the notice for the tenant</a>';
      }
    });
}
document.addEventListener('click', function (e) {
  var el = e.target.closest('button');
  if (!el) return;
  if (el.dataset.src) load(el);
  if (el.dataset.open) document.getElementById(el.dataset.open).showModal();
  if ('close' in el.dataset) el.closest('dialog').close();
  if ('back' in el.dataset) {
    var step = el.closest('fieldset');
    step.hidden = true; step.previousElementSibling.hidden = false;
  }
});
document.addEventListener('submit', function (e) {
  var form = e.target;
  if (!('ajax' in form.dataset)) return;
  e.preventDefault();
  var step = form.querySelector('fieldset:not([hidden])'), v = values(form);
  if (!all('input,select,textarea', step).every(function (f) { return f.reportValidity(); })) return;
  var next = step.nextElementSibling;
  if (next && next.tagName === 'FIELDSET') {
    if (next.querySelector('#review')) {
      var cycles = {Monthly: {months: 1}, Yearly: {months: 12}};
      cycles[FIXED ? 'Quarterly' : 'Quaterly'] = {months: 3};
      next.querySelector('#review').textContent =
        v.tenant + ' will be billed ' + v.rent * cycles[v.cycle].months + ' each time.';
    }
    step.hidden = true; next.hidden = false;
    return;
  }
  if (form.id === 'hours') {
    var blocks = Math.min(40, FIXED ? Math.max(0, v.hours) : v.hours);
    form.querySelector('output').textContent = '#'.repeat(blocks);
  }
  post(form);
});
all('[data-legend]').forEach(function (el) {
  var colours = {Open: 'crimson', Scheduled: 'navy', Done: 'green'};
  if (FIXED) colours['On hold'] = 'grey';
  if (colours[el.dataset.legend]) el.style.color = colours[el.dataset.legend];
  else console.error('No badge style for status ' + el.dataset.legend);
});
all('[role=tab]').slice(0, 1).forEach(load);
"""


def link(url, text):
    return f'<a href="{escape(url)}">{escape(str(text))}</a> '


def entry(label, name, kind="text", extra="required"):
    return f'<label>{label} <input name="{name}" type="{kind}" {extra}></label> '


def choice(label, name, options, chosen=None):
    items = "".join(f"<option{' selected' if o == chosen else ''}>{o}</option>" for o in options)
    return f'<label>{label} <select name="{name}">{items}</select></label> '


def table(head, rows):
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><thead><tr>{''.join(f'<th>{h}</th>' for h in head)}</tr></thead>{body}</table>"


def ajax_form(name, finish, *steps):
    html = ""
    for n, step in enumerate(steps, 1):
        legend = f"<legend>Step {n} of {len(steps)}</legend>" if len(steps) > 1 else ""
        back = '<button type="button" data-back>Back</button> ' if n > 1 else ""
        button = f"<button>{finish if n == len(steps) else 'Next'}</button>"
        html += f"<fieldset{' hidden' if n > 1 else ''}>{legend}{step}{back}{button}</fieldset>"
    return f'<form id="{name}" action="/actions/{name}" data-ajax novalidate>{html}<output></output></form>'


def modal(name, title, *steps):
    return (
        f'<button data-open="{name}-box">{title}</button><dialog id="{name}-box"><h2>{title}</h2>'
        f"{ajax_form(name, 'Save', *steps)}<button data-close>Close</button></dialog>"
    )


def amount(form, key):
    return int(form[key]) if re.fullmatch(r"[0-9]{1,9}", form.get(key, "")) else None


class Office:
    """The agency's records and the screens that show them."""

    def __init__(self, repaired):
        self.repaired, self.leases, self.notes = repaired, [], {}
        self.rows = {
            kind: {
                str(n): (f"{word} {100 + n}", BUILDINGS[n % 3], states[n % len(states)])
                for n in range(1, count + 1)
            }
            for kind, (word, count, states, _) in TABLES.items()
        }

    def listing(self, kind, query):
        text, status = query.get("q", ""), query.get("status", "Any")
        states = TABLES[kind][2]
        rows = [
            (link(f"/{kind}/{key}", row[0]), *row[1:])
            for key, row in list(self.rows[kind].items())
            if text.lower() in " ".join(row).lower() and status in ("Any", row[2])
        ]
        pages = max(1, -(-len(rows) // PAGE_SIZE))
        page = min(amount(query, "page") or 1, pages)
        shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        if kind == "units" and page > 1 and not self.repaired:
            shown = [shown[n] for n in range(PAGE_SIZE)]
        html = "<form>" + entry("Search", "q", "search", f'value="{escape(text)}"')
        html += choice("Status", "status", ["Any", *states], status) + "<button>Filter</button></form>"
        if kind == "jobs" and status in states:
            html += f'<p data-legend="{status}">Showing: {status}</p>'
        html += table(["Name", "Building", "Status"], shown) + f"<p>{len(rows)} records. Page "
        for n in range(1, pages + 1):
            html += f"<b>{n}</b> " if n == page else link(f"/{kind}?{urlencode(query | {'page': n})}", n)
        return kind.title(), html

    def record(self, kind, key):
        tabs = "".join(
            f'<button role="tab" data-src="/fragments/{tab.lower()}?kind={kind}&amp;id={key}">{tab}</button>'
            for tab in TABLES[kind][3]
        )
        archive = ajax_form(
            "remove", "Delete record", f'<input type="hidden" name="at" value="{kind}/{key}">'
        )
        html = f'<div role="tablist">{tabs}</div><div id="panel" role="tabpanel"></div><hr>{archive}'
        return self.rows[kind][key][0], html

    def fragment(self, name, query):
        key = query.get("id", "")
        row = self.rows.get(query.get("kind"), {}).get(key, ("", "", ""))
        if name == "notes":
            fields = f'<input type="hidden" name="id" value="{escape(key)}">'
            fields += '<label>Note <textarea name="text" required></textarea></label>'
            notes = [[escape(note)] for note in self.notes.get(key, [])]
            return table(["Notes"], notes) + modal("note", "Add note", fields)
        if name == "labour":
            fields = entry("Work done", "work") + entry("Hours", "hours", "number")
            return table(["Work", "Hours"], [("Call-out", 1)]) + modal("hours", "Record time", fields)
        if name == "documents":
            cover = "/documents/insurance" + ("" if self.repaired else ".pdf")
            return link("/documents/agreement", "Framework agreement") + link(cover, "Insurance cover")
        if name == "overview":
            return table(["Name", "Building", "Status"], [row])
        return table(["Month", name.title()], [(f"Month {n}", 700 + 13 * n) for n in range(1, 13)])

    def screen(self, path, query):
        area, _, key = path[1:].partition("/")
        if area in TABLES and not key:
            return self.listing(area, query)
        if key in self.rows.get(area, {}):
            return self.record(area, key)
        if area == "documents" and key in DOCUMENTS:
            return DOCUMENTS[key], "<p>The signed original is held in the office.</p>"
        if path == "/":
            counts = [(link(f"/{kind}", kind.title()), len(rows)) for kind, rows in self.rows.items()]
            return "Dashboard", table(["Records", "Count"], counts)
        if path == "/leases":
            return "Leases", link("/leases/new", "New lease") + table(
                ["Tenant", "Rent", "Cover"], self.leases
            )
        if path == "/leases/new":
            who = entry("Tenant name", "tenant") + entry("Email", "email", "email")
            terms = entry("Start date", "start", "date") + entry("Rent", "rent", "number", "required min=1")
            terms += entry("Deposit", "deposit", "number", "required min=0")
            terms += choice("Billing cycle", "cycle", ["Monthly", "Quarterly", "Yearly"])
            check = '<p id="review"></p>' + entry("References have been checked", "checked", "checkbox")
            return "New lease", ajax_form("lease", "Create lease", who, terms, check)
        if path == "/inspections":
            where = choice("Building", "building", BUILDINGS)
            where += entry("Unit number", "unit", extra='required pattern="[0-9]{3}" placeholder="e.g. 104"')
            when = entry("Date", "date", "date") + entry("Inspector", "inspector")
            due = table(["Building", "Due"], [(name, "This quarter") for name in BUILDINGS])
            return "Inspections", due + modal("inspection", "Schedule inspection", where, when)
        if path == "/reports":
            return "Reports", link("/reports/occupancy", "Occupancy") + link("/reports/costs", "Repair costs")
        if path == "/reports/occupancy":
            return "Occupancy", table(["Building", "Let"], [(name, "50%") for name in BUILDINGS])
        if path == "/reports/costs":
            group = query.get("group")
            if group == "Contractor" and not self.repaired:
                time.sleep(60)
            html = "<form>" + choice("Group by", "group", ["Building", "Month", "Contractor"], group)
            result = table([escape(group), "Cost"], [("All", 18240)]) if group else ""
            return "Repair costs", html + "<button>Run report</button></form>" + result
        if path == "/settings":
            fields = entry("Office name", "office") + entry("Reminder days", "days", "number", "min=0")
            return "Settings", ajax_form("settings", "Save settings", fields)
        return None

    def act(self, name, form):
        if name == "lease":
            rent, deposit = amount(form, "rent"), amount(form, "deposit")
            if not rent or deposit is None or not form.get("tenant", "").strip():
                return {"error": "A tenant, a rent and a deposit in whole numbers are needed."}
            cover = "None" if self.repaired and not deposit else round(rent / deposit, 2)
            self.leases.append((escape(form["tenant"]), rent, cover))
            return {"next": "/leases"}
        if name == "note":
            stored = form.get("text", "").encode("utf-8" if self.repaired else "ascii")
            self.notes.setdefault(form.get("id"), []).append(stored.decode())
        if name == "hours" and not amount(form, "hours"):
            return {"error": "Hours must be a whole number above zero."}
        if name == "remove":
            kind, _, key = form.get("at", "").partition("/")
            self.rows.get(kind, {}).pop(key, None)
            return {"next": "/"}
        return {"document": "notice"} if name == "inspection" else {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, text, kind="text/html"):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        with contextlib.suppress(OSError):
            self.end_headers()
            self.wfile.write(data)

    def do_GET(self):
        office, url = self.server.office, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/static/office.js":
            return self.answer(200, SCRIPT % json.dumps(office.repaired), "text/javascript")
        if url.path == "/fragments/meters" and not office.repaired:
            return None
        if url.path.startswith("/fragments/"):
            return self.answer(200, office.fragment(url.path.rpartition("/")[2], query))
        try:
            screen = office.screen(url.path, query)
        except Exception:
            return self.answer(500, "<h1>Internal error</h1>")
        title, body = screen or ("Not found", "<p>There is no such record.</p>")
        areas = [*TABLES, "leases", "inspections", "reports", "settings"]
        menu = link("/", "Dashboard") + "".join(link(f"/{area}", area.title()) for area in areas)
        return self.answer(
            200 if screen else 404,
            f'<!doctype html><html lang="en"><title>{title} | Keyhold</title><link rel="icon" href="data:,">'
            f"<style>{STYLE}</style><header>{menu}{link('https://example.invalid/', 'Help')}</header>"
            f'<main><h1>{title}</h1><p id="toast" role="status"></p>{body}</main>'
            '<script src="/static/office.js"></script>',
        )

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        try:
            result = self.server.office.act(self.path.rpartition("/")[2], dict(parse_qsl(raw)))
            status = 400 if "error" in result else 200
        except Exception:
            status, result = 500, {"error": "Internal error."}
        self.answer(status, json.dumps(result), "application/json")


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    server.office = Office(repaired)
    return server
