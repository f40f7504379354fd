title: IBA on the other rehearsal methods, on Split CIFAR-10 at buffer 200
dataset: cifar10
split: class-il
model: resnet18
epochs: 50
augment: crop-flip
seeds: 10
buffer-total: 200
lr: 0.03
method:
  - {method: agem, label: A-GEM, group: A-GEM}
  - {method: "agem:tricks=iba", label: A-GEM + IBA, group: A-GEM}
  - {method: gem, label: GEM, group: GEM}
  - {method: "gem:tricks=iba", label: GEM + IBA, group: GEM}
  - {method: hal, label: HAL, group: HAL, strength: 0.2}
  - {method: "hal:tricks=iba", label: HAL + IBA, group: HAL, strength: 0.2}
