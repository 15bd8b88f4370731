"""A veterinary practice's client site: server-rendered pages, cookie log-in, sign-up and redirects."""

import contextlib
import re
import secrets
import time
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FAULTS: dict[str, tuple[str, str]] = {
    "travel_leaflet_missing": ("broken_link", r"/leaflets/pet-passports answered 404"),
    "advice_search_accents": ("server_error", r"GET \S*/advice\?\S* answered 500"),
    "feeding_guide_zero": ("exception", r"reading 'grams'"),
    "hillside_rota": ("console_error", r"No rota published for branch"),
    "contact_long_subject": ("server_error", r"POST \S*/contact answered 500"),
    "pet_aged_zero": ("server_error", r"POST \S*/pets/new answered 500"),
    "home_visit_stalls": ("hang", r"POST \S*/book/3 did not answer"),
    "calendar_button": ("exception", r"toISOString is not a function"),
    "postage_quote_dropped": ("failed_request", r"GET \S*/postage failed"),
    "medicine_leaflet_missing": ("broken_link", r"/leaflet/medicines answered 404"),
}
ARTICLES = {
    "puppies": ("Your first week with a puppy", "Keep to one food and book the first vaccination."),
    "teeth": ("Looking after teeth", "Brush daily, with a paste that is made for animals."),
    "travel": ("Travelling abroad", "Start the paperwork at least a month before you leave."),
    "fireworks": ("Fireworks night", "Close the curtains and make a den."),
}
LEAFLETS = {"pet-passport": "Pet passports", "medicines": "Giving medicines safely"}
BRANCHES = {"riverside": "8:00 to 19:00", "market": "9:00 to 17:00", "hillside": "9:00 to 13:00"}
EMAIL, PHONE = r"[^@\s]+@[^@\s]+\.[^@\s]+", r"[0-9+ \(\)\-]{7,20}"
# A field is (name, label, type, rule): the options of a choice, the range of a number, or a pattern.
FORMS = {
    "/signup": [
        ("name", "Full name", "text", None),
        ("email", "Email", "email", EMAIL),
        ("password", "Password (8 characters or more)", "password", ".{8,}"),
        ("again", "Repeat password", "password", None),
        ("terms", "I accept the terms of business", "checkbox", None),
    ],
    "/login": [("email", "Email", "email", EMAIL), ("password", "Password", "password", None)],
    "/contact": [
        ("email", "Your email", "email", EMAIL),
        ("subject", "Subject", "text", None),
        ("message", "Message", "textarea", None),
    ],
    "/pets/new": [
        ("name", "Pet's name", "text", None),
        ("species", "Species", "select", ["Dog", "Cat", "Rabbit"]),
        ("age", "Age in whole years", "number", (0, 40)),
    ],
    "/book/1": [
        ("pet", "Pet's name", "text", None),
        ("visit", "Kind of visit", "radio", ["At the surgery", "By video", "Home visit"]),
    ],
    "/book/2": [
        ("day", "Preferred day", "date", r"\d{4,6}-\d\d-\d\d"),
        ("time", "Time", "select", ["Morning", "Afternoon"]),
        ("phone", "Phone number", "tel", PHONE),
    ],
    "/book/3": [("agree", "These details are correct", "checkbox", None)],
    "/repeat/1": [("medicine", "Medicine", "text", None), ("packs", "Packs (1 to 6)", "number", (1, 6))],
    "/repeat/2": [("delivery", "Delivery", "select", ["Collect in person", "By post"])],
}
TITLES = {
    "/signup": ("Register with us", "Create account"),
    "/login": ("Log in", "Log in"),
    "/contact": ("Contact reception", "Send message"),
    "/pets/new": ("Add a pet", "Save pet"),
    "/book/1": ("Book a visit: step 1 of 3", "Continue"),
    "/book/2": ("Book a visit: step 2 of 3", "Continue"),
    "/book/3": ("Book a visit: step 3 of 3", "Request appointment"),
    "/repeat/1": ("Repeat prescription: step 1 of 2", "Continue"),
    "/repeat/2": ("Repeat prescription: step 2 of 2", "Request prescription"),
}
FEEDING = """<label>Weight in kg <input id=kg type=number value=10></label>
<button id=work>Work out ration</button><p id=out role=status></p><script>
const bands = [{over: 25, grams: 420}, {over: 8, grams: 230}, {over: 0, grams: 90}];
work.onclick = () => { const band = bands.find(b => Number(kg.value) > b.over); %s
  out.textContent = `About ${band.grams} g a day.`; };</script>"""
POSTAGE = """<p id=quote></p><script>document.querySelector('select').onchange = e => {
  quote.textContent = '';
  if (e.target.value === 'By post') fetch('/postage').then(r => r.text())
    .catch(() => 'Postage is unknown.').then(text => quote.textContent = text); };</script>"""


def links(*pairs):
    return "<ul>" + "".join(f'<li><a href="{url}">{text}</a></li>' for url, text in pairs) + "</ul>"


def control(field, value):
    name, label, kind, rule = field
    if kind == "radio":
        items = (f'<label><input type=radio name={name} value="{o}" required> {o}</label>' for o in rule)
        return f"<fieldset><legend>{label}</legend>{''.join(items)}</fieldset>"
    if kind == "select":
        options = "".join(f"<option{' selected' * (o == value)}>{o}</option>" for o in rule)
        tag = f'<select name={name} required><option value="">Please choose</option>{options}</select>'
    elif kind == "textarea":
        tag = f"<textarea name={name} required>{escape(value)}</textarea>"
    else:
        extra = f"min={rule[0]} max={rule[1]}" if kind == "number" else ""
        if kind not in ("password", "checkbox"):
            extra += f' value="{escape(value)}"'
        tag = f"<input name={name} type={kind} required {extra}>"
    return f"<label>{label} {tag}</label>"


def valid(field, value):
    _, _, kind, rule = field
    if kind == "number":
        return bool(re.fullmatch(r"[0-9]{1,3}", value)) and rule[0] <= int(value) <= rule[1]
    if isinstance(rule, list):
        return value in rule
    return bool(value.strip() and (not rule or re.fullmatch(rule, value)))


def summary(record):
    return "<dl>" + "".join(f"<dt>{k.title()}<dd>{escape(v)}" for k, v in record.items()) + "</dl>"


class Site(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, text="", **headers):
        data = text.encode()
        self.send_response(status)
        base = {"Content_Type": "text/html; charset=utf-8", "Content_Length": len(data)}
        for key, value in (base | headers).items():
            self.send_header(key.replace("_", "-"), str(value))
        with contextlib.suppress(OSError):
            self.end_headers()
            self.wfile.write(data)

    def go(self, url, **headers):
        self.reply(303, Location=url, **headers)

    def page(self, title, body, status=200):
        own = [("/account", "My account")] if self.user else [("/login", "Log in"), ("/signup", "Register")]
        nav = links(("/", "Home"), ("/advice", "Advice"), ("/branches", "Branches"), *own)
        self.reply(
            status,
            f"<!doctype html><html lang=en><title>{title} - Fernlea Vets</title><link rel=icon href=data:,>"
            "<style>body{font:16px Georgia;max-width:46em;margin:auto}nav li{display:inline;margin:1em}"
            f"label{{display:block;margin:.7em 0}}</style><nav>{nav}</nav><main><h1>{title}</h1>{body}</main>"
            '<footer><hr><a href="/contact">Contact</a> <a href="/terms">Terms</a> '
            '<a href="https://example.invalid/">Our regulator</a></footer>',
        )

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("client")
        self.token = cookie.value if cookie else None
        self.user, self.faulty = self.server.tokens.get(self.token), not self.server.repaired
        try:
            self.route(url.path, dict(parse_qsl(body or url.query)))
        except Exception:
            self.page("Something went wrong", "Please try again later.", 500)

    do_POST = do_GET

    def route(self, path, data):
        area, _, key = path[1:].partition("/")
        if area in ("account", "pets", "book", "repeat", "visits", "prescriptions") and not self.user:
            return self.go("/login")
        if path in FORMS:
            if key in ("2", "3") and str(int(key) - 1) not in self.user["drafts"].get(area, {}):
                return self.go(f"/{area}/1")
            return self.submit(path, data) if self.command == "POST" else self.form(path, {})
        if path == "/logout":
            self.server.tokens.pop(self.token, None)
            return self.go("/")
        if path == "/postage":
            return None if self.faulty else self.reply(200, "Postage is 3.20.")
        found = self.public(path, area, key, data) or (self.user and self.private(area, key))
        return self.page(*found) if found else self.page("Page not found", "Try the menu above.", 404)

    def public(self, path, area, key, query):
        if path == "/":
            return "Fernlea Vets", "<p>Care for small animals, six days a week.</p>" + links(
                ("/book/1", "Book a visit"),
                ("/repeat/1", "Repeat prescription"),
                ("/feeding", "Feeding guide"),
            )
        if path == "/advice":
            word = query.get("q", "")
            needle = word.lower().encode("ascii" if self.faulty else "utf-8")
            hits = [(f"/advice/{k}", a[0]) for k, a in ARTICLES.items() if needle in str(a).lower().encode()]
            box = f'<label>Topic <input type=search name=q value="{escape(word)}"></label>'
            return "Advice", f"<form>{box}<button>Search</button></form>{len(hits)} found{links(*hits)}"
        if area == "advice" and key in ARTICLES:
            more = [("/advice", "All advice")]
            if key == "travel":
                more.append(("/leaflets/pet-passport" + "s" * self.faulty, "Read the passport leaflet"))
            return ARTICLES[key][0], f"<p>{ARTICLES[key][1]}</p>{links(*more)}"
        if area == "leaflets" and key in LEAFLETS:
            return LEAFLETS[key], "<p>Printed copies are kept at reception.</p>"
        if path == "/branches":
            return "Branches", links(*((f"/branches/{k}", k.title()) for k in BRANCHES))
        if area == "branches" and key in BRANCHES:
            rota = "{riverside: 4, market: 2" + ("}" if self.faulty else ", hillside: 1}")
            return key.title(), (
                f"<p>Open {BRANCHES[key]}.</p><button id=ask>Who is on duty?</button><p id=duty></p><script>"
                f"ask.onclick = () => {{ const n = ({rota})['{key}']; if (n) duty.textContent = n + ' vets';"
                f"else console.error('No rota published for branch', '{key}'); }}</script>"
            )
        guard = "" if self.faulty else "if (!band) { out.textContent = 'Enter a weight above 0.'; return; }"
        return {
            "/feeding": ("Feeding guide", FEEDING % guard),
            "/terms": ("Terms of business", "<p>Fees are due at the end of each visit.</p>"),
            "/thanks": ("Thank you", "<p>Reception will answer within a day.</p>"),
        }.get(path)

    def private(self, area, key):
        if area == "account" and not key:
            body = links(("/pets/new", "Add a pet"), ("/book/1", "Book a visit"), ("/repeat/1", "Medicines"))
            for kind, word in (("pets", "Pet"), ("visits", "Visit"), ("prescriptions", "Prescription")):
                body += f"<h2>{word}s</h2>" + links(
                    *((f"/{kind}/{n}", f"{word} {n}") for n in self.user[kind])
                )
            body += "<form method=post action=/logout><button>Log out</button></form>"
            return f"Hello, {escape(self.user['name'])}", body
        if area not in ("pets", "visits", "prescriptions") or key not in self.user[area]:
            return None
        record = self.user[area][key]
        body = summary(record)
        if area == "visits":
            day = f"'{record['day']}'" if self.faulty else f"new Date('{record['day'][-10:]}')"
            call = "toISOString" if self.faulty else "toJSON"
            body += f"""<button id=cal>Add to calendar</button><pre id=ics></pre><script>const day = {day};
                cal.onclick = () => ics.textContent = 'DTSTART:' + day.{call}();</script>"""
        if area == "prescriptions":
            body += links((f"/leaflet{'' if self.faulty else 's'}/medicines", "How to give medicines"))
        return f"Your {area}: number {key}", body

    def form(self, path, values, errors=()):
        title, button = TITLES[path]
        body = "".join(f"<p role=alert>{e}</p>" for e in errors)
        if path == "/book/3":
            body += summary(self.user["drafts"]["book"]["1"] | self.user["drafts"]["book"]["2"])
        fields = "".join(control(f, values.get(f[0], "")) for f in FORMS[path])
        body += f"<form method=post action={path}>{fields}<button>{button}</button></form>"
        body += {"/repeat/2": POSTAGE, "/login": links(("/signup", "New client? Register"))}.get(path, "")
        self.page(title, body, 422 if errors else 200)

    def keep(self, kind, record):
        number = str(len(self.user[kind]) + 1)
        self.user[kind][number] = record
        self.go(f"/{kind}/{number}")

    def submit(self, path, data):
        data = {f[0]: data.get(f[0], "") for f in FORMS[path]}
        errors = [f"Please check: {f[1]}." for f in FORMS[path] if not valid(f, data[f[0]])]
        known = self.server.users.get(data.get("email"))
        if path == "/signup" and data["password"] != data["again"]:
            errors.append("The passwords do not match.")
        if path == "/signup" and known:
            errors.append("That email is already registered.")
        if path == "/login" and (not known or known["password"] != data["password"]):
            errors.append("Wrong email or password.")
        if errors:
            return self.form(path, data, errors)
        if path in ("/signup", "/login"):
            fresh = data | {"pets": {}, "visits": {}, "prescriptions": {}, "drafts": {}}
            token = secrets.token_hex(16)
            self.server.tokens[token] = self.server.users.setdefault(data["email"], fresh)
            return self.go("/account", Set_Cookie=f"client={token}; Path=/; HttpOnly; SameSite=Lax")
        if path == "/contact":
            if self.faulty and len(data["subject"]) > 80:
                raise ValueError("value too long for column subject")
            return self.go("/thanks")
        if path == "/pets/new":
            age = int(data["age"]) if self.faulty else max(1, int(data["age"]))
            return self.keep("pets", data | {"check-ups a year": str(max(1, 3 // age))})
        area, step = path[1:].split("/")
        draft = self.user["drafts"].setdefault(area, {})
        draft[step] = data
        if (following := f"/{area}/{int(step) + 1}") in FORMS:
            return self.go(following)
        record = draft["1"] | draft["2"]
        del self.user["drafts"][area]
        if self.faulty and record.get("visit") == "Home visit":
            time.sleep(60)
        return self.keep("visits" if area == "book" else "prescriptions", record)


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    server.daemon_threads = True
    server.repaired, server.users, server.tokens = repaired, {}, {}
    return server
