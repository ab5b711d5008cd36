"""One column of a raw table, read as labels, numbers, laboratory values or dates."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data import dates, numerals
from jointdyn.data.grid import Declared, plain_name
from jointdyn.data.ledger import Floats, Indices, Ledger, Mask
from jointdyn.study.messages import listing
from jointdyn.study.source import DAYS_IN, Data

MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "missing"),
    *(".", "-", "--", "\u2013", "\u2014", "?"),
)
# Among labels, these may be levels.
_NO_NUMBER = r"(?i)none|not done|unknown|\.[a-z_]"
_UNDER_LIMIT = r"(?i)undetect(?:able|ed)|(?:target )?not detected|tnd|blq|bql|bloq|blod|bdl"
_UNDER_LIMIT += r"|(?:< ?|below )(?:l?lo[dq]|(?:the )?(?:detection )?limit)"
_OVER_LIMIT = r"(?i)alq|aloq|(?:> ?|above )(?:u?loq|(?:the )?limit)"
_SIGN = "^(?:[<>]=?|[\u2264\u2265]) *"
_NOT_A_NUMBER = "Correct it, list it in data.missing, or delete a row of units or notes."
_CODES_FOR_MISSING = (-99, -999, -9999)
_DAYS_IN = {"second": 1 / 86_400, "minute": 1 / 1440, **DAYS_IN}


@dataclass
class Origin:
    """A file, and the conventions that its columns show between them."""

    name: str
    data: Data
    ledger: Ledger
    delimiter: str | None = None
    texts: list[pd.Series] = field(default_factory=list)

    @cached_property
    def marks(self) -> numerals.Marks:
        if self.data.decimal:
            return numerals.Marks(self.data.decimal == "point", self.data.decimal == "comma")
        return numerals.marks_shown(self.texts, self.delimiter)

    @cached_property
    def date_orders(self) -> list[str]:
        """The orders of day, month and year that read the most of the file's dates."""
        if self.data.date_order:
            return [self.data.date_order]
        dated = [texts for texts in self.texts if dates.look_like_dates(texts)]
        read = {
            order: sum(np.isfinite(dates.read_days(texts, order)).sum() for texts in dated)
            for order in dates.ORDERS
        }
        return [order for order in read if read[order] == max(read.values())]


@dataclass
class Column:
    """Each row holds a code into the distinct values, or -1 where the cell is missing.

    Reading a column reports its bad cells, gives NaN for them and marks them `spoiled`,
    so that they are not reported a second time as missing.
    """

    name: str
    origin: Origin
    rows: Indices
    codes: Indices
    distinct: pd.Series
    is_factor: bool
    spoiled: Mask
    declared: Declared

    @classmethod
    def of(
        cls, name: str, cells: pd.Series, origin: Origin, declared: Declared | None = None
    ) -> "Column":
        declared = declared or Declared()
        is_factor = isinstance(cells.dtype, pd.CategoricalDtype)
        if cells.dtype.kind == "m":
            declared = Declared(unit=origin.data.time_unit)
            cells = cells / pd.Timedelta(days=1) / DAYS_IN[origin.data.time_unit]
        codes, found = (cells.cat.codes, cells.cat.categories) if is_factor else cells.factorize()
        distinct = pd.Series(found)
        is_id = plain_name(name) == plain_name(origin.data.id)
        stated = [] if is_id else [text.strip().lower() for text in origin.data.missing]
        rounded = np.zeros(len(distinct), bool)
        if distinct.dtype.kind in "fiu" and not is_factor:
            if distinct.dtype.kind == "f":
                exact = 2.0 ** (53 if distinct.dtype.itemsize == 8 else 24)
                rounded = np.abs(distinct.to_numpy(float)) > exact
                # Through text, a single-precision 0.1 stays 0.1.
                distinct = distinct.astype("str") if distinct.dtype.itemsize < 8 else distinct
                distinct = distinct.astype(float)
            missing = distinct.isna() | distinct.isin(pd.to_numeric(stated, errors="coerce"))
        else:
            distinct = distinct.astype("str").str.strip().str.strip("\0").str.normalize("NFC")
            levels = [level for given in origin.data.levels.values() for level in given]
            missing = distinct.str.lower().isin([*MISSING, *stated]) & ~distinct.isin(levels)
        if declared.labels and not is_id:
            # A code labelled "not done" among plain numbers is that text, as it would be in a CSV.
            labels = distinct.map(declared.labels).astype("str").str.strip().str.lower()
            missing |= labels.isin(stated)
            if (labels.isna() & ~missing).any():
                missing |= _says_missing(labels)
        rounded = np.append(rounded, False)[np.asarray(codes)]
        # Cells that were distinct only in their spaces now merge.
        renumbered = np.full(len(distinct), -1)
        renumbered[~missing], distinct = distinct[~missing].factorize()
        codes = np.append(renumbered, -1)[np.asarray(codes)]
        rows, spoiled = cells.index.to_numpy(), np.zeros(len(cells), bool)
        column = cls(name, origin, rows, codes, pd.Series(distinct), is_factor, spoiled, declared)
        if is_id:
            what = "has more digits than its type holds, so two ids may have become one"
            column.refuse(rounded, what, "Store ids as text or as 64-bit integers.")
        return column

    def take(self, which: Indices | Mask) -> "Column":
        rows, codes, spoiled = self.rows[which], self.codes[which], self.spoiled[which]
        return replace(self, rows=rows, codes=codes, spoiled=spoiled)

    @property
    def is_text(self) -> bool:
        return self.distinct.dtype.kind not in "fiu"

    @cached_property
    def texts(self) -> pd.Series:
        """The distinct values as text. A stored 7.0 reads 7."""
        if self.is_text:
            return self.distinct
        return self.distinct.astype("str").str.removesuffix(".0")

    @cached_property
    def labels(self) -> pd.Series:
        """The file's value label of each distinct value, where it has one."""
        labels = self.distinct.map(self.declared.labels).astype("str")
        return labels.str.strip().str.normalize("NFC")

    @property
    def blank(self) -> Mask:
        """The rows with no value, under any of its spellings."""
        if self.is_text and self.share_of_numbers() >= 0.5:
            return self.spread(self.texts.str.fullmatch(_NO_NUMBER), True)
        return self.codes < 0

    @cached_property
    def in_use(self) -> Mask:
        """Which distinct values the rows hold."""
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:] > 0

    @property
    def holds_dates(self) -> bool:
        return self.is_text and dates.look_like_dates(self.texts[self.in_use])

    def spread(self, values: object, missing: object = np.nan) -> NDArray:
        """From a value for each distinct value to one for each row."""
        return np.append(np.asarray(values), [missing])[self.codes]

    def refuse(self, bad: Mask, what: str, remedy: str) -> None:
        """Report the rows in `bad`, with their cells."""
        if (bad := bad & ~self.spoiled).any():
            codes = pd.unique(self.codes[bad])
            cells = f" {listing(list(self.texts.iloc[codes]), 5)}" if codes.min() >= 0 else ""
            self.origin.ledger.problems.append(
                f"{self.origin.name}, column {self.name!r}, row "
                f"{listing(np.unique(self.rows[bad]))}:{cells} {what}. {remedy}"
            )
            self.spoiled |= bad

    def share_of_numbers(self) -> float:
        """The share of the filled cells that hold numbers."""
        if not self.is_text:
            return 1.0
        texts = numerals.tidy(self.texts)
        is_number = ~np.isnan(numerals.read_numbers(texts, numerals.Marks(True, True)))
        counted = self.spread(~texts.str.fullmatch(_NO_NUMBER), False)
        return float(self.spread(is_number, False)[counted].mean()) if counted.any() else 0.0

    def numbers(self, remedy: str = _NOT_A_NUMBER) -> Floats:
        if self.is_text:
            return self._numbers(self.texts, remedy)
        own, unit = self.declared.unit, self.origin.data.time_unit
        if own not in (None, unit):
            self.refuse(
                self.codes >= 0,
                f"is a duration in {own}s, and the study counts {unit}s, so as a number it is "
                "ambiguous",
                "As a time, name the bare column and it is converted. For any other use, make it "
                "a plain number in R with as.numeric().",
            )
        return self.spread(self.distinct.to_numpy(float))

    def durations(self) -> Floats:
        """A column that has a unit of time, in the study's unit."""
        factor = _DAYS_IN[str(self.declared.unit)] / DAYS_IN[self.origin.data.time_unit]
        return self.spread(self.distinct.to_numpy(float) * factor)

    def lab_values(self) -> tuple[Floats, NDArray[np.int64]]:
        """Numbers, and -1 for `<50` or +1 for `>750000`. `undetectable` is NaN and -1."""
        if not self.is_text:
            return self.numbers(), np.zeros(len(self.rows), np.int64)
        texts = self.texts
        under, over = texts.str.fullmatch(_UNDER_LIMIT), texts.str.fullmatch(_OVER_LIMIT)
        signed = texts.str.contains(_SIGN + "[-+.,0-9]")
        side = (over | signed & texts.str.startswith((">", "\u2265"))).astype(int)
        side -= (under | signed & texts.str.startswith(("<", "\u2264"))).astype(int)
        bare = texts.mask(signed, texts.str.replace(_SIGN, "", regex=True))
        return self._numbers(bare.mask(under | over, "none")), self.spread(side, 0)

    def refuse_codes_for_missing(self, numbers: Floats) -> None:
        coded = np.isin(numbers, _CODES_FOR_MISSING)
        if coded.any() and not (numbers[~coded] < 0).any():
            remedy = "List it in data.missing, or empty the cell."
            self.refuse(coded, "looks like a code for a missing value", remedy)
            numbers[coded] = np.nan
        self.refuse_labelled_codes(numbers)

    def refuse_labelled_codes(self, numbers: Floats) -> None:
        """A labelled value that stands apart from the unlabelled ones is not on their scale."""
        labelled = self.spread(self.labels.notna(), False)
        if not labelled.any():
            return
        coded = self.spread(_says_missing(self.labels), False)
        if (plain := numbers[~labelled & ~np.isnan(numbers)]).size:
            coded |= labelled & ((numbers < plain.min() - 1) | (numbers > plain.max() + 1))
        labels = listing(list(self.labels.iloc[np.unique(self.codes[coded])]))
        remedy = "List it in data.missing, or remove the label if it is a true value."
        self.refuse(coded, f"is labelled {labels}, so it may be a code", remedy)
        numbers[coded] = np.nan

    def days(self) -> Floats:
        """Dates as days since 1970. The time of day counts only in a study measured in hours."""
        readings = [dates.read_days(self.texts, order) for order in self.origin.date_orders]
        days = np.fmin.reduce(readings)
        unsure = ~np.isnan(days) & ~np.all(np.equal(readings, days), axis=0)
        remedy = f"Set data.date_order to {' or '.join(self.origin.date_orders)}."
        self.refuse(self.spread(unsure, False), "can be read as more than one date", remedy)
        if self.origin.data.time_unit == "hour":
            days = days + dates.read_clock(self.texts)
        self.refuse(
            self.spread(np.isnan(days), False),
            "is not a whole date in the order of the others",
            "Write dates like 2020-01-31, not as a spreadsheet's serial numbers.",
        )
        return np.where(self.spoiled, np.nan, self.spread(days))

    def _numbers(self, texts: pd.Series, remedy: str = _NOT_A_NUMBER) -> Floats:
        texts = numerals.tidy(texts)
        either_way = numerals.either_way(texts)
        marks = self.origin.marks if either_way.any() else numerals.Marks(None, None)
        numbers = numerals.read_numbers(texts, marks)
        if (unread := np.isnan(numbers) & ~texts.str.fullmatch(_NO_NUMBER).to_numpy(bool)).any():
            self.refuse(
                self.spread(unread & either_way, False),
                "is ambiguous: its mark may start the decimals or separate the thousands",
                "Set data.decimal to point or comma.",
            )
            self.refuse(
                self.spread(unread & texts.str.contains(_SIGN).to_numpy(bool), False),
                "is a censored value where a number is needed",
                "Only a marker whose `value` is the bare column may be censored.",
            )
            self.refuse(self.spread(unread, False), "is not a number", remedy)
        stated = pd.to_numeric(self.origin.data.missing, errors="coerce")
        return self.spread(np.where(np.isin(numbers, stated), np.nan, numbers))


def _says_missing(labels: pd.Series) -> pd.Series:
    return labels.str.lower().isin([*MISSING, "not done", "unknown"])
