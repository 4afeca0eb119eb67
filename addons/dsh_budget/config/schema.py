"""The shape of the rules, with every default. Keys are camelCase in files."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from dsh_budget.phrases import Problem

Count = Annotated[int, Meta(ge=0, le=10**15)]
Positive = Annotated[int, Meta(ge=1, le=10**15)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Hour = Annotated[float, Meta(ge=0, le=24)]
Weekday = Annotated[int, Meta(ge=1, le=7)]
Currency = Literal["USD", "CNY"]
TemplateName = Literal["v4", "v4.1"]

FULL_MODE = "full"


class Section(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Mode(Section, frozen=True):
    tools: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    deny_prefixes: tuple[str, ...] = ()


class PathMode(Section, frozen=True):
    prefix: str
    mode: str


class Toolset(Section, frozen=True):
    enabled: bool = False
    default_mode: str = FULL_MODE
    modes: dict[str, Mode] = {}
    by_path: tuple[PathMode, ...] = ()
    load_tools: bool = True


class Tail(Section, frozen=True):
    enabled: bool = False
    threshold_chars: Positive = 8000
    keep_head_lines: Count = 20
    keep_tail_lines: Count = 10
    max_chars: Annotated[int, Meta(ge=1000)] = 4000
    reads: bool = False
    exclude_tools: tuple[str, ...] = ()
    exclude_paths: tuple[str, ...] = ()
    dir: str = ""
    max_megabytes: Amount = 512
    keep_days: Amount = 30


class Dedup(Section, frozen=True):
    enabled: bool = False
    tools: tuple[str, ...] = ()
    ranges: bool = True


class ReadMany(Section, frozen=True):
    enabled: bool = False
    max_files: Positive = 10
    max_lines: Positive = 2000


class Gates(Section, frozen=True):
    """The settings that a session keeps from its first step on."""

    toolset: Toolset = field(default_factory=Toolset)
    tail: Tail = field(default_factory=Tail)
    dedup: Dedup = field(default_factory=Dedup)
    read_many: ReadMany = field(default_factory=ReadMany)


class Budget(Section, frozen=True):
    per_turn: Count = 0
    per_session: Count = 0
    per_session_cost: Amount = 0
    per_day_cost: Amount = 0
    per_month_cost: Amount = 0
    loop_steps: Count = 10
    mode: Literal["warn", "deny", "pause"] = "warn"
    warn_threshold: Fraction = 0.8
    alert_threshold: Fraction = 0.9

    def __post_init__(self) -> None:
        if self.loop_steps == 1:
            raise ValueError(Problem.LOOP_OF_ONE())
        if self.warn_threshold > self.alert_threshold:
            raise ValueError(Problem.THRESHOLDS_CROSSED(warn=self.warn_threshold, alert=self.alert_threshold))


class Rates(Section, frozen=True):
    hit: Amount
    miss: Amount
    output: Amount


class DatedRates(Section, frozen=True):
    since: date
    usd: Rates | None = field(default=None, name="USD")
    cny: Rates | None = field(default=None, name="CNY")
    peak_days: tuple[Weekday, ...] | None = None  # where they differed from `peak.days`
    all_hours: bool = False  # one price, with no off-peak


class Model(Section, frozen=True):
    aliases: tuple[str, ...] = ()
    serves: tuple[str, ...] = ()  # patterns of other vendors' names that DeepSeek answers with this model
    template: TemplateName = "v4.1"
    late_tools: bool = False
    window: Positive = 1_000_000
    prices: tuple[DatedRates, ...] = ()


class Peak(Section, frozen=True):
    hours: tuple[tuple[Hour, Hour], ...] = ()
    days: tuple[Weekday, ...] = (1, 2, 3, 4, 5)
    off_peak_factor: Fraction = 1.0
    holidays: tuple[date, ...] = ()


class WebToolPrice(Section, frozen=True):
    """For a thousand calls."""

    usd: Amount = field(default=0, name="USD")
    cny: Amount = field(default=0, name="CNY")


class ProviderTerms(Section, frozen=True):
    billed: bool = True


class Experiment(Section, frozen=True):
    arms: dict[str, dict[str, Any]] = {}


class Rules(Gates, frozen=True):
    extends: str = "observe"
    enabled: bool = True
    budget: Budget = field(default_factory=Budget)
    notify: tuple[str, ...] = ()  # secrets
    currency: Currency = "USD"
    tokenizer: str = ""
    models: dict[str, Model] = {}
    providers: dict[str, ProviderTerms] = {}
    peak: Peak = field(default_factory=Peak)
    web_tool_price: WebToolPrice = field(default_factory=WebToolPrice)
    ab: Experiment = field(default_factory=Experiment)

    @property
    def gates(self) -> Gates:
        return Gates(**{name: getattr(self, name) for name in Gates.__struct_fields__})

    @property
    def late_tool_models(self) -> tuple[str, ...]:
        return tuple(each for name, model in self.models.items() if model.late_tools for each in (name, *model.aliases))

    def is_billed(self, provider: str) -> bool:
        return self.providers.get(provider, ProviderTerms()).billed

    def model(self, name: str) -> Model | None:
        return self.models.get(name) or next((model for model in self.models.values() if name in model.aliases), None)
