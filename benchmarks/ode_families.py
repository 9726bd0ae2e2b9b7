"""Textbook systems, with simulated readings, to be fitted with no bounds and no starts."""

from dataclasses import dataclass, field

import numpy as np

from fitmill import FitJob
from fitmill.kinds.fitting.prepare import Setup
from fitmill.tables.sources import as_table


@dataclass(frozen=True)
class System:
    formula: str
    truth: dict
    responses: str
    times: np.ndarray
    experiments: dict = field(default_factory=dict)  # Each column's value in each.
    inputs: dict = field(default_factory=dict)  # Each column's function of time.
    noise: float = 0.03  # Of each response's spread.

    def readings(self, rng):
        """The table, the options that fit it, and the RSS at the true parameters."""
        count = max(map(len, self.experiments.values()), default=1)
        data = {"t": np.tile(self.times, count), "run": np.repeat(range(count), len(self.times))}
        data |= {name: np.take(values, data["run"]) for name, values in self.experiments.items()}
        data |= {name: function(data["t"]) for name, function in self.inputs.items()}
        names = self.responses.split()
        curves = simulated(self.formula, self.truth, data, names, experiment="run")
        errors = rng.standard_normal(curves.shape)
        deviations = self.noise * curves.std(axis=1)
        data |= dict(zip(names, curves + deviations[:, None] * errors, strict=True))
        sigma = dict(zip(names, deviations.tolist(), strict=True))
        return data, {"experiment": "run", "sigma": sigma}, float(np.sum(errors**2))


def model_of(formula, truth, data, **options):
    """The model, its rows, and the true parameters in its order."""
    setup = Setup(FitJob(formula=formula, **options), as_table(data))
    values = np.array([truth[name] for name in setup.free], float)
    return setup.bound.build(True, setup.experiments), setup.readings.observations, values


def simulated(formula, truth, data, names, **options):
    """Each response's exact values: (responses, rows). `names` are in the formula's order."""
    blank = data | dict.fromkeys(names, np.zeros(len(data["t"])))
    model, observations, values = model_of(formula, truth, blank, weights="1", **options)
    return -model.residual(values[None], observations)[0].reshape(len(names), -1)


def span(end, count, start=0):
    return np.linspace(start, end, count)


PREDATION = "x' = a*x - b*x*y; y' = c*x*y - d*y; x(0) = x0; "
BLOOD_SAMPLES = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24])

TUNED_ON = {
    "predation": System(
        PREDATION + "y(0) = y0",
        {"a": 0.55, "b": 0.028, "c": 0.024, "d": 0.8, "x0": 33, "y0": 6},
        "x y",
        span(60, 61),
    ),
    "predation, prey alone": System(
        PREDATION + "y(0) = 6",
        {"a": 0.55, "b": 0.028, "c": 0.024, "d": 0.8, "x0": 33},
        "x",
        span(40, 61),
    ),
    "epidemic": System(
        "S' = -beta*S*I/1e6; E' = beta*S*I/1e6 - onset*E; I' = onset*E - recovery*I;"
        "S(0) = 1e6; E(0) = 0; I(0) = seeded; cases = onset*E",
        {"beta": 0.6, "onset": 0.25, "recovery": 0.2, "seeded": 8},
        "cases",
        span(150, 76),
    ),
    "oral dose with a lag": System(
        "gut' = -ka*gut*(t > lag); body' = ka*gut*(t > lag) - ke*body; gut(0) = dose;"
        "body(0) = 0; conc = body/V",
        {"ka": 1.4, "lag": 0.6, "ke": 0.11, "V": 32},
        "conc",
        BLOOD_SAMPLES,
        {"dose": [100, 300]},
    ),
    "infusion, saturable": System(
        "c = a1/V; a1' = rate*(t < 2) - vmax*c/(km + c) - k12*a1 + k21*a2; a2' = k12*a1 - k21*a2;"
        "a1(0) = 0; a2(0) = 0; conc = c",
        {"V": 12, "vmax": 60, "km": 8, "k12": 0.7, "k21": 0.3},
        "conc",
        BLOOD_SAMPLES,
        {"rate": [20, 100, 400]},
        noise=0.01,
    ),
    "Monod": System(
        "mu = mu_max*S/(Ks + S); X' = (mu - death)*X; S' = -mu*X/Y; X(0) = X0; S(0) = 20",
        {"mu_max": 0.45, "Ks": 1.5, "death": 0.01, "Y": 0.48, "X0": 0.04},
        "X S",
        span(30, 21),
    ),
    "enzyme": System(
        "S' = -on*(1e-7 - C)*S + off*C; C' = on*(1e-7 - C)*S - (off + kcat)*C; P' = kcat*C;"
        "S(0) = S0; C(0) = 0; P(0) = 0",
        {"on": 2e6, "off": 30, "kcat": 12},
        "C P",
        np.geomspace(1e-3, 500, 25),
        {"S0": [5e-6, 2e-5, 1e-4]},
    ),
    "Brusselator": System(
        "x' = a + k*x^2*y - (b + d)*x; y' = b*x - k*x^2*y; x(0) = 1; y(0) = 1",
        {"a": 1, "k": 1, "b": 3, "d": 1},
        "x y",
        span(40, 120),
    ),
    "van der Pol": System(
        "x'' = mu*(1 - x^2)*x' - w^2*x; x(0) = 2; x'(0) = v0",
        {"mu": 3, "w": 1.3, "v0": -0.5},
        "x",
        span(40, 200),
    ),
    "forced spring": System(
        "x'' = -c*x' - k*x + f*cos(7*t); x(0) = x0; x'(0) = 0; position = x + rest",
        {"c": 0.4, "k": 150, "f": 30, "x0": -0.6, "rest": -2},
        "position",
        span(10, 300),
    ),
    "Lorenz": System(
        "x' = s*(y - x); y' = x*(r - z) - y; z' = x*y - b*z; x(0) = -8; y(0) = 7; z(0) = 27",
        {"s": 10, "r": 28, "b": 8 / 3},
        "x z",
        span(6, 150),
    ),
    "Goodwin": System(
        "m' = v/(1 + (r/K)^n) - dm*m; p' = m - dp*p; r' = p - 0.2*r; m(0) = 0.1; p(0) = 0.2;"
        "r(0) = 2.5",
        {"v": 1, "K": 3, "n": 11, "dm": 0.15, "dp": 0.25},
        "m r",
        span(100, 80),
    ),
    "virus": System(
        "U' = -infect*U*V; I' = infect*U*V - death*I; V' = shed*I - clear*V; U(0) = 4e8; I(0) = 0;"
        "V(0) = V0; titre = log10(V)",
        {"infect": 2.7e-5, "death": 4, "shed": 0.012, "clear": 3, "V0": 0.09},
        "titre",
        span(8, 17),
    ),
    "census": System(
        "N' = r*N*(1 - (N/K)^shape); N(1790) = N0",
        {"r": 0.035, "K": 4e8, "shape": 0.6, "N0": 3.9e6},
        "N",
        span(2020, 24, 1790),
        noise=0.01,
    ),
    "freezing": System(
        "core' = -k*(core - air) + drift*t; core(0) = warm",
        {"k": 0.004, "air": -18, "drift": -3e-6, "warm": 21},
        "core",
        span(1800, 40),
    ),
    "temperature ramp": System(
        "x' = k0*exp(-energy/(8.314*kelvin))*(1 - x)^order; x(0) = 0",
        {"k0": 3e9, "energy": 1.1e5, "order": 1.5},
        "x",
        span(60, 60),
        inputs={"kelvin": lambda t: 400 + 4 * t},
        noise=0.01,
    ),
    "draining tank": System(
        "h' = -k*sqrt(h); h(0) = full", {"k": 0.05, "full": 2}, "h", span(80, 30)
    ),
    "indirect response": System(
        "c = dose/8*exp(-0.3*t); R' = made*(1 - c^n/(ic50^n + c^n)) - lost*R; R(0) = made/lost",
        {"made": 9, "lost": 0.12, "ic50": 2, "n": 1.6},
        "R",
        span(48, 13),
        {"dose": [0, 20, 100, 500]},
    ),
    "daily doses": System(
        "gut' = dose*(t - 24*floor(t/24) < 0.1) - ka*gut; c' = ka*gut/V - ke*c; gut(0) = 0;"
        "c(0) = 0",
        {"ka": 0.5, "V": 40, "ke": 0.03},
        "c",
        np.array([1, 2, 4, 8, 23, 71, 167, 335, 337, 338, 340, 344, 359.0]),
        {"dose": [1000]},
    ),
    "linear, mixed signs": System(
        "x' = a*x + b*y; y' = c*x + d*y; x(0) = 1; y(0) = 2",
        {"a": -0.3, "b": 2, "c": -1.5, "d": 0.1},
        "x y",
        span(15, 60),
    ),
    "repressilator": System(
        "a' = v/(1 + c^n) + leak - d*a; b' = v/(1 + a^n) + leak - d*b;"
        "c' = v/(1 + b^n) + leak - d*c; a(0) = 3; b(0) = 1; c(0) = 0.2; light = gain*a",
        {"v": 0.4, "n": 3, "leak": 0.004, "d": 0.04, "gain": 350},
        "light",
        span(600, 120),
    ),
    "Oregonator": System(
        "x' = s*(y - x*y + x - q*x^2); y' = (z - y - x*y)/s; z' = w*(x - z); x(0) = 1; y(0) = 2;"
        "z(0) = 3; lx = log(x); ly = log(y); lz = log(z)",
        {"s": 77.27, "q": 8.375e-6, "w": 0.161},
        "lx ly lz",
        span(360, 120),
    ),
}

# Written after the search was tuned. Don't tune on these.
HELD_BACK = {
    "glucose": System(
        "insulin = 90*exp(-t/18); G' = -(p1 + X)*G + p1*basal; X' = -p2*X + p3*insulin;"
        "G(0) = G0; X(0) = 0",
        {"p1": 0.026, "basal": 92, "p2": 0.025, "p3": 1.3e-5, "G0": 280},
        "G",
        np.geomspace(2, 180, 24),
        noise=0.01,
    ),
    "toggle switch": System(
        "u' = a1/(1 + v^n) - d*u; v' = a2/(1 + u^m) - d*v; u(0) = u0; v(0) = v0",
        {"a1": 1.6, "n": 2.5, "d": 0.3, "a2": 1.1, "m": 2},
        "u v",
        span(30, 16),
        {"u0": [0.1, 3, 1], "v0": [2, 0.2, 1.2]},
    ),
    "pendulum": System(
        "x'' = -drag*x' - g*sin(x); x(0) = x0; x'(0) = 0",
        {"drag": 0.15, "g": 24, "x0": 2.4},
        "x",
        span(15, 220),
    ),
    "glycolysis": System(
        "x' = -x + a*y + k*x^2*y; y' = b - a*y - k*x^2*y; x(0) = 1; y(0) = y0",
        {"a": 0.08, "k": 1, "b": 0.6, "y0": 1.2},
        "x",
        span(70, 100),
    ),
    "receptor": System(
        "L' = -ke*L - on*L*R + off*C; R' = deg*(R0 - R) - on*L*R + off*C;"
        "C' = on*L*R - (off + inward)*C; L(0) = dose; R(0) = R0; C(0) = 0; total = R + C;"
        "free = log(L)",
        {"ke": 0.02, "on": 0.09, "off": 0.01, "deg": 0.1, "R0": 12, "inward": 0.03},
        "total free",
        np.geomspace(0.1, 400, 18),
        {"dose": [10, 60, 400]},
    ),
    "waning immunity": System(
        "S' = -beta*S*I + waning*(1 - S - I); I' = beta*S*I - recovery*I; S(0) = 1; I(0) = I0;"
        "reported = share*I",
        {"beta": 0.5, "waning": 0.006, "recovery": 0.17, "I0": 2e-5, "share": 8e4},
        "reported",
        span(700, 100),
    ),
    "heated house": System(
        "air' = a*(wall - air) + gain*power; wall' = b*(air - wall) + c*(outside - wall);"
        "air(0) = 15; wall(0) = wall0",
        {"a": 0.8, "gain": 1.1e-3, "b": 0.09, "c": 0.05, "wall0": 11},
        "air",
        span(96, 193),
        inputs={
            "power": lambda t: 3000.0 * (t % 24 < 9),
            "outside": lambda t: 2 + 6 * np.sin(t * np.pi / 12),
        },
    ),
    "tumour": System(
        "c = dose*exp(-0.5*(t - 8))*(t > 8); live' = grow*live*log(limit/(live + dying)) - "
        "kill*c*live; dying' = kill*c*live - clear*dying; live(0) = size0; dying(0) = 0;"
        "size = live + dying",
        {"grow": 0.07, "limit": 2500, "kill": 0.011, "clear": 0.25, "size0": 40},
        "size",
        span(40, 15),
        {"dose": [0, 30, 90]},
        noise=0.01,
    ),
    "Rössler": System(
        "x' = -y - z; y' = x + a*y; z' = b + z*(x - c); x(0) = 1; y(0) = -5; z(0) = 0.1",
        {"a": 0.2, "b": 0.2, "c": 5.7},
        "x y z",
        span(50, 250),
    ),
    "two reactions, three temperatures": System(
        "k1 = A1*exp(-E1/(8.314*T)); k2 = A2*exp(-E2/(8.314*T)); a' = -k1*a; b' = k1*a - k2*b;"
        "a(0) = 1; b(0) = 0",
        {"A1": 4e7, "E1": 6.2e4, "A2": 2e10, "E2": 8.3e4},
        "a b",
        span(200, 12),
        {"T": [330, 350, 370]},
    ),
}
