"""Tell a log from a map without importing any reader."""

from waypost.files import WorldFile

READERS = {
    ".npz": "npz:npz_fields",
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), "hdf5:hdf5_fields"),
    **dict.fromkeys((".csv", ".tsv"), "tables:csv_fields"),
    **dict.fromkeys((".parquet", ".pq"), "tables:parquet_fields"),
}
"""By suffix, the module of `logs` and its function that gives a file's fields."""

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_PICKLE_OPENINGS = [bytes([0x80, protocol]) for protocol in range(2, 6)]


def is_log(file: WorldFile) -> bool:
    return file.path.is_dir() or file.path.suffix.lower() in READERS or is_pickle(file)


def is_pickle(file: WorldFile) -> bool:
    if file.path.is_dir():
        return False
    return file.path.suffix.lower() in _PICKLE_SUFFIXES or file.head(2) in _PICKLE_OPENINGS
