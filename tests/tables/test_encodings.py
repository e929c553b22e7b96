import pytest

from neuroevo.errors import UserError

WESTERN = [
    "Año Niño",
    "Artículo Azúcar Jabón",
    "Größe Müsli Käse Öl",
    "Quantité Crème Pâté Œufs",
    "Ação Pão Maçã",
    "Água Mês",
    "Sábado Peña",
    "Gâteau",
    "Blåbær Smør",
    "Città Caffè più",
    "Hyvää Pää",
    "ÑANDÚ CAFÉ",
    "£5 £7",
    "°C µg m² 10×5",
    "Nº 1ª ½",
    "Kellogg\u2019s – Lego® “large”",
]
OTHERS = [
    ("cp1251", "Товар Бинт Вата"),
    ("cp1251", "год"),
    ("cp1251", "сок кг"),
    ("koi8-r", "Товар Бинт"),
    ("cp866", "Товар Бинт"),
    ("cp1250", "Ilość Masło Żółć"),
    ("cp1250", "Zboží Množství Čaj Řízek"),
    ("cp1253", "Προϊόν Γάλα"),
    ("cp1254", "Ürün Şeker Yağ Değer"),
    ("cp1255", "מוצר חלב"),
    ("cp1256", "تاريخ منتج حليب"),
    ("cp850", "Artículo Niño Azúcar"),
    ("shift_jis", "商品 包帯"),
    ("gbk", "商品 绷带"),
    ("euc_kr", "상품 붕대"),
]


def file_of(words):
    return "item;y\n" + "".join(f"{word};{n}\n" for n, word in enumerate(words.split() * 40))


@pytest.mark.parametrize("words", WESTERN)
def test_western_files_need_no_key(read, words):
    assert read(file_of(words), "cp1252").column("item").distinct()[0] == words.split()


@pytest.mark.parametrize(("encoding", "words"), OTHERS)
def test_other_code_pages_are_never_garbled(read, encoding, words):
    with pytest.raises(UserError, match="encoding="):
        read(file_of(words), encoding)
    table = read(file_of(words), encoding, encoding=encoding)
    assert table.column("item").distinct()[0] == words.split()


def test_a_late_name_is_seen_and_the_message_offers_its_encoding(read):
    with pytest.raises(UserError, match="encoding=windows-1251"):
        read("item;y\n" + "gauze;1\n" * 200_000 + "Бинт стерильный;2\n", "cp1251")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_any_declared_separator_is_read(read, encoding):
    assert read("sep=§\na§b\n1§2\n3§4\n", encoding).numbers("b").tolist() == [2, 4]
    with pytest.raises(UserError, match="quotation mark"):
        read('sep="\na"b\n1"2\n', encoding)
