title: The combinations on rotations of the SVHN subset that the reduced Tables 2 and 3 lack
note: "Reduced protocol: two rotations, one epoch, one seed. Mixer takes 4,800 images at rate 0.1, chosen on held-out training images; ResNet18 takes 2,400. Always guessing the commonest class scores 0.18."
model: [mixer, resnet18]
tasks: 2
test-size: 1000
seeds: 1
method:
  - {method: sgd, label: SGD, only: {model: mixer}}
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer"}
  - {method: agem-svd, label: "A-GEM, SVD generator"}
  - {method: "er:buffer=matched", label: "ER, matched buffer", only: {model: mixer}}
  - {method: er-svd, label: "ER, SVD generator", only: {model: mixer}}
cells:
  - where: {model: mixer}
    set: {train-size: 4800, lr: 0.1}
  - where: {model: resnet18}
    set: {train-size: 2400, test-size: 500}
