# Idouglid, Tkatek and Elfayq, IJEEI 17(1), 2025, doi:10.15676/ijeei.2025.17.1.5
title: Five networks on ADFA-LD
note: >-
  The method of Idouglid, Tkatek and Elfayq (2025) on all traces, since their subset of 833 cannot be recovered. The
  split is random, as theirs is, so copies of a trace lie on both sides of it. `best` and `best-binary` are not the
  paper's models.
dataset: adfa-ld
split: {test: 0.15, validation: 0.15}
tasks:
  families: {classes: families}
prepare:
  - {step: ngrams, sizes: [3], top: 100}
  - {step: scale, method: standard}
balance: smote
networks: {epochs: 10, batch: 32, learning_rate: 0.001, patience: 3}
models:
  mlp:
    kind: dense
    units: [128, 64, 32]
    dropout: 0.2
    published: {accuracy: 0.90, precision: 0.94, f1: 0.92}
  cnn:
    kind: cnn
    filters: [64]
    units: [64]  # the paper's two dense layers are this one, whose width it does not give, and the output
    published: {accuracy: 0.86, precision: 0.94}
  rnn:
    kind: rnn
    cells: [64]
    published: {accuracy: 0.949, f1: 0.93}
  lstm:
    kind: lstm
    cells: [64, 64]
    dropout: 0.3
    published: {accuracy: 0.916, f1: 0.91}
  dnn:
    kind: dense
    units: [256, 128, 64, 32]
    dropout: 0.4
    batch_norm: true
    published: {accuracy: 0.83, precision: 0.95}
  best:
    kind: ensemble
    weights: [1, 1, 1]
    members:
      trees: &trees
        kind: extra-trees
        trees: 300
        prepare: [{step: ngrams, sizes: [1, 2, 3], top: 2000, length: true}]
        balance: none
        with_validation: true
      neighbours: &by-distance
        kind: neighbours
        prepare: [{step: ngrams, sizes: [1, 2, 3], top: 2000, values: root-share, length: true}]
        balance: none
        with_validation: true
      kernel: &kernel {<<: *by-distance, kind: kernel}
  best-binary:
    kind: ensemble
    classes: binary
    weights: [1, 1]
    members: {trees: *trees, kernel: *kernel}
