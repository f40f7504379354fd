title: Table 2 of Lamers et al., with MLP-Mixer
dataset: [fashion-mnist, mnist, notmnist, cifar10, svhn]
split: [rotation, class]
model: mixer
method:
  - {method: sgd, label: SGD, reference: true}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer", group: A-GEM}
  - {method: agem-svd, label: "A-GEM, SVD generator", group: A-GEM}
  - {method: "agem:buffer=1000", label: "A-GEM, 1000 images", group: A-GEM, reference: true}
  - {method: "er:buffer=matched", label: "ER, matched buffer", group: ER}
  - {method: er-svd, label: "ER, SVD generator", group: ER}
  - {method: "er:buffer=1000", label: "ER, 1000 images", group: ER, reference: true}
cells:
  - where: {dataset: [cifar10, svhn]}
    set: {epochs: 5}
