title: The combinations of model, grey data, rule and memory that the reduced Tables 2 and 3 lack
note: "Reduced protocol: two rotations of 1,600 images (960 for ResNet18), one epoch, one seed. Chance is 0.1."
dataset: [fashion-mnist, mnist, notmnist]
model: [mixer, resnet18]
tasks: 2
train-size: 1600
test-size: 500
seeds: 1
method:
  - {method: "agem:buffer=matched", label: "A-GEM, matched buffer", only: {model: mixer, dataset: mnist}}
  - {method: agem-svd, label: "A-GEM, SVD generator", only: {model: mixer, dataset: mnist}}
  - {method: agem-svd, label: "A-GEM, SVD generator", only: {model: resnet18, dataset: notmnist}}
  - {method: "er:buffer=matched", label: "ER, matched buffer", only: {model: mixer, dataset: mnist}}
  - {method: er-svd, label: "ER, SVD generator", only: {model: mixer, dataset: [mnist, notmnist]}}
  - {method: er-svd, label: "ER, SVD generator", only: {model: resnet18, dataset: [fashion-mnist, mnist]}}
cells:
  - where: {model: resnet18}
    set: {train-size: 960}
