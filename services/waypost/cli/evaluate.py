"""`waypost evaluate`."""

from pathlib import Path

import click

from waypost.cli.arguments import OUTPUT_FILE, fetch, json_option
from waypost.cli.output import note, print_json, print_table


@click.command()
@click.argument("model")
@click.option("--episodes", type=int, default=100, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True, help="Of the first episode.")
@click.option(
    "--kind",
    type=click.Choice(["vi", "mean_q"]),
    help="The policy to play and draw. By default all are played and the best is drawn.",
)
@click.option("--world", help="A Gymnasium id. By default, the one the model was trained on.")
@click.option("--gif", type=OUTPUT_FILE, help="Draw the first episode, up to 1,000 steps.")
@json_option
def evaluate(
    model: str,
    episodes: int,
    seed: int,
    kind: str | None,
    world: str | None,
    gif: Path | None,
    as_json: bool,
) -> None:
    """Play a MODEL in its real environment, beside its teacher and random play."""
    from waypost.cli.progress import progress_run
    from waypost.model import evaluation

    local = fetch(model)
    with progress_run() as run:
        scores = evaluation.evaluate(local, world, episodes=episodes, seed=seed, kind=kind, run=run)
    if as_json:
        print_json(scores)
    else:
        header = ["player", "return", "standard error", "steps", "agrees with teacher"]
        rows = (
            (name, f"{s.mean:.4g}", float(f"{s.error:.2g}"), f"{s.steps:.1f}", _share(s.agreement))
            for name, s in scores.items()
        )
        print_table(header, rows)
    if gif:
        from waypost.pictures.episode import draw_episode

        draw_episode(local, gif, world, kind=kind, seed=seed)
        note(f"Drew {gif}")


def _share(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
