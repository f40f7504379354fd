title: Table 1 of Lamers et al., with the MLP, and buffers matched in bytes
dataset: [fashion-mnist, mnist, notmnist]
split: [rotation, class]
model: mlp
method:
  - {method: sgd, label: SGD, reference: true}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer", group: A-GEM}
  - {method: agem-svd, label: "A-GEM, SVD generator", group: A-GEM}
  - {method: "agem:buffer=matched-bytes", label: "A-GEM, matched in bytes", group: A-GEM, reference: true}
  - {method: "agem:buffer=1000", label: "A-GEM, 1000 images", group: A-GEM, reference: true}
  - {method: "er:buffer=matched", label: "ER, matched buffer", group: ER}
  - {method: er-svd, label: "ER, SVD generator", group: ER}
  - {method: "er:buffer=matched-bytes", label: "ER, matched in bytes", group: ER, reference: true}
  - {method: "er:buffer=1000", label: "ER, 1000 images", group: ER, reference: true}
