title: Each trick's effect on Split CIFAR-10, at buffer 200
note: "Reduced protocol: the 10,000-image subset, the small CNN and 15 epochs. Not comparable with the paper."
split: class-il
model: cnn
epochs: 15
augment: crop-flip
lr: 0.1
elrd-ratio: 5.1
buffer-total: 200
method:
  - {method: er, label: ER}
  - {method: "er:tricks=iba", label: IBA alone}
  - {method: "er:tricks=bic", label: BiC alone}
  - {method: "er:tricks=elrd", label: ELrD alone}
  - {method: "er:tricks=brs", label: BRS alone}
  - {method: "er:tricks=lars", label: LARS alone}
  - {method: "er:tricks=bic+elrd+lars", label: all but IBA}
  - {method: er-tricks, label: all (ER+T)}
