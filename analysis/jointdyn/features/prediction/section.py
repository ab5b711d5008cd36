"""The `prediction` section: where the accuracy of dynamic predictions is measured."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from jointdyn.study.section import Section


class Prediction(Section):
    landmarks: list[Annotated[FiniteFloat, Field(ge=0)]] = Field(min_length=1, max_length=12)
    # How far beyond each landmark.
    horizons: list[Annotated[FiniteFloat, Field(gt=0)]] = Field(min_length=1, max_length=12)
    folds: int | None = Field(None, ge=2, le=50)
