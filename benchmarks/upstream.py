"""A loopback upstream that does as little as it can. The driver sets each reply with POST /_reply beforehand."""

import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dsh_budget.wire import sse
from dsh_budget.wire.messages.replies import block_events

_STREAMING = re.compile(rb'"stream": ?true')
state = {"replies": {}, "pace": 0}


def replies(text, calls, repeat):
    """By (is Messages, is streamed): the chunks to send."""
    blocks = [{"type": "text", "text": text}] * bool(text) + [{"type": "tool_use", **call} for call in calls]
    stop, usage = "tool_use" if calls else "end_turn", {"input_tokens": 10, "output_tokens": 10}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "deepseek-flash", "usage": usage}
    events = [event for index, block in enumerate(blocks) for event in block_events(index, block)]
    events[1:2] *= repeat
    events = [
        {"type": "message_start", "message": message | {"content": []}}, *events,
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"},
    ]  # fmt: skip
    asked = [
        {
            "index": at,
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["input"])},
        }
        for at, call in enumerate(calls)
    ]
    said = {"role": "assistant", "content": text} | ({"tool_calls": asked} if asked else {})
    head = {"id": "m", "object": "chat.completion.chunk", "created": 0, "model": "deepseek-flash"}
    finish = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    tokens = {"usage": {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}}
    return {
        (True, True): [sse.frame(event, event["type"]) for event in events],
        (True, False): [json.dumps(message | {"content": blocks, "stop_reason": stop}).encode()],
        (False, True): [
            *[sse.frame(head | {"choices": [{"index": 0, "delta": said}]})] * repeat,
            sse.frame(head | {"choices": [finish | {"delta": {}}]} | tokens),
            b"data: [DONE]\n\n",
        ],
        (False, False): [json.dumps(head | {"choices": [finish | {"message": said}]} | tokens).encode()],
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body, streamed, pace = self.rfile.read(int(self.headers.get("content-length", 0))), False, 0
        if self.path == "/_reply":
            given = json.loads(body)
            state.update(replies=replies(given["text"], given["calls"], given["repeat"]), pace=given["pace"])
            chunks = [b"{}"]
        else:
            streamed, pace = bool(_STREAMING.search(body)), state["pace"]
            chunks = state["replies"].get(("messages" in self.path, streamed), [b"{}"])
        kind = b"text/event-stream" if streamed else b"application/json"
        head = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n" % kind
        for chunk in chunks:
            self.wfile.write(b"%b%x\r\n%b\r\n" % (head, len(chunk), chunk))
            head = b""
            if pace:
                time.sleep(pace)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer.handle_error = lambda *_: None
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
