"""The noise models that --noise offers. A new one needs only its line here."""

from fitmill.curvefit.noise.counts import Binomial, Poisson
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.noise.proportional import Proportional
from fitmill.curvefit.noise.protocol import Noise
from fitmill.curvefit.noise.robust import Robust
from fitmill.errors import InputError, suggestion

NOISES: dict[str, type[Noise]] = {
    "gaussian": Gaussian,
    "poisson": Poisson,
    "binomial": Binomial,
    "proportional": Proportional,
}


def noise_model(name: str, is_absolute: bool, loss: str, loss_scale: float | None = None) -> Noise:
    if name not in NOISES:
        raise InputError(
            f"There is no --noise '{name}'. {suggestion(name, NOISES, 'noise models')}"
        )
    if loss == "linear":
        return NOISES[name](is_absolute)
    if NOISES[name] is not Gaussian:
        raise InputError("A robust --loss needs --noise gaussian.")
    return Robust(is_absolute, loss, loss_scale)
