"""How much is read. Each limit is checked before the memory is taken."""

from ..errors import DiscoverError

MAX_FILE_BYTES = 4_000_000_000  # of a format that cannot be read in part
MAX_TEXT_BYTES = 250_000_000  # a text file or a workbook, once unzipped
MAX_VALUES = 200_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 16_384
MAX_MEMBERS = 100_000  # files of a folder, items of a MATLAB file, or runs
MAX_NESTING = 16  # of MATLAB structs and cells
MAX_FIELDS = 64  # from one channel axis
MAX_POINTS_PER_ROW = 10  # rows that imply a grid with more holes are scattered points


def check_size(
    what: str, size: int, limit: int, advice: str = "save a coarser or smaller part"
) -> None:
    if size > limit:
        raise DiscoverError(f"{size:,} {what} is over the limit of {limit:,}; {advice}")
