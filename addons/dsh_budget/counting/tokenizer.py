"""DeepSeek's vocabulary on tiktoken."""

import re

import msgspec
import tiktoken

from dsh_budget.errors import UserError

# DeepSeek splits three times: digits, then CJK, then the rest. One pattern does the same if the later alternatives
# stay out of the first two classes, and the last one keeps the characters that no split matches.
_CJK = "\u4e00-\u9fa5\u3040-\u30ff"
_LETTER = rf"[[\p{{L}}\p{{M}}]&&[^{_CJK}]]"
_PATTERN = "|".join([
    r"\p{N}{1,3}",
    f"[{_CJK}]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+",
    rf"[^\r\n\p{{L}}\p{{P}}\p{{S}}\p{{N}}{_CJK}]?{_LETTER}+",
    rf" ?[[\p{{P}}\p{{S}}]&&[^{_CJK}]]+[\r\n]*",
    r"\s*[\r\n]+",
    rf"\s+(?![^\s\p{{N}}{_CJK}])",
    r"\s+",
    rf"(?:[^\s\p{{L}}\p{{M}}\p{{P}}\p{{S}}\p{{N}}{_CJK}](?!{_LETTER}))+",
])  # fmt: skip
# tiktoken panics on a million spaces. Longer text is counted in slices, cut where a line starts if one does.
_SLICE = 100_000
_LAST_LINE_START = re.compile(r".*\n(?=\S)", re.DOTALL)
_REMEMBERED = 50_000


class _Bpe(msgspec.Struct):
    vocab: dict[str, int]


class _File(msgspec.Struct):
    model: _Bpe


class TokenCounter:
    def __init__(self, tokenizer_json: bytes) -> None:
        self._encode = _encoding(tokenizer_json).encode_ordinary
        self._known: dict[int, int] = {}  # by hash, so that no text is kept alive

    def __call__(self, text: str) -> int:
        key = hash(text)
        count = self._known.get(key)
        if count is None:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            count = self._count(text)
            self._known[key] = count
        return count

    def _count(self, text: str) -> int:
        count = 0
        start = 0
        while len(text) - start > _SLICE:
            end = start + _SLICE
            if line := _LAST_LINE_START.match(text, start, end):
                end = line.end()
            count += len(self._encode(text[start:end]))
            start = end
        return count + len(self._encode(text[start:]))


def _encoding(tokenizer_json: bytes) -> tiktoken.Encoding:
    try:
        vocabulary = msgspec.json.decode(tokenizer_json, type=_File).model.vocab
    except msgspec.DecodeError as error:
        raise UserError(f"the tokenizer is not a byte-level BPE tokenizer.json: {error}") from None
    # The file spells each byte as a printable character, moving the unprintable ones up to U+0100 onwards.
    moved = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    to_bytes = [*range(256), *moved]
    ranks = {
        token.translate(to_bytes).encode("latin-1"): rank for token, rank in vocabulary.items() if "｜" not in token
    }
    encoding = tiktoken.Encoding("deepseek", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # tiktoken has its own copy in Rust; this one would hold 15 MB for nothing
    return encoding
