title: Memories at the bytes of 51 raw images, under ER with the small CNN
note: "Reduced protocol: five rotations, 40° apart, of 10,000 images; two epochs on the CIFAR-10 subset."
model: cnn
angles: 0,40,80,120,160
train-size: 10000
method:
  - {method: er-compact, label: compact}
  - {method: er-raw, label: raw}
  - {method: er-png, label: png}
  - {method: er-jpeg, label: jpeg}
  - {method: er-webp, label: webp}
  - {method: er-downscale, label: downscale}
  - {method: er-svd8, label: svd8}
  - {method: "er-compact:edges=0", label: "compact without edges", reference: true, only: {dataset: fashion-mnist}}
  - {method: "er-compact:budget=8KB", label: "compact, 8 KB", reference: true}
  - {method: er-svd, label: "the paper's generator", reference: true}
  - {method: "er:buffer=1000", label: 1000 raw images, reference: true}
