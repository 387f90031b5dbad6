import click

from opconform import console


@click.command("spec")
@click.argument("rule", required=False)
@click.option("--markdown", is_flag=True, help="Print the spec page of the docs.")
def command(rule: str | None, markdown: bool) -> None:
    """Print the rules: all, one, or those under a prefix such as resize.nearest."""
    from opconform.conformance.typed import choice
    from opconform.reports import rulebook
    from opconform.spec.rules import rules

    chosen = list(rules().values())
    if rule is not None:
        prefixes = {id.rsplit(".", cut)[0]: None for id in rules() for cut in (2, 1, 0)}
        prefix = choice(rule.strip().lower().rstrip("."), prefixes, "rule")
        chosen = [each for each in chosen if f"{each.id}.".startswith(f"{prefix}.")]
    console.echo(rulebook.markdown(chosen) if markdown else rulebook.text(chosen))
