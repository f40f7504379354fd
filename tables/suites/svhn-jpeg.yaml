title: JPEG at the quality that suits SVHN, chosen on held-out training data
split: rotation
method:
  - {method: "er-compact:budget=20000", label: "compact, 20 KB", group: 20 KB}
  - {method: "er-jpeg:budget=20000", label: "jpeg, 20 KB", group: 20 KB}
  - {method: "er-jpeg:budget=20000,images=500", label: "finer jpeg, 20 KB", group: 20 KB}
  - {method: "er-compact:budget=40000", label: "compact, 40 KB", group: 40 KB}
  - {method: "er-jpeg:budget=40000", label: "jpeg, 40 KB", group: 40 KB}
  - {method: "er-jpeg:budget=40000,images=1000", label: "finer jpeg, 40 KB", group: 40 KB}
