"""Results as tables of raw numbers, which are rounded only when printed as Markdown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import geometric_mean

Cell = str | float | None
MEAN = "geometric mean"


@dataclass
class Table:
    """`columns` maps each heading to the format of its numbers. The first column names the row."""

    name: str
    title: str
    columns: dict[str, str]
    rows: list[list[Cell]] = field(default_factory=list)

    def add(self, *cells: Cell) -> None:
        self.rows.append(list(cells))

    def cell(self, row: str, column: str) -> float | None:
        """The number at a row and a column, if it was measured."""
        index = list(self.columns).index(column)
        found = next((cells[index] for cells in self.rows if cells[0] == row), None)
        return None if isinstance(found, str) else found

    def add_mean(self, columns: Iterable[str], title: str = MEAN, rows: Iterable[str] = ()) -> None:
        """Adds a row with the geometric mean of each of `columns`, over `rows` or else over all."""
        names = list(rows) or [str(cells[0]) for cells in self.rows]
        means: dict[str, Cell] = {}
        for column in columns:
            values = [self.cell(name, column) for name in names]
            means[column] = geometric_mean(value for value in values if value is not None)
        self.add(title, *(means.get(column) for column in list(self.columns)[1:]))

    def json(self) -> dict[str, object]:
        rows = [dict(zip(self.columns, cells, strict=True)) for cells in self.rows]
        return {"title": self.title, "rows": rows}

    def markdown(self) -> str:
        styles = list(self.columns.values())
        lines = [list(self.columns), ["---:" if style else "---" for style in styles]]
        for cells in self.rows:
            lines.append([_show(cell, style) for cell, style in zip(cells, styles, strict=True)])
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"{self.title}\n\n{body}"


def _show(cell: Cell, style: str) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else format(cell, style)
