"""Formats that people have and kpiloop does not read, each refused by its name."""

import re

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.errors import Unrelated

SAVE, UNPACK, CONVERT = "save it as XLSX or CSV", "unpack it first", "convert it to CSV or Parquet"
EXPORT = "export the counters as CSV, or as 3GPP TS 32.435 XML"
TEXT = rb"(?:\xef\xbb\xbf)?\s*"

FORMATS = (
    (rb"\xd0\xcf\x11\xe0", "an old (.xls) or password-protected Excel file", SAVE),
    (rb"PK.*opendocument", "an OpenDocument (.ods) file", SAVE),
    (rb"PK.*xl/[\w/]*\.bin", "a binary Excel (.xlsb) file", SAVE),
    (rb"PK\x03\x04", "a zip archive that is damaged, nested or not of KPI files", UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (rb"Rar!\x1a", "a RAR archive", UNPACK),
    (rb"BZh\d1AY", "a bzip2 file", UNPACK),
    (rb"\xfd7zXZ", "an xz file", UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard file", UNPACK),
    (rb".{257}ustar[\0 ]", "a tar archive", UNPACK),
    (rb"%PDF-", "a PDF", "export the data as CSV"),
    (rb"\x89PNG|\xff\xd8\xff", "a picture", "export the data as CSV"),
    (rb"SQLite format 3", "an SQLite database", "export the table as CSV"),
    (rb"\x89HDF", "an HDF5 file", CONVERT),
    (rb"MATLAB \d", "a MATLAB file", CONVERT),
    (rb"\x93NUMPY", "a NumPy file", CONVERT),
    (rb"\x80[\x02-\x05]", "a Python pickle", CONVERT),
    (rb"ARROW1|FEA1", "an Arrow (Feather) file", CONVERT),
    (rb"Obj\x01", "an Avro file", CONVERT),
    (rb"\x16\xd1\x16\xd1", "an InfluxDB TSM file", "export it with `influx_inspect export`"),
    (rb"ULog\x01", "a PX4 ULog flight log", "convert it with `ulog2csv`"),
    (rb"\xa3\x95\x80", "an ArduPilot flight log", "convert it with `mavlogdump.py --format csv`"),
    (rb"#ROSBAG|\x89MCAP", "a ROS bag", "export its topics as CSV"),
    (rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n.{4}M<", "a packet capture", "export counters as CSV"),
    (rb"\x30[\x80-\x84].{0,4}\xa0", "an ASN.1 measurement file (3GPP TS 32.436)", EXPORT),
    (TEXT + rb'(?:\{\s*"|\[\s*[\[{])', "JSON", CONVERT),
    (TEXT + rb"# (?:HELP|TYPE) \w", "Prometheus text", "export the series from Grafana as CSV"),
    (TEXT + rb"<(?=[!?a-zA-Z]).*?(?i:html|<table)", "a web page (HTML)", "open it in Excel and " + SAVE),
    (TEXT + rb"<\?xml.*office:spreadsheet", "an Excel 2003 XML file", SAVE),
    (TEXT + rb"<(?=[!?m]).*?\bmdc\b", "an older 3GPP measurement file (TS 32.401, <mdc>)", EXPORT),
    (TEXT + rb"<(?=[?O]).*?OMeS", "a Nokia OMeS file", EXPORT),
    (TEXT + rb"<(?:\?xml|!|[\w:]+(?:\s+[\w:]+=|>\s*<))", "XML, but not a 3GPP measurement file", CONVERT),
)


def refuse(content: bytes) -> None:
    head = content[:4096]
    for signature, name, remedy in FORMATS:
        if re.match(signature, head, re.DOTALL):
            error = Unrelated if name.startswith("XML") else InvalidInput  # a folder may hold other XML too
            raise error(f"is {name}, which kpiloop does not read; {remedy}")
