title: Unknown attacks on NSL-KDD
note: >-
  `best` joins a random forest with the distance from normal traffic. It was chosen, and its threshold is set, by holding
  attack types out of KDDTrain+. `forest` is the same forest alone. The published figures are those of the best model
  of Naik and Ghosh (2026).
dataset: nsl-kdd
split: {test: 0, validation: 0.15}
tasks:
  binary: {classes: binary, test: published}
prepare:
  - {step: encode, one_hot_up_to: 3}
models:
  forest: {kind: forest, trees: 100}
  best:
    kind: novelty
    classifier: forest
    prepare:
      - {step: encode, one_hot_up_to: 100}
      - {step: scale, method: log}
    neighbours: 5
    published: {accuracy: 0.8098, precision: 0.9708, recall: 0.6866, f1: 0.8043, auc: 0.9611}
