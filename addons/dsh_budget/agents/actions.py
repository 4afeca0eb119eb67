"""What a tool call does and what a read shows, in terms that hold for any client."""

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    UNKNOWN = auto()
    READ = auto()
    EDITOR = auto()  # shows files, and also writes them
    WRITE = auto()
    SHELL = auto()
    SEARCH = auto()  # in files
    JOB = auto()  # the output of a command that runs in the background
    WEB_SEARCH = auto()
    WEB_FETCH = auto()
    SKILL = auto()
    QUESTION = auto()  # to the person
    PLAN = auto()
    DELEGATE = auto()
    SERVER = auto()  # a tool of an MCP server


READING = (Role.READ, Role.EDITOR)
WRITING = (Role.WRITE, Role.EDITOR)
ASKING = (Role.WEB_SEARCH, Role.WEB_FETCH, Role.DELEGATE)


@dataclass(frozen=True, slots=True)
class Action:
    role: Role = Role.UNKNOWN
    file: str = ""  # that it names
    command: str = ""
    folder: str = ""  # that the command runs in, if it says
    subject: str = ""  # its command, pattern or address: what the model would know the call by
    windowed: bool = False  # it asks for some lines of the file only
    quoted: str = ""  # text that an edit expects to find
    skill: str = ""
    asks: tuple[str, ...] = ()  # texts that will come back to us in calls of their own: queries, a subagent's task
    essence: str = ""  # the same for two calls that do the same


@dataclass(frozen=True, slots=True)
class Listing:
    """A read's result taken apart. Its header, lines and footer, joined with newlines, give it back."""

    path: str
    header: str
    lines: list[str]  # as shown, with their numbers
    footer: str
    first: int  # the number of the first line
    texts: list[str]  # the lines without their numbers

    @property
    def last(self) -> int:
        return self.first + len(self.lines) - 1
