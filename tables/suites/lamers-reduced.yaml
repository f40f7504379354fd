title: The seven rows of Lamers et al.
note: "Reduced protocol: one epoch, on as many images a task as train-size says."
seeds: 3
method:
  - {method: sgd, label: SGD, reference: true}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer", group: A-GEM}
  - {method: agem-svd, label: "A-GEM, SVD generator", group: A-GEM}
  - {method: "agem:buffer=1000", label: "A-GEM, 1000 images", group: A-GEM, reference: true}
  - {method: "er:buffer=matched", label: "ER, matched buffer", group: ER}
  - {method: er-svd, label: "ER, SVD generator", group: ER}
  - {method: "er:buffer=1000", label: "ER, 1000 images", group: ER, reference: true}
