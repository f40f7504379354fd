title: DER++ and ER on Split MNIST, with the settings published for DER++
dataset: mnist
split: class-il
hidden: 100,100
init: xavier
normalize: none
replay-size: 10
buffer-total: 200
seeds: 10
method:
  - {method: derpp, label: DER++, lr: 0.03, alpha: 0.2, beta: 1}
  - {method: er, label: ER, lr: 0.01}
