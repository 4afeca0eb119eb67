"""Check typed-in settings against the schema, accepting the spellings people use and naming what is wrong."""

import difflib
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from dsh_budget.errors import UserError
from dsh_budget.phrases import Phrase, Problem

T = TypeVar("T")
Place = tuple[str | int, ...]

_NUMBER = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d[\d_]{0,30}(?:\.\d+)?(?:e[+-]?\d\d?)?|\.\d+) ?([km万亿%]?)")
_SCALES: dict[str, int | Decimal] = {"": 1, "k": 10**3, "m": 10**6, "万": 10**4, "亿": 10**8, "%": Decimal("0.01")}


class SettingError(UserError):
    def __init__(self, place: Place, problem: str | Phrase) -> None:
        self.place = place
        self.problem = problem
        if place:
            problem = Problem.AT_KEY(key=".".join(map(str, place)), problem=problem)
        super().__init__(problem)


def suggest(wrong: object, valid: Iterable[str]) -> str:
    names = {name.lower(): name for name in valid}
    nearest = difflib.get_close_matches(str(wrong).lower(), names, n=1, cutoff=0.5)
    return f"did you mean {names[nearest[0]]}?" if nearest else f"choose from {', '.join(names.values())}"


def tidy(value: object, shape: type) -> Any:
    """`value` in plain form, every key known to `shape` and every single value valid. Keys may be missing."""
    return _tidy(value, _describe(shape), ())


def build(value: object, shape: type[T]) -> T:
    """A tidied value as a whole `shape`."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        text, _, place = str(error).partition(" - at ")
        problem: str | Phrase = text
        if isinstance(error.__cause__, ValueError):  # from the shape's own check
            problem = error.__cause__.args[0]
        raise SettingError(tuple(re.findall(r"\w+", place)), problem) from None


@cache
def _describe(shape: type) -> inspect.Type:
    return inspect.type_info(shape)


def _tidy(value: object, shape: inspect.Type, place: Place) -> Any:
    match shape:
        case inspect.UnionType(types=[only, _]):
            return None if value is None else _tidy(value, only, place)
        case inspect.StructType(fields=fields):
            known = {field.encode_name: field.type for field in fields}
            pairs = _pairs(value, place)
            for key in pairs:
                if key not in known:
                    raise SettingError((*place, key), f"unknown key; {_misspelt(key, known)}")
            return {key: _tidy(item, known[key], (*place, key)) for key, item in pairs.items()}
        case inspect.DictType(value_type=inner):
            return {key: _tidy(item, inner, (*place, key)) for key, item in _pairs(value, place).items()}
        case inspect.VarTupleType(item_type=inner) | inspect.TupleType(item_types=[inner, *_]):
            items = value if isinstance(value, list) else [] if value is None else [value]
            return [_tidy(item, inner, (*place, index)) for index, item in enumerate(items)]
        case inspect.IntType() | inspect.FloatType():
            return _number(value, shape, place)
        case inspect.LiteralType(values=values):
            choices = {str(choice).lower(): str(choice) for choice in values}
            if str(value).lower() not in choices:
                raise SettingError(place, f"{value!r} is not valid; {suggest(value, choices.values())}")
            return choices[str(value).lower()]
        case inspect.DateType() if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            raise SettingError(place, f"write the date as YYYY-MM-DD, not {value!r}")
        case inspect.BoolType():
            if str(value).lower() not in ("true", "false"):
                raise SettingError(place, f"expected true or false, got {value!r}")
            return str(value).lower() == "true"
        case inspect.StrType() if not isinstance(value, str):
            raise SettingError(place, "has no value" if value is None else f"expected text, got {value!r}; quote it")
        case inspect.StrType(pattern=None) if re.search(r"[\x00-\x1f]", str(value)):
            raise SettingError(place, f"{value!r} holds a control character; put a Windows path in 'single quotes'")
        case inspect.StrType() if "，" in str(value) and isinstance(place[-1], int):
            raise SettingError(place, f"{value!r} holds a full-width comma; separate names with ','")
    return value


def _pairs(value: object, place: Place) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        hint = "; write ':' and a space after each key" if re.search("[:：]", str(value)) else ""
        raise SettingError(place, f"expected keys and values, got {str(value)[:60]!r}{hint}")
    return {str(key): item for key, item in value.items()}


def _misspelt(key: str, known: dict[str, inspect.Type]) -> str:
    if re.search("[:：]", key):
        return "write ':' and a space after each key"
    for name, shape in known.items():
        if isinstance(shape, inspect.StructType) and key in (field.encode_name for field in shape.fields):
            return f"it belongs under {name}:"
    return suggest(key, known)


def _number(value: object, shape: inspect.IntType | inspect.FloatType, place: Place) -> int | float:
    whole = isinstance(shape, inspect.IntType)
    typed = repr(value)
    written = _NUMBER.fullmatch(str(value).strip().lower())
    if not written and re.search(r"\d,\d", str(value)):
        raise SettingError(place, Problem.DECIMAL_COMMA(typed=typed))
    if not written or (written[2] == "%" and shape.le != 1):
        raise SettingError(place, Problem.NOT_A_NUMBER(example="200k" if whole else "0.5", typed=typed))
    number = Decimal(re.sub("[_,]", "", written[1])) * _SCALES[written[2]]
    if whole and (number % 1 if number < 10**20 else 0):
        raise SettingError(place, Problem.NOT_WHOLE(typed=typed))
    if shape.gt is not None and number <= shape.gt:
        raise SettingError(place, Problem.NOT_ABOVE(bound=shape.gt, typed=typed))
    if shape.ge is not None and number < shape.ge:
        raise SettingError(place, Problem.TOO_SMALL(bound=shape.ge, typed=typed))
    if shape.le is not None and number > shape.le:
        raise SettingError(place, Problem.TOO_LARGE(bound=shape.le, typed=typed))
    return int(number) if whole else float(number)
