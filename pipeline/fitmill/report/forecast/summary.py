"""A forecast at a glance."""

from fitmill.kinds.forecasting.result import Forecast
from fitmill.report.text import Grid, Summary, facts, figure, verdict, with_time_units


def summarise(forecast: Forecast) -> Summary:
    steps = [
        (
            time if isinstance(time, str) else figure(time, 10),
            figure(value),
            f"{figure(low)} to {figure(high)}",
        )
        for time, value, low, high in zip(
            forecast.times, forecast.values, forecast.lower, forecast.upper, strict=True
        )
    ]
    test = forecast.backtest
    statistics = [
        ("values", f"{forecast.rows:,}"),
        ("season", str(forecast.season) if forecast.season > 1 else "none"),
        ("backtest", f"mean absolute error {figure(test.error, 4)}, from {test.origins} origins"),
        (
            "",
            f"{figure(test.ratio, 3)} of the seasonal naive forecast's "
            f"{figure(test.naive_error, 4)}",
        ),
    ]
    models = [
        (f"{model.weight:.0%}", f"{model.form}: {'; '.join(model.terms) or 'no lags'}")
        for model in forecast.models
    ]
    tables = [
        Grid([(forecast.time or "step", forecast.target, "95% interval"), *steps], "<><"),
        facts(statistics),
        Grid([("weight", "model"), *models], "><"),
    ]
    return Summary(
        verdict(f"Forecast {len(steps)} step(s)", forecast),
        with_time_units("", {}, forecast.time_units),
        tables,
    )
