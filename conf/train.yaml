defaults:
  - _self_
  - app
  - algorithm: ga
  - problem: ar
  - scheme: null
  - experiment: null

file: null # FILE on the command line
out: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
seed: 0
device: auto # cpu, cuda, cuda:N
backend: auto # fused, bmm
dtype: float32 # float64
precision: full # fast: a GPU may round more while it searches
loss: auto # mse, mae, mape, cross_entropy, accuracy, or a dotted name
class_weight: null # balanced, or weights such as {yes:5,no:1}
scaling: standard # range, none
batch: null # rows that score a generation, drawn anew for each; null is all
start: linear # from a linear fit, which the result must clearly beat; or random
warm_start: null # the folder of a run whose model, with its scaling, starts in generation 0

network: # or the dotted name of a torch module's class
  hidden: auto # such as [12,6] or [], or a rule: auto, midway, double
  activation: tanh # identity, sigmoid, relu, gelu, swish, sine, or a dotted name
  output: identity
  bias: true

stop: # null turns a rule off
  generations: auto # 1000, unless evaluations is set
  evaluations: null
  target: null # a training loss
  patience: null # generations without a better result
  diversity: null
  converged: null # true
  seconds: null

# How to read the file. null finds it from the file.
encoding: null
separator: null # comma, semicolon, tab, pipe, space
decimal: null # point, comma
date_order: null # dmy, mdy, ymd
sheet: null

tensorboard: true
plots: auto # true, false; auto draws them for a single run, not for a sweep's jobs
checkpoint_seconds: 2

cluster:
  address: null # of a Dask scheduler, for a sweep
