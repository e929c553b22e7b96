defaults:
  - app
  - _self_
  - override hydra/sweeper: basic

file: null # FILE on the command line: one, several, or a pattern
stock: null # the file of what is on hand and on order
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}

# A time is in periods of the sales, or has its unit: 10days, 2weeks, 1month.
# The stock file's columns override these, but for review.
lead_time: null # from an order to the shelf
review: 1 # from one order to the next
shelf_life: null # from arrival
pack_size: 1
minimum_order: 0 # units

# The aim. With neither, it is service_level=0.95.
service_level: null # the share of order cycles with no stock-out
costs:
  holding: null # of a unit, for each period of the sales
  shortage: null # of a unit of demand that is lost
  waste: null # of a unit that expires; null is as much as shortage
  order: null # of each product's order

# How to read the stock. null finds it from the file.
today: null # when it was counted; null is just after the sales end
time_unit: null # days, weeks, months: of its times that name no unit
stock_repeats: auto # sum: a product's rows add up, even if nothing tells them apart
stock_sheet: null
stock_columns: # a name, or [] for none
  id: null # may be a list, such as [store,sku]
  on_hand: null
  on_order: null
  due: null # when that arrives
  lead_time: null
  shelf_life: null
  pack_size: null
  minimum_order: null
  unit_cost: null
  expiry: null
  batch: null

# How to read the sales. null finds it from the file.
freq: null # D, W, M, Q, Y; shorter periods are added up
until: null # the last date that counts, up to which the sales are complete
ends: common # a product with no more rows sold nothing
where: null # the rows that count, such as Type=Sale or [Type=Sale,Store!=3]
missing: auto # zero, unknown: what empty cells and missing rows are
repeats: auto # sum, last: for rows of one product and date that look like copies
timezone: null # such as Europe/Berlin, whose days count for times that are given in UTC
columns: # a name, or a list such as [store,sku]
  id: null
  time: null
  value: null # [] counts each row as one unit
  known: null # inputs known in advance, such as [price,promotion]
  stockout: null # marks periods whose demand is unknown
  name: null # shown beside a product's code
encoding: null
separator: null # comma, semicolon, tab, pipe, space
decimal: null # point, comma
date_order: null # dmy, mdy, ymd
sheet: null

country: null # such as DE or US-CA, whose public holidays then count
seed: 0

hydra:
  help:
    template: |
      usage: neuroevo order FILE... stock=FILE [key=value ...] [-m]

      List what to order now, and test that rule on past sales against two usual ones.
      FILE holds the sales, as for neuroevo forecast. The stock file has each product's on_hand, and
      its on_order or due_1, due_2... It may have lead_time, pack_size, minimum_order, unit_cost,
      shelf_life, and a row for each batch with its expiry.

      Keys and their values, as in lead_time=2weeks costs.holding=0.2 costs.shortage=1:

      $CONFIG
      --cfg job prints the config alone, and --hydra-help lists Hydra's own flags.
