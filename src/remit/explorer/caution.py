"""Which steps the explorer may take unasked: those that stay on its site and do not look destructive."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from remit.core.errors import UsageError
from remit.core.screens import Step

_DESTRUCTIVE = re.compile(
    r"\b(delete|remove|destroy|erase|wipe|purge|trash|discard|drop (table|database)"
    r"|empty (the )?(cart|basket|bin)"
    r"|pay|buy now|(complete|confirm|make|submit) (purchase|payment)|purchase now|charge (my|card)|refund"
    r"|log ?(out|off)|sign ?(out|off)|deactivate|revoke|unsubscribe|terminate|shut ?down|factory reset"
    r"|(close|cancel) (my |this |the |your )?(account|subscription|order|booking|plan|membership)"
    r"|(change|reset) password|password (change|reset)|(clear|reset) (all|everything|data(base)?)"
    r"|löschen|entfernen|abmelden|bezahlen|supprimer|déconnexion|déconnecter|payer"
    r"|eliminar|borrar|cerrar sesión|pagar|excluir|elimina|verwijderen|uitloggen)\b"
    r"|[🗑]|删除|退出|支付|削除|ログアウト|удалить|выйти"
)
EVERYTHING = "*"


class Caution:
    def __init__(self, allow: Sequence[str], avoid: Sequence[str]) -> None:
        for name, words in (("allow", allow), ("avoid", avoid)):
            if isinstance(words, str) or not all(isinstance(w, str) and w.strip() for w in words):
                raise UsageError(
                    f'{name} must be a list of words, such as ["delete"], and none may be empty.'
                )
        self._allow, self._avoid = list(map(_plain, allow)), list(map(_plain, avoid))
        self._anything = EVERYTHING in allow

    def alarmed_by(self, *texts: str | None) -> bool:
        plain = [_plain(text) for text in texts if text]
        if _any_in(self._avoid, plain):
            return True
        return not self._anything and not _any_in(self._allow, plain) and any(map(_DESTRUCTIVE.search, plain))

    def permits(self, step: Step) -> bool:
        if step.leads_to is not None and not step.leads_to.startswith("/"):
            return False
        if step.verb in ("type", "upload", "uncheck"):  # These do nothing until a button is pressed.
            return not _any_in(self._avoid, [_plain(step.name)])
        return not self.alarmed_by(step.name, step.value, step.leads_to)


def _plain(text: str) -> str:
    """As words: "/user/signOut" is "user sign out"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(text))
    return " ".join(re.sub(r"[/_.?=&#:+-]", " ", spaced).lower().split())


def _any_in(words: Iterable[str], texts: Sequence[str]) -> bool:
    return any(word and word.replace(" ", "") in text.replace(" ", "") for word in words for text in texts)
