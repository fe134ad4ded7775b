"""HTML, Markdown, Word and PDF."""

import gzip

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from annotation.errors import InputError
from annotation.formats import limits
from tests.formats.samples import documents, pdf, saved, unzipped, workbook, zipped


def text(name, content, **choices):
    (document,) = documents(name, content, **choices)
    return document.text


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w')}>{paragraph}</w:p>"))
    return saved(document.save)


def run(words):
    return f'<w:r><w:t xml:space="preserve">{words}</w:t></w:r>'


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<p>R&amp;D in <b>Vela</b></p>", "R&D in Vela"),
        ("<b>V</b>ela\r\n   rose <i> fast</i>", "Vela rose fast"),
        ("<title>T</title><style>p{}</style><h1>Vela</h1><script>x('<p>')</script>Orbo", "Vela\n\nOrbo"),
        ("<ul><li>Vela<li>Orbo</ul><table><tr><td>a<td>b<tr><td>c</table>", "Vela\nOrbo\n\na\tb\nc"),
        ("<pre>a\n  b</pre><!-- note -->c<br>d", "a\n  b\n\nc\nd"),
        ("<pre>a\n&amp;\n\nb</pre>", "a\n&\n\nb"),
        ("<html><body>Vela</body></html>Orbo", "VelaOrbo"),
        ("<div>" * 5000 + "Vela", "Vela"),
        ('<meta charset="iso-8859-1">Nestlé’s'.encode("cp1252"), "Nestlé’s"),
        ('<meta charset="iso-8859-1">Nestlé', "Nestlé"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_html_gives_the_text_that_a_browser_shows(html, shown):
    assert text("a.html", html) == shown


def test_markdown_loses_its_marks_unless_it_is_read_as_text():
    given = "---\ntitle: x\n---\n# Ports\n\n[**Vela**](https://kb.example/Orbo) rose\nfast. a_b < c\n"
    assert text("a.md", given) == "Ports\n\nVela rose fast. a_b < c"
    assert text("a.md", given, format="text") == given


def test_word_file_is_read_with_its_changes_accepted_and_its_links_and_tables():
    deleted = "<w:del><w:r><w:tab/><w:delText>Orbo</w:delText></w:r></w:del>"
    changed = f"{run('Port ')}{deleted}<w:ins>{run('Vela')}</w:ins>"
    box = (
        f"{run('Outer')}<w:r><w:pict><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></w:pict></w:r>"
    )
    content = word(changed, f"<w:hyperlink>{run('😀 Orbo')}</w:hyperlink>", box)
    assert (
        text("a.docx", content)
        == text("a.docx.gz", gzip.compress(content))
        == "Port Vela\n😀 Orbo\nOuter\nBoxed"
    )

    document = docx.Document()
    document.add_table(1, 2).cell(0, 1).text = "In a cell"
    assert text("a.docx", saved(document.save)) == "In a cell"


def test_pdf_gives_its_text_layer_and_names_the_pages_without_one():
    (document,) = documents("download", pdf("Zürich rose", None, "Orbo fell", password=""))
    assert (document.text, document.extra) == ("Zürich rose\n\nOrbo fell", {"pages_without_text": [2]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf(None, None), "no text layer, so it is probably a scan"),
        ("a.pdf", pdf("Vela", password="secret"), "locked with a password"),
        ("a.pdf", pdf("Vela")[:200], "damaged or cut short"),
        ("a.docx", word(run("Vela"))[:-99], "not a Word document"),
        ("a.docx", workbook(Ports=[["id"]]), "not a Word document"),
        ("a.doc", b"\xd0\xcf\x11\xe0", "save this document as .docx"),
        ("a.html", "<script>only()</script>", "holds no documents"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_without_readable_text_gets_its_cause(name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        documents(name, content)


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("PDF_PAGES", "a.pdf", pdf("a", "b")),
        ("OFFICE_BYTES", "a.pdf", pdf("a")),
        ("DOCUMENT_CHARACTERS", "a.pdf", pdf("ab")),
        ("MARKUP_BYTES", "a.docx", word(run("a"))),
        ("MARKUP_BYTES", "a.html", "<p>a"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_beyond_a_limit_is_refused(limit, name, content, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        documents(name, content)


def test_markup_cannot_pull_in_another_file(tmp_path):
    (other := tmp_path / "other.txt").write_text("Elsewhere")
    declared = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{other.as_uri()}">]>'

    def with_entity(content, root):
        files = {name: data.replace(b"HERE", b"&e;") for name, data in unzipped(content).items()}
        marked = declared.encode() + root
        return zipped(
            {name: data.replace(root, marked) if b"&e;" in data else data for name, data in files.items()}
        )

    assert text("a.docx", with_entity(word(run("Vela HERE")), b"<w:document")) == "Vela "
    assert "Elsewhere" not in text("a.html", f'{declared}<p>Vela &e;<iframe src="{other.as_uri()}"></iframe>')
    book = workbook(Posts=[["text"], ["HERE"]])
    root = b"<sst" if "xl/sharedStrings.xml" in unzipped(book) else b"<worksheet"
    with pytest.raises(InputError, match="not an Excel workbook"):
        documents("a.xlsx", with_entity(book, root))
