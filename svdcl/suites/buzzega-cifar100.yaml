title: Split CIFAR-100 as in Buzzega et al.
dataset: cifar100
split: class-il
tasks: 10
model: resnet18
epochs: 50
batch-size: 32
augment: crop-flip
seeds: 10
method:
  - {method: "sgd", label: "SGD", reference: true, lr: 0.1}
  - {method: "joint", label: "Joint", reference: true, lr: 0.1}
  - {method: "agem:buffer-total=200", label: "A-GEM, 200", group: buffer 200, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=200", label: "GEM, 200", group: buffer 200, lr: 0.03, margin: 0.5}
  - {method: "hal:buffer-total=200", label: "HAL, 200", group: buffer 200, lr: 0.1, strength: 0.1, beta: 0.3}
  - {method: "icarl:buffer-total=200", label: "iCaRL, 200", group: buffer 200, lr: 0.1, weight-decay: 1e-5}
  - {method: "er:buffer-total=200", label: "ER, 200", group: buffer 200, lr: 0.1}
  - {method: "er-tricks:buffer-total=200", label: "ER+T, 200", group: buffer 200, lr: 0.03, elrd-ratio: 6.2}
  - {method: "agem:buffer-total=500", label: "A-GEM, 500", group: buffer 500, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=500", label: "GEM, 500", group: buffer 500, lr: 0.03, margin: 0.5}
  - {method: "hal:buffer-total=500", label: "HAL, 500", group: buffer 500, lr: 0.1, strength: 0.1, beta: 0.3}
  - {method: "icarl:buffer-total=500", label: "iCaRL, 500", group: buffer 500, lr: 0.1, weight-decay: 1e-5}
  - {method: "er:buffer-total=500", label: "ER, 500", group: buffer 500, lr: 0.1}
  - {method: "er-tricks:buffer-total=500", label: "ER+T, 500", group: buffer 500, lr: 0.03, elrd-ratio: 6.2}
  - {method: "agem:buffer-total=1000", label: "A-GEM, 1000", group: buffer 1000, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=1000", label: "GEM, 1000", group: buffer 1000, lr: 0.03, margin: 0.5}
  - {method: "hal:buffer-total=1000", label: "HAL, 1000", group: buffer 1000, lr: 0.1, strength: 0.1, beta: 0.3}
  - {method: "icarl:buffer-total=1000", label: "iCaRL, 1000", group: buffer 1000, lr: 0.03, weight-decay: 1e-5}
  - {method: "er:buffer-total=1000", label: "ER, 1000", group: buffer 1000, lr: 0.1}
  - {method: "er-tricks:buffer-total=1000", label: "ER+T, 1000", group: buffer 1000, lr: 0.03, elrd-ratio: 6.2}
