"""Editors are told of exactly the options that there are."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import fitmill
from fitmill import DiscoverJob, FitJob, ForecastJob
from fitmill.kinds.keywords import DiscoverKeywords, FitKeywords, ForecastKeywords
from fitmill.store.filters import FilterKeywords, RunFilter
from fitmill.tables.options import ReadKeywords, ReadOptions


def choices(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return set().union(*map(choices, get_args(annotation)))


@pytest.mark.parametrize(
    ("function", "keywords", "classes"),
    [
        (fitmill.fit, FitKeywords, [FitJob, ReadOptions]),
        (fitmill.fit_each, FitKeywords, [FitJob, ReadOptions]),
        (fitmill.discover, DiscoverKeywords, [DiscoverJob, ReadOptions]),
        (fitmill.forecast, ForecastKeywords, [ForecastJob, ReadOptions]),
        (fitmill.read, ReadKeywords, [ReadOptions]),
        (fitmill.Client.runs, FilterKeywords, [RunFilter]),
    ],
)
def test_keywords_match_the_options(function, keywords, classes):
    fields = {name: field for each in classes for name, field in each.model_fields.items()}
    code, typed = function.__code__, get_type_hints(keywords)
    named = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    assert set(typed) == set(fields) - named - set(classes[0].unlisted)
    shown = inspect.signature(function).parameters
    for name, annotation in typed.items():
        assert choices(annotation) == choices(fields[name].annotation), name
        assert shown[name].default == fields[name].default
