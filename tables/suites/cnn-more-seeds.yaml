title: compact and its nearest rival under ER with the small CNN, on fresh seeds
note: "Reduced protocol: five rotations, 40° apart, of 10,000 images."
dataset: fashion-mnist
model: cnn
angles: 0,40,80,120,160
train-size: 10000
budget: 40035
first-seed: 5
method:
  - {method: er-compact, label: compact}
  - {method: er-webp, label: webp}
