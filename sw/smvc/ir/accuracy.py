"""How closely a table follows a user's function."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Accuracy:
    """The worst errors over every float16 input in `domain`, or over all of them."""

    function: str
    domain: tuple[float, float] | None
    steps: int  # float16 values between the table's result and the correctly rounded one
    steps_at: str  # an input with that error, as text because it may be infinite
    error: float  # absolute, where both results are finite
    error_at: str
    wrong_nans: int  # inputs for which just one of the two results is NaN

    def __str__(self) -> str:
        inputs = "from {:g} to {:g}".format(*self.domain) if self.domain else "over all of float16"
        nans = f"; wrong about NaN for {self.wrong_nans:,} inputs" if self.wrong_nans else ""
        return (
            f"Table for {self.function} {inputs}: worst error {self.steps:,} step{'s' * (self.steps != 1)} "
            f"(at {self.steps_at}), absolute {self.error:.3g} (at {self.error_at}){nans}."
        )
