"""Small files of each kind, made when a test needs them."""

import io
import zipfile

import openpyxl
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from annotation.formats import documents_in
from annotation.formats.source import Source


def source(name, content, **choices):
    return Source(io.BytesIO(content.encode() if isinstance(content, str) else content), name, **choices)


def documents(name, content, **choices):
    return list(documents_in(source(name, content, **choices)))


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def pdf(*pages, password=None):
    """A page of None has no text, as a scanned one has none."""

    def names(**fields):
        return DictionaryObject(
            {NameObject(f"/{k}"): NameObject(f"/{v}") if isinstance(v, str) else v for k, v in fields.items()}
        )

    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(300, 300)
        if text:
            font = names(Type="Font", Subtype="Type1", BaseFont="Helvetica", Encoding="WinAnsiEncoding")
            page.update(names(Resources=names(Font=names(F=font))))
            (drawing := StreamObject()).set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode("cp1252"))
            page.replace_contents(drawing)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)
