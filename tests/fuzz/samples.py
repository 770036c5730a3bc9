"""Valid input for the fuzzer to start from."""

import io
import json
import zipfile

CHANNEL = "UCa1B2c3D4e5F6g7H8i9J_-Q"

URLS = [
    CHANNEL,
    "@name",
    "youtube.com/@%E0%A4%B9%E0%A4%BF.name/videos",
    "https://www.youtube.com/@İstanbul",
    f"https://m.youtube.com:443/channel/{CHANNEL}?view=0#top",
    "https://www.youtube.com/user/name",
    "https://www.youtube.com/c/name",
    "https://youtu.be/a1B2c3D4e5F?t=1",
    "https://www.youtube.com/watch?v=a1B2c3D4e5F&list=PLa1B2c3D4e5F6",
    f"https://www.youtube.com/feeds/videos.xml?channel_id={CHANNEL}",
    "https://www.youtube.com/attribution_link?u=%2Fplaylist%3Flist%3DPLa1B2c3D4e5F6",
    "https://l.instagram.com/?u=https%3A%2F%2Finstagram.com%2Fstories%2Fname%2F1",
    "https://ig.me/m/name",
    "IG: @name, mail me@shop.example (shop.example/a), http://[::1]/ mailto:me@shop.example",
]

LIST = (
    f'Kanal-ID;URL;Titel\r\n{CHANNEL};youtube.com/@name;"Thé ""vert""\nau lait"\r\n'
    "@name\t(instagram.com/name) x\n"
)

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"

SHEET = (
    '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" s="1"><v>45000.5</v></c>'
    '<c r="C1" t="b"><v>1</v></c></row>'
    '<row r="20"><c r="AB20" t="inlineStr"><is><t>youtube.com/@name</t></is></c>'
    '<c s="2"><v>1e3</v></c></row>'
    '<row><c s="1"><v>-1e5</v></c><c s="1"><v>2958465.99</v></c>'
    '<c s="2"><v>-999999999</v></c></row>'
    '<row r="300"><c t="d"><v>2020-01-02T03:04:05</v></c><c t="e"><v>#N/A</v></c></row>'
)


def archive(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as packed:
        for name, content in members.items():
            packed.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def workbook(rows: bytes):
    """An Excel file around a sheet's rows.

    Mutating a whole file would seldom get past its checksums.
    """
    return archive(
        {
            "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}">'
            f'<Relationship Id="w" Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
            "</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
            '<sheets><sheet name="One" sheetId="1" r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_PACKAGE}">'
            f'<Relationship Id="s" Type="{_RELATIONS}/worksheet" Target="worksheets/sheet1.xml"/>'
            "</Relationships>",
            "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/>'
            '<xf numFmtId="46"/></cellXfs></styleSheet>',
            "xl/sharedStrings.xml": f"<sst><si><t>{CHANNEL}</t></si></sst>",
            "xl/worksheets/sheet1.xml": b"<worksheet><sheetData>%b</sheetData></worksheet>" % rows,
        }
    )


FEED = f"""<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:yt="http://www.youtube.com/xml/schemas/2015"
      xmlns:at="http://purl.org/atompub/tombstones/1.0">
<entry><yt:videoId>a1B2c3D4e5F</yt:videoId><yt:channelId>{CHANNEL}</yt:channelId>
<title>Tea &amp; &#x1F375;<![CDATA[<b>]]></title>
<published>0001-01-01T03:04:05.678+01:00</published></entry>
<at:deleted-entry ref="yt:video:z9Y8x7W6v5U">
<at:by><uri>/channel/{CHANNEL}</uri></at:by>
</at:deleted-entry>
</feed>"""

RESULT = json.dumps(
    {
        "lease": "1",
        "result": {
            "id": "17",
            "username": "name",
            "full_name": "Name \ud83c",
            "biography": "yt: @name \0 me@shop.example https://shop.example/a #tea 緑茶",
            "follower_count": -1,
            "is_private": False,
            "links": ["https://l.instagram.com/?u=youtube.com%2Fc%2Fname"],
            "posts": [
                {"id": "1", "code": "a", "taken_at": "2020-01-02T03:04:05+23:00", "like_count": 10}
            ],
            "scraped_at": "2029-12-31T00:00:00Z",
        },
    }
)

CURSOR_KEYS = [
    "9223372036854775807",
    '"2020-01-02"',
    "[1.5e30,2]",
    '["a\\u00e9","b"]',
    '[2147483647,"a"]',
    '["0001-01-01T03:04:05+03:00",1]',
    '["9999-12-31T20:04:05-03:00",1]',
    "[null,1]",
]
