"""Real PDF and Word files, as bytes.

pdf("The first page.", "# A heading\\nThe second page.")
docx("# A heading", "A paragraph.", "- An item", [["Name", "Age"], ["Ada", "36"]])
"""

import io
from datetime import UTC, datetime

from docx import Document
from fpdf import FPDF
from PIL import Image

SCAN, LOGO = "<scan>", "<logo>"


def pdf(*pages, password=None):
    """A page for each string, in Latin-1. A line that starts with # marks is also put in the outline.

    A line that is SCAN puts an image behind the whole page, and LOGO a small one.
    """
    document = _blank_pdf()
    if password is not None:
        document.set_encryption(owner_password="owner", user_password=password)
    for page in pages:
        document.add_page()
        for line in page.splitlines():
            if line in (SCAN, LOGO):
                document.image(Image.new("L", (40, 56), 128), 0, 0, w=document.w if line == SCAN else 20)
                continue
            level, text = _heading(line)
            if level:
                document.start_section(text, level - 1)
            document.multi_cell(0, 5, text, align="L", new_x="LMARGIN", new_y="NEXT")
    return bytes(document.output())


def scanned_pdf():
    return pdf(SCAN)


def docx(*blocks):
    """A block is a "# heading", a "- bullet", a "1. numbered item", a paragraph, or a list of rows."""
    document = Document()
    for block in blocks:
        if not isinstance(block, str):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif (heading := _heading(block))[0]:
            document.add_heading(heading[1], heading[0])
        elif block.startswith(("- ", "1. ")):
            document.add_paragraph(
                block.split(" ", 1)[1], "List Bullet" if block[0] == "-" else "List Number"
            )
        else:
            document.add_paragraph(block)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def _blank_pdf():
    document = FPDF()
    document.set_creation_date(datetime(2025, 1, 1, tzinfo=UTC))  # The same text gives the same bytes.
    document.set_font("Helvetica", size=10)
    return document


def _heading(line):
    marks, _, text = line.partition(" ")
    return (len(marks), text) if set(marks) == {"#"} else (0, line)
