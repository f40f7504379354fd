title: MLP-Mixer on the SVHN subset
note: "Reduced protocol: two rotations of 4,800 images, one epoch, one seed, at a rate chosen on held-out training images. Always guessing the commonest class scores 0.18."
model: mixer
tasks: 2
train-size: 4800
test-size: 1000
lr: 0.1
seeds: 1
method:
  - {method: sgd, label: SGD}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer"}
  - {method: agem-svd, label: "A-GEM, SVD generator"}
  - {method: "er:buffer=matched", label: "ER, matched buffer"}
  - {method: er-svd, label: "ER, SVD generator"}
