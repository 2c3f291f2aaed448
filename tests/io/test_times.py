import datetime as dt

import pytest

from lextally.io.columns.times import read_times
from lextally.io.containers import as_table
from lextally.runtime.errors import InputError

MOMENTS = [dt.datetime(2023, 12, 25, 0, 5), dt.datetime(2024, 2, 1, 13, 30), dt.datetime(2024, 1, 2, 12, 0)]


def times(cells, order=None):
    return read_times(as_table({"t": cells}), "t", order)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.000Z", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M", "%B %d, %Y at %I:%M%p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y",
        "%A %dth of %B %Y %H:%M", "%Y-%m-%d %H:%M:%S -0800",
    ],
)  # fmt: skip
def test_the_usual_spellings(spelling):
    found = times([moment.strftime(spelling) for moment in MOMENTS])
    assert (found - found[0]).tolist() == [(moment - MOMENTS[0]).total_seconds() for moment in MOMENTS]


def test_times_honour_their_zones():
    found = times(["2024-02-01T12:00:00Z", "2024/02/01 13:30+01:00", "2024-02-01 07:00-05:30"])
    assert (found - found[0]).tolist() == [0, 1800, 1800]


def test_the_order_of_day_and_month_is_asked_for_only_where_it_matters():
    cells = ["01/02/2024", "02/01/2024"]
    with pytest.raises(InputError, match=r"row 1 of .*day-first.*month-first"):
        times(cells)
    assert (times(cells, "day-first").argmax(), times(cells, "month-first").argmax()) == (0, 1)
    assert times(["01/02/2024", "01/03/2024"]).argmax() == 1


@pytest.mark.parametrize("cell", ["01/13/2024", "2024-31-01", "30/02/2024", "", "soon"])
def test_a_date_that_does_not_fit_is_placed(cell):
    with pytest.raises(InputError, match="row 3 of"):
        times(["13/01/2024", "14/01/2024", cell])
