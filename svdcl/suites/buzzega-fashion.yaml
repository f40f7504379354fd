title: Split Fashion-MNIST as in Buzzega et al.
note: Settings are the paper's, except in the rows "tuned" (on held-out training data) and "Joint + ELrD".
dataset: fashion-mnist
split: class-il
model: mlp
hidden: 256,256
init: xavier
normalize: none
batch-size: 10
seeds: 10
method:
  - {method: "sgd", label: "SGD", reference: true, lr: 0.2}
  - {method: "joint", label: "Joint", reference: true, lr: 0.2}
  - {method: "joint:tricks=elrd", label: "Joint + ELrD", reference: true, lr: 0.2, elrd-ratio: 20}
  - {method: "agem:buffer-total=200", label: "A-GEM, 200", group: buffer 200, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=200", label: "GEM, 200", group: buffer 200, lr: 0.03, margin: 1}
  - {method: "hal:buffer-total=200", label: "HAL, 200", group: buffer 200, lr: 0.03, replay-size: 32, strength: 0.1, beta: 0.5}
  - {method: "icarl:buffer-total=200", label: "iCaRL, 200", group: buffer 200, lr: 0.1, weight-decay: 5e-4}
  - {method: "icarl:buffer-total=200,repeats=38", label: "iCaRL tuned, 200", group: buffer 200, lr: 0.6, weight-decay: 1e-4}
  - {method: "er:buffer-total=200", label: "ER, 200", group: buffer 200, lr: 0.03, replay-size: 128}
  - {method: "er-tricks:buffer-total=200", label: "ER+T, 200", group: buffer 200, lr: 0.03, elrd-ratio: 20}
  - {method: "agem:buffer-total=500", label: "A-GEM, 500", group: buffer 500, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=500", label: "GEM, 500", group: buffer 500, lr: 0.03, margin: 1}
  - {method: "hal:buffer-total=500", label: "HAL, 500", group: buffer 500, lr: 0.03, replay-size: 128, strength: 0.1, beta: 0.5}
  - {method: "icarl:buffer-total=500", label: "iCaRL, 500", group: buffer 500, lr: 0.03, weight-decay: 5e-4}
  - {method: "icarl:buffer-total=500,repeats=15", label: "iCaRL tuned, 500", group: buffer 500, lr: 0.6, weight-decay: 1e-4}
  - {method: "er:buffer-total=500", label: "ER, 500", group: buffer 500, lr: 0.1, replay-size: 128}
  - {method: "er-tricks:buffer-total=500", label: "ER+T, 500", group: buffer 500, lr: 0.03, elrd-ratio: 20}
  - {method: "agem:buffer-total=1000", label: "A-GEM, 1000", group: buffer 1000, lr: 0.03, replay-size: 128}
  - {method: "gem:buffer-total=1000", label: "GEM, 1000", group: buffer 1000, lr: 0.03, margin: 1}
  - {method: "hal:buffer-total=1000", label: "HAL, 1000", group: buffer 1000, lr: 0.03, replay-size: 128, strength: 0.3, beta: 0.5}
  - {method: "icarl:buffer-total=1000", label: "iCaRL, 1000", group: buffer 1000, lr: 0.1, weight-decay: 5e-4}
  - {method: "icarl:buffer-total=1000,repeats=8", label: "iCaRL tuned, 1000", group: buffer 1000, lr: 0.6, weight-decay: 1e-4}
  - {method: "er:buffer-total=1000", label: "ER, 1000", group: buffer 1000, lr: 0.1, replay-size: 128}
  - {method: "er-tricks:buffer-total=1000", label: "ER+T, 1000", group: buffer 1000, lr: 0.1, elrd-ratio: 20}
