"""What the backend knows of the columns of a test."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Columns:
    """Columns of numbers, several of which may stand for one of the user's variables."""

    names: tuple[str, ...] = ()
    #: For each categorical variable, the column of each level's indicator.
    classes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    #: For each column with missing values, the column that flags them. They are filled in.
    flags: Mapping[int, int] = field(default_factory=dict)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x[{column}]"

    def variables(self) -> list[str]:
        """For each column, the variable that it stands for."""
        owners = {at: name for name, levels in self.classes.items() for at in levels.values()}
        owners |= {flag: self.names[column] for column, flag in self.flags.items()}
        return [owners.get(at, name) for at, name in enumerate(self.names)]
