"""How much is read. Each limit is checked before the memory is taken."""

from ..errors import DiscoverError

MAX_FILE_BYTES = 4_000_000_000
MAX_TEXT_BYTES = 250_000_000  # a text file, or a workbook once unzipped
MAX_VALUES = 200_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 16_384
MAX_POINTS_PER_ROW = 10  # rows that imply a grid with more holes are scattered points


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise DiscoverError(
            f"{size:,} {what} is over the limit of {limit:,}; save a coarser or smaller part"
        )
