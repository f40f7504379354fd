title: The Class-IL settings that no paper gives, on held-out training data
dataset: fashion-mnist
split: class-il
hidden: 256,256
init: xavier
normalize: none
validation: 0.1
seeds: 3
elrd-ratio: 20
method:
  - {method: "oewc:tricks=cbic", lr: [0.003, 0.01, 0.03], strength: [90, 900]}
  - {method: "si:tricks=cbic", lr: [0.01, 0.03, 0.1], strength: [1, 10, 100]}
  - {method: "er-compact:tricks=bic+elrd", budget-total: 39990, lr: [0.1, 0.2, 0.3], replay-size: [32, 64]}
  - {method: "er-svd:tricks=bic+elrd", lr: [0.03, 0.1, 0.2]}
  - {method: "er-tricks:buffer-total=1000", lr: [0.1, 0.2, 0.3], replay-size: [32, 64]}
  - {method: "derpp:buffer-total=200", lr: [0.01, 0.03, 0.1]}
  - {method: "er-ace:buffer-total=200", lr: [0.003, 0.01, 0.03]}
  - {method: "icarl:buffer-total=200", lr: 0.1, weight-decay: 5e-4, repeats: [1, 30, 100]}
  - {method: "icarl:buffer-total=500", lr: 0.03, weight-decay: 5e-4, repeats: [1, 30, 100]}
  - {method: "icarl:buffer-total=1000", lr: 0.1, weight-decay: 5e-4, repeats: [1, 10, 30]}
  - {method: "icarl:buffer-total=500", lr: [0.3, 0.6], weight-decay: [1e-4, 5e-4], repeats: 15}
  - {method: "gdumb:buffer-total=200", lr: [0.01, 0.03, 0.1]}
