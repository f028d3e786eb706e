"""A table that prints each row as soon as it is measured."""

from dataclasses import dataclass
from statistics import geometric_mean

NAME_WIDTH = 16


@dataclass
class Column:
    title: str
    decimals: int = 2
    is_ratio: bool = False


def ratio(title: str) -> Column:
    return Column(title, is_ratio=True)


class Table:
    def __init__(self, title: str, columns: list[Column]) -> None:
        self.columns = columns
        self.rows: dict[str, list[float]] = {}
        self.is_complete = True
        print()
        self.print_cells(title, [column.title for column in columns])

    def print_cells(self, name: str, cells: list[str]) -> None:
        padded = (cell.rjust(len(column.title) + 2) for cell, column in zip(cells, self.columns))
        print(f"{name:<{NAME_WIDTH}}{''.join(padded)}".rstrip(), flush=True)

    def add(self, name: str, values: list[float]) -> None:
        self.rows[name] = values
        self.print_cells(name, [f"{value:.{col.decimals}f}" for value, col in zip(values, self.columns)])

    def add_failure(self, name: str, reason: str) -> None:
        self.is_complete = False
        print(f"{name:<{NAME_WIDTH}}  {reason}", flush=True)

    def column(self, column: Column) -> dict[str, float]:
        return {name: values[self.columns.index(column)] for name, values in self.rows.items()}

    def print_means(self) -> None:
        """A mean of only the rows that worked would mislead, so then there is none."""
        if self.is_complete:
            means = [
                f"{geometric_mean(self.column(column).values()):.2f}" if column.is_ratio else ""
                for column in self.columns
            ]
            self.print_cells("geometric mean", means)
