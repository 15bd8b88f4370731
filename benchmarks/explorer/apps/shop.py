"""A shop with ten planted faults. The explorer was developed against this one."""

import html
import json
import re
import secrets
import time
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FAULTS = {
    "careers link": ("broken_link", r"/careers"),
    "logo on the about page": ("failed_request", r"/team\.png"),
    "offers widget": ("console_error", r"offers widget"),
    "reviews tab": ("exception", r"reading 'stars'"),
    "empty search": ("server_error", r"/search"),
    "zero quantity": ("server_error", r"POST /checkout/confirm"),
    "accented name": ("server_error", r"POST /join/finish"),
    "business plan": ("exception", r"vatRate"),
    "long message": ("hang", r"/api/contact"),
    "negative gift": ("console_error", r"gift card total"),
}
PRODUCTS = dict(enumerate(["Kettle", "Teapot", "Mug", "Tray", "Whisk", "Sieve"] * 3, 1))
MENU = {"/": "Home", "/products": "Products", "/basket": "Basket", "/join": "Join", "/offers": "Offers"}
FOOTER = {"/about": "About", "/contact": "Contact", "/gifts": "Gift cards", "/logout": "Log out"}
STYLE = """body{font:16px system-ui;max-width:720px;margin:2em auto}nav a,footer a{margin-right:1em}
label{display:block;margin:.6em 0}footer{margin-top:3em}.error{color:#b00}td{padding:.2em 1em .2em 0}"""
PIXEL = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><circle cx="20" cy="20" r="20"/></svg>'
)


def links(places):
    return "".join(f'<a href="{path}">{name}</a>' for path, name in places.items())


def field(label, name, kind="text", more=""):
    return f'<label>{label} <input name="{name}" type="{kind}" {more}></label>'


def form(action, button, *fields, error=None):
    complaint = f'<p class="error">{error}</p>' if error else ""
    return (
        f'{complaint}<form method="post" action="{action}">{"".join(fields)}<button>{button}</button></form>'
    )


class Shop(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.serve({})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.serve(json.loads(body) if body.startswith("{") else dict(parse_qsl(body, True)))

    def serve(self, sent):
        address, cookie = urlsplit(self.path), SimpleCookie(self.headers.get("Cookie"))
        self.visitor = cookie["id"].value if "id" in cookie else secrets.token_hex(8)
        self.kept, self.faulty = self.server.visitors.setdefault(self.visitor, {}), not self.server.repaired
        self.sent = sent | dict(parse_qsl(address.query, True))
        self.server.asked.append(f"{self.command} {address.path}")
        ids = [int(n) for n in re.findall(r"\d+", address.path)]
        name = "_".join([self.command.lower(), *re.findall(r"[a-z]+", address.path)])
        try:
            getattr(self, name, lambda *ids: self.page("Not found", "", 404))(*ids)
        except OSError:
            pass
        except Exception:
            self.reply("<h1>Internal Server Error</h1>", 500)

    def reply(self, body, status=200, kind="text/html", **headers):
        self.send_response(status)
        headers |= {"Content-Type": f"{kind}; charset=utf-8", "Set-Cookie": f"id={self.visitor}; Path=/"}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def page(self, title, body, status=200):
        search = '<form action="/search"><input name="q" aria-label="Search"><button>Search</button></form>'
        top = f"<!doctype html><title>{title}</title><style>{STYLE}</style><nav>{links(MENU)}</nav>{search}"
        self.reply(f"{top}<main><h1>{title}</h1>{body}</main><footer>{links(FOOTER)}</footer>", status)

    def go(self, path):
        self.reply("", 303, Location=path)

    def get(self):
        self.page("Kitchen things", '<p>Welcome. <a href="https://example.invalid/">Our supplier</a></p>')

    def get_logout(self):
        self.kept.clear()
        self.go("/")

    def get_about(self):
        careers, picture = ("/careers", "/team.png") if self.faulty else ("/jobs", "/team.svg")
        self.page("About", f'<img src="{picture}" alt="Us"><p><a href="{careers}">Work with us</a></p>')

    def get_team_svg(self):
        self.reply(PIXEL, kind="image/svg+xml")

    def get_jobs(self):
        self.page("Jobs", "<p>None just now.</p>")

    def get_offers(self):
        noise = "console.error('The offers widget has no configuration')" if self.faulty else ""
        self.page("Offers", f"<p>None this week.</p><script>setTimeout(() => {{{noise}}}, 200)</script>")

    def get_search(self):
        words = self.sent["q"].lower().split()
        first = words[0] if self.faulty or words else ""
        self.get_products(wanted=first)

    def get_products(self, n=None, wanted=""):
        if n is not None:
            return self.product(n)
        rows = (f'<tr><td><a href="/products/{n}">{name} {n}</a><td>£{n}' for n, name in PRODUCTS.items())
        return self.page("Products", f"<table>{''.join(r for r in rows if wanted in r.lower())}</table>")

    def product(self, n):
        reviews = "undefined" if self.faulty else "{stars: 4}"
        tabs = f"""<div role=tablist><button role=tab onclick="out.innerText = 'Steel.'">Details</button>
            <button role=tab onclick="out.innerText = ({reviews}).stars">Reviews</button></div>
            <p id=out></p>"""
        self.page(PRODUCTS[n], tabs + form(f"/products/{n}/add", "Add to basket"))

    def post_products_add(self, n):
        self.kept["basket"] = n
        self.go(f"/products/{n}")

    def get_basket(self):
        full = '<p><a href="/checkout">Check out</a></p>' + form("/basket/remove", "Remove")
        self.page("Basket", full if "basket" in self.kept else "<p>It is empty.</p>")

    def get_checkout(self, error=None):
        if "basket" not in self.kept:
            return self.go("/basket")
        fields = field("Quantity", "quantity", "number", 'value="1" required'), field("Note", "note")
        return self.page("How many?", form("/checkout", "Next", *fields, error=error))

    def post_checkout(self):
        if int(self.sent["quantity"]) < (0 if self.faulty else 1):
            return self.get_checkout("That quantity is too small.")
        self.kept["quantity"] = int(self.sent["quantity"])
        return self.go("/checkout/address")

    def get_checkout_address(self, error=None):
        fields = field("Street", "street", more="required"), field("Delivery code", "code", more="required")
        self.page("Where to?", form("/checkout/address", "Next", *fields, error=error))

    def post_checkout_address(self):
        if not re.fullmatch(r"\d{4}", self.sent["code"]):
            return self.get_checkout_address("The delivery code has 4 digits.")
        return self.page("Is this right?", form("/checkout/confirm", "Place order"))

    def post_checkout_confirm(self):
        if "basket" not in self.kept or "quantity" not in self.kept:
            return self.go("/basket")
        each = self.kept["basket"] / self.kept.pop("quantity")
        del self.kept["basket"]
        return self.page("Thank you", f"<p>That is £{each:.2f} each.</p>")

    def get_join(self, error=None):
        secret = field("Password", "password", "password"), field("Repeat password", "again", "password")
        self.page("Join", form("/join", "Continue", field("Email", "email", "email"), *secret, error=error))

    def post_join(self):
        email, password = self.sent["email"], self.sent["password"]
        if not email or email in self.server.members or len(password) < 8 or password != self.sent["again"]:
            return self.get_join("Give a new email address, and the same long password twice.")
        self.server.members.add(email)
        return self.profile()

    def profile(self, error=None):
        plan = "<label>Plan <select name=plan><option>Free<option>Family<option>Business</select></label>"
        terms = field("I accept the terms", "terms", "checkbox")
        self.page(
            "About you", form("/join/profile", "Continue", field("Name", "name"), plan, terms, error=error)
        )

    def post_join_profile(self):
        if not self.sent["name"] or "terms" not in self.sent:
            return self.profile("Give your name, and accept the terms.")
        self.kept["name"] = self.sent["name"]
        script = "<script>vatRate * 2</script>" if self.faulty and self.sent["plan"] == "Business" else ""
        return self.page("Nearly there", script + form("/join/finish", "Create account"))

    def post_join_finish(self):
        name = self.kept.get("name", "").encode("ascii" if self.faulty else "utf-8").decode()
        self.page("Welcome", f"<p>Hello, {html.escape(name)}.</p>")

    def get_contact(self):
        send = """fetch('/api/contact', {method: 'POST', body: JSON.stringify({text: message.value})})
            .then(reply => reply.text()).then(text => alert(text))"""
        box = "<label>Message <textarea id=message></textarea></label>"
        self.page("Contact", f'<div>{box}<button onclick="{send}">Send</button></div>')

    def post_api_contact(self):
        if self.faulty and len(self.sent["text"]) > 1000:
            time.sleep(60)
        self.reply("Sent.", kind="text/plain")

    def get_gifts(self):
        bad = (
            "console.error('Bad gift card total: ' + sum.value)" if self.faulty else "total.innerText = 'No.'"
        )
        body = f"""<button onclick="box.showModal()">Choose an amount</button><dialog id=box>
            <label>Amount <input id=sum type=number></label><p id=total></p>
            <button onclick="if (sum.value < 0) {bad}; else total.innerText = sum.value">Preview</button>
            <button onclick="box.close()">Close</button></dialog>"""
        self.page("Gift cards", body)


def serve(repaired=False):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Shop)
    server.repaired, server.visitors, server.members, server.asked = repaired, {}, set(), []
    return server
