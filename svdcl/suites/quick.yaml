title: A quick check of every family of methods, for CI
dataset: fashion-mini
split: [rotation, class-il]
tasks: 5
train-size: 2000
method: [sgd, er, agem, agem-svd, er-compact, {method: er-tricks, only: {split: class-il}}]
