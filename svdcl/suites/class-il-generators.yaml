title: Generators with BiC and ELrD against raw buffers, on Split Fashion-MNIST
dataset: fashion-mnist
split: class-il
hidden: 256,256
init: xavier
normalize: none
seeds: 10
elrd-ratio: 20
# Rates were chosen on held-out training data, except the paper's own for ER+T.
method:
  - {method: "er-compact:tricks=bic+elrd,budget-total=39990", label: "compact + BiC + ELrD", lr: 0.2}
  - {method: "er-svd:tricks=bic+elrd", label: "SVD generator + BiC + ELrD", lr: 0.1}
  - {method: "er-tricks:buffer-total=1000", label: "ER+T, 1000, the paper's rate", lr: 0.1}
  - {method: "er-tricks:buffer-total=1000", label: "ER+T, 1000, tuned rate", lr: 0.2}
  - {method: "derpp:buffer-total=200", label: "DER++, 200", lr: 0.01}
  - {method: "er-ace:buffer-total=200", label: "ER-ACE, 200", lr: 0.03}
  - {method: "gdumb:buffer-total=200", label: "GDumb, 200", lr: 0.1}
