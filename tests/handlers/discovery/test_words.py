import pytest

from postbox.handlers.discovery.words import MAX_KEYWORDS, extract_keywords, name_key


def test_keywords_leave_out_filler_numbers_and_links():
    text = (
        "Welcome to my #Sourdough channel, since 2019! SOURDOUGH & rye: "
        "https://shop.example/flour @mira"
    )
    assert extract_keywords(text) == ["sourdough", "since", "rye"]


def test_decorative_letters_count_as_plain_ones():
    assert extract_keywords("𝐁𝐫𝐞𝐚𝐝 ｂａｋｅｒ") == ["bread", "baker"]


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("毎日ゲーム実況をしています", "ホラーのゲーム実況です", {"ゲーム", "実況"}),
        ("分享家常烘焙食谱", "我爱烘焙", {"烘焙"}),
        ("สอนทำอาหารไทย", "รีวิวอาหาร", {"อาหา", "าหาร"}),
        ("요리 브이로그", "쉬운 요리", {"요리"}),
        ("भारतीय खाना", "घर का खाना", {"खाना"}),
    ],
)
def test_texts_on_one_topic_share_keywords_in_any_script(one, other, shared):
    assert set(extract_keywords(one)) & set(extract_keywords(other)) == shared


def test_the_first_text_wins_when_there_are_too_many_keywords():
    keywords = extract_keywords("sourdough", None, " ".join(f"word{n}" for n in range(500)))
    assert (keywords[0], len(keywords)) == ("sourdough", MAX_KEYWORDS)


def test_names_are_compared_by_their_letters_and_digits():
    assert name_key("Mira Backt 🍞") == name_key("mira.backt")
    assert name_key("🍞 A.") is None
