"""What a column holds, going by its English, Spanish or Portuguese name."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    CODE = auto()  # of a product
    PRODUCT = auto()
    DESCRIPTION = auto()
    LABEL = auto()  # id, code or name, of whatever it may be
    PLACE = auto()
    UNITS = auto()
    SALES = auto()  # in units or in money
    MONEY = auto()
    TOTAL = auto()
    STOCKOUT = auto()
    DRIVER = auto()  # may be known in advance
    DATE = auto()
    CALENDAR = auto()
    OTHER = auto()  # neither a product nor its sales


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLERS = _words("de del do da dos das of the la el en em in per por is on s")
_LABELS = _words(
    "id code cod codigo cd key clave no n nr nro nbr num number numero name nombre nome"
)
_NAMES = _words("name nombre nome")
_QUALIFIERS = _words(
    "total totales totais net neta netas neto liquida liquido gross bruta bruto sold vendida "
    "vendidas vendido vendidos ordered shipped daily weekly monthly diaria diarias semanal "
    "semanales mensual mensuales mensal mensais actual sum suma soma usd eur brl mxn r"
)
_SALES = _words("sales sale venta ventas venda vendas")
# A name has a role if it holds one of the first words, and otherwise only some of the second.
_WHOLE_NAMES = {
    Role.CODE: (
        _words("sku ean upc gtin plu asin barcode barras unique ref referencia atc ndc"),
        _LABELS | _words("product producto produto item"),
    ),
    Role.PRODUCT: (
        _words(
            "product products producto productos produto produtos prod item items article "
            "articulo artigo material mercadoria drug medicine medicamento series serie part"
        ),
        _LABELS,
    ),
    Role.DESCRIPTION: (
        _words("description descripcion descricao desc"),
        _words("product producto produto item articulo"),
    ),
    Role.LABEL: (_words("id code cod codigo key clave name nombre nome"), frozenset[str]()),
    Role.PLACE: (
        _words(
            "store shop branch outlet location warehouse site pharmacy tienda sucursal almacen "
            "bodega local sede farmacia loja filial armazem deposito"
        ),
        _LABELS,
    ),
    Role.UNITS: (
        _words(
            "y quantity qty units demand volume pieces pcs count cantidad cant unidades uds "
            "demanda volumen piezas consumo quantidade qtd qtde quant pecas sold vendidos vendidas"
        ),
        _QUALIFIERS | _SALES | _words("order item items unit"),
    ),
    Role.SALES: (_SALES, _QUALIFIERS | _words("unit")),
    Role.MONEY: (
        _words(
            "value amount revenue turnover valor importe monto ingresos facturacion receita "
            "faturamento"
        ),
        _QUALIFIERS | _SALES,
    ),
    Role.TOTAL: (
        _words("total totals totales totais subtotal sum suma soma"),
        _words("grand general geral anual annual year ano"),
    ),
    Role.DATE: (
        _words("date datetime timestamp ds datum fecha data"),
        _SALES | _words("time hora invoice order transaction factura pedido emision emissao"),
    ),
    Role.CALENDAR: (
        _words(
            "year quarter month week day weekday weekend dayofweek dow hour time period ano anio "
            "trimestre mes semana dia hora periodo"
        ),
        _LABELS | _words("iso fiscal"),
    ),
}
_STOCKOUT = _words("stockout stockouts outstock oos agotado quiebre quiebrestock sinstock ruptura")
# One of these words anywhere in a name is enough.
_KEYWORDS = {
    Role.DRIVER: _words(
        "price precio pvp preco unitario promo promotion onpromotion promocion promocao oferta "
        "discount descuento desconto holiday festivo feriado"
    ),
    Role.OTHER: _words(
        "transaction invoice receipt ticket order customer client seller cashier payment cost tax "
        "vat profit margin stock inventory currency comment comments note notes index unnamed "
        "transaccion factura boleta pedido cliente vendedor pago costo coste iva impuesto margen "
        "existencias inventario moneda unidad lote observaciones notas transacao nota cupom "
        "pagamento custo imposto lucro estoque unidade observacao average promedio media"
    ),
}


@lru_cache(maxsize=1 << 16)
def role(name: str) -> Role | None:
    """None for a name such as Aspirin or Item 3, which may be a product's."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()
    words = [word for word in re.findall(r"[a-z]+|\d+", spaced) if word not in _FILLERS]
    if "".join(words) in _STOCKOUT:
        return Role.STOCKOUT
    if "".join(words) == "stockcode":
        return Role.CODE
    present = set(words)
    for found, (heads, companions) in _WHOLE_NAMES.items():
        if present & heads and present <= heads | companions:
            coded = found is Role.PRODUCT and present & (_LABELS - _NAMES)
            return Role.CODE if coded else found
    return next((found for found, keywords in _KEYWORDS.items() if present & keywords), None)
