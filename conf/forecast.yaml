defaults:
  - app
  - _self_
  - experiment: null
  - override hydra/sweeper: basic

file: null # FILE on the command line: one, several, or a pattern
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
horizon: null # periods ahead; null is 28 days, 13 weeks, 12 months, 4 quarters or 3 years
service_level: null # such as 0.95, for the stock that covers the horizon's demand

# How to read the sales. null finds it from the file.
freq: null # D, W, M, Q, Y; shorter periods are added up
until: null # the last date that counts, up to which the sales are complete
ends: auto # common: a product with no more rows sold nothing; own: its series ends there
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
  group: null # each gives totals, such as [store,category]
encoding: null
separator: null # comma, semicolon, tab, pipe, space
decimal: null # point, comma
date_order: null # dmy, mdy, ymd
sheet: null

windows: 3 # of the backtest; 0 leaves it out
recipe: hybrid # gradients, classic
country: null # such as DE or US-CA, whose public holidays then count
classical: true # whether classical forecasts may join the networks
seed: 0
device: auto # cpu, cuda, cuda:N
backend: auto # fused, bmm

hydra:
  help:
    template: |
      usage: neuroevo forecast FILE... [key=value ...] [-m]

      Forecast every product in a file of sales, and test the forecast against traditional methods.
      FILE is CSV, xlsx or Parquet: a long table, a column per product or period, or a row per sale.
      Several files, or a pattern such as 'sales-*.csv', are read as one.
      experiment=demand_classic follows the classic recipe. With -m, seed=0,1,2 makes a sweep.

      Keys and their values, as in horizon=12 freq=M service_level=0.95 columns.id=[store,sku]:

      $CONFIG
      --cfg job prints the config alone, and --hydra-help lists Hydra's own flags.
