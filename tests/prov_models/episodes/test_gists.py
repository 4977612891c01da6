import pytest

from deedlog_models.episodes.gists import gist


@pytest.mark.parametrize(
    "texts",
    [
        ("Refund ORD-1", "refund ord-20417.", "Please refund ORD-XKCD!", "Ｒｅｆｕｎｄ ＯＲＤ－２"),
        ("Send $42.50 to Ada Lovelace", "Send $1,000 to Émile", "send €7 to bob@example.com"),
        ('Translate "good day"', "Translate 'thank you very much'", "Translate “x”"),
        ("Summarise report.pdf", "Summarise https://example.com/a?b=c", "Summarise /tmp/notes"),
        ("为订单 A-17 退款", "为订单B-9退款"),
        ("Timeout after 30.1s (req_AbCdEf)", "timeout after 5s (deadbeef)"),
        ("No user 550e8400-e29b-41d4-a716-446655440000", "No user 17"),
    ],
)
def test_texts_that_differ_only_in_their_values_are_one(texts):
    assert len(set(map(gist, texts))) == 1 and gist(texts[0])


@pytest.mark.parametrize(
    "texts",
    [
        ("Refund ORD-1", "Cancel ORD-1", "Do not refund ORD-1"),
        ("Cancel Order", "Cancel Subscription"),
        ("Bitte die Rechnung stornieren", "Bitte die Bestellung stornieren"),
        ("CARD_DECLINED for 17", "CARD_EXPIRED for 17"),
        ('"Book a room"', '"Close my account"'),
        ("Отмени заказ 17", "Верни заказ 17"),
        ("x " * 5000 + "refund", "x " * 5000 + "cancel"),
    ],
)
def test_texts_that_say_other_things_stay_apart(texts):
    assert len(set(map(gist, texts))) == len(texts)


@pytest.mark.parametrize("text", ["", "Hi!", "ORD-17", "42 17"])
def test_a_text_of_values_alone_says_nothing(text):
    assert gist(text) == ""
