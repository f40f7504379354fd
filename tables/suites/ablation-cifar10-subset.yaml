title: The tricks of Buzzega et al. added one by one, at buffer 200
note: "Reduced protocol: the 10,000-image subset, the small CNN and 15 epochs. Not comparable with the paper's levels."
split: class-il
model: cnn
epochs: 15
augment: crop-flip
lr: 0.1
elrd-ratio: 5.1
buffer-total: 200
seeds: 3
method:
  - {method: er, label: ER}
  - {method: "er:tricks=iba", label: + IBA}
  - {method: "er:tricks=iba+bic", label: + BiC}
  - {method: "er:tricks=iba+bic+elrd", label: + ELrD}
  - {method: "er:tricks=iba+bic+elrd+brs", label: + BRS}
  - {method: er-tricks, label: + LARS}
