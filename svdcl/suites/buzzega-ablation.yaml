title: The tricks of Buzzega et al. added one by one, at buffer 200
dataset: [fashion-mnist, cifar10]
split: class-il
seeds: 10
buffer-total: 200
