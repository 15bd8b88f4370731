"""The policy that needs no model: go to the most promising untried action, by the shortest known way."""

from collections import Counter
from collections.abc import Hashable, Iterator
from random import Random

from remit.explorer.actions import Action, edges_of, navigates, opening, retreats
from remit.explorer.atlas import Hop, Place, Way, place_of
from remit.explorer.experiences import Experience
from remit.explorer.goals import overlap
from remit.explorer.mind import Mind, Offer

# What each sort of action is expected to be worth, where one of a kind never tried is worth 1.
_FINISH_A_FLOW = 0.7
_UNUSUAL_VALUE = 0.6
_LOOK_AGAIN = 0.55
_TRIED_IN_ANOTHER_RUN = 0.3
_WHILE_HERE = 1.25
_COST_OF_A_HOP = 0.2
_MAX_MISSES = 3
_MAX_HOPS = 25
"""Spent on the way to one action, before it is given up."""


class Curiosity:
    """It keeps only its plan, and which ways have let it down. All else comes from the experiences."""

    def __init__(self, mind: Mind) -> None:
        self._mind, self._inherited = mind, len(mind.atlas.experiences)
        self._hop: Hop | None = None
        self._target: Offer | None = None
        self._errand: Experience | None = None
        self._enablers: dict[Place, Experience] = {}
        self._misses = Counter[Hashable]()
        self._pursued = Counter[Hashable]()
        self._closed: set[Hashable] = set()
        self._unusual: dict[Hashable, tuple[int, tuple[Action, float] | None]] = {}

    def choose(self, random: Random) -> Action | None:
        """None once nothing is left to try."""
        mind = self._mind
        offered = {offer.action.id for offer in mind.here.values()}
        mind.atlas.see(self._here, offered)
        self._review(offered)
        if hop := self._known_way_to_goal():
            return self._take(hop)
        ways = self._ways()
        if errand := self._errand:
            way = ways.get(place_of(errand.state, errand.path))
            if errand.action.id not in offered and way and way.first:
                return self._take(way.first)
            self._errand = None
            if errand.action.id in offered:
                return errand.action
        best: tuple[float, Action, Offer, Way] | None = None
        for offer in [*mind.here.values(), *(o for t, o in mind.offers.items() if t not in mind.here)]:
            way = Way(0, None) if offer.trial in mind.here else self._way_to(offer, ways)
            for worth, action in self._prospects(offer) if way else ():
                assert way
                score = worth * (1 + random.random() / 10) / (1 + _COST_OF_A_HOP * way.length)
                score *= 1.5 if self._target and offer.trial == self._target.trial else 1  # No dithering.
                if best is None or score > best[0]:
                    best = score, action, offer, way
        if best is None:
            return None
        _, action, offer, way = best
        self._target = offer if way.first else None
        self._pursued[offer.trial] = self._pursued[offer.trial] + 1 if way.first else 0
        if self._pursued[offer.trial] > _MAX_HOPS:
            mind.offers.pop(offer.trial, None)
        return self._take(way.first) if way.first else action

    @property
    def _here(self) -> Place:
        return place_of(self._mind.screen.state, self._mind.screen.path)

    def _prospects(self, offer: Offer) -> Iterator[tuple[float, Action]]:
        atlas, goal, action = self._mind.atlas, self._mind.character.goal, offer.action
        tries, local = atlas.tries[offer.trial], offer.trial in self._mind.here
        appeal = 1 + 4 * overlap(goal.text, f"{action.last.name} {action.last.leads_to or ''}") if goal else 1
        appeal *= 0.4 if retreats(action.last.name) and not navigates(action) else 1
        appeal *= _WHILE_HERE if local and not navigates(action) else 1  # A link will be met again.
        finishes = local and self._finishes_a_flow(action)
        if not tries:
            everywhere = atlas.pages[action.id] >= 2  # Such as a search box in the header.
            yield atlas.worth(action.family) * appeal * (0.5 if everywhere else 1), action
        elif atlas.last_try[offer.trial] < self._inherited:  # The app may have changed since that run.
            yield _TRIED_IN_ANOTHER_RUN * appeal, action
        elif finishes:
            yield _FINISH_A_FLOW, action
        elif action.last.follows_link and tries < 4:
            # What it leads to may have changed since: a basket has filled.
            since = [id for id, at in atlas.changes.items() if at > atlas.last_try[offer.trial]]
            related = any(
                overlap(action.last.name, atlas.experiences[atlas.changes[id]].action.last.name) >= 0.5
                for id in since[-5:]
            )
            if since:
                yield (
                    (1 if related else _LOOK_AGAIN) * atlas.worth(action.family) ** 2 * appeal / tries,
                    action,
                )
        if form := offer.form:
            record = atlas.forms[form.id]
            if tries and local and form.has_new_guess(record):
                yield 1, action
            if record.guesses and not goal and (unusual := self._next_unusual(offer)):
                worth = _UNUSUAL_VALUE * unusual[1] * (1 if form.main else 0.3) / (1 + len(record.done) / 40)
                stuck = record.refusals and not (record.accepted or record.usual)
                yield worth * (0.3 if stuck else 1) * (1.6 if finishes else 1), unusual[0]

    def _next_unusual(self, offer: Offer) -> tuple[Action, float] | None:
        """Worked out again only for a form that is on the screen, or has been submitted since."""
        assert offer.form
        record = self._mind.atlas.forms[offer.form.id]
        stamp = hash((len(record.done), len(record.suspect), len(record.guesses), record.leads_to))
        if offer.trial in self._mind.here or self._unusual.get(offer.form.id, (None,))[0] != stamp:
            self._unusual[offer.form.id] = stamp, offer.form.unusual(record)
        return self._unusual[offer.form.id][1]

    def _finishes_a_flow(self, action: Action) -> bool:
        """An unusual value that one step of a form accepts may break only the last."""
        run = self._mind.atlas.run()
        starts = [place for place, e in enumerate(run) if e.result == "moved" and edges_of(e.action)]
        if not starts or navigates(action) or retreats(action.last.name):
            return False
        since = run[starts[-1] :]
        if any(
            e.action.id == action.id and e.state == self._here[0] and not edges_of(e.action) for e in since
        ):
            return False
        passed = {e.state for e in run if e.result == "moved"}
        earlier = (e for e in self._mind.atlas.by_state[self._here[0]] if e.action.id == action.id)
        return self._here[0] not in passed and any(
            e.wrote or (e.result == "moved" and (e.action.fills or e.usefulness > 0)) for e in earlier
        )

    def _way_to(self, offer: Offer, ways: dict[Place, Way]) -> Way | None:
        if self._mind.atlas.addresses.get(offer.path) == offer.place:
            hop = self._shortcut(offer.path)
            arrived = (self._mind.screen.state, self._mind.screen.path) == (offer.state, offer.path)
            if hop.key not in self._closed and not arrived:
                return Way(1, hop)
        way = ways.get(offer.place)
        if way and not way.first:  # This is the place, and it is not on offer any more.
            if offer == self._target:
                del self._mind.offers[offer.trial]
            return None
        return way

    def _shortcut(self, path: str) -> Hop:
        link = self._mind.here.get(f"link {path}")
        return Hop(link.action if link else opening(path), self._mind.atlas.addresses[path])

    def _known_way_to_goal(self) -> Hop | None:
        """By clicks alone, as they were learnt. A way that has changed is closed, and exploring resumes."""
        atlas, goal = self._mind.atlas, self._mind.character.goal
        if goal is None:
            return None
        at_hand = (atlas.portable.get(offer.action.id) for offer in self._mind.here.values())
        ways = atlas.ways(self._here, filter(None, at_hand), self._closed)
        earlier = [e for e in atlas.experiences[: self._inherited] if e.action.last.verb != "open"]
        arrivals = [e for e in earlier if e.reached == goal.name or goal.is_named_by(e.title)]
        anywhere = {e.action.id: e.action for e in arrivals if e.action.id in atlas.portable}
        lasts = [(e, e.action) for e in arrivals]
        lasts += [(e, anywhere[e.action.id]) for e in earlier if e.action.id in anywhere]
        options = []
        for e, action in lasts:
            last, place = Hop(action, _GOAL), place_of(e.state, e.path)
            if (way := ways.get(place)) and last.key not in self._closed and atlas.offers(place, action):
                options.append(Way(way.length, way.first or last))
        return min(options, key=lambda way: way.length).first if options else None

    def _take(self, hop: Hop) -> Action:
        self._hop = hop
        link = self._mind.here.get(hop.action.id)  # Its words may have changed: "Basket (2)".
        return link.action if link else hop.action

    def _ways(self) -> dict[Place, Way]:
        atlas = self._mind.atlas
        return atlas.ways(self._here, map(self._shortcut, atlas.addresses), self._closed)

    def _review(self, offered: set[str]) -> None:
        """If a hop did not lead where it once did, something done before it may have opened that place."""
        hop, self._hop, target = self._hop, None, self._target
        if hop is None:
            return
        if hop.to == self._here:
            self._misses.pop(hop.key, None)
            return
        if target and not self._errand and target.place == hop.to and target.action.id in offered:
            # The page has changed its looks, and what was wanted there is now another offer.
            self._mind.offers.pop(target.trial, None)
            return
        misses, on_errand, self._errand = self._misses[hop.key], self._errand, None
        self._misses[hop.key] += 1
        ways = self._ways()
        enablers = [e for e in self._enablers_of(hop.to) if place_of(e.state, e.path) in ways]
        if misses >= min(_MAX_MISSES, len(enablers)):
            self._closed.add(hop.key)
        elif not on_errand:
            self._errand = self._enablers[hop.to] = enablers[misses]

    def _enablers_of(self, place: Place) -> list[Experience]:
        atlas = self._mind.atlas
        if (arrival := atlas.first_arrival.get(place)) is None:
            return []
        name = atlas.experiences[arrival].title
        earlier = [atlas.experiences[at] for at in atlas.changes.values() if at < arrival]

        def likelihood(e: Experience) -> tuple[bool, ...]:
            """One that stayed on its page had its effect elsewhere."""
            named = overlap(e.action.last.name, name) > 0
            return e == self._enablers.get(place), named, e.wrote and e.result == "stayed", e.wrote

        earlier.sort(key=likelihood)
        return earlier[::-1]


_GOAL: Place = ("", "")
