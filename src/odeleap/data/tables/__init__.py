"""Reading tables as people save them, and writing CSV."""

from odeleap.data.tables.reading import Table, read_table
from odeleap.data.tables.writing import csv_pieces, csv_text, write_csv

__all__ = ["Table", "csv_pieces", "csv_text", "read_table", "write_csv"]
