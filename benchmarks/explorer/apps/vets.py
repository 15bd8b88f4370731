"""Millbrook Vets: a veterinary practice's site, rendered on the server, with cookies and redirects."""

import re
import secrets
import time
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FAULTS: dict[str, tuple[str, str]] = {
    "leaflet_missing": ("broken_link", r"/leaflets/hay-and-greens"),
    "preparation_link_stale": ("broken_link", r"/before-your-visit"),
    "home_visit_has_no_room": ("server_error", r"/book/review answered 500"),
    "accented_owner_name": ("server_error", r"/join/terms answered 500"),
    "feeding_zero_meals": ("server_error", r"/feeding\S* answered 500"),
    "rota_of_locum": ("exception", r"reading 'join'"),
    "earliest_slot_button": ("exception", r"firstFreeSlot is not defined"),
    "no_rabbit_tariff": ("console_error", r"No tariff for species"),
    "member_card_dropped": ("failed_request", r"/account/card\.svg failed"),
    "long_refill_note": ("hang", r"/refill did not answer"),
}

VETS = {
    "1": ("Senior surgeon", "['Monday', 'Thursday']"),
    "2": ("Small animal vet", "['Tuesday', 'Friday']"),
    "3": ("Visiting locum", "null"),
    "4": ("Head nurse", "['Wednesday']"),
}
ADVICE = {
    "puppies": ("A puppy's first year", "Vaccinate at eight and twelve weeks.", "first-jabs"),
    "cats": ("Older cats", "Weigh an older cat every month.", "senior-checks"),
    "rabbits": ("Rabbit teeth", "Hay keeps the teeth short.", "hay-greens"),
    "travel": ("Going abroad", "Start the paperwork a month ahead.", "pet-travel"),
}
LAYOUT = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title} - Millbrook Vets</title>
<style>body{{font:16px Georgia;max-width:52em;margin:auto}}nav a{{margin-right:1em}}
label{{display:block;margin:.6em 0}}.error{{color:#a00}}footer{{margin-top:3em}}</style>
<nav><a href="/">Home</a><a href="/team">Our team</a><a href="/advice">Advice</a><a href="/fees">Fees</a>
<a href="/book">Book a visit</a><a href="/account">My account</a></nav>
<main><h1>{title}</h1>{body}</main>
<footer><a href="/contact">Contact</a> | <a href="/privacy">Privacy</a> |
<a href="https://example.invalid/">Professional register</a></footer></html>"""


def field(name, label, kind="text", extra="required"):
    return f'<label>{label} <input name="{name}" type="{kind}" {extra}></label>'


def choice(name, label, options, extra="required"):
    items = "".join(f"<option>{option}</option>" for option in options)
    first = '<option value="">Please choose</option>'
    return f'<label>{label} <select name="{name}" {extra}>{first}{items}</select></label>'


def number(text):
    return float(text) if re.fullmatch(r"-?\d{1,6}(\.\d+)?", text) else None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body="", kind="text/html", location=None):
        data = body.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Set-Cookie", f"sid={self.sid}; Path=/; HttpOnly; SameSite=Lax")
        if location:
            self.send_header("Location", location)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def page(self, title, body, status=200):
        self.reply(status, LAYOUT.format(title=title, body=body))

    def go(self, location):
        self.reply(303, location=location)

    def form(self, title, fields, button, error=""):
        def restore(match):
            old = self.data.get(match[1])
            return f'{match[0]} value="{escape(old)}"' if old else match[0]

        fields = re.sub(r'<input name="(\w+)" type="(?:text|email|tel|number|date)"', restore, fields)
        note = f'<p class="error">{error}</p>' if error else ""
        body = f'{note}<form method="post">{fields}<button>{button}</button></form>'
        self.page(title, body, 422 if error else 200)

    def value(self, name):
        return self.data.get(name, "").strip()

    def do_GET(self):
        url = urlsplit(self.path)
        cookie = SimpleCookie(self.headers.get("Cookie", ""))
        self.sid = cookie["sid"].value if "sid" in cookie else secrets.token_hex(8)
        self.visitor = self.server.visitors.setdefault(self.sid, {})
        self.posted = self.command == "POST"
        self.faulty = not self.server.repaired
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.data = dict(parse_qsl(sent if self.posted else url.query, keep_blank_values=True))
        section, _, rest = url.path[1:].partition("/")
        try:
            getattr(self, f"view_{section or 'home'}", self.missing)(rest)
        except (KeyError, UnicodeError, ZeroDivisionError):
            self.page("Something went wrong", "<p>Please telephone the surgery.</p>", 500)
        except ConnectionError:
            pass

    do_POST = do_HEAD = do_GET

    def missing(self, rest=""):
        self.page("Page not found", "<p>We have no such page.</p>", 404)

    def view_home(self, rest):
        body = """<p>Caring for the valley's animals.</p><ul><li><a href="/join">Register with us</a>
        <li><a href="/refill">Repeat prescriptions</a><li><a href="/feeding">Feeding calculator</a></ul>"""
        self.page("Welcome", body)

    def view_privacy(self, rest):
        self.page("Privacy", "<p>We keep clinical records for seven years.</p>")

    def view_contact(self, rest):
        error = ""
        if self.posted:
            if "@" in self.value("email") and self.value("message"):
                return self.go("/thanks")
            error = "Give an email address and a message."
        fields = (
            field("email", "Email", "email") + '<label>Message <textarea name="message"></textarea></label>'
        )
        return self.form("Contact", fields, "Send message", error)

    def view_thanks(self, rest):
        self.page("Thank you", "<p>Reception will be in touch within a working day.</p>")

    def view_team(self, rest):
        if not rest:
            items = "".join(f'<li><a href="/team/{key}">{vet[0]}</a>' for key, vet in VETS.items())
            return self.page("Our team", f"<ul>{items}</ul>")
        if rest not in VETS:
            return self.missing()
        role, days = VETS[rest]
        if days == "null" and not self.faulty:
            days = "['By arrangement']"
        body = f"""<script>var days = {days};</script><p id="rota"></p>
        <button onclick="rota.textContent = days.join(', ')">Show consulting days</button>"""
        return self.page(role, body)

    def view_advice(self, rest):
        if not rest:
            items = "".join(f'<li><a href="/advice/{key}">{item[0]}</a>' for key, item in ADVICE.items())
            return self.page("Advice", f"<ul>{items}</ul>")
        if rest not in ADVICE:
            return self.missing()
        title, text, leaflet = ADVICE[rest]
        if rest == "rabbits" and self.faulty:
            leaflet = "hay-and-greens"
        return self.page(title, f'<p>{text}</p><a href="/leaflets/{leaflet}" target="_blank">Leaflet</a>')

    def view_leaflets(self, rest):
        for title, text, leaflet in ADVICE.values():
            if rest == leaflet:
                return self.page(f"Leaflet: {title}", f"<p>{text}</p>")
        return self.missing()

    def view_fees(self, rest):
        rabbit = "" if self.faulty else ", Rabbit: 31"
        script = f"""<p id="fee"></p><script>function quote(kind) {{
          var price = {{Dog: 44, Cat: 39, Ferret: 33{rabbit}}}[kind];
          if (kind && !price) console.error('No tariff for species', kind);
          fee.textContent = price ? 'A consultation costs ' + price : '';
        }}</script>"""
        kinds = ["Dog", "Cat", "Rabbit", "Ferret"]
        self.page("Fees", choice("kind", "Animal", kinds, 'onchange="quote(this.value)"') + script)

    def view_feeding(self, rest):
        result, status = "", 200
        if self.data:
            weight, meals = number(self.value("weight")), number(self.value("meals"))
            if weight is None or meals is None or weight <= 0 or meals < 0 or not (meals or self.faulty):
                result, status = '<p class="error">Enter a weight and a number of meals.</p>', 400
            else:
                result = f"<p>Give {weight * 18 / meals:.0f} g at each meal.</p>"
        fields = field("weight", "Weight in kg", "number") + field("meals", "Meals a day", "number")
        self.page("Feeding calculator", f"<form>{fields}<button>Calculate</button></form>{result}", status)

    def view_refill(self, rest):
        error = ""
        if self.posted:
            if self.value("animal") and self.value("medicine"):
                if self.faulty and len(self.value("label")) > 80:
                    time.sleep(60)
                return self.go("/thanks")
            error = "Name the animal and the medicine."
        fields = field("animal", "Animal's name") + field("medicine", "Medicine")
        fields += field("label", "Note for the dispensary", extra="")
        return self.form("Repeat prescription", fields, "Request refill", error)

    def view_book(self, rest):
        draft = self.visitor.setdefault("booking", {})
        error = ""
        if not rest:
            if self.posted:
                if self.value("pet") and self.value("place") in ("Surgery", "Video call", "Home visit"):
                    self.visitor["booking"] = {"pet": self.value("pet"), "place": self.value("place")}
                    return self.go("/book/time")
                error = "Name your pet and choose where to be seen."
            fields = field("pet", "Pet's name") + choice(
                "place", "Where", ["Surgery", "Video call", "Home visit"]
            )
            return self.form("Book a visit: your pet", fields, "Continue", error)
        if rest == "done":
            link = "/before-your-visit" if self.faulty else "/advice"
            if not self.visitor.get("visits"):
                return self.go("/book")
            return self.page("You are booked in", f'<a href="{link}">How to prepare</a>')
        if "pet" not in draft:
            return self.go("/book")
        if rest == "time":
            if self.posted:
                digits = re.sub(r"\D", "", self.value("phone"))
                if self.value("day") and self.value("slot") and 7 <= len(digits) <= 15:
                    draft["when"] = f"{self.value('day')} {self.value('slot')}"
                    return self.go("/book/review")
                error = "Choose a day and a time, and give a telephone number of 7 to 15 digits."
            action = "firstFreeSlot()" if self.faulty else "this.form.slot.selectedIndex = 1"
            fields = field("day", "Day", "date") + choice("slot", "Time", ["09:00", "11:30", "16:15"])
            fields += f'<button type="button" onclick="{action}">Earliest time</button>'
            return self.form("Book a visit: when", fields + field("phone", "Phone", "tel"), "Continue", error)
        if rest != "review":
            return self.missing()
        if "when" not in draft:
            return self.go("/book/time")
        if self.posted:
            rooms = {"Surgery": "room 1", "Video call": "online"}
            room = rooms[draft["place"]] if self.faulty else rooms.get(draft["place"], "at home")
            self.visitor.setdefault("visits", []).append(f"{draft['pet']}, {draft['when']}, {room}")
            self.visitor["booking"] = {}
            return self.go("/book/done")
        summary = f'<p>{escape(", ".join(draft.values()))}</p><p><a href="/book">Start again</a></p>'
        return self.form("Book a visit: check", summary, "Confirm appointment")

    def view_join(self, rest):
        error = ""
        if not rest:
            if self.posted:
                if self.value("owner") and re.fullmatch(r"\S+@\S+\.\S+", self.value("email")):
                    self.visitor["joining"] = {"owner": self.value("owner")}
                    return self.go("/join/terms")
                error = "Give your name and a valid email address."
            fields = field("owner", "Full name") + field("email", "Email", "email")
            return self.form("Register: about you", fields, "Next", error)
        if rest != "terms":
            return self.missing()
        if "joining" not in self.visitor:
            return self.go("/join")
        if self.posted:
            if len(self.value("password")) < 8 or self.value("password") != self.value("again"):
                error = "The passwords must match and have at least 8 characters."
            elif not self.value("agree"):
                error = "Please accept the terms."
            else:
                owner = self.visitor["joining"]["owner"]
                self.visitor["member"] = owner.encode("ascii" if self.faulty else "utf-8").decode()
                return self.go("/account")
        fields = field("password", "Password", "password", 'required minlength="8"')
        fields += field("again", "Repeat password", "password") + field("agree", "I accept", "checkbox", "")
        return self.form("Register: password and terms", fields, "Create account", error)

    def view_account(self, rest):
        if rest == "card.svg":
            if self.faulty:
                return None
            art = '<svg xmlns="http://www.w3.org/2000/svg"><rect width="200" height="90" fill="teal"/></svg>'
            return self.reply(200, art, "image/svg+xml")
        if "member" not in self.visitor:
            return self.page("My account", '<p>New here? <a href="/join">Register</a> first.</p>')
        if self.posted:
            self.visitor.clear()
            return self.go("/")
        if rest == "card":
            return self.page("Membership card", '<img src="/account/card.svg" alt="Your card">')
        visits = "".join(f"<li>{escape(visit)}" for visit in self.visitor.get("visits", []))
        body = f'<p>{escape(self.visitor["member"])}</p><ul>{visits}</ul><a href="/account/card">My card</a>'
        return self.form("My account", body, "Log out")


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    server.repaired = repaired
    server.visitors = {}
    return server
