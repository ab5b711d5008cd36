"""The treatment's reference arm is the first level of its column, in every formula."""

import pandas as pd

from jointdyn.data import paths
from jointdyn.data.sources import arm_as_factor
from jointdyn.study.schema import Study


def with_reference_first(study: Study, covariates: pd.DataFrame) -> pd.DataFrame:
    """Numbers become a factor for this, if that leaves the model as it is."""
    if (treatment := study.treatment) is None or treatment.column not in covariates:
        return covariates
    if treatment.column in paths.changing(covariates):  # `check_arms` refuses it.
        return covariates
    column = covariates[treatment.column]
    if column.dtype != "category":
        values = sorted(column.dropna().unique())
        names = [f"{value:.12g}" for value in values]
        if treatment.reference not in names[1:] or len(set(names)) > arm_as_factor(study):
            return covariates
        column = column.astype(pd.CategoricalDtype(values)).cat.rename_categories(names)
    levels = treatment.in_order(column.cat.categories)
    return covariates.assign(**{treatment.column: column.cat.reorder_categories(levels)})
