title: SI and oEWC with the tricks of Buzzega et al., on Split Fashion-MNIST
dataset: fashion-mnist
split: class-il
hidden: 256,256
init: xavier
normalize: none
seeds: 10
elrd-ratio: 20
method:
  - {method: "si", label: SI, group: SI}
  - {method: "si:tricks=bic", label: SI + BiC, group: SI}
  - {method: "si:tricks=cbic", label: SI + CBiC, group: SI}
  - {method: "si:tricks=cbic+elrd", label: SI + CBiC + ELrD, group: SI}
  - {method: "oewc", label: oEWC, group: oEWC}
  - {method: "oewc:tricks=bic", label: oEWC + BiC, group: oEWC}
  - {method: "oewc:tricks=cbic", label: oEWC + CBiC, group: oEWC}
  - {method: "oewc:tricks=cbic+elrd", label: oEWC + CBiC + ELrD, group: oEWC}
# The paper gives no settings for these two. They were chosen with CBiC on held-out training data.
# oEWC did a little better there at rate 0.01, but at that rate most seeds diverge.
cells:
  - {where: {method: si}, set: {lr: 0.01, strength: 100}}
  - {where: {method: oewc}, set: {lr: 0.003, strength: 900}}
