title: notMNIST rotation with four epochs, which gives it as many steps as MNIST
dataset: notmnist
epochs: 4
seeds: 2
method: [sgd, agem-svd]
