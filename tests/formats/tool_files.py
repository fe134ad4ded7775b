"""Invented files in the formats of annotation tools. All mark Port Vela and Orbo in the same text."""

import io
import json
import zipfile

from annotation.formats import documents_in
from annotation.formats.source import Source

TEXT = "😀 Port Vela thanked Orbo"

AIDA = """-DOCSTART- (1 demo)
😀
Port\tB\tPort Vela\tport\thttps://kb.example/port\t900
Vela\tI\tPort Vela\tport\thttps://kb.example/port\t900
thanked
Orbo\tB\tOrbo\t--NME--
"""
PUBTATOR = """71|t|😀 Port Vela
71|a|thanked Orbo
71\t2\t11\tPort Vela\tPlace\tport
71\t20\t24\tOrbo\tPlace\t-1
71\tCID\tport\torbo
"""
BRAT = "T1\tPlace 2 11\tPort Vela\nN1\tReference T1 KB:port\tPort Vela\nT2\tPlace 20 24\tOrbo\nA1\tNIL T2\n"
NIF = """@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
@prefix itsrdf: <http://www.w3.org/2005/11/its/rdf#> .
<http://d.example/1#char=20,24> nif:referenceContext <http://d.example/1#char=0,24> ; nif:anchorOf "Orbo" ;
  nif:beginIndex 20 ; nif:endIndex 24 ; itsrdf:taIdentRef <http://aksw.org/notInWiki/Orbo> .
<http://d.example/1#char=0,24> a nif:Context ; nif:isString "😀 Port Vela thanked Orbo" .
<http://d.example/1#char=0,19> a nif:Sentence ; nif:referenceContext <http://d.example/1#char=0,24> .
<http://d.example/1#char=2,11> nif:referenceContext <http://d.example/1#char=0,24> ;
  nif:anchorOf "Port Vela" ; nif:beginIndex 2 ; nif:endIndex 11 .
<http://d.example/1#char=2,11> itsrdf:taIdentRef <urn:crowdlink:entity:port> .
"""
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value


#Text=😀 Port Vela thanked Orbo
1-1\t0-2\t😀\tSYM\t_\t_
1-2\t3-7\tPort\tN\tport[1]\tLOC[1]
1-3\t8-12\tVela\tN\tport[1]\tLOC[1]
1-4\t13-20\tthanked\tV\t_\t_
1-5\t21-25\tOrbo\tN\tNIL\t*
"""


def region(start, end, quote, entity):
    place = {"start": start, "end": end}
    return [
        {"from_name": "label", "to_name": "text", "value": {**place, "text": quote, "labels": ["LOC"]}},
        {"from_name": "kb", "to_name": "text", "value": {**place, "text": [entity]}},
    ]


def annotation(who, entity="port", **more):
    result = region(3, 12, "Port Vela", entity) + region(21, 25, "Orbo", "NIL")  # in UTF-16
    return {"completed_by": who, "result": result, **more}


def label_studio(*annotations, **more):
    return json.dumps([{"id": 5, "annotations": annotations, "data": {"text": TEXT, "desk": "news"}, **more}])


def prodigy(who, accept, start=2, end=11, answer="accept"):
    options = [{"id": id} for id in ("port", "stars", "NIL_otherLink", "NIL_ambiguous")]
    spans = [{"start": start, "end": end, "text": TEXT[start:end], "label": "LOC"}]
    task = {"text": TEXT, "_input_hash": 1, "spans": spans, "options": options, "_annotator_id": who}
    return json.dumps({**task, "accept": [accept], "answer": answer}) + "\n"


def doccano(*labels):
    return json.dumps({"id": 3, "text": TEXT, "label": labels, "Comments": []}) + "\n"


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def read(content, name="corpus.txt"):
    data = content if isinstance(content, bytes) else content.encode()
    return list(documents_in(Source(io.BytesIO(data), name)))


def labels(document):
    return [(mention.start, mention.end, mention.gold) for mention in document.mentions]
