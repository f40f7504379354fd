title: What A-GEM with 1000 images lacks on rotated notMNIST, on held-out training data
dataset: notmnist
validation: 0.2
test-size: 1000
seeds: 3
method:
  - {method: "agem:buffer=1000", label: the default protocol}
  - {method: "agem:buffer=1000,lr=0.003", label: rate 0.003}
  - {method: "agem:buffer=1000,lr=0.03", label: rate 0.03}
  - {method: "agem:buffer=1000,epochs=4", label: 4 epochs}
  - {method: "agem:buffer=1000,replay-size=256", label: replaying 256}
  - {method: "agem:buffer=1000,replay-size=256,epochs=4", label: "replaying 256, 4 epochs"}
