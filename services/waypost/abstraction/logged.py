"""Learn from a log, where nothing can be played."""

from waypost.abstraction.coarsening import at_most
from waypost.abstraction.control.learning import learn_control, unsuited
from waypost.abstraction.learned import Learned
from waypost.abstraction.report import held_out_figures, problems_of
from waypost.abstraction.settings import Settings
from waypost.abstraction.stages import Stage
from waypost.abstraction.values.learning import learn_values
from waypost.experience.logs import Log
from waypost.run import Run


def learn_from_log(log: Log, settings: Settings, seed: int, run: Run) -> Learned:
    """Try the encoder, and turn to a teacher only if its states fail in a world with rewards."""
    saved, estimators = run.resume(), settings.estimators
    if "encoded" in estimators:
        learned = learn_control(log, settings, seed, Stage(run, saved, 0))
        if settings.max_states and learned.counts.state_count > settings.max_states:
            learned = at_most(learned, settings.max_states, False, run)
        if "values" not in estimators or not learned.counts.rewards.any():
            return learned
        if not unsuited(learned) and not problems_of(held_out_figures(learned, run)[0], "encoded"):
            return learned
    return learn_values(log, settings, seed, Stage(run, saved, 1))
