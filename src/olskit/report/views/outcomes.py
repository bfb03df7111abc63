"""What a prediction is of, on each scale."""

from dataclasses import dataclass

from olskit.design.learned.levels import Levels, label_text
from olskit.models.estimate import Estimate, Feature
from olskit.results.predict.original import original_name, undoable

_LINKED = {"logit": "the log odds {}", "probit": "the probit {}", "cloglog": "the cloglog {}"}


@dataclass(frozen=True)
class Predicted:
    phrase: str  # with the user's names between backticks
    is_chance: bool = False
    log_of: str | None = None  # what it is the natural logarithm of, if anything

    @property
    def plain(self) -> str:
        return self.phrase.replace("`", "")

    @property
    def label(self) -> str:
        """For an axis."""
        plain = self.plain
        return plain[4].upper() + plain[5:] if self.phrase.startswith("the ") else plain


def quantile_of(estimate: Estimate) -> float | None:
    details = estimate.details
    return float(details.extras(estimate)["q"]) if details.predicts_quantile else None


def predicted(estimate: Estimate, scale: str) -> Predicted:
    design = estimate.design
    name = f"`{original_name(estimate) if scale == 'original' else design.response_name}`"
    if (q := quantile_of(estimate)) is not None:
        return Predicted(f"the {'median' if q == 0.5 else f'{q:g} quantile'} of {name}")
    if not estimate.supports(Feature.DEVIANCE):
        transform = None if scale == "original" else undoable(estimate)
        logged = transform is not None and transform.function == "log" and not transform.shift
        return Predicted(name, log_of=f"`{original_name(estimate)}`" if logged else None)
    extras = estimate.details.extras(estimate)
    if extras["family"] != "binomial":
        if scale == "link":
            return Predicted(f"the log of the mean of {name}", log_of=name)
        return Predicted(name)
    levels = design.state.get(design.formula.response.text)
    event = f"of {name}"
    if isinstance(levels, Levels):
        event = f"that {name} is `{label_text(levels.labels[1])}`"
    if scale == "link":
        return Predicted(_LINKED[extras["link"]].format(event))
    return Predicted(f"the chance {event}", is_chance=True)
