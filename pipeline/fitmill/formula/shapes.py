"""Named shapes: each a signature, and its meaning in the formula language. Most have height 1."""

SHAPES = {
    "gaussian": ("x, centre, sd", "exp(-((x - centre)/sd)**2/2)"),
    "lorentzian": ("x, centre, half_width", "1/(1 + ((x - centre)/half_width)**2)"),
    "pseudo_voigt": (
        "x, centre, half_width, mix",
        "mix*lorentzian(x, centre, half_width) + (1 - mix)*2**-((x - centre)/half_width)**2",
    ),
    # Near a Lorentzian, rounding swamps the Faddeeva function's slopes, so a series takes over.
    "voigt": (
        "x, centre, sd, half_width",
        "where(abs(sd) < 0.001*abs(half_width),"
        " lorentzian(x, centre, half_width)*(1 + (sd/half_width)**2"
        "*(1 - lorentzian(x, centre, half_width))*(1 + 4*lorentzian(x, centre, half_width))),"
        " faddeeva_real((x - centre)/(sd*sqrt(2)), abs(half_width/(sd*sqrt(2))))"
        "/erfcx(abs(half_width/(sd*sqrt(2)))))",
    ),
    # Through a logarithm, since the exponential overflows where the normal tail underflows.
    "emg": (
        "x, centre, sd, lifetime",
        "sqrt(2*pi)*sd/lifetime*exp(log_ndtr((x - centre)/sd - sd/lifetime)"
        " + (sd/lifetime)**2/2 - (x - centre)/lifetime)",
    ),
    "sinc": ("x", "where(x == 0, 1, sin(pi*x)/(pi*x))"),
    "lognormal": ("x, mode, log_sd", "exp(-(log(x/mode)/log_sd)**2/2)"),
    "logistic": ("x, midpoint, rate", "1/(1 + exp(-rate*(x - midpoint)))"),
    # At dose zero the ratio is infinite, which gives the right limit for either sign of slope.
    "hill": ("dose, ec50, slope", "1/(1 + (ec50/dose)**slope)"),
    "michaelis_menten": ("s, vmax, km", "vmax*s/(km + s)"),
    "gompertz": ("x, inflection, rate", "exp(-exp(-rate*(x - inflection)))"),
    "weibull": ("x, scale, shape", "1 - exp(-(x/scale)**shape)"),
    "arrhenius": ("kelvin, joules_per_mole", "exp(-joules_per_mole/(8.31446261815324*kelvin))"),
    "decay": ("x, lifetime", "exp(-x/lifetime)"),
    "sinusoid": ("x, period, phase", "sin(2*pi*x/period + phase)"),
    "step": ("x, position", "x >= position"),
}
