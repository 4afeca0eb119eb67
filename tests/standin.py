"""A loopback DeepSeek API: validates, counts and streams with deepseek-recipe, and models the cache."""

import json
import socket
import threading
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import deepseek_recipe as recipe

from tests import oracle


@dataclass
class Say:
    """One scripted response."""

    text: str = "done"
    calls: list = field(default_factory=list)  # (name, arguments)
    status: int = 200
    body: bytes | None = None  # sent instead of a generated response
    content_type: str = "application/json"
    gzip: bool = False
    bytewise: bool = False
    pause: threading.Event | None = None  # waited for after the first event
    hang_up_after: int | None = None  # events; -1 is before the headers
    hit_rate: float | None = None
    extra_prompt_tokens: int = 0
    edit: object = None  # a function from the generated pieces to those to send, as a gateway might change them


def call(name, **arguments):
    return Say("", [(name, arguments)])


@dataclass
class Seen:
    path: str
    headers: dict
    raw: bytes
    dialect: str = ""
    body: dict = field(default_factory=dict)
    prompt: str = ""
    tokens: int = 0
    cached: int = 0
    output: int = 0
    rejected: str = ""
    response: bytes = b""

    @property
    def session(self):
        return self.headers.get("x-deepseek-harness-session-id")

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def results(self):
        """The text of each tool result, in order."""
        found = []
        for message in self.body["messages"]:
            blocks = [message] if message["role"] == "tool" else message["content"]
            for block in blocks if isinstance(blocks, list) else []:
                if "tool_call_id" in block or block["type"] == "tool_result":
                    content = block["content"]
                    found.append(
                        content if isinstance(content, str) else "".join(each.get("text", "") for each in content)
                    )
        return found


class PrefixCache:
    """The provider's side: a hit is a whole earlier prompt to the same model, rounded down to 64 tokens."""

    def __init__(self):
        self._tokens = {}  # by model and prompt
        self._lock = threading.Lock()

    def serve(self, seen):
        """Sets the tokens of a request whose prompt is rendered, and how many of them are cached."""
        text = f"{seen.body['model']} {seen.prompt}"
        with self._lock:
            unit = max(filter(text.startswith, self._tokens), key=len, default=f"{seen.body['model']} ")
            hit = self._tokens.get(unit, 0)
            if text.startswith("<｜", len(unit)):  # nothing merges across a special token
                self._tokens[text] = hit + len(oracle.tokenizer().encode(text[len(unit) :]))
            else:
                self._tokens[text] = len(oracle.tokenizer().encode(seen.prompt))
        seen.tokens = self._tokens[text] + 2
        seen.cached = hit // 64 * 64


class StandIn:
    """`script` holds a Say, or a function from Seen to Say, for each coming step. `aside` may answer first."""

    def __init__(self, tls=None):
        self.script = deque()
        self.aside = lambda seen: None
        self.elsewhere = lambda seen: None  # answers the paths of no dialect
        self.seen = []
        self._cache = PrefixCache()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"standin": self}))
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def steps(self):
        return [each for each in self.seen if len(each.tools) > 1 and "x-deepseek-harness-compact" not in each.headers]

    def answer(self, seen):
        """The Say for a request, and the pieces of its response."""
        with self._lock:
            self.seen.append(seen)
            number = len(self.seen)
        if not seen.dialect:
            say = self.elsewhere(seen) or Say(body=b'{"path": %b}' % json.dumps(seen.path).encode())
            return say, [say.body]
        try:
            request = oracle.convert(seen.dialect, seen.raw)
        except (recipe.ConversionError, ValueError) as error:
            seen.rejected = str(error)
            return Say(status=400), [getattr(error, "body", "{}").encode()]
        seen.body = json.loads(seen.raw)
        encoding = oracle.encoding_of(request)
        seen.prompt = encoding.render_conversation(request.conversation).prompt.rpartition("<｜Assistant｜>")[0]
        is_step = len(seen.tools) > 1 and "x-deepseek-harness-compact" not in seen.headers
        say = self.aside(seen) or (self.script.popleft() if self.script and is_step else Say())
        say = say(seen) if callable(say) else say
        if say.body is not None:
            return say, [say.body]
        self._bill(seen, encoding.encode(request.conversation), say)
        pieces = _generate(seen, request, say, f"r{number}")
        return say, say.edit(pieces) if say.edit else pieces

    def _bill(self, seen, ids, say):
        self._cache.serve(seen)
        seen.tokens = len(ids) + say.extra_prompt_tokens
        if say.hit_rate is not None:
            seen.cached = int(seen.tokens * say.hit_rate)


def _completion(request, say):
    gap, tag = ("", "tool_calls") if request.model_version == recipe.ModelVersion.DeepseekV4Pro else (" ", " calls")
    text = ("Thinking.</think>" if request.conversation.thinking_mode else "") + say.text
    if not say.calls:
        return text
    text += f"\n\n<｜DSML｜{tag}>\n"
    for name, arguments in say.calls:
        text += f'<｜DSML｜{gap}invoke name="{name}">\n'
        for key, value in arguments.items():
            flag, shown = (
                ("true", value) if isinstance(value, str) else ("false", json.dumps(value, ensure_ascii=False))
            )
            text += f'<｜DSML｜{gap}parameter name="{key}" string="{flag}">{shown}</｜DSML｜{gap}parameter>\n'
        text += f"</｜DSML｜{gap}invoke>\n"
    return text + f"</｜DSML｜{tag}>"


def _generate(seen, request, say, name):
    kind = recipe.MessagesResponse if seen.dialect == "messages" else recipe.ChatCompletionResponse
    generator = oracle.REQUESTS[seen.dialect].chunk_generator(request, name, seen.body["model"])
    processor = recipe.StreamProcessor(generator, request.parsing_options, oracle.tokenizer())
    ids = oracle.tokenizer().encode(_completion(request, say))
    seen.output = len(ids)
    usage = recipe.PromptUsage(prompt_tokens=seen.tokens, prompt_cache_hit_tokens=seen.cached)
    chunks = [
        recipe.InferenceChunk.ready(prompt_usage=usage),
        *(recipe.InferenceChunk.tokens(ids[at : at + 8]) for at in range(0, len(ids), 8)),
        recipe.InferenceChunk.finish(recipe.InferenceFinishReason.Stop),
    ]
    events = [event for chunk in chunks for event in processor.push(chunk)] + processor.finish()
    if not request.stream:
        response = kind(name, seen.body["model"], 0, seen.tokens, seen.cached)
        for event in events:
            response.accumulate(event)
        return [response.to_json().encode()]
    say.content_type = "text/event-stream"
    named = [(kind.sse_event_name(event), event.to_json()) for event in events]
    named += [(None, kind.sse_done_data())] if kind.sse_done_data() else []
    return [((f"event: {event}\n" if event else "") + f"data: {data}\n\n").encode() for event, data in named]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        endings = {"/messages": "messages", "/chat/completions": "chat"}
        dialect = next((name for ending, name in endings.items() if self.path.partition("?")[0].endswith(ending)), "")
        seen = Seen(self.path, {key.lower(): value for key, value in self.headers.items()}, raw, dialect)
        say, pieces = self.standin.answer(seen)
        if say.hang_up_after == -1:
            return self._hang_up()
        self.send_response(404 if self.path.partition("?")[0].endswith("/files") else say.status)
        self.send_header("content-type", say.content_type)
        self.send_header("transfer-encoding", "chunked")
        if say.gzip:
            self.send_header("content-encoding", "gzip")
        self.end_headers()
        packer = zlib.compressobj(wbits=31)
        for number, piece in enumerate(pieces):
            if number == say.hang_up_after:
                return self._hang_up()
            if number == 1 and say.pause:
                say.pause.wait(30)
            self._send(seen, packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) if say.gzip else piece, say)
        self._send(seen, packer.flush() if say.gzip else b"", say)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def _send(self, seen, data, say):
        seen.response += data
        for chunk in [bytes([byte]) for byte in data] if say.bytewise else filter(None, [data]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
