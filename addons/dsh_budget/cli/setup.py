"""Commands that set things up, check them and clear them away."""

import os
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from dsh_budget.cli.output import Csv, Json, Port, emit, open_store, rules_source, tell
from dsh_budget.config.addresses import port_option
from dsh_budget.config.limits import budget_in_force
from dsh_budget.errors import UserError
from dsh_budget.formatting import counted
from dsh_budget.paths import DEFAULT_PORT, state_home

if TYPE_CHECKING:
    from dsh_budget.config.rulebook import Rulebook

Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="One DSH profile. Default: all, through DSH's home patch.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
RulesInForce = Annotated[
    str | None,
    typer.Option("--rules", metavar="PACK_OR_FILE", help="Default: those of the running proxy, else observe."),
]


def rules_in_force(source: str | None) -> "Rulebook":
    from dsh_budget.config.loading import load_rules
    from dsh_budget.launch.presence import running_proxies

    return load_rules(source or next((each.rules for each in running_proxies(state_home())), "observe"))


def connect(port: Port = DEFAULT_PORT, profile: Profile = None, dry_run: DryRun = False) -> None:
    """Point DSH's chat and search at the proxy for good.

    Example: dsh-budget connect --dry-run
    """
    from dsh_budget.agents.dsh.settings import patching

    if not port:
        raise UserError("--port must be the port that `serve` listens on")
    print(patching.connect(f"http://127.0.0.1:{port}", profile, dry_run))
    if not dry_run:
        _offer_service(port)


def _offer_service(port: int) -> None:
    from dsh_budget.launch.presence import probe
    from dsh_budget.launch.service import control, options

    url = f"http://127.0.0.1:{port}"
    present = control.installed()
    if present and present.port == port:
        print("A service is installed for that port. To check: dsh-budget service status")
        return
    # A proxy that is already set up may have options that a plain yes would drop.
    if os.isatty(0) and os.isatty(1) and not present and not probe(url):
        source = rules_source()
        if typer.confirm(f"Start the proxy now and at each login, with rules {source}?", default=True):
            try:
                print(
                    control.install(
                        control.system_manager(), options.service_for(port, None, source, None, tell), False
                    )
                )
            except UserError as error:
                tell(f"warning: DSH is connected, but no service was installed: {error}")
            return
    print(f"To keep the proxy running, with the options of `serve`: dsh-budget service install{port_option(url)}")


def disconnect(profile: Profile = None, dry_run: DryRun = False) -> None:
    """Undo connect, and remove the service once no profile needs it.

    Example: dsh-budget disconnect
    """
    from dsh_budget.agents.dsh.settings import patching
    from dsh_budget.launch.service import control
    from dsh_budget.launch.service.dependants import dependants

    service = control.installed()
    before = dependants(service)
    print(patching.disconnect(profile, dry_run))
    left = dependants(service)
    if dry_run:
        left = [each for each in before if profile and each != profile]
    if before and not left:
        try:
            print(control.remove(control.system_manager(), dry_run))
        except UserError as error:
            tell(f"warning: DSH is disconnected, but the service is still installed: {error}")


def doctor(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="PORT", help="Default: the connected or running proxy's.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="The DSH profile to check. Default: each one.")
    ] = None,
    rules: RulesInForce = None,
    notify: Annotated[bool, typer.Option("--notify", help="Also send a test message to each `notify` URL.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Check the set-up, and give the fix for what is wrong.

    Example: dsh-budget doctor --profile web
    """
    from dsh_budget.launch import doctor as checkup

    findings = checkup.examine(port, profile, rules)
    if notify:
        findings.append(checkup.try_notifying(rules or rules_source()))
    emit(findings, as_json, as_csv, checkup.findings_text)
    raise typer.Exit(any(finding.status == "fail" for finding in findings))


def rules(
    source: Annotated[
        str | None, typer.Argument(metavar="[PACK_OR_FILE]", help="The same as --rules.", show_default=False)
    ] = None,
    named: RulesInForce = None,
    as_json: Json = False,
) -> None:
    """Check rules, and print them with every default filled in.

    Example: dsh-budget rules lean
    """
    import yaml

    from dsh_budget.launch.presence import running_proxies

    book = rules_in_force(source or named)
    overrides = open_store().budgets.overrides()
    if book.warning:
        tell(f"warning: {book.warning}")
    merged = msgspec.structs.replace(book.rules, budget=budget_in_force(book.rules.budget, overrides))
    plain = msgspec.json.decode(msgspec.json.encode(merged))
    del plain["extends"]
    plain["notify"] = ["(hidden)"] * len(plain["notify"])
    lines = ["# No proxy is running. These are the default rules, observe."]
    if source or named or running_proxies(state_home()):
        lines = [f"# Rules: {book.name}"]
    for key, override in overrides.items():
        how = " in ".join(filter(None, ["was set", override.currency]))
        written = msgspec.to_builtins(book.rules.budget)[key]
        lines.append(f"# budget.{key} {how} from the page or `limit`, over the rules' {written}")
    lines.append(yaml.safe_dump(plain, allow_unicode=True, sort_keys=False, default_flow_style=None).rstrip())
    emit([plain], as_json, False, lambda _: "\n".join(lines))


def prune(
    days: Annotated[
        float, typer.Option("--older-than", min=0, metavar="DAYS", help="How long a session must have been idle.")
    ] = 30,
    named: RulesInForce = None,
    dry_run: DryRun = False,
) -> None:
    """Delete old sessions' rows and offloaded files.

    A session used in the last 24 hours is live: it, and every file that it points to, always stays.

    Example: dsh-budget prune --older-than 30
    """
    pruned = open_store().prune(days, rules_in_force(named).rules.tail, dry_run)
    if days < 1:
        tell("sessions used in the last 24 hours are live, and stay")
    verb = "Deleted"
    if dry_run:
        verb = "Would delete"
    print(
        f"{verb} {counted(pruned.rows, 'row')} of {counted(pruned.sessions, 'session')}, and "
        f"{counted(pruned.files, 'offloaded file')}; {pruned.bytes_left / 1e6:.1f} MB of files remain."
    )
