title: The default protocol against its neighbours, on held-out training data
dataset: mnist
validation: 0.1
seeds: 3
method:
  - {method: agem-svd, group: A-GEM}
  - {method: "agem-svd:lr=0.003", group: A-GEM}
  - {method: "agem-svd:lr=0.03", group: A-GEM}
  - {method: "agem-svd:batch-size=32,lr=0.03", group: A-GEM}
  - {method: er-svd, group: ER}
  - {method: "er-svd:lr=0.003", group: ER}
  - {method: "er-svd:lr=0.03", group: ER}
  - {method: "er-svd:batch-size=32,lr=0.03", group: ER}
