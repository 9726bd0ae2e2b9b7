"""Rodas4, with forward sensitivities, compiled by Numba.

This Rosenbrock method of order 4 serves stiff and gentle systems alike (Hairer and Wanner, Solving
Ordinary Differential Equations II, section VI.4). With J = ∂f/∂y, its stages solve

    (I/γh − J) kᵢ = f(t + cᵢh, y + Σ aᵢⱼkⱼ) + Σ bᵢⱼkⱼ/h + dᵢh ∂f/∂t.

The sensitivities S = ∂y/∂p are the exact derivatives of the accepted steps, so they use the same
factors of that matrix. They need the *bends*: the derivatives of J kᵢ + dᵢh ∂f/∂t by y and p.

Compiled functions read one *frame*: the states, the parameters, the time, a direction in the states
and the time, the latest knot with its drivers and their gradients, the switches, and a row's own
inputs. All of this is one file, since Numba renews its cache only when a caller's own file changes.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from fitmill.numerics.arrays import Array

# The compiled functions. Each response's comes after these.
_RATES, _JACOBIAN, _SLOPES, _BENDS, _INITIALS, _SWITCHES, _GUARDS, _RESPONSES = range(8)

_STAGES = 6
_GAMMA = 0.25
_FIFTH = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
_A = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1.544, 0, 0, 0, 0, 0],
        [0.9466785280815826, 0.2557011698983284, 0, 0, 0, 0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0, 0],
        [*_FIFTH, 0, 0],
        [*_FIFTH, 1, 0],
    ]
)
_B = np.array(
    [
        [0, 0, 0, 0, 0],
        [-5.6688, 0, 0, 0, 0],
        [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160, 0],
        [
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ],
    ]
)
_C = np.array([0, 0.386, 0.21, 0.63, 1, 1])
_D = np.array([0.25, -0.1043, 0.1035, -0.0362, 0, 0])
_END = np.array([*_FIFTH, 1, 1])  # The last stage is also the estimate of the step's error.
# Within a step, at the share s of it, the stages have the weights s·END + s(1 − s)(BOW + s·SKEW).
_BOW = np.array(
    [
        10.12623508344586,
        -7.487995877610167,
        -34.80091861555747,
        -7.992771707568723,
        1.025137723295662,
        0,
    ]
)
_SKEW = np.array(
    [
        -0.6762803392801253,
        6.087714651680015,
        16.43084320892478,
        24.76722511418386,
        -6.594389125716872,
        0,
    ]
)

_SAFETY = 0.9
_MOST_GROWTH = 6.0
_MOST_SHRINKAGE = 0.1
_MOST_UNDEFINED = 20  # Tries at one step. By then the rates are undefined where it starts.
_SWITCH_RESOLUTION = 1e-13  # Of the step.
# A state's peak counts as at least this share of the largest state's,
_LEAST_SHARE = 1e-3
_LEAST_SIZE = 1e-30  # and where all have been zero, that counts as this large.


class Code(NamedTuple):
    functions: Array  # (functions, 3): each one's address, and where its entries start and end.
    entries: Array  # (slopes, 2): each slope's row, and its variable's position in the frame.
    states: int
    parameters: int
    drivers: int
    switches: int
    outputs: int  # The most that a function has.
    is_forced: bool


class Schedule(NamedTuple):
    """The rows, sorted by experiment and time, and the experiments' knots."""

    places: Array  # Where each row's results go.
    experiments: Array
    times: Array
    responses: Array
    inputs: Array  # (rows, inputs of the responses)
    anchors: Array  # The state that each row reads, if it is to be pulled to the reading, or −1.
    readings: Array
    first_knots: Array  # Of each experiment, and then their number.
    knots: Array  # (knots, 1 + 2 × drivers): the time, the drivers, and their gradients.
    start: float


class Effort(NamedTuple):
    tolerance: float  # Of each step's error, as a share of each state.
    # Steps end on about this many of an experiment's times, or on all if there are fewer. Others
    # are interpolated.
    landings: int
    most_steps: float  # In an experiment, beyond those that its knots and landings need.
    pull: float  # How much of the way to its reading an anchored state is moved.


def _jit[F: Callable[..., Any]](function: F) -> F:
    """These functions allocate nothing, so Numba needn't count references, at twice the time."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": True}
    return cast(F, numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options))


def _entry[F: Callable[..., Any]](function: F) -> F:
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # If no folder can be written to, each process compiles.
        compiled.enable_caching()
    return cast(F, compiled)


@intrinsic  # type: ignore[untyped-decorator]
def _call_address(_: Any, address: Any, frame: Any, outputs: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        typed = zip(signature.args[1:], args[1:], strict=True)
        data = [context.make_array(kind)(context, builder, own).data for kind, own in typed]
        function = ir.FunctionType(ir.VoidType(), [own.type for own in data])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), data)

    return numba.void(address, frame, outputs), write


class _Track(NamedTuple):
    """The states, or their sensitivities: a row of `width` values for each state, end to end."""

    now: Array
    trial: Array
    stages: Array  # (stages, states × width)
    width: int


class _Work(NamedTuple):
    code: Code
    frame: Array
    outputs: Array  # Of the latest function.
    states: _Track
    sensitivities: _Track  # Of width zero if they aren't wanted.
    jacobian: Array  # The entries of J and ∂f/∂t.
    factors: Array  # L and U, of I/γh − J.
    pivots: Array
    weights: Array  # Of the stages.
    peaks: Array  # The largest that each state has been.
    rates_before: Array  # Those that a switch ends.
    delay: Array  # The derivative of a switch's time by each parameter.


@_entry
def integrate(
    code: Code, schedule: Schedule, effort: Effort, population: Array, values: Array, slopes: Array
) -> None:
    """Fill `values`, (candidates, rows), and `slopes`, (candidates, rows, parameters or none).

    A candidate that blows up or stalls leaves the rest of that experiment's rows as they were.
    """
    size = code.states
    width = slopes.shape[2]
    work = _Work(
        code,
        np.zeros(_first_input(code) + schedule.inputs.shape[1]),
        np.zeros(code.outputs),
        _Track(np.zeros(size), np.zeros(size), np.zeros((_STAGES, size)), 1),
        _Track(
            np.zeros(size * width), np.zeros(size * width), np.zeros((_STAGES, size * width)), width
        ),
        np.zeros(code.outputs),
        np.zeros((size, size)),
        np.zeros(size, np.int64),
        np.zeros(_STAGES),
        np.zeros(size),
        np.zeros(size),
        np.zeros(width),
    )
    rows = len(schedule.times)
    for candidate in range(len(population)):
        _copy(population[candidate], work.frame[size:])
        first = 0
        for end in range(1, rows + 1):
            if end == rows or schedule.experiments[end] != schedule.experiments[first]:
                _experiment(
                    work, schedule, effort, first, end, values[candidate], slopes[candidate]
                )
                first = end


@_jit
def _experiment(
    work: _Work,
    schedule: Schedule,
    effort: Effort,
    row: int,
    end: int,
    values: Array,
    slopes: Array,
) -> None:
    """Integrate from the start through the rows of one experiment."""
    times = schedule.times
    knot = schedule.first_knots[schedule.experiments[row]]
    last_knot = schedule.first_knots[schedule.experiments[row] + 1] - 1
    stride = 1 + (end - row - 1) // effort.landings
    steps_left = effort.most_steps + last_knot - knot + 2 * effort.landings
    longest = (times[end - 1] - schedule.start) / (effort.landings if work.code.is_forced else 1)
    time = schedule.start
    began = time  # With `taken`, of the latest step.
    taken = 1.0
    proposed = np.inf
    landing = row
    _begin(work, schedule.knots[knot], time)
    while True:
        # The states are still those of the step's start, and the stages lead on from there.
        unpulled = row
        while row < end and times[row] <= time:
            _move_trial(work, (times[row] - began) / taken)
            _respond(work, schedule, row, values, slopes)
            row += 1
        if row == end:
            return
        _move_trial(work, (time - began) / taken)
        _accept(work, time)
        if knot < last_knot and schedule.knots[knot + 1, 0] <= time:
            knot += 1
            _copy(schedule.knots[knot], work.frame[_first_knot(work.code) :])
        if effort.pull:
            _pull(work, schedule, unpulled, row, time, effort.pull)
        if times[landing] <= time:
            landing = min(row + stride, end) - 1
        goal = min(times[landing], schedule.knots[knot + 1, 0] if knot < last_knot else np.inf)
        if proposed == np.inf:
            proposed = (times[row] - time) * effort.tolerance**0.25
        began = time
        time, proposed, tries = _step(work, began, goal, min(proposed, longest), effort.tolerance)
        steps_left -= tries
        if not time > began or steps_left < 0:
            return
        taken = time - began
        if work.sensitivities.width:
            _sensitivity_stages(work, began, taken)
        if work.code.switches:
            time = _first_switch(work, began, time)


@_jit
def _begin(work: _Work, knot: Array, start: float) -> None:
    code = work.code
    _copy(knot, work.frame[_first_knot(code) :])
    work.frame[_time(code)] = start
    _call(work, _INITIALS)
    _copy(work.outputs[: code.states], work.states.now)
    _fill(work.peaks, 0)
    for track in (work.states, work.sensitivities):
        for stage in range(_STAGES):
            _fill(track.stages[stage], 0)
    _fill(work.sensitivities.now, 0)
    _chain(work, _INITIALS, code.states, work.sensitivities.now, work.sensitivities.now)
    _copy(work.states.now, work.frame)
    _settle_switches(work)


@_jit
def _step(
    work: _Work, time: float, goal: float, size: float, tolerance: float
) -> tuple[float, float, int]:
    """Find the stages of a step that is accurate enough.

    Returns where it ends, the size for the next, and the tries that it took. If it has not moved,
    no step would do.
    """
    _copy(work.states.now, work.frame)
    work.frame[_time(work.code)] = time
    _call(work, _JACOBIAN)
    _copy(work.outputs, work.jacobian)
    tries = 0
    while True:
        tries += 1
        reached = goal if time + size / _SAFETY >= goal else time + size
        if not reached > time:
            return time, size, tries
        step = reached - time
        _state_stages(work, time, step)
        error = _error(work, tolerance)
        factor = _SAFETY / np.sqrt(np.sqrt(error))
        if error <= 1:
            following = step * min(factor, _MOST_GROWTH if tries == 1 else 1.0)
            is_cut_short = step < size and factor > 1
            return reached, max(following, size) if is_cut_short else following, tries
        if np.isnan(error) and tries > _MOST_UNDEFINED:
            return time, size, tries
        size = min(size, step) * (
            min(factor, _SAFETY**2) if factor > _MOST_SHRINKAGE else _MOST_SHRINKAGE
        )


@_jit
def _state_stages(work: _Work, time: float, step: float) -> None:
    code = work.code
    states = work.states
    for row in range(code.states):
        _fill(work.factors[row], 0)
        work.factors[row, row] = 1 / (_GAMMA * step)
    entries = code.entries[_span(code, _JACOBIAN)]
    for entry in range(len(entries)):
        if entries[entry, 1] < code.states:
            work.factors[entries[entry, 0], entries[entry, 1]] -= work.jacobian[entry]
    _factorise(work.factors, work.pivots)
    for stage in range(_STAGES):
        _enter_stage(work, stage, time, step)
        own = states.stages[stage]
        _call_address(code.functions[_RATES, 0], work.frame, own)
        _add_stages(states, _B[stage, :stage], 1 / step, own)
        for entry in range(len(entries)):
            if entries[entry, 1] >= code.states:
                own[entries[entry, 0]] += _D[stage] * step * work.jacobian[entry]
        _solve(work.factors, work.pivots, own, 1)


@_jit
def _sensitivity_stages(work: _Work, time: float, step: float) -> None:
    track = work.sensitivities
    direction = work.frame[_time(work.code) + 1 :]
    for stage in range(_STAGES):
        own = track.stages[stage]
        _fill(own, 0)
        _add_stages(track, _B[stage, :stage], 1 / step, own)
        _copy(track.now, track.trial)
        _add_stages(track, _A[stage, :stage], 1.0, track.trial)
        _enter_stage(work, stage, time, step)
        _call(work, _SLOPES)
        _chain(work, _SLOPES, 0, track.trial, own)
        _enter_stage(work, 0, time, step)
        _copy(work.states.stages[stage], direction)
        direction[work.code.states] = _D[stage] * step
        _call(work, _BENDS)
        _chain(work, _BENDS, 0, track.now, own)
        _solve(work.factors, work.pivots, own, track.width)


@_jit
def _enter_stage(work: _Work, stage: int, time: float, step: float) -> None:
    """Put in the frame the point at which a stage takes the rates."""
    _copy(work.states.now, work.frame)
    _add_stages(work.states, _A[stage, :stage], 1.0, work.frame)
    work.frame[_time(work.code)] = time + _C[stage] * step


@_jit
def _error(work: _Work, tolerance: float) -> float:
    """The step's worst error over what is allowed, or NaN. No state's units matter.

    A state is followed in proportion until it has fallen to the tolerance times its peak.
    """
    states = work.states
    _copy(states.now, states.trial)
    _add_stages(states, _END, 1.0, states.trial)
    largest = _LEAST_SIZE
    for index in range(len(states.now)):
        largest = max(largest, work.peaks[index], abs(states.trial[index]))
    worst = 0.0
    for index in range(len(states.now)):
        floor = tolerance * max(work.peaks[index], _LEAST_SHARE * largest)
        size = max(abs(states.now[index]), abs(states.trial[index])) + floor
        if not np.isfinite(states.trial[index]):
            return np.nan
        worst = max(worst, abs(states.stages[_STAGES - 1, index]) / size)
    return worst / tolerance


@_jit
def _interpolate(work: _Work, track: _Track, share: float) -> None:
    for stage in range(_STAGES):
        bow = (1 - share) * (_BOW[stage] + share * _SKEW[stage])
        work.weights[stage] = share * (_END[stage] + bow)
    _copy(track.now, track.trial)
    _add_stages(track, work.weights, 1.0, track.trial)


@_jit
def _move_trial(work: _Work, share: float) -> None:
    """Set the trial states and sensitivities to those at a share of the latest step."""
    _interpolate(work, work.states, share)
    _interpolate(work, work.sensitivities, share)
    _copy(work.states.trial, work.frame)


@_jit
def _accept(work: _Work, time: float) -> None:
    """Move on to the trial, and throw any switch that changes there."""
    _copy(work.states.trial, work.states.now)
    _copy(work.sensitivities.trial, work.sensitivities.now)
    for index in range(len(work.peaks)):
        work.peaks[index] = max(work.peaks[index], abs(work.states.now[index]))
    work.frame[_time(work.code)] = time
    switch = _changed_switch(work) if work.code.switches else -1
    if switch >= 0:
        _throw(work, switch)


@_jit
def _respond(work: _Work, schedule: Schedule, row: int, values: Array, slopes: Array) -> None:
    """Write a row's results, from the trial."""
    function = _RESPONSES + schedule.responses[row]
    place = schedule.places[row]
    work.frame[_time(work.code)] = schedule.times[row]
    _copy(schedule.inputs[row], work.frame[_first_input(work.code) :])
    _call(work, function)
    values[place] = work.outputs[0]
    _chain(work, function, 1, work.sensitivities.trial, slopes[place])


@_jit
def _pull(work: _Work, schedule: Schedule, first: int, end: int, time: float, pull: float) -> None:
    width = work.sensitivities.width
    for row in range(first, end):
        index = schedule.anchors[row]
        if index >= 0 and schedule.times[row] == time:
            work.states.now[index] += pull * (schedule.readings[row] - work.states.now[index])
            own = work.sensitivities.now[index * width : (index + 1) * width]
            _add(own, -pull, own)


@_jit
def _changed_switch(work: _Work) -> int:
    """The first whose test disagrees with it at the point in the frame, or −1."""
    _call(work, _SWITCHES)
    held = work.frame[_first_switch_slot(work.code) :]
    for switch in range(work.code.switches):
        if work.outputs[switch] != held[switch]:
            return switch
    return -1


@_jit
def _settle_switches(work: _Work) -> None:
    """A switch's test may use earlier switches."""
    for _ in range(work.code.switches):
        _call(work, _SWITCHES)
        _copy(work.outputs[: work.code.switches], work.frame[_first_switch_slot(work.code) :])


@_jit
def _first_switch(work: _Work, began: float, reached: float) -> float:
    """The first time in a step at which a switch has changed, by bisection, or else its end."""
    before = began
    after = reached
    time = reached
    while True:
        _interpolate(work, work.states, (time - began) / (reached - began))
        _copy(work.states.trial, work.frame)
        work.frame[_time(work.code)] = time
        if _changed_switch(work) >= 0:
            after = time
        else:
            before = time
        time = (before + after) / 2
        if after - before <= _SWITCH_RESOLUTION * (reached - began) or not before < time < after:
            return after


@_jit
def _throw(work: _Work, switch: int) -> None:
    """Change the switches. A parameter that delays them lets the old rates act for longer.

    With the guard g, the delay is −(∂g/∂y S + ∂g/∂p)/(dg/dt), and S gains it times the fall in
    the rates (Galán, Feehery and Barton, Applied Numerical Mathematics 31, 1999).
    """
    code = work.code
    track = work.sensitivities
    _call_address(code.functions[_RATES, 0], work.frame, work.rates_before)
    _call(work, _GUARDS)
    _fill(work.delay, 0)
    speed = 0.0
    entries = code.entries[_span(code, _GUARDS)]
    for entry in range(len(entries)):
        variable = entries[entry, 1]
        slope = work.outputs[entry] if entries[entry, 0] == switch else 0.0
        if variable == _time(code):
            speed += slope
        else:
            speed += slope * work.rates_before[variable] if variable < code.states else 0.0
            _add_through(code, variable, -slope, track.now, work.delay)
    _settle_switches(work)
    _call(work, _RATES)
    for index in range(code.states if speed else 0):
        fall = work.rates_before[index] - work.outputs[index]
        _add(work.delay, fall / speed, track.now[index * track.width :])


@_jit
def _chain(work: _Work, function: int, skipped: int, sensitivities: Array, target: Array) -> None:
    """Add a function's derivatives by the parameters. Its slopes follow `skipped` outputs."""
    width = work.sensitivities.width
    entries = work.code.entries[_span(work.code, function)]
    for entry in range(len(entries) if width else 0):
        own = target[entries[entry, 0] * width :][:width]
        slope = work.outputs[skipped + entry]
        _add_through(work.code, entries[entry, 1], slope, sensitivities, own)


@_jit
def _add_through(code: Code, variable: int, slope: float, sensitivities: Array, row: Array) -> None:
    """The chain rule, for a slope by a state or by a parameter."""
    if variable < code.states:
        _add(sensitivities[variable * len(row) :][: len(row)], slope, row)
    elif len(row):
        row[variable - code.states] += slope


@_jit
def _factorise(matrix: Array, pivots: Array) -> None:
    """LU in place, with partial pivoting. The diagonal holds the pivots' reciprocals."""
    size = len(pivots)
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(matrix[row, column]) > abs(matrix[pivot, column]):
                pivot = row
        pivots[column] = pivot
        if pivot != column:
            _swap(matrix[column], matrix[pivot])
        matrix[column, column] = 1 / matrix[column, column]
        for row in range(column + 1, size):
            if matrix[row, column]:
                matrix[row, column] *= matrix[column, column]
                _add(matrix[column, column + 1 :], -matrix[row, column], matrix[row, column + 1 :])


@_jit
def _solve(factors: Array, pivots: Array, sides: Array, width: int) -> None:
    """In place, for `width` right sides. Most of a network's factors are zero."""
    size = len(pivots)
    for row in range(size):
        own = sides[row * width :][:width]
        if pivots[row] != row:
            _swap(own, sides[pivots[row] * width :])
    for row in range(size):
        own = sides[row * width :][:width]
        for column in range(row):
            if factors[row, column]:
                _add(sides[column * width :][:width], -factors[row, column], own)
    for row in range(size - 1, -1, -1):
        own = sides[row * width :][:width]
        for column in range(row + 1, size):
            if factors[row, column]:
                _add(sides[column * width :][:width], -factors[row, column], own)
        for index in range(width):
            own[index] *= factors[row, row]


@_jit
def _add_stages(track: _Track, weights: Array, factor: float, target: Array) -> None:
    for stage in range(len(weights)):
        _add(track.stages[stage], factor * weights[stage], target)


# Numba's own slice arithmetic makes temporary arrays, and these are very short.
@_jit
def _add(source: Array, factor: float, target: Array) -> None:
    for index in range(len(source)):
        target[index] += factor * source[index]


@_jit
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@_jit
def _swap(first: Array, second: Array) -> None:
    for index in range(len(first)):
        first[index], second[index] = second[index], first[index]


@_jit
def _fill(target: Array, value: float) -> None:
    for index in range(len(target)):
        target[index] = value


@_jit
def _call(work: _Work, function: int) -> None:
    _call_address(work.code.functions[function, 0], work.frame, work.outputs)


@_jit
def _span(code: Code, function: int) -> slice:
    """Of its entries."""
    return slice(code.functions[function, 1], code.functions[function, 2])


@_jit
def _time(code: Code) -> int:
    """This and the next three are positions in the frame."""
    return code.states + code.parameters


@_jit
def _first_knot(code: Code) -> int:
    return _time(code) + 1 + code.states + 1


@_jit
def _first_switch_slot(code: Code) -> int:
    return _first_knot(code) + 1 + 2 * code.drivers


@_jit
def _first_input(code: Code) -> int:
    return _first_switch_slot(code) + code.switches
