"""What a stock file's columns hold, by their English, Spanish, Portuguese, German or French names.

A heading counts only as a whole, so that Minimum stock or On hand (packs) is never taken for stock.
"""

from neuroevo.data.tables.dates import heading_words
from neuroevo.data.tables.table import Table
from neuroevo.demand.ordering.settings import UNIT_WORDS, StockColumns
from neuroevo.demand.sales.vocabulary import words_in
from neuroevo.demand.wording import listed
from neuroevo.errors import require

_PHRASES = {
    "on_hand": "hand,stock,stock hand,soh,qoh,inventory,end inventory,closing stock,stock level,"
    "available,available stock,physical stock,balance,existencia,existencias,inventario,saldo,"
    "disponible,stock disponible,estoque,bestand,lagerbestand,lager,istbestand",
    "on_order": "order,ordered,stock order,transit,incoming,inbound,open order,open orders,open po,"
    "outstanding,pending,pedido,pedidos,pendiente,pendientes,transito,encomendado,bestellt,"
    "offene bestellungen,zulauf,commande,commandee",
    "due": "due,due date,eta,arrival,arrival date,arrives,delivery,delivery date,expected,"
    "expected date,expected delivery,expected delivery date,fecha entrega,fecha llegada,"
    "data entrega,liefer datum,liefertermin,date livraison",
    "lead_time": "lead time,lead,supplier lead time,delivery time,plazo,plazo entrega,"
    "tiempo entrega,prazo,prazo entrega,lieferzeit,delai,delai livraison",
    "shelf_life": "shelf life,life,vida util,haltbarkeit,duree vie,duree conservation",
    "pack_size": "pack size,pack,case size,case,case pack,box,box size,carton,order multiple,"
    "multiple,multiplo,caja,paquete,caixa,embalagem,verpackungseinheit,ve,vpe,gebinde,"
    "colisage,conditionnement",
    "minimum_order": "minimum order,min order,moq,pedido minimo,compra minima,mindestbestellmenge,"
    "mindestmenge,minimum commande,commande minimum",
    "unit_cost": "cost,cost price,purchase price,costo,coste,costo unitario,coste unitario,"
    "precio compra,custo,custo unitario,einkaufspreis,ek,ek preis,cout,cout unitaire,prix achat",
    "expiry": "expiry,expiry date,expires,expiration,expiration date,exp,exp date,best before,"
    "use by,use by date,best before date,"
    "caducidad,fecha caducidad,vencimiento,fecha vencimiento,validade,data validade,"
    "verfall,verfall datum,verfalls datum,ablauf datum,mhd,peremption,date peremption,dlc",
    "batch": "batch,lot,lote,charge,chargennummer",
    "supplier": "supplier,vendor,proveedor,fornecedor,lieferant,fournisseur",
    "purchase": "po,purchase order,bestellnummer",
}
_MEANINGS = {
    phrase.replace(" ", ""): key for key, some in _PHRASES.items() for phrase in some.split(",")
}
_FILLERS = words_in(
    "on in of per de d en em por pro im qty quantity units unit total current actual atual "
    "aktueller cantidad unidades quantidade qtd menge stuck quantite"
)
_CURRENCIES = {"usd", "eur", "gbp"}
_TIMES = ("lead_time", "shelf_life", "due", "expiry")
_NUMBERS = ("no", "nr", "number", "id")  # of a batch or a purchase


def unit_of(heading: str) -> str | None:
    """As in Lead time (days)."""
    return next((UNIT_WORDS[w] for w in heading_words(heading) if w in UNIT_WORDS), None)


def is_own_name(key: str, heading: str) -> bool:
    """As On hand is of on_hand."""
    return [word for word in heading_words(heading) if word not in UNIT_WORDS] == key.split("_")


def _may_be(key: str | None, heading: str) -> bool:
    """Days on hand and Stock (EUR) are no stock, Total cost no unit's, and Order qty is not due."""
    words = set(heading_words(heading))
    if key == "unit_cost":
        return "total" not in words
    if key == "on_order" and words - _FILLERS == {"order"} and "on" not in words:
        return False
    return not words & _CURRENCIES and (key in _TIMES or not (words - _FILLERS) & set(UNIT_WORDS))


def find_columns(table: Table, given: StockColumns) -> tuple[dict[str, str], dict[str, int]]:
    """Each meaning's heading, and the number of each heading such as due_2."""
    named = {key: names for key, names in vars(given).items() if names is not None}
    taken = {table.column(name).name for names in named.values() for name in names}
    found: dict[str | None, list[str]] = {}
    numbered = {}
    for name in [name for name in table.names if name not in taken]:
        words = [w for w in heading_words(name) if w not in {*_FILLERS, *UNIT_WORDS, *_CURRENCIES}]
        stem = _MEANINGS.get("".join(words[:-1]))
        if stem in ("due", "on_order") and words[-1].isdigit():
            numbered[name] = int(words[-1])
        elif stem in ("batch", "purchase", "on_order") and words[-1] in _NUMBERS:
            found.setdefault("batch" if stem == "batch" else "purchase", []).append(name)
        elif words:
            meaning = _MEANINGS.get("".join(words))
            found.setdefault(meaning if _may_be(meaning, name) else None, []).append(name)
        elif table.kind(name) == "number" and heading_words(name) and _may_be("on_hand", name):
            found.setdefault("quantity", []).append(name)
    if "due" in found and "on_order" not in found | named:
        due = found["due"][0]
        if table.kind(due) != "date" and _may_be("on_order", due):
            found["on_order"] = found.pop("due")
    quantities = found.pop("quantity", [])
    # Lager is the stock, or beside a quantity the warehouse that has it.
    if quantities and list(map(heading_words, found.get("on_hand", []))) == [["lager"]]:
        quantities += found.pop("on_hand")
    found.setdefault("on_hand", quantities)
    found |= {key: [table.column(name).name for name in names] for key, names in named.items()}
    columns = {key: names for key, names in found.items() if key and key != "id" and names}
    for key, names in columns.items():
        require(
            len(names) == 1 or key not in vars(given),
            f"{listed(names)} could each be {key}. Choose with stock_columns.{key}=NAME.",
        )
    require(
        "on_hand" in columns,
        "No column says how many units are on hand. Name it with stock_columns.on_hand=NAME. The "
        f"columns are {listed(table.names)}.",
    )
    return {key: names[0] for key, names in columns.items()}, numbered
