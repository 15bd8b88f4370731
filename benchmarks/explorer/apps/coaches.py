"""Swiftline: a coach company's single-page app, with history routing and a JSON API."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FAULTS: dict[str, tuple[str, str]] = {
    "bicycle_reservation": ("server_error", r"/api/reservations answered 500"),
    "negative_delay": ("server_error", r"/api/claims answered 500"),
    "calendar_button": ("exception", r"toISOString is not a function"),
    "accented_lost_property": ("exception", r"btoa"),
    "stop_without_facilities": ("exception", r"reading 'map'"),
    "zero_weight_parcel": ("console_error", r"Parcel band lookup failed"),
    "welsh_catalogue": ("console_error", r"Missing message catalogue"),
    "live_position_dropped": ("failed_request", r"/api/live/\d+ failed"),
    "night_timetable": ("broken_link", r"/timetables/N4\.txt"),
    "weekend_engineering": ("hang", r"/api/notices\?when=weekend did not answer"),
}

LINES = [
    {"id": 1, "code": "X1", "name": "Coast Express"},
    {"id": 2, "code": "22", "name": "Valley Link"},
    {"id": 3, "code": "A3", "name": "Airport Shuttle"},
    {"id": 4, "code": "N40", "name": "Night Owl"},
]
STOPS = [
    {"id": 1, "name": "Northgate", "facilities": ["Cafe", "Toilets"]},
    {"id": 2, "name": "Harbour", "facilities": ["Shelter"]},
    {"id": 3, "name": "Moor Cross"},
    {"id": 4, "name": "Airport", "facilities": ["Lifts", "Ticket desk"]},
]
SECTIONS = {"", "trip", "tickets", "lines", "stops", "notices", "help", "parcels", "settings"}
SHELL = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Swiftline</title>
<style>body{font:15px system-ui;margin:0}header{background:#134;padding:1em}header a{color:#fff;margin:.6em}
main{padding:2em}label{display:block;margin:.7em 0}.card{border:1px solid #bbb;padding:1em;margin:.5em 0}
.tap{cursor:pointer}[role=alert]{color:#b00}</style>
<header><a href="/">Swiftline</a><a href="/tickets">My tickets</a><a href="/lines">Lines</a>
<a href="/stops">Stops</a><a href="/notices">Service updates</a><a href="/parcels">Parcels</a>
<a href="/help">Help</a><a href="/settings">Settings</a></header>
<main id="root"></main><script src="/app.js"></script></html>"""

SCRIPT = r"""
const $ = s => document.querySelector(s);
const esc = s => String(s).replace(/[&<>"]/g, c => `&#${c.charCodeAt(0)};`);
const say = text => { if ($('[role=alert]')) $('[role=alert]').textContent = text; };
const input = (name, label, more = 'required') => `<label>${label} <input name="${name}" ${more}></label>`;
const select = (name, label, items) => `<label>${label} <select name="${name}">
  ${items.map(i => `<option>${i}</option>`).join('')}</select></label>`;
const towns = ['Northgate', 'Harbour', 'Moor Cross', 'Airport'];
let trip = {}, claim = {}, turn = 0;

async function api(path, body, method) {
  try {
    const reply = await fetch('/api' + path, {method: method || (body ? 'POST' : 'GET'),
      headers: {'Content-Type': 'application/json'}, body: body && JSON.stringify(body)});
    const data = await reply.json();
    if (reply.ok) return data;
    say(data.error);
  } catch { say('We could not reach Swiftline. Try again later.'); }
  return null;
}
function go(path, replace) {
  history[replace ? 'replaceState' : 'pushState'](null, '', path);
  render();
}
function show(title, html) {
  document.title = title + ' | Swiftline';
  $('#root').innerHTML = `<h1>${esc(title)}</h1>${html}<p role="alert"></p>`;
}
function form(title, html, button, submit) {
  show(title, `<form>${html}<button>${button}</button></form>`);
  $('form').onsubmit = e => { e.preventDefault(); submit(Object.fromEntries(new FormData(e.target))); };
}
const missing = () => show('Not found', '<p>There is nothing at this address.</p>');

const routes = [
  ['/', null, () => form('Where to?', select('from', 'From', towns) +
    select('to', 'To', [...towns].reverse()) + input('date', 'Travel date', 'type="date" required') +
    input('seats', 'Passengers', 'type="number" min="1" max="8" value="1" required'), 'Find coaches', v => {
      if (v.from === v.to) return say('Choose two different stops.');
      trip = v;
      go('/trip/times');
    })],
  ['/trip/times', null, () => {
    if (!trip.date) return go('/', true);
    show(`${trip.from} to ${trip.to}`, ['07:40', '12:10', '18:55'].map(t =>
      `<div class="card">${t} <button data-time="${t}">Select</button></div>`).join(''));
    for (const b of document.querySelectorAll('[data-time]'))
      b.onclick = () => { trip.time = b.dataset.time; go('/trip/passenger'); };
  }],
  ['/trip/passenger', null, () => {
    if (!trip.time) return go('/', true);
    form('Lead passenger', input('name', 'Name') + input('email', 'Email', 'type="email" required') +
      '<fieldset><legend>Luggage</legend>' + ['Hand luggage', 'Suitcase', 'Bicycle'].map(l =>
      input('luggage', l, `type="radio" value="${l}" required`)).join('') + '</fieldset>', 'Review', v => {
        if (v.name.trim().length < 2) return say('Enter the name of the passenger.');
        Object.assign(trip, v);
        go('/trip/review');
      });
  }],
  ['/trip/review', null, () => {
    if (!trip.name) return go('/', true);
    form('Your journey', `<p>${esc(Object.values(trip).join(', '))}</p><p>Fares are taken on board.</p>`,
      'Reserve seats', async () => {
        const made = await api('/reservations', trip);
        if (made) { trip = {}; go('/tickets/' + made.id); }
      });
  }],
  ['/tickets', () => '/reservations', all => show('My tickets', all.map(t =>
    `<div class="card"><a href="/tickets/${t.id}">${esc(t.from)} to ${esc(t.to)}</a></div>`).join('') ||
    '<p>No tickets yet. <a href="/">Plan a journey</a></p>')],
  ['/tickets/(\\d+)', () => '/reservations', (all, id) => {
    const ticket = all.find(t => t.id == id);
    if (!ticket) return missing();
    show('Ticket ' + id, `<p>${esc(ticket.name)}, ${esc(ticket.date)} at ${esc(ticket.time)}</p>
      <button id="diary">Add to calendar</button> <button id="drop">Delete ticket</button>`);
    $('#diary').onclick = () => {
      const start = FAULTY ? ticket.date : new Date(Date.parse(ticket.date) || 0);
      say('Saved for ' + start.toISOString().slice(0, 10));
    };
    $('#drop').onclick = async () => {
      if (confirm('Delete this ticket?') && await api('/reservations/' + id, null, 'DELETE')) go('/tickets');
    };
  }],
  ['/lines', () => '/lines', all => show('Lines', all.map(l =>
    `<div class="card"><a href="/lines/${l.id}">${l.code} ${l.name}</a></div>`).join(''))],
  ['/lines/(\\d+)', () => '/lines', (all, id) => {
    const line = all.find(l => l.id == id);
    if (!line) return missing();
    show(line.name, `<p><a href="/timetables/${FAULTY ? line.code.slice(0, 2) : line.code}.txt"
      target="_blank">Printable timetable</a></p><button id="live">Where is my coach?</button>`);
    $('#live').onclick = async () => { const at = await api('/live/' + id); if (at) say('Near ' + at.near); };
  }],
  ['/stops', () => '/stops', all => {
    show('Stops', all.map(s => `<div class="card tap" data-id="${s.id}">${s.name}</div>`).join(''));
    for (const card of document.querySelectorAll('.tap'))
      card.addEventListener('click', () => go('/stops/' + card.dataset.id));
  }],
  ['/stops/(\\d+)', () => '/stops', (all, id) => {
    const stop = all.find(s => s.id == id);
    if (!stop) return missing();
    const items = FAULTY ? stop.facilities : stop.facilities ?? ['No facilities'];
    show(stop.name, `<ul>${items.map(f => `<li>${f}`).join('')}</ul>
      <a href="https://example.invalid/">Street map</a>`);
  }],
  ['/notices', null, () => {
    show('Service updates', select('when', 'Show', ['Today', 'Tomorrow', 'Weekend']));
    const load = async when => { const n = await api('/notices?when=' + when); if (n) say(n.text); };
    $('select').onchange = e => load(e.target.value.toLowerCase());
    load('today');
  }],
  ['/parcels', null, () => form('Parcels by coach', select('to', 'Destination', towns) +
    input('kg', 'Weight (kg)', 'type="number" step="any" max="30" required'), 'Get a quote', v => {
      if (FAULTY ? v.kg < 0 : v.kg <= 0) return say('Enter a weight above zero.');
      const price = [4, 7, 11][Math.ceil(v.kg / 10) - 1];
      if (!price) return console.error('Parcel band lookup failed for', v.kg);
      say(`That will be ${price}.00 at the desk.`);
    })],
  ['/help', null, () => show('Help', `<ul><li><a href="/help/luggage">Luggage rules</a>
    <li><a href="/help/lost">Lost property</a><li><a href="/help/delay">Delay compensation</a></ul>`)],
  ['/help/luggage', null, () => show('Luggage rules', `<details><summary>How much can I bring?</summary>
    One case each.</details><details><summary>Dogs</summary>Assistance dogs only.</details>`)],
  ['/help/lost', null, () => form('Lost property', input('item', 'What did you lose?') +
    input('email', 'Email', 'type="email" required'), 'Report item', v => {
      const plain = FAULTY ? v.item.normalize('NFD') : encodeURIComponent(v.item.toWellFormed());
      say('Your reference is ' + btoa(plain).slice(0, 8).toUpperCase());
    })],
  ['/help/delay', null, () => form('Delay compensation: journey', select('line', 'Line', ['X1', '22', 'A3']) +
    input('day', 'Date', 'type="date" required') + input('minutes', 'Minutes late', 'type="number" required'),
    'Next', v => { claim = v; go('/help/delay/contact'); })],
  ['/help/delay/contact', null, () => {
    if (!claim.day) return go('/help/delay', true);
    form('Delay compensation: you', input('email', 'Email', 'type="email" required') +
      input('zip', 'Postal code (5 digits)', 'required pattern="[0-9]{5}" placeholder="12345"'),
      'Submit claim', async v => {
        if (await api('/claims', {...claim, ...v})) { claim = {}; go('/help/delay/sent'); }
      });
  }],
  ['/help/delay/sent', null, () => show('Claim received', '<p>We answer within ten days.</p>')],
  ['/settings', null, () => form('Settings', select('language', 'Email language',
    ['English', 'Deutsch', 'Cymraeg', 'Polski']) + input('alerts', 'Delay alerts', 'type="checkbox"'),
    'Save', v => {
      const words = {English: 'Saved', Deutsch: 'Gespeichert', Polski: 'Zapisano'};
      if (!FAULTY) words.Cymraeg = 'Wedi cadw';
      if (!words[v.language]) console.error('Missing message catalogue: ' + v.language);
      if (!v.alerts) console.warn('Delay alerts are off');
      say(words[v.language] || 'Saved');
    })],
];

async function render() {
  const mine = ++turn;
  for (const [pattern, source, view] of routes) {
    const match = location.pathname.match(`^${pattern}$`);
    if (!match) continue;
    if (!source) return view();
    show('Loading', '');
    const data = await api(source());
    return data && mine === turn && view(data, match[1]);
  }
  missing();
}
document.addEventListener('click', e => {
  const a = e.target.closest('a');
  if (a && !a.target && a.origin === location.origin) { e.preventDefault(); go(a.pathname); }
});
addEventListener('popstate', render);
render();
"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, status, content, kind="application/json"):
        data = (json.dumps(content) if kind == "application/json" else content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    def do_GET(self):
        url = urlsplit(self.path)
        faulty = not self.server.repaired
        match url.path[1:].split("/"):
            case ["app.js"]:
                self.send(200, f"const FAULTY = {json.dumps(faulty)};{SCRIPT}", "text/javascript")
            case ["api", "lines"]:
                self.send(200, LINES)
            case ["api", "stops"]:
                self.send(200, STOPS)
            case ["api", "reservations"]:
                self.send(200, [ticket for ticket in self.server.tickets if not ticket.get("deleted")])
            case ["api", "live", line]:
                if not (faulty and line == "2"):
                    self.send(200, {"near": "Harbour"})
            case ["api", "notices"]:
                if faulty and dict(parse_qsl(url.query)).get("when") == "weekend":
                    time.sleep(60)
                self.send(200, {"text": "A good service on all lines."})
            case ["timetables", name] if name in [f"{line['code']}.txt" for line in LINES]:
                self.send(200, "Departures: 07:40, 12:10, 18:55", "text/plain")
            case [section, *_] if section in SECTIONS:
                self.send(200, SHELL, "text/html")
            case _:
                self.send(404, "Not found", "text/plain")

    do_HEAD = do_GET

    def do_POST(self):
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if self.path == "/api/reservations":
                self.reserve(body)
            elif self.path == "/api/claims":
                self.claim(body)
            else:
                self.send(404, {"error": "Not found"})
        except (ValueError, KeyError):
            self.send(400, {"error": "Some details are missing or not valid."})

    def do_DELETE(self):
        for ticket in self.server.tickets:
            if self.path == f"/api/reservations/{ticket['id']}":
                ticket["deleted"] = True
        self.send(200, {})

    def reserve(self, body):
        if len(body["name"]) > 60:
            self.send(422, {"error": "The name must have at most 60 characters."})
        elif body["luggage"] == "Bicycle" and not self.server.repaired:
            self.send(500, {"error": "Internal error"})
        else:
            ticket = {**body, "id": len(self.server.tickets) + 1}
            self.server.tickets.append(ticket)
            self.send(201, ticket)

    def claim(self, body):
        minutes = float(body["minutes"])
        if minutes < 0 and not self.server.repaired:
            self.send(500, {"error": "Internal error"})
        elif minutes <= 0:
            self.send(422, {"error": "The delay must be at least a minute."})
        else:
            self.send(201, {"status": "received"})


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    server.repaired = repaired
    server.tickets = []
    return server
