"""What the suffix of an output promises. A file is in that format, or is not written."""

import os
import re
from pathlib import Path

from olskit.errors import OlskitError, import_extra

TABLES = {
    **dict.fromkeys(("", ".csv", ".txt", ".dat", ".out", ".tmp"), "CSV"),
    **dict.fromkeys((".tsv", ".tab"), "TSV"),
    ".psv": "PSV",
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    ".xlsx": "Excel",
}
DOCUMENTS = {"JSON": (".json",), "HTML": (".html", ".htm")}
# Suffixes that other programs go by. Any other, as in `model.v2`, promises nothing.
_PROMISING = re.compile(
    r"\.(csv|tsv|psv|parquet|pq|xls[xmb]?|ods|dta|z?sav|sas7bdat|xpt|rds|rdata|arrow|feather|h5"
    r"|json|html?|xml|ya?ml|toml|md|tex|pdf|docx?|pptx?|rtf|png|jpe?g|svg|ipynb"
    r"|pkl|pickle|joblib|np[yz]|onnx|gz|bz2|xz|zst|zip)"
)


def table_format(path: str | os.PathLike[str]) -> str:
    """The format in which a table is written to `path`. `.gz` may follow that of text."""
    name = Path(path).name.lower()
    form = TABLES.get(Path(name.removesuffix(".gz")).suffix)
    if form is None or (name.endswith(".gz") and form in ("Parquet", "Excel")):
        raise OlskitError(
            f"Cannot write {os.fspath(path)}: a table is written as .csv, .tsv, .psv (each also "
            "with .gz), .parquet or .xlsx. Choose one of these suffixes."
        )
    if form == "Excel":
        import_extra("xlsxwriter", "excel", "Writing a workbook")
    return form


def check_suffix(path: str | os.PathLike[str], form: str) -> None:
    """Refuse to write a document of the format `form` under the suffix of another."""
    suffix = Path(path).suffix.lower()
    if suffix not in DOCUMENTS[form] and _PROMISING.fullmatch(suffix):
        raise OlskitError(
            f"Cannot write {os.fspath(path)}: the file would hold {form}, which is not what "
            f"{suffix} stands for. End its name with {DOCUMENTS[form][0]}."
        )
