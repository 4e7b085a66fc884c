"""Shortens messages so that each missing RBAC right is reported once, however many writes it failed."""

import re

REMEDY = "Grant the daemon that right. To print all the rights that its controllers need"
COMMAND = "kubectl get cc,dec,crd -o yaml | metacontroller rbac -f -"
_DENIAL = re.compile(r': User "[^"]*" cannot (\w+ resource "[^"]*" in API group "[^"]*")')


def is_in(message: str) -> bool:
    """Whether a message quotes the server's refusal for lack of a right."""
    return _DENIAL.search(message) is not None


class Denials:
    """Shortens the messages of one output, in the order in which they are printed."""

    def __init__(self) -> None:
        self._reported: set[str] = set()

    def shorten(self, message: str) -> str:
        """Remove from a message the denials of rights that an earlier message has reported."""
        kept: list[str] = []
        has_more = False
        for part in message.split("; "):
            denial = _DENIAL.search(part)
            if denial is None:
                is_cut_short = has_more and part.startswith("cannot ") and " ... " in part
                if not is_cut_short:
                    kept.append(part)
            elif denial[1] not in self._reported:
                self._reported.add(denial[1])
                kept.append(part)
            elif kept:
                has_more = True
            else:
                kept.append(f"{part[: denial.start()]}, as above")
        return "; ".join(kept) + ("; more is denied likewise" if has_more else "")
