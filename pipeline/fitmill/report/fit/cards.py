"""Fits by group, as the views of a gallery."""

import numpy as np

from fitmill.kinds.fitting.group_result import GroupFits
from fitmill.report.diagnostics import predictions_as_input
from fitmill.report.fit.readings import Response, lines_of
from fitmill.report.fit.trajectories import hidden_states
from fitmill.report.gallery import Gallery, View, points_a_line
from fitmill.report.readings import Lines


def gallery_of(fits: GroupFits, responses: list[Response]) -> Gallery:
    count = len(fits.groups)
    states = list(hidden_states(responses))
    points = points_a_line(count * (len(responses) + len(states)))
    views = [_view(response, points) for response in responses]
    first = responses[0]
    for curves in states:
        time = first.inputs[0]
        lines = lines_of(curves, time, np.flatnonzero(np.isfinite(curves.values)), points)
        name = f"Hidden state {curves.model.response}"
        views.append(View(name, time, first.readings, lines, has_readings=False))
    return Gallery.of(views, count)


def _view(response: Response, points: int) -> View:
    readings = response.readings
    rows = np.flatnonzero(readings.is_used)
    if response.along:
        lines = lines_of(response.curves, response.along, rows, points)
        return View(response.name, response.along, readings, lines)
    if not response.has_curve:
        return View(response.name, response.inputs[0], readings, Lines(*[rows[:0]] * 5))
    # The diagonal, from each group's least prediction to its greatest.
    rows = rows[np.lexsort((readings.predicted[rows], readings.groups[rows]))]
    groups = readings.groups[rows]
    ends = rows[(np.diff(groups, prepend=-1) != 0) | (np.diff(groups, append=-1) != 0)]
    diagonal = Lines(ends, *[readings.predicted[ends]] * 4)
    return View(response.name, predictions_as_input(readings), readings, diagonal)
