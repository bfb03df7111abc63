"""The flags of `olskit fit` that ask for a bootstrap or a placebo test."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from olskit.cli.options import ModelFlags, Text
from olskit.errors import OlskitError
from olskit.options import Flag

_HEADING = "Tests by resampling"


@dataclass(frozen=True)
class ResamplingFlags:
    bootstrap: Annotated[
        Text, Flag(_HEADING, "--bootstrap EQUATION", "The wild (cluster) bootstrap of 'x = 0'.")
    ] = None
    placebo: Annotated[
        Text, Flag(_HEADING, "--placebo NAME", "Give this treatment to each other cluster in turn.")
    ] = None
    reps: Annotated[
        int | None, Flag(_HEADING, "--reps N", "The most draws. Default 9999; --seed picks them.")
    ] = None

    @property
    def asked(self) -> dict[str, str]:
        tests = {"bootstrap": self.bootstrap, "placebo": self.placebo}
        return {method: text for method, text in tests.items() if text is not None}

    def left_for_model(self, model: ModelFlags) -> ModelFlags:
        """The flags without --seed, if that is for the draws."""
        if self.reps is not None and not self.asked:
            raise OlskitError("--reps belongs with --bootstrap or --placebo.")
        return replace(model, seed=None) if self.asked else model

    def run(self, fit: Any, seed: int | None, level: float) -> dict[str, Any]:
        given = {"reps": self.reps, "seed": seed, "level": level}
        options = {name: value for name, value in given.items() if value is not None}
        return {name: getattr(fit, name)(text, **options) for name, text in self.asked.items()}
