name: series
target: null # needed when the file has several columns of numbers
inputs: [] # other columns, whose present and past values are inputs too
lags: 12
validation: 0.15
test: 0.15
split_column: null # a column that says train, validation or test, in place of the shares
time: null # null finds the time column
