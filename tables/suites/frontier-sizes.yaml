title: Memories at equal bytes per task, under ER
dataset: [mnist, fashion-mnist, notmnist]
split: rotation
method:
  - {method: "er-compact:budget=2500", label: "compact, 2.5 KB", group: 2.5 KB}
  - {method: "er-raw:budget=2500", label: "raw, 2.5 KB", group: 2.5 KB}
  - {method: "er-png:budget=2500", label: "png, 2.5 KB", group: 2.5 KB}
  - {method: "er-jpeg:budget=2500", label: "jpeg, 2.5 KB", group: 2.5 KB}
  - {method: "er-webp:budget=2500", label: "webp, 2.5 KB", group: 2.5 KB}
  - {method: "er-downscale:budget=2500", label: "downscale, 2.5 KB", group: 2.5 KB}
  - {method: "er-svd8:budget=2500", label: "svd8, 2.5 KB", group: 2.5 KB}
  - {method: "er-compact:budget=8000", label: "compact, 8 KB", group: 8 KB}
  - {method: "er-raw:budget=8000", label: "raw, 8 KB", group: 8 KB}
  - {method: "er-png:budget=8000", label: "png, 8 KB", group: 8 KB}
  - {method: "er-jpeg:budget=8000", label: "jpeg, 8 KB", group: 8 KB}
  - {method: "er-webp:budget=8000", label: "webp, 8 KB", group: 8 KB}
  - {method: "er-downscale:budget=8000", label: "downscale, 8 KB", group: 8 KB}
  - {method: "er-svd8:budget=8000", label: "svd8, 8 KB", group: 8 KB}
  - {method: "er-compact:budget=8000,samples=1000", label: "compact of 1000, 8 KB", group: 8 KB, reference: true}
  - {method: "er-compact:budget=40000", label: "compact, 40 KB", group: 40 KB}
  - {method: "er-raw:budget=40000", label: "raw, 40 KB", group: 40 KB}
  - {method: "er-png:budget=40000", label: "png, 40 KB", group: 40 KB}
  - {method: "er-jpeg:budget=40000", label: "jpeg, 40 KB", group: 40 KB}
  - {method: "er-webp:budget=40000", label: "webp, 40 KB", group: 40 KB}
  - {method: "er-downscale:budget=40000", label: "downscale, 40 KB", group: 40 KB}
  - {method: "er-svd8:budget=40000", label: "svd8, 40 KB", group: 40 KB}
  - {method: er-svd, label: "the paper's generator", reference: true}
  - {method: "er:buffer=1000", label: 1000 raw images, reference: true}
