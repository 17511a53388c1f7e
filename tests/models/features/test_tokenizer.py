import pytest
import tensorflow as tf

from models.features.tokenizer import split_words


def words(text):
    return " ".join(word.decode() for word in split_words(tf.constant([text])).values.numpy())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's 3-0: “Wow!”\tsays\u00a0he", "it s 3 0 wow says he"),
        ("Café in SÃO Paulo", "café in são paulo"),
        ("e\u0301te\u0301 ﬁn Ｆｕｌｌ Wahl\u00adkampf", "été fin full wahlkampf"),
        ("Straße STRASSE", "strasse strasse"),
        ("İstanbul istanbul", "istanbul istanbul"),
        ("Thủ tướng thăm Hà Nội", "thủ tướng thăm hà nội"),
        ("«Новый ЙОД» — ёлка", "новый йод ёлка"),
        ("ΟΔΟΣ στους δρόμους, Αθήνα", "οδος στους δρόμους αθήνα"),
        ("सरकार ने नया बजट", "सरकार ने नया बजट"),
        ("서울에 첫눈", "서울에 첫눈"),
        ("股市上涨，iPhone16发布", "股 市 上 涨 iphone16 发 布"),
        ("東京でｻｯｶｰのワールド・カップ", "東 京 で サッカー の ワールド カップ"),
        ("เดินทางไปเชียงใหม่", "เดิน ทาง ไป เชียง ใหม่"),
        ("คนไทยชอบดูฟุตบอล", "คน ไทย ชอบ ดู ฟุต บอล"),
        ("ตำรวจเมืองน้ำท่วม ปี๒๕๖๗", "ตำ รวจ เมือง น้ำ ท่วม ปี ๒๕๖๗"),
        ("ປະເທດລາວ", "ປະ ເທດ ລາວ"),
        ("မြန်မာနိုင်ငံ", "မြန် မာ နိုင် ငံ"),
        (b"bad\xffbytes", "bad bytes"),
        ("?! 😀", ""),
    ],
)
def test_words(text, expected):
    assert words(text) == expected
