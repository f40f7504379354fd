title: After Table 2 of Lamers et al., with MLP-Mixer
note: "Reduced protocol: 3 tasks of 3,200 images, one epoch, one seed. CIFAR-10 and SVHN are subsets. Not comparable with the paper."
model: mixer
split: [rotation, class]
tasks: 3
train-size: 3200
test-size: 1000
seeds: 1
method:
  - {method: sgd, label: SGD, reference: true}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer", group: A-GEM}
  - {method: agem-svd, label: "A-GEM, SVD generator", group: A-GEM}
  - {method: "agem:buffer=1000", label: "A-GEM, 1000 images", group: A-GEM, reference: true}
  - {method: "er:buffer=matched", label: "ER, matched buffer", group: ER}
  - {method: er-svd, label: "ER, SVD generator", group: ER}
  - {method: "er:buffer=1000", label: "ER, 1000 images", group: ER, reference: true}
