"""Stockroom: a hardware wholesaler's back office, with long tables, paging, search and filters."""

import time
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

FAULTS: dict[str, tuple[str, str]] = {
    "accented_search": ("server_error", r"GET \S*/items\?\S* answered 500"),
    "last_page_of_movements": ("server_error", r"GET \S*/movements\?\S* answered 500"),
    "transfer_of_zero": ("server_error", r"POST \S*/transfers/new answered 500"),
    "sort_by_lead_time": ("exception", r"localeCompare is not a function"),
    "compare_nothing": ("exception", r"Reduce of empty array"),
    "held_shipment_status": ("console_error", r"Unmapped shipment status"),
    "long_count_remark": ("console_error", r"Count sheet remark truncated"),
    "transfer_note_link": ("broken_link", r"/transfer/\d+/note"),
    "history_dropped": ("failed_request", r"/fragments/history\S* failed"),
    "yearly_valuation": ("hang", r"/reports/valuation\?\S*period=Year\S* did not answer"),
}

GROUPS = ["Fixings", "Tools", "Paint", "Timber"]
SITES = ["Main depot", "East yard", "Trade counter"]
NOUNS = ["bolt", "chisel", "primer", "batten", "screw", "mallet", "varnish", "dowel"]
STATES = ["Delivered", "Packed", "Delivered", "In transit"]
FRAME = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Stockroom</title>
<style>body{font:14px Arial;margin:1em 2em}nav a,.pager a{margin-right:12px}td,th{padding:3px 12px}
tr:nth-child(even){background:#eee}th[onclick]{cursor:pointer}label{margin:6px;display:inline-block}
.problem{color:#c00}</style><script src="/static/office.js"></script>
<nav><a href="/">Dashboard</a><a href="/items">Items</a><a href="/shipments">Shipments</a>
<a href="/suppliers">Suppliers</a><a href="/movements">Movements</a><a href="/transfers">Transfers</a>
<a href="/reports">Reports</a></nav>"""
SCRIPT = """
function tell(text) { document.getElementById('out').textContent = text; }
function sortBy(th) {
  const body = th.closest('table').tBodies[0];
  const key = row => {
    const text = row.cells[th.cellIndex].textContent;
    return OLD && /^[0-9]+$/.test(text) ? Number(text) : text;
  };
  body.append(...[...body.rows].sort((a, b) => key(a).localeCompare(key(b), 'en', {numeric: true})));
}
function compare() {
  const prices = [...document.querySelectorAll('.mark:checked')].map(box => Number(box.value));
  if (!OLD && !prices.length) return tell('Tick some rows first.');
  tell('Lowest price: ' + prices.reduce((a, b) => Math.min(a, b)));
}
function track(status) {
  const steps = {Packed: 1, 'In transit': 2, Delivered: 3, [OLD ? 'Held' : 'On hold']: 1};
  if (!steps[status]) console.error('Unmapped shipment status: ' + status);
  tell('Stage ' + (steps[status] || '?') + ' of 3');
}
function loadHistory(id) {
  fetch('/fragments/history?item=' + id).then(r => r.text()).then(tell, () => tell('Not available.'));
}
function printable(remark) {
  if (OLD && remark.length > 100) console.error('Count sheet remark truncated at 100 characters');
  tell(remark);
}
"""


def table(heads, rows, sortable=False):
    click = ' onclick="sortBy(this)"' if sortable else ""
    head = "".join(f"<th{click}>{name}</th>" for name in heads)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def link(href, text):
    return f'<a href="{escape(href)}">{text}</a> '


def whole(text):
    try:
        return int(text)
    except ValueError:
        return None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.args = dict(parse_qsl(sent or url.query))
        self.old = not self.server.repaired
        self.status, self.location, kind = 200, None, "text/html"
        if url.path == "/static/office.js":
            text, kind = f"const OLD = {str(self.old).lower()};{SCRIPT}", "text/javascript"
        elif url.path == "/fragments/history":
            if self.old:
                return
            text, kind = "The price has not changed this year.", "text/plain"
        else:
            try:
                title, body = self.route(url.path.strip("/").split("/"))
            except (UnicodeError, IndexError, ZeroDivisionError):
                self.status, title, body = 500, "Server error", ""
            text = f'{FRAME}<h1>{title}</h1><p id="out"></p>{body}</html>'
        data = text.encode()
        with suppress(ConnectionError):
            self.send_response(303 if self.location else self.status)
            if self.location:
                self.send_header("Location", self.location)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    do_POST = do_HEAD = do_GET

    def arg(self, name):
        return self.args.get(name, "").strip()

    def entry(self, name, label, more=""):
        return f'<label>{label} <input name="{name}" value="{escape(self.arg(name))}" {more}></label>'

    def menu(self, name, label, options):
        items = "".join(f"<option{' selected' * (o == self.arg(name))}>{o}</option>" for o in options)
        return f'<label>{label} <select name="{name}">{items}</select></label>'

    def carry(self, *names):
        return "".join(f'<input type="hidden" name="{n}" value="{escape(self.arg(n))}">' for n in names)

    def problem(self, text):
        self.status = 400
        return f'<p class="problem">{text}</p>'

    def redirect(self, location):
        self.location = location
        return "Moved", ""

    def paged(self, heads, rows, strict=False):
        pages = max(1, -(-len(rows) // 20))
        page = min(max(whole(self.arg("page")) or 1, 1), pages)
        start = (page - 1) * 20
        shown = [rows[i] for i in range(start, start + 20)] if strict else rows[start : start + 20]
        steps = [("First", 1), ("Previous", page - 1), ("Next", page + 1), ("Last", pages)]
        links = "".join(
            link("?" + urlencode({**self.args, "page": to}), name)
            for name, to in steps
            if 1 <= to <= pages and to != page
        )
        return f'{table(heads, shown)}<p class="pager">Page {page} of {pages} {links}</p>'

    def route(self, parts):
        items, transfers = self.server.items, self.server.transfers
        match parts:
            case [""]:
                return "Dashboard", f"<p>{len(items)} items.</p>" + link("/counts/new", "Start a stock count")
            case ["items"]:
                return self.item_list()
            case ["items", key] if key in items:
                body = f"<p>{items[key]['group']}, {items[key]['stock']} in stock.</p>"
                body += f'<button onclick="loadHistory({key})">Price history</button> '
                return escape(items[key]["name"]), body + link(f"/items/{key}/edit", "Edit")
            case ["items", key, "edit"] if key in items:
                return self.item_edit(key)
            case ["shipments"]:
                wanted = self.arg("status") or "Any"
                rows = [
                    (link(f"/shipments/{key}", f"SH-{key}"), state)
                    for key, state in self.server.shipments.items()
                    if wanted in ("Any", state)
                ]
                menu = self.menu("status", "Status", ["Any", "Packed", "In transit", "Delivered", "On hold"])
                return "Shipments", f"<form>{menu}<button>Filter</button></form>" + self.paged(
                    ["No.", "Status"], rows
                )
            case ["shipments", key] if key in self.server.shipments:
                state = self.server.shipments[key]
                carrier = link("https://example.invalid/", "Carrier")
                return f"Shipment {key}", f"<p>{state}</p>{carrier}<script>track('{state}')</script>"
            case ["suppliers"]:
                rows = [
                    (link(f"/suppliers/{n}", f"Mill {n}"), GROUPS[n % 4], n * 5 % 13) for n in range(1, 13)
                ]
                return "Suppliers", table(["Name &#8597;", "Range &#8597;", "Lead days &#8597;"], rows, True)
            case ["suppliers", key] if whole(key) in range(1, 13):
                return f"Mill {key}", link(f"/items?group={GROUPS[int(key) % 4]}", "Items in this range")
            case ["movements"]:
                rows = [(n, NOUNS[n % 8], SITES[n % 3], n * 7 % 40 - 15) for n in range(1, 174)]
                return "Movements", self.paged(["No.", "Item", "Site", "Change"], rows, self.old)
            case ["transfers"]:
                rows = [(link(f"/transfers/{key}", f"TR-{key}"), text) for key, text in transfers.items()]
                return "Transfers", link("/transfers/new", "New transfer") + table(["No.", "What"], rows)
            case ["transfers", "new"]:
                return self.transfer()
            case ["transfers", key] if key in transfers:
                folder = "transfer" if self.old else "transfers"
                return f"Transfer {key}", f"<p>{transfers[key]}</p>" + link(
                    f"/{folder}/{key}/note", "Picking note"
                )
            case ["transfers", key, "note"] if key in transfers:
                return "Picking note", f"<p>{transfers[key]}</p>"
            case ["counts", "new"]:
                return self.count()
            case ["reports"]:
                return "Reports", link("/reports/low", "Low stock") + link("/reports/valuation", "Valuation")
            case ["reports", "low"]:
                rows = [
                    (escape(item["name"]), item["stock"]) for item in items.values() if item["stock"] < 15
                ]
                return "Low stock", self.paged(["Item", "Stock"], rows)
            case ["reports", "valuation"]:
                if self.old and self.arg("period") == "Year":
                    time.sleep(60)
                fields = self.menu("period", "Period", ["Week", "Month", "Quarter", "Year"])
                fields += self.menu("site", "Site", SITES)
                total = sum(item["stock"] * item["price"] for item in items.values())
                result = f"<p>Closing value: {total}</p>" if self.args else ""
                return "Valuation", f"<form>{fields}<button>Run report</button></form>{result}"
        self.status = 404
        return "Not found", ""

    def item_list(self):
        query = self.arg("q").lower().encode("ascii" if self.old else "utf-8").decode()
        rows = [
            (
                f'<input type="checkbox" class="mark" aria-label="Mark item {key}" value="{item["price"]}">',
                link(f"/items/{key}", escape(item["name"])),
                item["group"],
                item["stock"],
            )
            for key, item in self.server.items.items()
            if query in item["name"].lower() and self.arg("group") in ("", "All", item["group"])
        ]
        fields = self.entry("q", "Search", 'type="search"') + self.menu("group", "Group", ["All", *GROUPS])
        body = f"<form>{fields}<button>Search</button></form>" + self.paged(
            ["", "Item", "Group", "Stock"], rows
        )
        return "Items", body + '<button onclick="compare()">Compare prices</button>'

    def item_edit(self, key):
        item, note = self.server.items[key], ""
        if self.command != "POST":
            self.args = {"name": item["name"], "price": str(item["price"])}
        elif self.arg("delete"):
            del self.server.items[key]
            return self.redirect("/items")
        elif 0 < len(self.arg("name")) <= 60 and 0 < (whole(self.arg("price")) or 0) < 10**6:
            item.update(name=self.arg("name"), price=int(self.arg("price")))
            return self.redirect(f"/items/{key}")
        else:
            note = self.problem("Give a name of up to 60 characters and a price above zero.")
        fields = self.entry("name", "Name") + self.entry("price", "Price", 'type="number"')
        buttons = '<button>Save</button> <button name="delete" value="1">Delete item</button>'
        return "Edit item", f'{note}<form method="post">{fields}{buttons}</form>'

    def transfer(self):
        step, note = whole(self.arg("step")) or 0, ""
        units = whole(self.arg("units"))
        if step >= 1 and self.arg("source") == self.arg("target"):
            step, note = 0, self.problem("The two sites must differ.")
        elif step >= 2 and (units is None or not (0 if self.old else 1) <= units <= 5000):
            step, note = 1, self.problem("Enter a number of units, at most 5000.")
        if step >= 3:
            key = str(len(self.server.transfers) + 1)
            text = f"{units} x {self.arg('item')} to {self.arg('target')}, carriage {25 / units:.2f} each"
            self.server.transfers[key] = escape(text)
            return self.redirect(f"/transfers/{key}")
        if step == 2:
            fields = self.carry("source", "target", "item", "units")
            fields += f"<p>Move {units} x {escape(self.arg('item'))} to {escape(self.arg('target'))}.</p>"
        elif step == 1:
            fields = self.carry("source", "target") + self.menu("item", "Item", NOUNS)
            fields += self.entry("units", "Units", 'type="number" required')
        else:
            fields = self.menu("source", "From", SITES) + self.menu("target", "To", SITES)
        fields += f'<input type="hidden" name="step" value="{step + 1}">'
        button = "Create request" if step == 2 else "Next"
        return (
            f"New transfer, step {step + 1} of 3",
            f'{note}<form method="post">{fields}<button>{button}</button></form>',
        )

    def count(self):
        step, note = self.arg("step"), ""
        if step and not (self.arg("counter") and self.arg("day")):
            step, note = "", self.problem("Say who is counting, and when.")
        if step == "sheet":
            script = "<script>printable(document.getElementById('remark').value)</script>"
            remark = f'<input type="hidden" id="remark" value="{escape(self.arg("remark"))}">'
            return "Count sheet", table(["Item", "Counted"], [(noun, "") for noun in NOUNS]) + remark + script
        if step:
            fields = self.carry("counter", "day") + self.menu("group", "Group", GROUPS)
            fields += self.entry("remark", "Remark") + '<button name="step" value="sheet">Make sheet</button>'
        else:
            fields = self.entry("counter", "Counted by", "required")
            fields += self.entry("day", "Date", 'type="date" required')
            fields += '<button name="step" value="scope">Next</button>'
        return "Stock count", f'{note}<form method="post">{fields}</form>'


def serve(repaired: bool = False) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    server.repaired = repaired
    server.items = {
        str(n): {
            "name": f"{NOUNS[n % 8].title()} {n}",
            "group": GROUPS[n % 4],
            "stock": n * 37 % 90,
            "price": n % 17 + 2,
        }
        for n in range(1, 131)
    }
    server.shipments = {str(n): "On hold" if n % 29 == 0 else STATES[n % 4] for n in range(1, 91)}
    server.transfers = {}
    return server
