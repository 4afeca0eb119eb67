"""What gateways do to the usage in a stream, and replies for the endpoints that the stand-in does not generate."""

import json

from tests import oracle
from tests.standin import Say


def rewriting_usage(change):
    """`change` is given each usage object and whether it is the stream's last, and returns the one to send."""

    def edit(pieces):
        last = max(at for at, piece in enumerate(pieces) if b'"usage":{' in piece)
        return [_with_usage(piece, change, at == last) for at, piece in enumerate(pieces)]

    return edit


def _with_usage(piece, change, is_last):
    if b'"usage":{' not in piece:
        return piece
    head, _, data = piece.partition(b"data: ")
    event = json.loads(data)
    holder = event.get("message", event)
    holder["usage"] = change(holder["usage"], is_last)
    return head + b"data: " + json.dumps(event, separators=(",", ":")).encode() + b"\n\n"


def zeroed(usage):
    return {key: zeroed(value) if isinstance(value, dict) else 0 for key, value in usage.items()}


no_usage = rewriting_usage(lambda usage, last: None)
only_zeros = rewriting_usage(lambda usage, last: zeroed(usage))
no_last_usage = rewriting_usage(lambda usage, last: None if last else usage)
only_output = rewriting_usage(lambda usage, last: {key: n for key, n in usage.items() if key[:3] in ("out", "com")})


def ends_in_error(pieces):
    error = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}\n\n'
    return [*no_usage(pieces)[:-3], error]


def zeros_afterwards(pieces):
    return [*pieces[:-1], only_zeros(pieces)[-2], pieces[-1]]


def other_reply(seen, output=0, reports=True):
    """Bills the text of a Responses or Completions request, and answers with `output` tokens."""
    body = json.loads(seen.raw)
    seen.tokens = len(oracle.tokenizer().encode(body.get("input") or body["prompt"]))
    seen.output = output
    if "input" in body:
        reply = {"output": [{"content": [{"text": " a" * output}]}]}
        usage = {"input_tokens": seen.tokens, "output_tokens": output}
    else:
        reply = {"choices": [{"text": " a" * output}]}
        usage = {"prompt_tokens": seen.tokens, "completion_tokens": output}
    return Say(body=json.dumps(reply | ({"usage": usage} if reports else {})).encode())
