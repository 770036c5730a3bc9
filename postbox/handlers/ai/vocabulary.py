"""The fixed lists from which the model must choose."""

from functools import cache
from importlib.resources import files

CATEGORIES = """
    animals art autos beauty business comedy crafts education family fashion film fitness food
    gaming health home lifestyle music news other science sports technology travel
""".split()  # noqa: SIM905

# ISO 639-1, and "und" for text whose language cannot be told.
LANGUAGES = """
    aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de
    dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia
    id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo
    lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl
    ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk
    tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu und
""".split()  # noqa: SIM905


@cache
def countries() -> frozenset[str]:
    """ISO 3166-1 alpha-2, from the time zone database, and Kosovo's code in common use."""
    table = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text("utf-8")
    return frozenset(line[:2] for line in table.splitlines() if not line.startswith("#")) | {"XK"}
