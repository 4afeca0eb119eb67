"""What the texts that gates put in a block's place have in common."""

from dsh_budget.gates.view import Entry, View

# Tokens do not follow characters exactly, so a change has to save clearly.
_MIN_SAVED_CHARS = 100
_MAX_KEPT_SHARE = 0.9


def worth_it(entry: Entry, text: str) -> bool:
    size = len(entry.block.text)
    return len(text) <= min(size - _MIN_SAVED_CHARS, size * _MAX_KEPT_SHARE)


def brief(entry: Entry, limit: int) -> str:
    """Enough of a call for the model to find it again. Call ids would not do: the model never sees them."""
    what = " ".join((entry.path or entry.action.subject).split())
    if len(what) <= limit:
        return what
    if entry.path:
        return "…" + what[-limit:]
    return what[:limit] + "…"


def name_earlier(target: Entry, view: View, file: str = "") -> str:
    """By counting back among its like, which stays true when compaction removes older ones."""
    about = brief(target, 60)
    what = f"{target.tool[:64]} result"
    if target.path:
        what = f"read of {file or brief(target, 200)}"
    elif about:
        what += f" for `{about}`"
    earlier = view.about(target.subject)
    back = sum(not about or brief(each, 60) == about for each in earlier[earlier.index(target) :])
    if back == 1:
        return f"the previous {what}"
    return f"the {what}, {back} of them back"
