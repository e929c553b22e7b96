"""What a column holds, going by its English, Spanish, Portuguese, German or French name."""

from enum import Enum, auto
from functools import lru_cache

from neuroevo.data.tables.dates import TIME_WORDS, heading_words
from neuroevo.data.tables.sums import TOTAL_WORDS


class Role(Enum):
    CODE = auto()  # of a product
    PRODUCT = auto()
    DESCRIPTION = auto()
    LABEL = auto()  # id, code or name, of whatever it may be
    PLACE = auto()
    GROUP = auto()  # of products
    MOVEMENT = auto()  # tells sales from purchases and the like
    RECEIPT = auto()  # numbers the sales of a log
    UNITS = auto()
    SALES = auto()  # in units or in money
    MONEY = auto()
    TOTAL = auto()
    STOCKOUT = auto()
    DRIVER = auto()  # may be known in advance
    DATE = auto()
    CALENDAR = auto()
    OTHER = auto()  # neither a product nor its sales


def words_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLERS = words_in("de del do da dos das du des d of the la le l el en em in per por par is on s")
_NAMES = words_in("name nombre nome nom")
_LABELS = _NAMES | words_in(
    "id code cod codigo cd key clave no n nr nro nbr num number numero nummer"
)
_QUALIFIERS = words_in(
    "total totales totais net neta netas neto liquida liquido gross bruta bruto sold vendida "
    "vendidas vendido vendidos ordered shipped daily weekly monthly diaria diarias semanal "
    "semanales mensual mensuales mensal mensais actual sum suma soma usd eur brl mxn r "
    "netto brutto gesamt verkauft verkaufte vendue vendues vendu vendus totale ht ttc"
)
_SALES = words_in("sales sale venta ventas venda vendas verkauf verkaufs verkaufe vente ventes")
_PRODUCTS = words_in(
    "product products producto productos produto produtos prod item items article articles "
    "articulo artigo material mercadoria drug medicine medicamento series serie part "
    "artikel produkt ware waren produit produits"
)
_DOCUMENTS = words_in(
    "transaction invoice receipt ticket order bill document doc transaccion factura boleta pedido "
    "transacao cupom documento beleg bon rechnung rechnungs auftrag auftrags facture commande"
)
_DATES = words_in(TIME_WORDS["date"])
# A name has a role if it holds one of the first words, and otherwise only some of the second.
_WHOLE_NAMES = {
    Role.CODE: (
        words_in(
            "sku ean upc gtin plu asin barcode barras unique ref reference referencia atc ndc pzn"
        ),
        _LABELS | _PRODUCTS,
    ),
    Role.PRODUCT: (_PRODUCTS, _LABELS),
    Role.DESCRIPTION: (
        words_in("description descripcion descricao desc bezeichnung designation libelle"),
        _PRODUCTS,
    ),
    Role.LABEL: (_NAMES | words_in("id code cod codigo key clave"), frozenset[str]()),
    Role.PLACE: (
        words_in(
            "store shop branch outlet location warehouse site pharmacy tienda sucursal almacen "
            "bodega local sede farmacia loja filial armazem deposito filiale laden standort "
            "apotheke magasin boutique pharmacie entrepot"
        ),
        _LABELS,
    ),
    Role.GROUP: (
        words_in(
            "category subcategory group family department dept brand region supplier categoria "
            "grupo familia departamento marca proveedor regiao fornecedor kategorie gruppe marke "
            "abteilung lieferant categorie groupe famille rayon marque fournisseur"
        ),
        _LABELS | _PRODUCTS,
    ),
    Role.MOVEMENT: (
        words_in(
            "type movement tipo movimiento movimento operacion operacao typ art bewegung "
            "bewegungsart buchungsart belegart vorgang mouvement"
        ),
        _DOCUMENTS | words_in("entry record stock code"),
    ),
    Role.RECEIPT: (_DOCUMENTS, _LABELS),
    Role.UNITS: (
        words_in(
            "y quantity qty units demand volume pieces pcs count cantidad cant unidades uds "
            "demanda volumen piezas consumo quantidade qtd qtde quant pecas sold vendidos vendidas "
            "menge anzahl stuck stueck stuckzahl stk absatz quantite quantites qte unites"
        ),
        _QUALIFIERS | _SALES | words_in("order item items unit"),
    ),
    Role.SALES: (_SALES, _QUALIFIERS | words_in("unit")),
    Role.MONEY: (
        words_in(
            "value amount revenue turnover valor importe monto ingresos facturacion receita "
            "faturamento umsatz betrag erlos wert montant chiffre affaires daffaires valeur"
        ),
        _QUALIFIERS | _SALES,
    ),
    Role.TOTAL: (
        words_in(f"{TOTAL_WORDS} somme"),
        words_in("grand general geral anual annual year ano"),
    ),
    Role.DATE: (_DATES, _SALES | _DOCUMENTS | words_in("time hora emision emissao buchungs")),
    Role.CALENDAR: (
        words_in(" ".join(TIME_WORDS.values())) - _DATES - {"t", "n"}
        | words_in("weekday weekend dayofweek dow wochentag"),
        _LABELS | words_in("iso fiscal"),
    ),
}
_STOCKOUT = words_in(
    "stockout stockouts outstock oos agotado quiebre quiebrestock sinstock ruptura ausverkauft "
    "rupture rupturestock"
)
# One of these words anywhere in a name is enough.
_KEYWORDS = {
    Role.DRIVER: words_in(
        "price precio pvp preco unitario promo promotion onpromotion promocion promocao oferta "
        "discount descuento desconto holiday festivo feriado preis aktion rabatt feiertag prix "
        "remise"
    ),
    Role.OTHER: _DOCUMENTS
    | words_in(
        "customer client seller cashier payment cost tax vat profit margin stock inventory "
        "currency comment comments note notes index unnamed cliente vendedor pago costo coste iva "
        "impuesto margen existencias inventario moneda unidad lote observaciones notas nota "
        "pagamento custo imposto lucro estoque unidade observacao average promedio media kunde "
        "kunden kosten mwst bestand lagerbestand einheit bemerkung cout tva commentaire"
    ),
}
# What a cell may call a row that is no sale.
RETURNS = words_in(
    "return returns returned refund refunded credit reversal void cancelled canceled devolucion "
    "devolucao anulado cancelado retoure ruckgabe gutschrift storno storniert retour avoir annule"
)
OTHER_MOVEMENTS = words_in(
    "purchase purchases restock transfer adjustment writeoff waste compra compras entrada ajuste "
    "traspaso transferencia merma einkauf wareneingang zugang umlagerung inventur achat achats "
    "reception transfert"
)


def says_sale(cell: str) -> bool:
    return not _SALES.isdisjoint(heading_words(cell))


def says_name(name: str) -> bool:
    return not _NAMES.isdisjoint(heading_words(name))


@lru_cache(maxsize=1 << 16)
def role(name: str) -> Role | None:
    """None for a name such as Aspirin or Item 3, which may be a product's."""
    words = [word for word in heading_words(name) if word not in _FILLERS]
    if "".join(words) in _STOCKOUT:
        return Role.STOCKOUT
    if "".join(words) in ("stockcode", "artnr"):
        return Role.CODE
    present = set(words)
    for found, (heads, companions) in _WHOLE_NAMES.items():
        if present & heads and present <= heads | companions:
            coded = found is Role.PRODUCT and present & (_LABELS - _NAMES)
            return Role.CODE if coded else found
    return next((found for found, keywords in _KEYWORDS.items() if present & keywords), None)
