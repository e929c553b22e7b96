name: table
target: null # a column, or several: [a,b]
inputs: null # null takes all other columns
task: auto # regression, classification; auto classifies a target of text
validation: 0.15
test: 0.15
split_column: null # a column that says train, validation or test, in place of the shares
weight: null # a column that says how much each row counts
seed: 0 # of the split
